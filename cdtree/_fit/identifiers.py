"""Warnings about a column that seems to name the rows rather than describe them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.warn import warn

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.data import ModelData
    from cdtree._tree.tree import Tree

# A column with fewer values is not taken for an identifier, however small the table.
MANY_VALUES = 50
RELIED_ON = 0.2  # of the splits' gain, or of the rows that meet a test with many branches
MAX_TREES_READ = 10


def warn_of_identifiers(model: ModelData, training: Training) -> None:
    """A column of names or row numbers can fit the training rows perfectly, and says nothing about new ones."""
    n_rows, features = training.n_rows, model.schema.features
    if n_rows <= MANY_VALUES or training.is_sparse:
        return
    trees = model.trees[:MAX_TREES_READ]
    shares = sum(_shares_of_gain(tree, len(features)) for tree in trees) / len(trees)
    # A branch for each category overfits with many more rows to a category than two subsets do, and at little gain.
    wide = np.flatnonzero(trees[0].n_children > MANY_VALUES)
    spread = np.bincount(trees[0].feature[trees[0].test_start[wide]], trees[0].weight[wide], len(features))
    for j in np.flatnonzero(np.maximum(shares, spread / trees[0].weight[0]) > RELIED_ON).tolist():
        feature, levels = features[j], features[j].levels
        if len(levels) > MANY_VALUES:
            is_multiway = len(features) > 1 and spread[j]
            if 20 * len(levels) > n_rows if is_multiway else 2 * len(levels) > n_rows and isinstance(levels[0], str):
                warn(
                    f"The model relies on column {feature.name!r}, which has {len(levels):,} categories in "
                    f"{n_rows:,} rows. If it identifies rows, leave it out, or new rows will be predicted badly."
                )
        elif feature.kind in ("integer", "float32", "float64") and len(features) > 1:
            cells = training.encoded
            if _numbers_the_rows(cells[j] if isinstance(cells, list) else cells[:, j]):
                warn(
                    f"The model relies on column {feature.name!r}, which seems only to number the rows. If it "
                    "identifies rows, leave it out, or new rows will be predicted badly."
                )


def _shares_of_gain(tree: Tree, n_features: int) -> NDArray[np.float64]:
    splits = tree.test_start[:-1][tree.n_children > 0]  # not surrogates, where an identifier does no harm
    gains = np.bincount(tree.feature[splits], tree.gain[splits], n_features)
    return gains / (gains.sum() or 1)


def _numbers_the_rows(values: NDArray[Any]) -> bool:
    """Whether these are whole numbers, all different, and too close together for that to be chance."""
    first = values[:16].tolist()
    if not all(value.is_integer() for value in first) or len(set(first)) < len(first):
        return False
    steps = np.diff(np.sort(values))
    if not (steps >= 1).all() or not np.isfinite(steps).all() or (steps % 1).any():
        return False
    # Among n draws from r values, about n**2 / 2r pairs are equal.
    return len(values) ** 2 > 20 * steps.sum() / steps.min()


def warn_of_pruned_identifier(training: Training, feature: int, n_branches: int) -> None:
    """`feature` won the root, with `n_branches`, of a tree that is now a leaf."""
    if n_branches >= max(10, 0.05 * training.n_rows):
        name = training.schema.features[feature].name
        warn(
            f"The tree is a single leaf: column {name!r} won the root with a branch for each of its many values, "
            "and was then pruned away with everything below it. If it identifies rows, leave it out."
        )
