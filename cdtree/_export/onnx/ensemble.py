"""Trees as one TreeEnsembleRegressor. It gives each tree's leaf by number, as its output is too coarse for a value."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._export.jumps import compile_tree
from cdtree._export.onnx.graph import ML

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cdtree._export.jumps import Jumps
    from cdtree._export.onnx.graph import Graph
    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

MAX_LEAVES = 2**24  # the operator's output is a float32
DEPTH_BITS = 9  # ONNX Runtime recurses when it loads the operator, so a path has at most 2**9 comparisons


class EnsembleTree(NamedTuple):
    """Each tree's comparisons, and then its leaves. They are numbered from 0 in each tree."""

    number: np.ndarray
    is_leaf: np.ndarray
    source: np.ndarray
    bound: np.ndarray
    at_most: np.ndarray
    above: np.ndarray
    missing_is_at_most: np.ndarray
    values: np.ndarray  # of the leaves alone


def as_ensemble(trees: Sequence[Tree], features: Sequence[Feature], positions: np.ndarray) -> EnsembleTree | None:
    """None if the operator cannot hold these trees. `positions` has each column's place among the cells."""
    if sum(np.count_nonzero(tree.n_children == 0) for tree in trees) > MAX_LEAVES:
        return None
    n_levels = np.array([len(feature.levels) for feature in features])
    parts = []
    for tree in trees:
        if (part := _one_tree(tree, n_levels, positions)) is None:
            return None
        parts.append(part)
    return EnsembleTree(*map(np.concatenate, zip(*parts, strict=True)))


def find_leaves(g: Graph, ensemble: EnsembleTree, cells: str) -> str:
    """For each row and tree, the place of its leaf among the ensemble's values, as a float32."""
    trees = np.cumsum(ensemble.number == 0) - 1
    leaves = np.flatnonzero(ensemble.is_leaf)
    return g.TreeEnsembleRegressor(
        cells,
        domain=ML,
        n_targets=int(trees[-1]) + 1,
        nodes_treeids=trees,
        nodes_nodeids=ensemble.number,
        nodes_modes=np.array([b"BRANCH_LEQ", b"LEAF"], object)[ensemble.is_leaf.view(np.uint8)],
        nodes_featureids=ensemble.source,
        nodes_values_as_tensor=g.tensor(ensemble.bound),
        nodes_truenodeids=ensemble.at_most,
        nodes_falsenodeids=ensemble.above,
        nodes_missing_value_tracks_true=ensemble.missing_is_at_most.view(np.uint8),
        target_treeids=trees[leaves],
        target_nodeids=ensemble.number[leaves],
        target_ids=trees[leaves],
        target_weights_as_tensor=g.tensor(np.arange(len(leaves), dtype=np.float64)),
    )


def _one_tree(tree: Tree, n_levels: np.ndarray, positions: np.ndarray) -> EnsembleTree | None:
    """A test becomes a chain of comparisons, one for each of its ranges but the last, which takes what is left."""
    is_leaf, n_tests = tree.n_children == 0, len(tree.feature)
    if (tree.missing_branches()[~is_leaf] < 0).any():
        return None  # a missing value does not simply follow one branch
    jumps = compile_tree(tree)
    tests, bounds, targets = _ranges(tree, jumps, n_levels)
    is_last = np.diff(tests, append=n_tests) > 0
    links = np.flatnonzero(~is_last)
    tests, lengths = tests[links], np.bincount(tests[links], minlength=n_tests)
    if not lengths.all():
        return None
    numbers = np.concatenate([np.cumsum(lengths) - lengths, len(links) + np.cumsum(is_leaf) - 1])  # by state
    at_most = numbers[targets[links]]
    above = np.where(is_last[links + 1], numbers[targets[links + 1]], np.arange(1, len(links) + 1))

    # Pointer doubling: every node must lead back to the root, and soon enough.
    own = np.arange(len(links) + np.count_nonzero(is_leaf))
    ancestor = own.copy()
    ancestor[at_most] = ancestor[above] = own[: len(links)]
    for _ in range(DEPTH_BITS):
        ancestor = ancestor.take(ancestor)
    if ancestor.any():
        return None
    arrays = positions[tree.feature[tests]], bounds[links], at_most, above, targets[links] == jumps.targets[tests, 0]
    source, bound, at_most, above, if_missing = (np.pad(array, (0, len(own) - len(links))) for array in arrays)
    if_missing[: len(links)] &= np.diff(tree.level_start)[tests] == 0
    return EnsembleTree(own, own >= len(links), source, bound, at_most, above, if_missing, tree.value[is_leaf])


def _ranges(tree: Tree, jumps: Jumps, n_levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each test's ranges of cells, in rising order: the test, the highest cell, and the state that they lead to.

    A test of categories has a range for each run of codes that go one way. Missing values come last, as NaN passes no
    comparison.
    """
    if_missing, above, below = jumps.targets.T
    every, n_listed = np.arange(len(if_missing)), np.diff(tree.level_start)
    listed, has_levels = np.repeat(every, n_listed), n_listed > 0
    pieces = [
        (listed.repeat(2), tree.levels[:, None] + [-1, 0], np.column_stack([above[listed], jumps.level_targets])),
        (every, np.where(has_levels, n_levels[tree.feature] - 1, tree.threshold), below),
        (every, np.full(len(every), np.nan), np.where(has_levels, if_missing, above)),
    ]
    tests, bounds, targets = (np.concatenate(arrays, axis=None) for arrays in zip(*pieces, strict=True))
    order = np.argsort(tests, kind="stable")
    tests, bounds, targets = tests[order], bounds[order], targets[order]

    is_first = np.diff(tests, prepend=-1) > 0
    is_empty = has_levels[tests] & (bounds == np.where(is_first, -1, np.roll(bounds, 1)))
    tests, bounds, targets = tests[~is_empty], bounds[~is_empty], targets[~is_empty]
    ends_run = (np.diff(tests, append=-1) != 0) | (np.diff(targets, append=-1) != 0)
    return tests[ends_run], bounds[ends_run], targets[ends_run]
