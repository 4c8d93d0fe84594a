"""From a training set to boosted trees: hold rows out to find the number of rounds, then grow on all rows."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base.caching import importing
from cdtree._base.threads import Threads
from cdtree._core.boost.grower import Grower
from cdtree._core.boost.layout import BinLayout
from cdtree._core.boost.rows import Shard, residual_quantile
from cdtree._fit.boost.binning import BinnedRows
from cdtree._fit.boost.columns import Plan, bin_cells, bin_partition, describe_numbers, make_plan
from cdtree._fit.boost.rounds import Run, describe_held_out, grow_rounds, on_threads
from cdtree._fit.boost.validation import ROUNDS_WITHOUT_TRIAL, Validation, usable_parts
from cdtree._fit.ranking import N_FOLDS

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from cdtree._fit.boost.losses import Loss
    from cdtree._fit.boost.settings import BoostSettings
    from cdtree._fit.partitions import Partitions
    from cdtree._tree.output_rule import OutputRule
    from cdtree._tree.schema import Schema
    from cdtree._tree.tree import Tree

MORE_ROUNDS = 1.1  # that all rows bear, than those that were not held out
# If one part finds nothing to learn, all the signal may be in a few rows that it lacks, so every part is tried.
MOST_RETRIED_ROWS = 50_000


class Boosted(NamedTuple):
    schema: Schema
    trees: list[Tree]
    rule: OutputRule
    losses: NDArray[np.float64]  # of the held-out rows, before any round and after each; empty if there were none


class Booster:
    """`parts` has its weights and targets as the kernels take them."""

    def __init__(
        self,
        parts: Partitions,
        loss: Loss,
        settings: BoostSettings,
        directions: NDArray[np.int8],
        had_missing: tuple[int, ...],
        threads: Threads,
        verbose: bool,
    ) -> None:
        self.parts, self.loss, self.settings, self.threads, self.verbose = parts, loss, settings, threads, verbose
        self.had_missing, self.numbers = had_missing, describe_numbers(parts, settings, directions, had_missing)

    def fit(self, validation: Validation | None) -> Boosted:
        settings, shift, n_rows = self.settings, 0.0, self.parts.n_rows
        losses: list[float] = []
        if settings.n_rounds is None and validation is None:
            n_rounds = ROUNDS_WITHOUT_TRIAL
            if trials := usable_parts(self.parts, settings):
                is_small = n_rows < settings.few_rows
                losses, n_best, shift = self._try(trials if is_small else trials[:1])
                if n_best == 1 and not is_small and n_rows < MOST_RETRIED_ROWS:
                    losses, n_best, shift = self._try(trials)
                n_rounds = round(MORE_ROUNDS * n_best)
            settings = settings._replace(n_rounds=n_rounds)
        with self._run(plan := self._plan(None), validation, self.threads) as run:
            rounds = grow_rounds([run], settings, keeps_trees=True, verbose=self.verbose)
        held_out_losses = self.loss.in_user_units(np.array(losses or rounds.losses))
        return Boosted(plan.schema, rounds.trees, self.loss.rule(shift), held_out_losses)

    def _plan(self, trial: int | None) -> Plan:
        return make_plan(self.parts, self.numbers, self.had_missing, self.settings, trial)

    def _try(self, trials: list[int]) -> tuple[list[float], int, float]:
        """The held-out loss by round, the best number of rounds, and a shift for the scores."""
        shift = 0.0
        # A run keeps the threads that it is given until it ends, so the next one would wait for them for ever.
        threads = self.threads if len(trials) == 1 else Threads(1, 0)
        with ExitStack() as stack:
            runs = [stack.enter_context(self._run(self._plan(trial), None, threads)) for trial in trials]
            _, losses, n_best = grow_rounds(runs, self.settings, keeps_trees=False, verbose=self.verbose)
            if self.loss.name == "quantile":  # trees fit their own rows' quantile more tightly than new rows'
                buckets = np.sum([run.held_out.residual_buckets() for run in runs], axis=0)
                shift = residual_quantile(buckets, self.loss.parameter)
        return losses, n_best, shift

    @contextmanager
    def _run(self, plan: Plan, validation: Validation | None, threads: Threads) -> Iterator[Run]:
        layout, settings, held_out = BinLayout(plan.described), self.settings, None
        source: Any
        with ExitStack() as stack:
            if self.parts.is_local:
                rows, held_out = bin_partition(self.parts.head, plan, threads)
                source, n_rows = stack.enter_context(on_threads(layout, rows, settings, threads)), len(rows.target)
            else:
                with importing:
                    from cdtree._fit.boost.workers import on_workers

                workers = stack.enter_context(on_workers(self.parts, plan, layout, self.loss))
                source, n_rows = workers.source, workers.n_rows
            if validation is not None:
                bins = bin_cells(plan.described, validation.encoded, N_FOLDS, threads)
                held_out = BinnedRows(bins, validation.target, validation.weights, is_training=False)
            shard = None if held_out is None else Shard(layout, held_out, settings)
            grower = Grower(layout, source, shard, settings, n_rows)
            if held_out is not None:
                yield Run(grower, shard, *describe_held_out(held_out, self.loss))
            else:
                yield Run(grower) if plan.trial is None else Run(grower, workers, *workers.held_out)
