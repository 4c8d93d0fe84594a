"""Turns trees into the packed columns of format version 3. `unpacking` reads them, in the same order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.base.bit_columns import pack
from cdtree._core.base.splits import Splits
from cdtree._file import DICTIONARIES, VALUE_ESTIMATES

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from numpy.typing import NDArray

    from cdtree._tree.tree import Tree


def pack_trees(trees: Sequence[Tree]) -> tuple[list[int], list[bytes]]:
    """The size of each dictionary, and the columns."""
    dictionaries = {
        name: _distinct(np.concatenate([_distinct(_looked_up(tree, name)) for tree in trees])) for name in DICTIONARIES
    }
    columns = [pack(_steps(entries.view(np.int64))) for entries in dictionaries.values()]
    columns += [b"".join(_columns(tree, dictionaries)) for tree in trees]
    return list(map(len, dictionaries.values())), columns


def _doubles(array: NDArray[Any]) -> NDArray[np.float64]:
    return np.require(array, np.float64, ["C", "A"])


def _looked_up(tree: Tree, name: str) -> NDArray[np.uint64]:
    """The bits of a field's numbers that go through its dictionary: all thresholds, and the others' at the leaves."""
    array = getattr(tree, name)
    if array is None:
        return np.empty(0, np.uint64)
    return _doubles(array if name == "threshold" else array.compress(tree.n_children == 0, 0)).ravel().view(np.uint64)


def _distinct(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Several times faster than `np.unique`, which hashes."""
    bits = np.sort(bits)
    return np.concatenate([bits[:1], bits[1:][bits[1:] != bits[:-1]]])


def _steps(items: NDArray[Any]) -> NDArray[np.int64]:
    steps = items.astype(np.int64)
    steps[1:] -= items[:-1]
    return steps


def _columns(tree: Tree, dictionaries: dict[str, NDArray[np.uint64]]) -> Iterator[bytes]:
    def positions(name: str) -> bytes:
        return pack(dictionaries[name].searchsorted(_looked_up(tree, name)))

    is_split = tree.n_children != 0
    inner = np.flatnonzero(is_split)
    first_child, n_children = (array[inner].astype(np.int64) for array in (tree.first_child, tree.n_children))
    yield pack(is_split)
    yield pack(_steps(first_child), signed=True)
    yield pack(n_children - 2)
    yield pack(tree.fallback[inner] + 2)
    yield pack(np.diff(tree.test_start)[inner] - 1)
    yield pack(tree.feature)
    yield positions("threshold")
    yield pack(tree.otherwise + 1)
    yield pack(np.diff(tree.level_start))
    yield pack(_steps(tree.levels) - 1, signed=True)
    yield pack(tree.branches)

    splits = Splits(len(is_split), inner.astype(np.int64), first_child, n_children)
    for name in ("weight", "n_rows", "observed"):
        if (array := getattr(tree, name)) is not None:
            yield positions(name)
            yield pack(splits.errors(_doubles(array), "sum"), signed=True)
    weight, value = _doubles(tree.weight), _doubles(tree.value)
    choices = [pack(splits.errors(value, estimate, weight), signed=True) for estimate in VALUE_ESTIMATES]
    shortest = min(choices, key=len)
    yield pack([choices.index(shortest)])
    yield positions("value")
    yield shortest
    spreads = splits.spreads(value, weight)
    yield positions("impurity")
    yield pack(splits.errors(_doubles(tree.impurity), "mean", weight, spreads), signed=True)
    gain = tree.gain.astype(np.float64).view(np.int64)
    gain[tree.test_start[inner]] -= spreads.view(np.int64)
    yield pack(gain, signed=True)
