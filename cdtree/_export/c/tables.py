"""The jumps of all a model's trees as one set of tables, in which each distinct row of values is stored once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._export.jumps import compile_tree
from cdtree._tree.tree import NO_BRANCH

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from cdtree._tree.tree import Tree

MAX_ENTRIES = 4_000_000


class Tables(NamedTuple):
    """As `Jumps`, but the states are all the trees' tests, then the rows of `values`, and then the blends."""

    values: NDArray[np.float64]
    roots: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    targets: NDArray[Any]
    level_counts: NDArray[Any]  # per test
    levels: NDArray[Any]
    level_targets: NDArray[Any]
    part_counts: NDArray[Any]  # per blend
    part_states: NDArray[Any]
    part_shares: NDArray[Any]


def make_tables(trees: Sequence[Tree]) -> Tables:
    if len(trees) > 1:
        _check_size(trees)
    distinct: dict[bytes, int] = {}
    ends = [[distinct.setdefault(row.tobytes(), len(distinct)) for row in _end_values(tree)] for tree in trees]
    n_tests = sum(len(tree.feature) for tree in trees)
    next_test, next_blend = 0, n_tests + len(distinct)
    parts = []
    for tree, own_ends in zip(trees, ends, strict=True):
        jumps = compile_tree(tree)
        part_counts = np.diff(jumps.part_start)
        blends = np.flatnonzero(part_counts)
        at_rest = np.zeros(len(tree.weight), np.int64)
        at_rest[tree.fallback == NO_BRANCH] = np.add(own_ends, n_tests)
        at_rest[blends] = next_blend + np.arange(len(blends))
        states = np.concatenate([next_test + np.arange(len(tree.feature)), at_rest])
        tests = states[:1], tree.feature, tree.threshold, states[jumps.targets]
        levels = np.diff(tree.level_start), tree.levels, states[jumps.level_targets]
        parts.append((*tests, *levels, part_counts[blends], states[jumps.part_states], jumps.part_shares))
        next_test, next_blend = next_test + len(tree.feature), next_blend + len(blends)
    values = np.frombuffer(b"".join(distinct)).reshape(len(distinct), -1)
    return Tables(values, *map(np.concatenate, zip(*parts, strict=True)))


def _end_values(tree: Tree) -> NDArray[np.float64]:
    """Those of the leaves, and of the other nodes at which a row can stop."""
    return tree.value[tree.fallback == NO_BRANCH]


def _check_size(trees: Sequence[Tree]) -> None:
    n_entries = 0
    for tree in trees:
        n_entries += len(tree.feature) + len(tree.levels) + int(np.count_nonzero(_end_values(tree)))
        if n_entries > MAX_ENTRIES:
            raise ValueError(
                f"to_c() is limited to {MAX_ENTRIES:,} tests, listed categories and leaf values in all, and these "
                f"{len(trees):,} trees have more. Fit fewer or smaller trees, or use save() or to_onnx()."
            )
