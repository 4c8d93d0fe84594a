"""Ranks a column's many categories by their mean target, so that it can be cut as an ordered one is.

A node that ranks the categories on its own few rows mostly fits their noise. Here they are ranked once. Each training
row is then given the code at which its category would rank without the row's own fold, so that no row is placed by its
own target. The schema lists the categories in the final order, and a threshold on their codes is a subset of them.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._tables.columns import code_storage

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._fit.training import Training

    Floats = NDArray[np.float64]

N_FOLDS = 5
LARGE_CATEGORY = 200  # rows, on average. A node can rank those well itself, and a ranking would blur them
LEAST_SPREAD = 1.3  # of the categories' means, over that of chance
MAIN_SHARE = 0.6  # of the spread among several classes, that one order must hold
MAX_SUMS = 1 << 23  # categories times classes


class LevelSums(NamedTuple):
    """What a ranking needs of one column. The sums of parts of a table add up to those of the whole."""

    weights: Floats  # [level, fold]
    squared_weights: Floats  # [level]
    targets: Floats  # [level, fold, class], or one sum of the targets


class Ranking(NamedTuple):
    order: NDArray[np.intp]  # the old codes, by rising mean
    means: Floats  # by new code, less the overall mean
    training_codes: NDArray[Any]  # [old code, fold]; a last row, for missing values, is NaN

    def new_codes(self) -> Floats:
        """By old code, and then NaN."""
        return np.append(self.order.argsort(), np.nan)


def fold_numbers(numbers: NDArray[Any]) -> NDArray[np.intp]:
    """The fold of each row or group, by a hash of its number."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed >> np.uint64(32)) * np.uint64(N_FOLDS) >> np.uint64(32)).astype(np.intp)


