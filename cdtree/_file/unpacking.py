"""Reads the trees' arrays from a file. They have the right types and lengths, and are otherwise still unchecked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.base.bit_columns import ColumnReader
from cdtree._core.base.splits import Splits
from cdtree._file import DICTIONARIES, PLAIN_ARRAYS, SLACK, VALUE_ESTIMATES, Layout, padding
from cdtree._tree.check import DamagedError, require
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray


def plain_trees(layout: Layout, body: memoryview) -> Iterator[Tree]:
    """Versions 1 and 2 hold the arrays as they are."""
    offset = 0
    for nodes, tests, levels in layout.trees:
        counts = {"nodes": nodes, "tests": tests, "levels": levels, "values": nodes * layout.width}
        counts |= {"nodes + 1": nodes + 1, "tests + 1": tests + 1}
        fields: dict[str, Any] = {}
        for name, (dtype, per) in PLAIN_ARRAYS.items():
            end = offset + counts[per] * np.dtype(dtype).itemsize
            require(end <= len(body), "a tree is larger than the file")
            fields[name] = np.frombuffer(body[offset:end], dtype).astype(dtype[1:], copy=False)
            offset = end
        offset += padding(offset)
        yield Tree(**fields | {"value": fields["value"].reshape(nodes, layout.width)})
    require(offset == len(body), "its trees do not fill the file")


def packed_trees(layout: Layout, body: memoryview) -> Iterator[Tree]:
    """Version 3 holds what `packing` wrote."""
    require(len(body) >= layout.least_bytes(), "its trees are too large for a file of its size")
    columns = ColumnReader(body)
    try:
        dictionaries = {
            name: columns.read(size).cumsum().view(np.float64)
            for name, size in zip(DICTIONARIES, layout.dictionaries, strict=True)
        }
        # With many classes, most of the time would go to page faults. So all trees' values share one array, which is
        # large enough for huge pages, and their packed forms take turns in another.
        n_values = [n_nodes * layout.width for n_nodes, _, _ in layout.trees]
        values, room, end = np.empty(sum(n_values)), np.empty(max(n_values), np.int64), 0
        for sizes, n in zip(layout.trees, n_values, strict=True):
            end += n
            yield _unpack(columns, dictionaries, layout, values[end - n : end], room, *sizes)
    except IndexError:
        raise DamagedError("its trees cannot be unpacked") from None
    require(len(body) == max(columns.position + SLACK, layout.least_bytes()), "its trees do not fill the file")


def _starts(lengths: NDArray[Any]) -> NDArray[np.int32]:
    starts = np.zeros(len(lengths) + 1, np.int32)
    lengths.astype(np.int32, copy=False).cumsum(dtype=np.int32, out=starts[1:])
    return starts


def _unpack(
    columns: ColumnReader,
    dictionaries: dict[str, Any],
    layout: Layout,
    values: NDArray[np.float64],
    room: NDArray[np.int64],
    n_nodes: int,
    n_tests: int,
    n_levels: int,
) -> Tree:
    read, width = columns.read, layout.width
    is_split = read(n_nodes) != 0
    inner, leaves = (mask.nonzero()[0].astype(np.int64, copy=False) for mask in (is_split, ~is_split))
    n_splits = len(inner)

    def numbers(name: str, per_node: int, *estimate: Any, out: Any = None) -> NDArray[np.float64]:
        positions = read(len(leaves) * per_node, room=room)
        errors = read(n_splits * per_node, signed=True, room=room[len(positions) :])
        return splits.restore(leaves, dictionaries[name], positions, errors, *estimate, out=out)

    first_child, n_children = read(n_splits, signed=True).cumsum(), read(n_splits) + 2
    splits = Splits(n_nodes, inner, first_child, n_children)
    fields: dict[str, Any] = {
        "first_child": splits.by_node(first_child),
        "n_children": splits.by_node(n_children),
        "fallback": splits.by_node(read(n_splits) - 2, NO_BRANCH),
        "test_start": _starts(splits.by_node(read(n_splits) + 1)),
        "feature": read(n_tests).astype(np.int32),
        "threshold": dictionaries["threshold"].take(read(n_tests)),
        "otherwise": (read(n_tests) - 1).astype(np.int32),
        "level_start": _starts(read(n_tests)),
        "levels": _starts(read(n_levels, signed=True) + 1)[1:],
        "branches": read(n_levels).astype(np.int32),
    }
    weight, n_rows = numbers("weight", 1, "sum"), numbers("n_rows", 1, "sum")
    require((n_rows >= 0) & (n_rows < 2**31), "a number of rows is out of range")
    observed = numbers("observed", width, "sum").reshape(-1, width) if layout.has_observed else None
    value = numbers("value", width, VALUE_ESTIMATES[read(1)[0]], weight, out=values).reshape(-1, width)
    spreads = splits.spreads(value, weight)
    impurity = numbers("impurity", 1, "mean", weight, spreads)
    gain = read(n_tests, signed=True)
    gain[slice(None) if n_tests == n_splits else fields["test_start"][inner]] += spreads.view(np.int64)
    fields |= {"n_rows": n_rows.astype(np.int32), "gain": gain.view(np.float64)}
    return Tree(weight=weight, impurity=impurity, value=value, observed=observed, **fields)
