"""Warnings about a column that seems to name the rows rather than describe them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cdtree._warn import warn

if TYPE_CHECKING:
    from cdtree._model import Model
    from cdtree._training import Training
    from cdtree._tree import Tree

# A column with fewer levels is not taken for an identifier, however small the table.
MANY_LEVELS = 50


def _share_of_gain(tree: Tree, column: int) -> float:
    splits = tree.test_start[:-1][tree.n_children > 0]  # not surrogates, where an identifier does no harm
    gains = tree.gain[splits]
    return gains[tree.feature[splits] == column].sum() / gains.sum() if gains.any() else 0.0


def warn_of_identifiers(model: Model, n_rows: int) -> None:
    """A column of names fits the training rows perfectly, and every new row then counts as missing there."""
    many = max(MANY_LEVELS, n_rows / 2)
    features = model.schema.features
    is_wide = len(features) > sum(len(tree.feature) for tree in model.trees)
    for j in np.unique(np.concatenate([t.feature for t in model.trees])) if is_wide else range(len(features)):
        feature = features[j]
        if len(feature.levels) <= many or not isinstance(feature.levels[0], str):
            continue  # numbers are categories only on the user's word
        if np.mean([_share_of_gain(tree, j) for tree in model.trees]) > 0.2:
            warn(
                f"The model relies on column {feature.name!r}, which has {len(feature.levels):,} categories in "
                f"{n_rows:,} rows. If it identifies rows, leave it out, or new rows will be predicted badly."
            )


def warn_of_pruned_identifier(training: Training, feature: int, n_branches: int) -> None:
    """`feature` won the root, with `n_branches`, of a tree that is now a leaf."""
    if n_branches >= max(10, 0.1 * training.n_rows):
        name = training.schema.features[feature].name
        warn(
            f"The tree is a single leaf: column {name!r} won the root with a branch for each of its many values, "
            "and was then pruned away with everything below it. If it identifies rows, leave it out."
        )
