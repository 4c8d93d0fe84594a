"""A tree as a table of jumps, which the C and ONNX exports both follow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._tables.spelling import exported_spellings
from cdtree._tree.tree import BLEND, Tree

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from cdtree._tree.schema import Feature


class Jumps(NamedTuple):
    """State t is the tree's test t, and state `n_tests + i` is a row that rests at node i. A row starts in state 0,
    or in a joined forest at rest at the root.

    A row at rest takes the node's value, unless the node has parts: then it goes on in each, with that part's share.
    """

    targets: NDArray[
        np.int64
    ]  # per test: the next state for a missing value, for value > threshold, for value <= threshold
    level_targets: NDArray[np.int64]  # per listed level: the next state, which overrides `targets`
    part_start: NDArray[np.int64]  # node i has parts part_start[i] to part_start[i + 1] - 1
    part_states: NDArray[np.int64]
    part_shares: NDArray[np.float64]


def compile_tree(tree: Tree) -> Jumps:
    n_tests, nodes = len(tree.feature), np.arange(len(tree.weight))
    tests, counts = np.arange(n_tests), np.diff(tree.test_start)
    entry = np.where(counts > 0, tree.test_start[:-1], n_tests + nodes)
    owner = np.repeat(nodes, counts)

    def follow(test: NDArray[np.intp], branch: NDArray[np.int32], undecided: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(branch >= 0, entry[tree.first_child[owner[test]] + np.maximum(branch, 0)], undecided)

    is_last = tests + 1 == tree.test_start[owner + 1]
    if_missing = np.where(is_last, follow(tests, tree.fallback[owner], n_tests + owner), tests + 1)
    n_levels = np.diff(tree.level_start)
    above = follow(tests, tree.otherwise, if_missing)
    below = follow(tests, np.where(n_levels > 0, tree.otherwise, 1 - tree.otherwise), if_missing)
    listed = np.repeat(tests, n_levels)

    parents, parts, shares = blended_branches(tree)
    return Jumps(
        np.stack([if_missing, above, below], axis=1),
        follow(listed, tree.branches, if_missing[listed]),
        np.searchsorted(parents, np.arange(len(nodes) + 1)),
        entry[parts],
        shares,
    )


def join(trees: Sequence[Tree]) -> Tree:
    """A forest as one tree, whose root has no test and blends the trees equally. Only `compile_tree` can follow it."""
    n_trees = len(trees)
    roots, others = [], []
    shift = n_trees
    for tree in trees:
        tests = tree.test_start[1]
        levels = tree.level_start[tests]
        cuts = dict.fromkeys(("feature", "threshold", "otherwise", "gain", "level_start"), tests)
        cuts |= {"levels": levels, "branches": levels}
        arrays = tree._asdict() | {
            "first_child": np.where(tree.n_children > 0, tree.first_child + shift, 0),
            "weight": tree.weight / tree.weight[0],
            "test_start": np.diff(tree.test_start),
            "level_start": np.diff(tree.level_start),
        }
        del arrays["observed"]
        roots.append({name: array[: cuts.get(name, 1)] for name, array in arrays.items()})
        others.append({name: array[cuts.get(name, 1) :] for name, array in arrays.items()})
        shift += len(tree.weight) - 1
    top: dict[str, Any] = {
        "first_child": [1],
        "n_children": [n_trees],
        "fallback": [BLEND],
        "n_rows": [0],
        "weight": [n_trees],
    }
    top |= {"impurity": [0], "value": roots[0]["value"], "test_start": [0, 0], "level_start": [0]}
    joined = {name: np.concatenate([p[name] for p in [top, *roots, *others] if name in p]) for name in arrays}
    return Tree(**joined | {name: joined[name].cumsum() for name in ("test_start", "level_start")})


def blended_branches(tree: Tree) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Each branch that takes a share of a blended row: its parent (rising), its child, and the share."""
    parents = tree.parents()
    children = 1 + np.flatnonzero((tree.fallback[parents[1:]] == BLEND) & (tree.weight[1:] > 0))
    children = children[np.argsort(parents[children], kind="stable")]
    return parents[children], children, tree.weight[children] / tree.weight[parents[children]]


def is_text(feature: Feature) -> bool:
    """Whether the column is passed as text: it has text, or integers that doubles could confuse."""
    return any(isinstance(x, str) or (isinstance(x, int) and abs(x) > 2**53) for x in feature.levels)


def level_keys(feature: Feature) -> dict[Any, int]:
    """Each level's code, by the bytes or the number that is passed for it. In a text column a number is written out,
    and marked if that is a level already."""
    codes = exported_spellings(feature.levels)
    if not is_text(feature):
        return {float(level): code for level, code in codes.items()}
    taken = {level for level in codes if isinstance(level, str)}
    return {utf8(level if isinstance(level, str) else claim(str(level), taken)): code for level, code in codes.items()}


def claim(name: str, taken: set[str]) -> str:
    """The name, with as many underscores after it as make it new."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