def cell_numbers(column: NDArray[Any], n_levels: int, folds: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each row's place in an array of [level, fold], where missing values are one more level."""
    return np.fmin(column, n_levels).astype(np.intp) * N_FOLDS + folds


def sum_levels(
    cells: NDArray[np.intp],
    n_levels: int,
    target: NDArray[Any],
    n_classes: int,
    weights: Floats | None,
    rounded: Callable[[Floats], Floats] = np.asarray,
) -> LevelSums:
    """Each term of a sum is first passed to `rounded`, but for the weights themselves."""
    size = (n_levels + 1) * N_FOLDS
    totals = np.bincount(cells, weights, size).reshape(-1, N_FOLDS).astype(np.float64)
    squares: Any = (
        totals.sum(axis=1) if weights is None else np.bincount(cells // N_FOLDS, rounded(weights**2), n_levels + 1)
    )
    sums: Any
    if n_classes:
        sums = np.bincount(cells * n_classes + target, weights, size * n_classes).astype(np.float64)
    else:
        sums = np.bincount(cells, rounded(target if weights is None else target * weights), size)
    return LevelSums(totals[:-1], squares[:-1], sums.reshape(n_levels + 1, N_FOLDS, -1)[:-1])


def exactly_summable(values: Floats) -> Floats:
    """Numbers near 1 in size, rounded so that their sums do not depend on the order."""
    return np.round(values * 2.0**18) * 2.0**-18


def rank_levels(sums: LevelSums, variance: float | None) -> Ranking | None:
    """None if the categories' means differ by no more than chance, or in ways that no one order holds. `variance` is a
    regression target's."""
    weights, n_levels = sums.weights, int(np.count_nonzero(sums.squared_weights))
    if n_levels < 2:
        return None
    means = sums.targets.sum(axis=(0, 1)) / weights.sum()
    deviations = sums.targets - weights[:, :, None] * means
    scales = np.sqrt(np.where(sums.squared_weights > 0, sums.squared_weights, 1))
    in_all_directions = 0.0  # the categories' spread beyond that of chance
    if variance is None:
        scaled = deviations.sum(axis=1) / scales[:, None]
        direction = _main_direction(scaled, means)
        in_all_directions = (scaled**2 / np.where(means > 0, means, 1)).sum() - n_levels * (np.count_nonzero(means) - 1)
        variance = float((means * direction**2).sum() - (means * direction).sum() ** 2)
        deviations = deviations * direction
    scores = deviations.sum(axis=2)

    # By chance, this has a chi-squared distribution; or for the best of many directions, about that of the largest
    # eigenvalue of a Wishart matrix.
    spread = ((scores.sum(axis=1) / scales) ** 2).sum()
    by_chance = (math.sqrt(n_levels) + math.sqrt(max(len(means) - 2, 0))) ** 2
    if not spread > variance * max(by_chance + 3 * math.sqrt(2 * n_levels), LEAST_SPREAD * by_chance) > 0:
        return None
    if spread / variance - n_levels < MAIN_SHARE * in_all_directions:
        return None

    # Each mean is shrunk towards the overall one by as many rows as the variance within categories is times that
    # between them.
    row_weight = sums.squared_weights.sum() / weights.sum()
    between = (spread / variance - n_levels) / max(weights.sum() / row_weight - n_levels, 1)
    prior = row_weight * max(1 / between - 1, 0.001)
    level_scores, level_weights = scores.sum(axis=1, keepdims=True), weights.sum(axis=1, keepdims=True)
    final = (level_scores / (level_weights + prior))[:, 0]
    out_of_fold = (level_scores - scores) / (level_weights - weights + prior)
    order = final.argsort(kind="stable")
    rising = final[order]
    middles = rising[1:] / 2 + rising[:-1] / 2
    codes = np.vstack([middles.searchsorted(out_of_fold), [np.nan] * N_FOLDS])
    return Ranking(order, rising, codes.astype(code_storage(len(order))))


def _main_direction(deviations: Floats, shares: Floats) -> Floats:
    """A score for each class, along which the categories differ most, in proportion to each class's own spread.

    The power method is written out, since LAPACK's last digits depend on the processor.
    """
    if len(shares) == 2:
        return np.array([0.0, 1.0])
    roots = np.sqrt(np.where(shares > 0, shares, 1))
    deviations = deviations / roots
    direction = deviations[(deviations**2).sum(axis=1).argmax()]
    for _ in range(12):
        direction = (deviations * (deviations * direction).sum(axis=1, keepdims=True)).sum(axis=0)
        direction /= np.abs(direction).max() or 1
    return np.round(direction / roots * 1024) / 1024


def columns_to_rank(training: Training, most_unranked: int) -> list[int]:
    return [
        j
        for j, feature in enumerate(training.schema.features)
        if most_unranked < len(feature.levels) <= MAX_SUMS // max(training.n_classes, 1)
        and training.n_rows < LARGE_CATEGORY * len(feature.levels)
        and feature.kind != "ordered"
        and training.n_outputs == 1
    ]


def with_ranked_levels(training: Training, most_unranked: int, keeps_order: bool = False) -> Training:
    """Rank each column of more categories, unless it says nothing of the target.

    With `keeps_order`, a column is ranked only if its categories are in that order already.
    """
    if not (chosen := columns_to_rank(training, most_unranked)):
        return training
    target, weights, variance = training.target, training.weights, None
    if not training.n_classes:
        target = target - np.average(target, weights=weights)
        variance = float(np.average(target**2, weights=weights))
    folds = fold_numbers(np.arange(training.n_rows) if training.groups is None else training.groups)
    features, columns, changed, means = list(training.schema.features), training.columns(), {}, {}
    fills = np.full(len(features), np.nan) if training.fills is None else training.fills.copy()
    for j in chosen:
        levels = features[j].levels
        cells = cell_numbers(columns[j], len(levels), folds)
        ranking = rank_levels(sum_levels(cells, len(levels), target, training.n_classes, weights), variance)
        if ranking is None or (keeps_order and (np.diff(ranking.order) < 0).any()):
            continue
        changed[j], means[j] = ranking.training_codes.take(cells), ranking.means
        features[j] = features[j]._replace(levels=tuple(map(levels.__getitem__, ranking.order.tolist())))
        if not np.isnan(fills[j]):
            fills[j] = ranking.new_codes()[int(fills[j])]
        elif not np.isnan(changed[j].max()):
            fills[j] = np.abs(ranking.means).argmin()  # a new category is best taken for an average one
    schema = training.schema._replace(features=tuple(features))
    return training.with_columns(changed)._replace(schema=schema, level_means=means, fills=fills)
