"""Adds trees round by round, and says when held-out rows stop gaining by them."""

from __future__ import annotations

import itertools
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from cdtree._base.progress import progress_bar
from cdtree._core.boost.rows import Shard
from cdtree._core.boost.team import Follower, Team
from cdtree._tree.tree import Tree

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from cdtree._base.threads import Threads
    from cdtree._core.boost.grower import Grower
    from cdtree._core.boost.layout import BinLayout
    from cdtree._core.boost.rows import RowSource
    from cdtree._fit.boost.binning import BinnedRows
    from cdtree._fit.boost.losses import Loss
    from cdtree._fit.boost.settings import BoostSettings

LEAST_GAIN = 1e-4  # of the loss, per unit of the learning rate. A round that gains less does not count as better
LARGE_LOSS = 10.0  # in the kernels' units. Any more is that of a few wild targets, and asks for no larger gain
ROWS_PER_THREAD = 15_000  # with fewer, adding up the threads' histograms costs more than they save


class Run(NamedTuple):
    """One model in the making, and its held-out rows, if it has any."""

    grower: Grower
    held_out: Any = None  # has `total_loss` and `residual_buckets`, as a `Shard` does
    constant: float = 0.0  # the part of their total loss that the trees cannot change
    weight: float = 0.0


class Rounds(NamedTuple):
    trees: list[Tree]
    losses: list[float]  # of the held-out rows: before any round, and after each
    n_best: int  # the number of rounds to keep


def describe_held_out(rows: BinnedRows, loss: Loss) -> tuple[float, float]:
    """A `Run`'s constant and weight."""
    weight = len(rows.target) if rows.weights is None else float(rows.weights.sum())
    return loss.total_constant(rows.target, rows.weights), weight


@contextmanager
def on_threads(layout: BinLayout, rows: BinnedRows, settings: BoostSettings, threads: Threads) -> Iterator[RowSource]:
    """The rows, shared among the threads."""
    n_rows = len(rows.target)
    n_shards = min(threads.count, n_rows // ROWS_PER_THREAD)
    if n_shards < 2:
        yield Shard(layout, rows, settings)
        return
    shards = {}

    def make_shard(i: int) -> None:
        shards[i] = Shard(layout, rows.take(slice(n_rows * i // n_shards, n_rows * (i + 1) // n_shards)), settings)

    threads.run(make_shard, range(n_shards))
    followers = tuple(Follower(shards[i]) for i in range(1, n_shards))
    try:
        for follower in followers:
            threads.start(follower.serve)
        yield Team(shards[0], followers)
    finally:
        for follower in followers:
            follower.stop()


def grow_rounds(runs: Sequence[Run], settings: BoostSettings, *, keeps_trees: bool, verbose: bool) -> Rounds:
    """`settings.n_rounds` rounds or, if that is None, until the runs' held-out loss has not fallen for a while."""
    weight = sum(run.weight for run in runs)
    constant = sum(run.constant for run in runs) / (weight or 1)

    def mean_loss() -> list[float]:
        return [sum(float(run.held_out.total_loss()) for run in runs) / weight] if weight else []

    def has_gained() -> bool:
        size = min(abs(losses[n_best] + constant), LARGE_LOSS)
        return losses[-1] < losses[n_best] - LEAST_GAIN * settings.rate * size

    trees, losses, n_best, n_grown = [], mean_loss(), 0, 0
    with progress_bar(verbose, settings.n_rounds, "round", lambda: n_grown) as show:
        while n_grown < (settings.n_rounds or settings.most_rounds) and n_grown - n_best < settings.patience:
            n_grown += 1
            for run, score in itertools.product(runs, range(settings.n_scores)):
                tree = run.grower.grow(score, settings.seed << 32 | n_grown)
                if keeps_trees:
                    trees.append(Tree(**tree.to_arrays(None)))
            losses += mean_loss()
            if settings.n_rounds or has_gained():
                n_best = n_grown
            if show:
                show()
    n_best = max(n_best, 1)
    return Rounds(trees[: n_best * settings.n_scores], [loss + constant for loss in losses], n_best)
