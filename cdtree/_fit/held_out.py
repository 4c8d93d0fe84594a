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


def deal(target: NDArray[Any], is_classes: bool, random_state: Any) -> NDArray[np.intp]:
    """The rows in a random order, class by class: every k-th of them is a stratified sample. None seeds with 0."""
    order = random_source(0 if random_state is None else random_state).permutation(len(target))
    if not is_classes:
        return order
    return order[np.argsort(target[order].astype(np.min_scalar_type(target.max())), kind="stable")]


def grow_and_reduce_error(
    estimator: Any, training: Training, columns: SortedColumns, grow: Callable[[SortedColumns], Tree], risk: Risk
) -> Tree:
    """Grow without a seeded, stratified share of the rows, and prune on those."""
    fraction = parameters.number("validation_fraction", estimator.validation_fraction, 0, 0.9, above=True)
    order = deal(training.target, bool(training.n_classes), estimator.random_state)
    n_held_out = min(max(round(fraction * len(order)), 1), len(order) - 1)
    held_out = np.sort(order[((np.arange(n_held_out) + 0.5) * len(order) / max(n_held_out, 1)).astype(np.intp)])
    tree = grow(columns.without(held_out))
    return subtree(tree, splits_that_help(tree, HeldOutRows.of(training, held_out), risk))
