"""Refuses, before growing it, a tree whose class probabilities would pass the limit."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cdtree._fit.limits import MAX_PROBABILITIES, check_class_count

if TYPE_CHECKING:
    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training


def check_tree_size(training: Training, settings: Settings) -> None:
    """Each node holds a probability for each class, and a tree that grows until it is pure has a leaf for each."""
    n_classes = training.n_classes
    check_class_count(n_classes)
    if 2 * n_classes**2 <= MAX_PROBABILITIES or settings.min_gain or settings.needs_gain or settings.choice:
        return
    n_leaves = min(
        n_classes // training.n_outputs,
        training.n_rows // max(settings.min_leaf, settings.min_split // 2),
        training.total_weight / settings.min_leaf_weight if settings.min_leaf_weight else math.inf,
        2 ** min(settings.max_depth, 30),
        settings.max_leaves or math.inf,
    )
    # Nor can it have more leaves than there are different rows.
    n_different = training.encoded.nnz + 1 if training.is_sparse else 1
    for column in [] if training.is_sparse else training.columns():
        n_different *= len(np.unique(column)) if n_different < n_leaves else 1
    n_probabilities = 2 * int(min(n_leaves, n_different)) * n_classes
    if n_probabilities > MAX_PROBABILITIES:
        raise ValueError(
            f"y has {n_classes:,} classes, so the tree would hold about {n_probabilities:,} probabilities; the limit "
            f"is {MAX_PROBABILITIES:,}. If y is a quantity, use a regressor. Otherwise set max_depth."
        )
