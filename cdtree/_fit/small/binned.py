"""A lesson's rows as bins and stats, which is how the search reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base.threads import Threads
from cdtree._fit.boost.binning import Binning, bin_rows, by_thresholds, has_thresholds
from cdtree._fit.boost.settings import MAX_BINS

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.small.lesson import Lesson

N_QUANTILES, N_TAUGHT_CUTS = 64, 32
UNIT = 2.0**-20


class BinnedLesson(NamedTuple):
    described: list[Binning]
    bins: NDArray[np.uint8]  # [row, column]
    stats: NDArray[np.float64]  # see small/splits.pyx
    levels: dict[int, NDArray[np.intp]]  # of each column without an order: the code of each bin's category
    # The columns for which the search's side for missing values counts: those that have some, and the ranked ones,
    # where a category that another fold lacks stands for the new ones that are to come.
    with_missing: tuple[int, ...] = ()


def bin_lesson(lesson: Lesson) -> BinnedLesson:
    """In a ranked column a real row's true code may differ from the one that it teaches with. It is then counted under
    the true one, by a copy of almost no weight."""
    training, n_real, columns = lesson.training, lesson.n_real, lesson.columns
    described, levels = [], {}
    for j, (feature, cuts) in enumerate(zip(lesson.schema.features, _taught_cuts(lesson), strict=True)):
        if has_thresholds(feature) or j in training.level_means:
            edges = np.union1d(by_thresholds(j, feature, columns[j][:n_real], N_QUANTILES).thresholds, cuts)  # type: ignore[arg-type]
            edges = np.unique(np.floor(edges) + 0.5) if feature.is_categorical else edges
            described.append(Binning(j, len(edges) + 1, edges))
        else:
            counts = np.bincount(
                np.fmin(columns[j], len(feature.levels)).astype(np.intp), minlength=len(feature.levels)
            )
            levels[j] = np.sort(np.argsort(-counts[: len(feature.levels)], kind="stable")[:MAX_BINS])
            lookup = np.full((len(feature.levels) + 1, 1), len(levels[j]), np.uint8)
            lookup[levels[j], 0] = np.arange(len(levels[j]))
            described.append(Binning(j, len(levels[j]), None, lookup=lookup))

    weighted = lesson.targets * lesson.weights[:, None]
    parts = [weighted] if training.n_classes else [lesson.weights, weighted, weighted * lesson.targets]
    padding = np.zeros((len(weighted), max(3 - training.n_classes, 0) if training.n_classes else 0))
    stats = np.round(np.column_stack([*parts, padding, np.arange(len(weighted)) < n_real]) / UNIT) * UNIT
    if training.level_means:
        columns = [np.append(own, true[lesson.sampled]) for own, true in zip(columns, training.columns(), strict=True)]
        copies = np.zeros((n_real, stats.shape[1]))
        copies[:, -1], stats[:, -1] = 1, 0
        stats = np.vstack([stats, copies])
    stats[:, 0] += UNIT * ~stats[:, : training.n_classes or 1].any(axis=1)  # so that no row is in an empty bin
    with Threads(1, 0) as threads:
        bins = bin_rows(described, columns, 0, threads).T.copy()
    return BinnedLesson(described, bins, stats, levels, (*training.columns_with_missing(), *training.level_means))


def _taught_cuts(lesson: Lesson) -> list[NDArray[Any]]:
    """For each column, the thresholds that gained most in the forest."""
    names = ("feature", "threshold", "gain")
    feature, threshold, gain = (np.concatenate([getattr(tree, name) for tree in lesson.forest]) for name in names)
    is_cut = np.concatenate([np.diff(tree.level_start) == 0 for tree in lesson.forest]) & np.isfinite(threshold)
    best = np.flatnonzero(is_cut)[np.argsort(-gain[is_cut], kind="stable")[: 200 * N_TAUGHT_CUTS]]
    feature, threshold, gain, cuts = feature[best], threshold[best], gain[best], []
    for j in range(len(lesson.columns)):
        values, places = np.unique(threshold[feature == j], return_inverse=True)
        cuts.append(values[np.argsort(-np.bincount(places, gain[feature == j]), kind="stable")[:N_TAUGHT_CUTS]])
    return cuts
