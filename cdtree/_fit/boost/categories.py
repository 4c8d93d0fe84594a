"""How boosting searches a column of categories that have no order.

Subsets find what a category means together with other columns, but need many rows of it. A ranking by out-of-fold means
finds only its effect alone, and needs few. A column of many categories may be searched in both ways.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cdtree._fit.boost.binning import Binning, by_thresholds
from cdtree._fit.boost.settings import MAX_BINS
from cdtree._fit.ranking import MAX_SUMS, N_FOLDS, rank_levels

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.ranking import LevelSums, Ranking
    from cdtree._tree.schema import Feature

MOST_UNRANKED = 16
ROWS_FOR_SUBSETS = 100  # that the average category needs, if its column is also ranked
MOST_RUNS = 4  # of 255 categories, in one column
SAMPLE_SIZE = 20_000


def needs_sums(feature: Feature) -> bool:
    return len(feature.levels) > MOST_UNRANKED


def can_rank(feature: Feature, n_classes: int) -> bool:
    return len(feature.levels) * max(n_classes, 1) <= MAX_SUMS


def describe_categories(
    j: int, feature: Feature, counts: NDArray[np.intp], sums: LevelSums | None, variance: float | None
) -> tuple[Feature, list[Binning]]:
    """The column with its categories in a new order, and the ways to search it. `counts` is [level, fold]."""
    n_levels, by_level = len(feature.levels), counts.sum(axis=1)
    ranking = None if sums is None else rank_levels(sums, variance)
    order, described = np.argsort(-by_level, kind="stable"), []
    n_runs = min(max(-(-int(np.count_nonzero(by_level >= ROWS_FOR_SUBSETS)) // MAX_BINS), 1), MOST_RUNS)
    if ranking is None and sums is not None and 2 * by_level[order[: n_runs * MAX_BINS]].sum() < by_level.sum():
        ranking = _rank_by_class_number(sums)
    if ranking is not None:
        n_runs = -(-n_levels // MAX_BINS)
        order, described = ranking.order, [_by_rank(j, feature, counts, ranking)]
        if by_level.sum() < ROWS_FOR_SUBSETS * n_levels or n_runs > MOST_RUNS:
            n_runs = 0
    codes = np.append(order.argsort(), -1)
    for first in range(0, n_runs * MAX_BINS, MAX_BINS):
        n_values = min(n_levels - first, MAX_BINS)
        bins = np.where((first <= codes) & (codes < first + n_values), codes - first, n_values).astype(np.uint8)
        described.append(Binning(j, n_values, None, first_level=first, lookup=np.repeat(bins[:, None], N_FOLDS + 1, 1)))
    return feature._replace(levels=tuple(map(feature.levels.__getitem__, order.tolist()))), described


def _rank_by_class_number(sums: LevelSums) -> Ranking | None:
    """No one order holds all that the categories say of many classes. But where subsets would leave out most rows, any
    order that holds some of it is better."""
    totals = sums.targets.sum(axis=(0, 1))
    if len(totals) < 3 or not totals.any():
        return None
    numbers = np.arange(len(totals)) - np.average(np.arange(len(totals)), weights=totals)
    variance = float(np.average(numbers**2, weights=totals))
    return rank_levels(sums._replace(targets=(sums.targets * numbers).sum(axis=2, keepdims=True)), variance)


def _by_rank(j: int, feature: Feature, counts: NDArray[np.intp], ranking: Ranking) -> Binning:
    codes = np.column_stack([ranking.training_codes, ranking.new_codes()])
    shares = np.ceil(counts.ravel() * min(SAMPLE_SIZE / counts.sum(), 1)).astype(np.intp)
    binning = by_thresholds(j, feature, np.repeat(ranking.training_codes[:-1].ravel(), shares), MAX_BINS)
    assert binning.thresholds is not None
    lookup = binning.thresholds.searchsorted(codes).astype(np.uint8)
    lookup[-1] = binning.n_values
    average = int(binning.thresholds.searchsorted(np.abs(ranking.means).argmin()))
    return binning._replace(usual_bin=average, is_filled=True, lookup=lookup)
