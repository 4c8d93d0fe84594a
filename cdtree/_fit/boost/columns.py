"""Decides how each column is searched, from what the partitions report, and bins a partition's rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._fit.boost.binning import (
    BinnedRows,
    Binning,
    bin_rows,
    by_thresholds,
    edge_rows,
    has_thresholds,
    sample_columns,
)
from cdtree._fit.boost.categories import can_rank, describe_categories, needs_sums
from cdtree._fit.boost.sparse import bin_sparse, describe_sparse
from cdtree._fit.boost.validation import deal_rows
from cdtree._fit.partitions import own_rows
from cdtree._fit.ranking import N_FOLDS, LevelSums, cell_numbers, exactly_summable, fold_numbers, sum_levels
from cdtree._tables.containers import is_sparse

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._fit.boost.settings import BoostSettings
    from cdtree._fit.partitions import Partitions
    from cdtree._fit.training import Training
    from cdtree._tree.schema import Schema


class Plan(NamedTuple):
    """All that a partition needs to bin its rows for one run."""

    schema: Schema  # with the categories in the order that the trees' tests use
    described: list[Binning]
    settings: BoostSettings
    trial: int | None  # the part that is held out


def describe_numbers(
    parts: Partitions, settings: BoostSettings, directions: NDArray[np.int8], had_missing: tuple[int, ...]
) -> list[Binning]:
    """The columns that are cut by thresholds. No target is read."""
    head, features = parts.head, parts.head.schema.features
    if head.is_sparse:
        return describe_sparse(head.encoded, features[0], directions, settings)
    described, with_missing = [], set(had_missing)
    for j, samples in enumerate(zip(*parts.map(_sample, edge_rows(parts.n_rows), parts.is_local), strict=True)):
        if has_thresholds(features[j]):
            binning = by_thresholds(j, features[j], np.concatenate(samples), settings.max_bins, int(directions[j]))
            described.append(binning._replace(has_missing=j in with_missing))
    return described


def _sample(part: Training, rows: NDArray[np.intp] | slice, is_local: bool) -> Iterable[NDArray[Any]]:
    """Columns that travel are sorted, each on its own, so that they are no longer rows."""
    samples = sample_columns(part.encoded, own_rows(part, rows))
    if is_local:
        return samples
    return [np.sort(x) if has_thresholds(f) else x[:0] for f, x in zip(part.schema.features, samples, strict=True)]


def make_plan(
    parts: Partitions, numbers: list[Binning], had_missing: tuple[int, ...], settings: BoostSettings, trial: int | None
) -> Plan:
    """The targets of held-out rows are not read."""
    features, described = list(parts.head.schema.features), list(numbers)
    unordered = [j for j, feature in enumerate(features) if not has_thresholds(feature)]
    described += [Binning(j, len(features[j].levels), None) for j in unordered if not needs_sums(features[j])]
    if many := [j for j in unordered if needs_sums(features[j])]:
        moments, *by_column = zip(*parts.map(_sum_categories, many, settings, trial), strict=True)
        weight, total, squares = np.sum(moments, axis=0)
        variance = None if parts.head.n_classes else float(squares / weight - (total / weight) ** 2)
        for j, reports in zip(many, by_column, strict=True):
            counts, *sums = (np.sum(arrays, axis=0) for arrays in zip(*reports, strict=True))
            features[j], ways = describe_categories(
                j, features[j], counts, LevelSums(*sums) if sums else None, variance
            )
            described += [way._replace(has_missing=j in had_missing) for way in ways]
    described.sort(key=lambda binning: binning.thresholds is None)
    return Plan(parts.head.schema._replace(features=tuple(features)), described, settings, trial)


def _folds(part: Training) -> NDArray[np.intp]:
    return fold_numbers(part.first_row + np.arange(part.n_rows) if part.groups is None else part.groups)


def _sum_categories(part: Training, columns: list[int], settings: BoostSettings, trial: int | None) -> list[Any]:
    """The targets' moments and then, for each column, its counts and any `LevelSums`. All add up exactly."""
    used = slice(None) if trial is None else deal_rows(part, settings) != trial
    target, folds = part.target[used], _folds(part)[used]
    weights = None if part.weights is None else np.maximum(exactly_summable(part.weights[used]), 2.0**-9)
    each = np.ones(len(target)) if weights is None else weights
    found: list[Any] = [
        [exactly_summable(each * target**k).sum() if k == 0 or not part.n_classes else 0 for k in range(3)]
    ]
    for j in columns:
        feature = part.schema.features[j]
        cells = cell_numbers(part.columns()[j][used], len(feature.levels), folds)
        found.append([np.bincount(cells, minlength=(len(feature.levels) + 1) * N_FOLDS).reshape(-1, N_FOLDS)[:-1]])
        if can_rank(feature, part.n_classes):
            found[-1] += sum_levels(cells, len(feature.levels), target, part.n_classes, weights, exactly_summable)
    return found


def bin_cells(described: list[Binning], encoded: Any, folds: Any, threads: Threads) -> Any:
    return bin_sparse(described, encoded) if is_sparse(encoded) else bin_rows(described, encoded, folds, threads)


def bin_partition(part: Training, plan: Plan, threads: Threads) -> tuple[BinnedRows, BinnedRows | None]:
    """The rows to train on, and any that are held out."""
    is_held_out = None if plan.trial is None else deal_rows(part, plan.settings) == plan.trial
    folds: Any = 0
    if any(binning.lookup is not None for binning in plan.described):
        folds = _folds(part).astype(np.uint8)
        if is_held_out is not None:
            folds[is_held_out] = N_FOLDS
    rows = BinnedRows(bin_cells(plan.described, part.encoded, folds, threads), part.target, part.weights)
    if is_held_out is None:
        return rows, None
    return rows.take(~is_held_out), rows.take(is_held_out)._replace(is_training=False)
