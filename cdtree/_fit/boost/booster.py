"""From a training set to boosted trees: hold rows out to find the number of rounds, then grow on all rows."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.boost.grower import Grower
from cdtree._core.boost.layout import BinLayout
from cdtree._core.boost.rows import Shard, residual_quantile
from cdtree._fit.boost.binning import (
    BinnedRows,
    Binning,
    bin_rows,
    by_thresholds,
    edge_rows,
    has_thresholds,
    note_missing,
    sample_columns,
)
from cdtree._fit.boost.categories import can_rank, describe_categories, needs_sums
from cdtree._fit.boost.rounds import Run, grow_rounds, on_threads
from cdtree._fit.boost.sparse import bin_sparse, describe_sparse
from cdtree._fit.boost.validation import ROUNDS_WITHOUT_TRIAL, Validation, choose_held_out
from cdtree._fit.ranking import N_FOLDS, cell_numbers, fold_numbers, sum_levels

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._fit.boost.losses import Loss
    from cdtree._fit.boost.settings import BoostSettings
    from cdtree._fit.training import Training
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
    """`training` has its weights and targets as the kernels take them."""

    def __init__(
        self,
        training: Training,
        loss: Loss,
        settings: BoostSettings,
        directions: NDArray[np.int8],
        threads: Threads,
        verbose: bool,
    ) -> None:
        self.training, self.loss, self.settings, self.threads, self.verbose = training, loss, settings, threads, verbose
        features = training.schema.features
        if training.is_sparse:
            self.numeric = describe_sparse(training.encoded, features[0], directions, settings)
        else:
            samples = sample_columns(training.encoded, edge_rows(training.n_rows))
            self.numeric = [
                by_thresholds(j, feature, sample, settings.max_bins, int(directions[j]))
                for j, (feature, sample) in enumerate(zip(features, samples, strict=True))
                if has_thresholds(feature)
            ]

    def fit(self, validation: Validation | None) -> Boosted:
        settings, shift = self.settings, 0.0
        losses: list[float] = []
        if settings.n_rounds is None and validation is None:
            n_rounds = ROUNDS_WITHOUT_TRIAL
            if trials := choose_held_out(self.training, settings):
                losses, n_best, shift = self._try(trials)
                if n_best == 1 and len(trials) == 1 and self.training.n_rows < MOST_RETRIED_ROWS:
                    losses, n_best, shift = self._try(choose_held_out(self.training, settings, every_part=True))
                n_rounds = round(MORE_ROUNDS * n_best)
            settings = settings._replace(n_rounds=n_rounds)
        schema, described, rows = self._bin(None)
        held_out = None
        if validation is not None:
            bins = self._bins_of(described, validation.encoded, N_FOLDS)
            held_out = BinnedRows(bins, validation.target, validation.weights)
        with self._run(described, rows, held_out) as run:
            rounds = grow_rounds([run], settings, keeps_trees=True, verbose=self.verbose)
        return Boosted(
            schema, rounds.trees, self.loss.rule(shift), self.loss.in_user_units(np.array(losses or rounds.losses))
        )

    def _try(self, trials: list[NDArray[np.bool_]]) -> tuple[list[float], int, float]:
        """The held-out loss by round, the best number of rounds, and a shift for the scores."""
        shift = 0.0
        with ExitStack() as stack:
            runs = [stack.enter_context(self._trial(is_held_out)) for is_held_out in trials]
            _, losses, n_best = grow_rounds(runs, self.settings, keeps_trees=False, verbose=self.verbose)
            if self.loss.name == "quantile":  # trees fit their own rows' quantile more tightly than new rows'
                buckets = np.sum([run.held_out.residual_buckets() for run in runs], axis=0)
                shift = residual_quantile(buckets, self.loss.parameter)
        return losses, n_best, shift

    def _trial(self, is_held_out: NDArray[np.bool_]) -> AbstractContextManager[Run]:
        _, described, rows = self._bin(is_held_out)
        return self._run(described, rows.take(~is_held_out), rows.take(is_held_out))

    @contextmanager
    def _run(self, described: list[Binning], rows: BinnedRows, held_out: BinnedRows | None) -> Iterator[Run]:
        layout, settings = BinLayout(described), self.settings
        shard = None if held_out is None else Shard(layout, held_out._replace(is_training=False), settings)
        with on_threads(layout, rows, settings, self.threads) as source:
            run = Run(Grower(layout, source, shard, settings, len(rows.target)))
            if held_out is not None and shard is not None:
                weight = len(held_out.target) if held_out.weights is None else float(held_out.weights.sum())
                run = Run(run.grower, shard, self.loss.total_constant(*held_out[1:3]), weight)
            yield run

    def _bin(self, is_held_out: NDArray[np.bool_] | None) -> tuple[Schema, list[Binning], BinnedRows]:
        """All rows. The targets of held-out ones are not read."""
        training, features, described = self.training, list(self.training.schema.features), list(self.numeric)
        folds: Any = 0
        unordered = [j for j, feature in enumerate(features) if not has_thresholds(feature)]
        described += [Binning(j, len(features[j].levels), None) for j in unordered if not needs_sums(features[j])]
        if many := [j for j in unordered if needs_sums(features[j])]:
            folds = fold_numbers(np.arange(training.n_rows) if training.groups is None else training.groups)
            used = slice(None) if is_held_out is None else ~is_held_out
            target, weights = training.target[used], None if training.weights is None else training.weights[used]
            variance = None
            if not training.n_classes:
                target = target - np.average(target, weights=weights)
                variance = float(np.average(target**2, weights=weights))
            columns, used_folds = training.columns(), folds[used]
            for j in many:
                n_levels, sums = len(features[j].levels), None
                cells = cell_numbers(columns[j][used], n_levels, used_folds)
                counts = np.bincount(cells, minlength=(n_levels + 1) * N_FOLDS).reshape(-1, N_FOLDS)[:-1]
                if can_rank(features[j], training.n_classes):
                    sums = sum_levels(cells, n_levels, target, training.n_classes, weights)
                features[j], searches = describe_categories(j, features[j], counts, sums, variance)
                described += searches
            folds = folds.astype(np.uint8)
            if is_held_out is not None:
                folds[is_held_out] = N_FOLDS
        described.sort(key=lambda binning: binning.thresholds is None)
        bins = self._bins_of(described, training.encoded, folds)
        if not training.is_sparse:
            described = note_missing(described, bins.max(axis=1))
        schema = training.schema._replace(features=tuple(features))
        return schema, described, BinnedRows(bins, training.target, training.weights)

    def _bins_of(self, described: list[Binning], encoded: Any, folds: Any) -> Any:
        if self.training.is_sparse:
            return bin_sparse(described, encoded)
        return bin_rows(described, encoded, folds, self.threads)
