"""Chooses the rows that pruning is judged on: the folds, or a share for reduced error."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base import parameters
from cdtree._fit.pruning import HeldOutRows, Risk, splits_that_help, subtree
from cdtree._fit.seeds import random_source

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree


def _deal(training: Training, random_state: Any) -> tuple[NDArray[np.intp], NDArray[np.intp] | None]:
    """The rows or groups in a random order, class by class, so that every k-th of them is a stratified sample; and
    each row's group. None seeds with 0."""
    labels, groups = training.target, training.groups
    if groups is not None:
        labels = np.zeros(groups.max() + 1, labels.dtype)
        if len(labels) < 2:
            raise ValueError("groups has a single label, so no rows can be held out.")
        np.maximum.at(labels, groups, training.target)
    order = random_source(0 if random_state is None else random_state).permutation(len(labels))
    if training.n_classes:
        order = order[np.argsort(labels[order].astype(np.min_scalar_type(labels.max())), kind="stable")]
    return order, groups


def _rows_of(chosen: NDArray[np.intp], groups: NDArray[np.intp] | None) -> NDArray[np.intp]:
    return np.sort(chosen) if groups is None else np.flatnonzero(np.isin(groups, chosen))


def deal_folds(training: Training, n_folds: int, random_state: Any) -> list[NDArray[np.intp]]:
    """Each fold's rows. There are fewer folds if there are too few rows or groups, and none for a single row."""
    order, groups = _deal(training, random_state)
    n_folds = min(n_folds, len(order)) if len(order) > 1 else 0
    return [_rows_of(order[fold::n_folds], groups) for fold in range(n_folds)]


def hold_out(training: Training, validation_fraction: Any, random_state: Any) -> NDArray[np.intp]:
    """A seeded, stratified share of the rows, or of the groups."""
    fraction = parameters.number("validation_fraction", validation_fraction, 0, 0.9, above=True)
    order, groups = _deal(training, random_state)
    n_held_out = min(max(round(fraction * len(order)), 1), len(order) - 1)
    return _rows_of(order[((np.arange(n_held_out) + 0.5) * len(order) / max(n_held_out, 1)).astype(np.intp)], groups)


def grow_and_reduce_error(
    estimator: Any, training: Training, columns: SortedColumns, grow: Callable[[SortedColumns], Tree], risk: Risk
) -> Tree:
    """Grow without a share of the rows, and prune on those."""
    held_out = hold_out(training, estimator.validation_fraction, estimator.random_state)
    tree = grow(columns.without(held_out))
    return subtree(tree, splits_that_help(tree, HeldOutRows.of(training, held_out), risk))
