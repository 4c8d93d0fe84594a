"""Keeps a booster's binned rows on the workers, in one Dask actor each, and sends those the grower's commands."""

from __future__ import annotations

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import wait

from cdtree._base.threads import Threads
from cdtree._core.boost.layout import BinLayout
from cdtree._core.boost.remote import RemoteRows, carry_out
from cdtree._core.boost.rows import Shard, in_panels
from cdtree._fit.boost.columns import bin_partition
from cdtree._fit.boost.rounds import describe_held_out
from cdtree._fit.dask.partitions import WorkerLostError, computing

if TYPE_CHECKING:
    from collections.abc import Iterator

    from distributed import Client, Future

    from cdtree._fit.boost.binning import BinnedRows
    from cdtree._fit.boost.columns import Plan
    from cdtree._fit.boost.losses import Loss
    from cdtree._fit.training import Training

SECONDS_BETWEEN_CHECKS = 0.5
ROOMY_SHARE = 0.25  # of the workers' memory. If the rows need no more, they keep their bins both by row and by column


class Binned:
    """One partition's rows. Dask moves it as a whole, if it must."""

    def __init__(self, part: Training, plan: Plan, has_room: bool) -> None:
        rows, self.held_out = bin_partition(part, plan, Threads(1, 0))
        target = rows.target.copy()  # A view would keep the whole partition alive.
        self.training = rows._replace(bins=rows.bins if has_room else in_panels(rows.bins), target=target)

    def __sizeof__(self) -> int:
        return sum(rows.bins.nbytes + rows.target.nbytes for rows in (self.training, self.held_out) if rows)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Dask hands over arrays as views of a message, at any alignment. The kernels need aligned ones."""
        vars(self).update(copy.deepcopy(state))


def _describe(binned: Binned, loss: Loss) -> tuple[float, ...]:
    return len(binned.training.target), *(describe_held_out(binned.held_out, loss) if binned.held_out else (0, 0))


class Holder:
    """The actor. Each method first carries out some commands."""

    def __init__(self, plan: Plan, first_rows: list[int], n_threads: int, *binned: Binned) -> None:
        self.layout = BinLayout(copy.deepcopy(plan.described))  # which aligns its arrays

        def shards(each: list[BinnedRows | None]) -> list[Shard]:
            return [Shard(self.layout, rows, plan.settings) for rows in each if rows and len(rows.target)]

        training = shards([x.training._replace(first_row=first) for x, first in zip(binned, first_rows, strict=True)])
        self.held_out, n_threads = shards([x.held_out for x in binned]), min(n_threads, len(binned))
        self.shares = [(training[i::n_threads], self.held_out[i::n_threads]) for i in range(n_threads)]
        self.pool = ThreadPoolExecutor(n_threads)  # Its threads end when it is dropped.

    def sums(self, commands: bytes) -> Any:
        others = [self.pool.submit(carry_out, commands, self.layout, *share) for share in self.shares[1:]]
        return sum((other.result() for other in others), carry_out(commands, self.layout, *self.shares[0]))

    def total_loss(self, commands: bytes) -> Any:
        self.sums(commands)
        return sum(shard.total_loss() for shard in self.held_out)

    def residual_buckets(self, commands: bytes) -> Any:
        self.sums(commands)
        return sum(shard.residual_buckets() for shard in self.held_out)


class Workers:
    """All the actors, as one source of sums and one set of held-out rows."""

    def __init__(self, client: Client, holders: dict[str, Future], layout: BinLayout, totals: Any) -> None:
        self._client, self._addresses, self._actors = client, set(holders), []
        self.source = RemoteRows(layout, lambda commands: self._ask("sums", commands))
        self.n_rows, self.held_out = int(totals[0]), totals[1:].tolist()
        with self._watching():
            self._actors = [self._wait_for(holder) for holder in holders.values()]

    def total_loss(self) -> Any:
        return self._ask("total_loss", self.source.take_waiting())

    def residual_buckets(self) -> Any:
        return self._ask("residual_buckets", self.source.take_waiting())

    def forget(self) -> None:
        self._actors.clear()

    def _ask(self, method: str, commands: bytes) -> Any:
        with self._watching():
            return sum(map(self._wait_for, [getattr(actor, method)(commands) for actor in self._actors]))

    def _wait_for(self, future: Any) -> Any:
        while True:
            try:
                return future.result(SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                self._check()

    def _check(self) -> None:
        if lost := self._addresses - self._client.nthreads().keys():
            raise WorkerLostError(f"The worker at {lost.pop()} was lost, as others were before it.")

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # The scheduler may not know yet.
            raise WorkerLostError(f"A worker cannot be reached, as others could not before it: {error}") from error
        except Exception:
            self._check()
            raise


def _has_room(client: Client, n_rows: int, plan: Plan) -> bool:
    limits = [worker["memory_limit"] for worker in client.scheduler_info(n_workers=-1)["workers"].values()]
    row_bytes = 2 * len(plan.described) + 8 * plan.settings.n_scores + 24
    return not all(limits) or n_rows * row_bytes <= ROOMY_SHARE * sum(limits)


@contextmanager
def on_workers(parts: Any, plan: Plan, layout: BinLayout, loss: Loss) -> Iterator[Workers]:
    """`parts` is a `DaskPartitions`. Each partition stays on the worker that binned it."""
    client, holders, workers = parts.client, {}, None
    with computing(client, parts.tasks(Binned, plan, _has_room(client, parts.n_rows, plan))) as binned:
        try:
            holders["reports"] = reports = client.map(_describe, binned, loss=loss, pure=False)
            totals = np.array(client.gather(reports), np.float64)
            first_rows = (totals[:, 0].cumsum() - totals[:, 0]).astype(np.int64).tolist()
            del holders["reports"], reports
            wait(binned)
            homes, n_threads = client.who_has(binned), client.nthreads()
            if not all(homes.get(future.key) and homes[future.key][0] in n_threads for future in binned):
                raise WorkerLostError("A worker was lost, as others were before it.")
            for address in sorted({homes[future.key][0] for future in binned}):
                own = [i for i, future in enumerate(binned) if homes[future.key][0] == address]
                given = plan, [first_rows[i] for i in own], n_threads[address], *(binned[i] for i in own)
                holders[address] = client.submit(Holder, *given, workers=[address], actor=True, pure=False)
            yield (workers := Workers(client, holders, layout, totals.sum(axis=0)))
        finally:
            if workers:
                workers.forget()
            client.cancel(list(holders.values()))
