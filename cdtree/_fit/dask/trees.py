"""Grows one tree on a table that stays in its partitions.

In each pass, the partitions route their rows down the tree so far, and count those of the open nodes by value. The
builder then grows a stump on each node's counts, and the tree is put together from the stumps.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.progress import progress_bar
from cdtree._core.base.table import Table
from cdtree._core.predict.router import Router
from cdtree._fit.dask.stumps import Counts, Stump, add_up, best_stump, grow_stump
from cdtree._fit.observed import with_observed
from cdtree._fit.partitions import own_rows
from cdtree._fit.recoding import MOST_BINS, Recoded, edges_of, read_max_bins, sampled_rows, with_bins
from cdtree._fit.tree_options import pruned
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._fit.partitions import Partitions
    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training
    from cdtree._fit.tree_options import TreeOptions

    Floats = NDArray[np.float64]

MOST_ROWS = 2**31 - 1  # that a tree can count
COUNTS_PER_PASS = 4_000_000  # that the client receives, unless one column of one node has more


def check_options(options: TreeOptions, missing: Any) -> None:
    if options.max_depth is None and options.max_leaf_nodes is None:
        raise ValueError("To fit a Dask table, set max_depth or max_leaf_nodes: each layer takes a pass over the rows.")
    for name, value, is_refused in (
        ("criterion", options.criterion, options.criterion in ("absolute_error", "poisson")),
        ("splitter", options.splitter, options.splitter == "random"),
        ("max_features", options.max_features, options.max_features is not None),
        ("monotonic_cst", options.monotonic_cst, options.monotonic_cst is not None),
        ("missing", missing, missing == "mode"),
    ):
        if is_refused:
            raise ValueError(f"{name}={value!r} needs a table in memory. With a Dask table, leave it at its default.")


def grow_in_partitions(parts: Partitions, options: TreeOptions, max_bins: Any, verbose: bool = False) -> Tree:
    """The pruned tree, in the user's units."""
    if parts.n_rows > MOST_ROWS:
        raise ValueError(f"X has {parts.n_rows:,} rows; the limit for a single tree is {MOST_ROWS:,}.")
    head, (weight, total) = parts.head, parts.total(_weight_and_total)
    whole = head._replace(target=np.broadcast_to(0, parts.n_rows), weights=np.array([weight]))  # has only its totals
    settings, alpha = options.settings(whole), options.alpha
    settings = settings._replace(min_split=max(settings.min_split, 2 * settings.min_leaf))
    edges = {} if max_bins is None else _choose_edges(parts, read_max_bins(max_bins))
    root = _Node(0, parts.n_rows, total / weight)
    most_nodes = None if settings.max_leaves or settings.max_depth > 20 else 2**settings.max_depth - 1
    searched: list[None] = []
    with progress_bar(verbose, most_nodes, " nodes", searched.__len__) as show:

        def on_searched() -> None:
            searched.append(None)
            if show:
                show()

        grower = _Grower(parts.changed(with_bins, edges), settings, root, on_searched)
        tree = _assemble(root, grower.best_first() if settings.max_leaves else grower.by_layers())[0]
    tree = head.in_user_units(Recoded(head, edges).restore(pruned(tree, whole, settings, alpha)))
    if head.own_weights is not None:
        tree = tree._replace(observed=np.sum(parts.map(_observed, tree), axis=0))
    return tree


@dataclass(eq=False)
class _Node:
    depth: int
    n_rows: int
    mean: float  # of the targets, which are counted less it so that they keep their digits
    is_open: bool = True
    stump: Any = None  # once it has been searched
    children: tuple[_Node, ...] = ()  # if that found a test


class _Grower:
    def __init__(self, parts: Partitions, settings: Settings, root: _Node, on_searched: Callable[[], None]) -> None:
        self.parts, self.settings, self.root, self.on_searched = parts, settings, root, on_searched
        found = parts.map(_distinct_values)
        self.n_partitions, self.splits = len(found), set[_Node]()
        self.values = [_distinct(np.concatenate(x), parts.head, j) for j, x in enumerate(zip(*found, strict=True))]
        self._search([root])

    def by_layers(self) -> set[_Node]:
        """The nodes that are split."""
        layer = [self.root]
        while layer:
            layer = self._search_below(layer)
        return self.splits

    def best_first(self) -> set[_Node]:
        """Takes the builder's steps, so that equal gains come in its order. A pass also searches ahead."""
        heap, chosen = [(math.inf, self.root)], set[_Node]()
        while heap and (n_left := self.settings.max_leaves - 1 - len(chosen)):
            gain, node = _pop(heap)
            if gain == math.inf:
                if node.children:
                    _push(heap, (node.stump.gain, node))
                continue
            chosen.add(node)
            if n_left > 1 and node not in self.splits:
                ahead = sorted(heap, key=lambda item: -item[0])[: n_left - 2]
                self._search_below([node, *(other for _, other in ahead if other not in self.splits)])
            for child in sorted(node.children, key=lambda child: -child.n_rows):
                if child.is_open:
                    _push(heap, (math.inf, child))
        return chosen

    def _search_below(self, parents: list[_Node]) -> list[_Node]:
        self.splits.update(parent for parent in parents if parent.children)
        nodes = [child for parent in parents for child in parent.children if child.is_open]
        if nodes:
            self._search(nodes)
        return nodes

    def _search(self, nodes: list[_Node]) -> None:
        head, width = self.parts.head, self.parts.head.n_classes or 1
        tree, numbers = _assemble(self.root, self.splits) if self.splits else (None, {self.root: 0})
        passes: list[dict[int, list[_Node]]] = []
        room = 0
        for node in nodes:
            for j, values in enumerate(self.values):
                size = min(node.n_rows, self.n_partitions * len(values) * width)
                if size > room:
                    passes.append({})
                    room = COUNTS_PER_PASS
                passes[-1].setdefault(j, []).append(node)
                room -= size
        means = np.zeros(len(numbers))
        means[[numbers[node] for node in nodes]] = [node.mean for node in nodes]
        stumps: dict[_Node, dict[int, Stump]] = {node: {} for node in nodes}
        for wanted in passes:
            asked = {j: (self.values[j], [numbers[node] for node in own]) for j, own in wanted.items()}
            found = self.parts.map(_count, tree, means, asked)
            for j, own in wanted.items():
                counts, n_keys = add_up([each.pop(j) for each in found if j in each]), len(self.values[j]) * width
                starts = counts.keys.searchsorted(np.arange(len(own) + 1) * n_keys)
                counts = counts._replace(keys=counts.keys % n_keys)
                for node, start, stop in zip(own, starts[:-1], starts[1:], strict=True):
                    stumps[node][j] = grow_stump(
                        head, j, self.values[j], counts.take(slice(start, stop)), self.settings
                    )
                    if len(stumps[node]) == len(self.values):
                        by_column = [stump for _, stump in sorted(stumps.pop(node).items())]
                        self._settle(node, best_stump(by_column, head, self.settings))

    def _settle(self, node: _Node, stump: Stump) -> None:
        tree, settings, depth = stump.tree, self.settings, node.depth + 1
        tree.value[:] += node.mean
        is_mixed = np.count_nonzero(tree.value, axis=1) > 1 if self.parts.head.n_classes else tree.impurity > 0
        is_open = is_mixed & (tree.n_rows >= settings.min_split) & (tree.weight >= 2 * settings.min_leaf_weight)
        means = tree.value[:, 0] * (not self.parts.head.n_classes)
        node.stump = stump
        node.children = tuple(
            _Node(depth, int(tree.n_rows[i]), means[i], is_open[i] and depth < settings.max_depth)
            for i in range(1, len(means))
        )
        self.on_searched()


def _push(heap: list[tuple[float, _Node]], item: tuple[float, _Node]) -> None:
    """This and `_pop` mirror pending.pxd. `heapq` would put equal gains in another order."""
    at = len(heap)
    heap.append(item)
    while at and heap[parent := (at - 1) // 2][0] < item[0]:
        heap[at], heap[parent], at = heap[parent], item, parent


def _pop(heap: list[tuple[float, _Node]]) -> tuple[float, _Node]:
    heap[0], heap[-1] = heap[-1], heap[0]
    first, at = heap.pop(), 0
    while children := range(2 * at + 1, min(2 * at + 3, len(heap))):
        child = max(children, key=lambda i: heap[i][0])
        if heap[child][0] <= heap[at][0]:
            break
        heap[at], heap[child], at = heap[child], heap[at], child
    return first


def _assemble(root: _Node, splits: set[_Node]) -> tuple[Tree, dict[_Node, int]]:
    """The tree in which these nodes are split, and each node's number, which is as the builder gives it."""
    numbers, sources, stack = {root: 0}, [(root.stump.tree, 0)], [root]
    while stack:
        if (node := stack.pop()) in splits:
            numbers.update(zip(node.children, (len(numbers), len(numbers) + 1), strict=True))
            sources += [(node.stump.tree, 1), (node.stump.tree, 2)]
            stack += node.children[::-1]
    tests = [node.stump.tree for node in numbers if node in splits]
    is_split = np.array([node in splits for node in numbers])
    arrays: dict[str, Any] = {
        name: np.array([getattr(stump, name)[i] for stump, i in sources])
        for name in ("n_rows", "weight", "impurity", "value")
    }
    for name in "feature", "threshold", "otherwise", "gain", "levels", "branches":
        arrays[name] = np.concatenate([getattr(root.stump.tree, name)[:0], *(getattr(test, name) for test in tests)])
    indices = {
        "first_child": [numbers[node.children[0]] if node in splits else 0 for node in numbers],
        "n_children": 2 * is_split,
        "fallback": [node.stump.tree.fallback[0] if node in splits else NO_BRANCH for node in numbers],
        "test_start": np.cumsum([0, *is_split]),
        "level_start": np.cumsum([0, *(len(test.levels) for test in tests)]),
    }
    arrays |= {name: np.array(items, np.int32) for name, items in indices.items()}
    return Tree(**arrays), numbers


def _choose_edges(parts: Partitions, max_bins: int) -> dict[int, Floats]:
    samples, features = parts.map(_sample, sampled_rows(parts.n_rows)), parts.head.schema.features
    return {j: edges_of(np.concatenate([each[j] for each in samples]), max_bins, features[j]) for j in samples[0]}


def _distinct(cells: NDArray[Any], training: Training, column: int) -> Floats:
    """Rising, with NaN last. Most columns that have too many show it in their first rows."""
    feature = training.schema.features[column]
    for rows in cells[: 2 * MOST_BINS], cells:
        values = np.unique(rows)
        if np.count_nonzero(~np.isnan(values)) > MOST_BINS and not feature.is_categorical:
            raise ValueError(
                f"Column {feature.name!r} has over {MOST_BINS:,} different values, too many for an exact tree on a "
                "Dask table. Set max_bins, for example to 255."
            )
    return values.astype(np.float64)


# The rest run on the partitions.


def _weight_and_total(part: Training) -> tuple[float, float]:
    return part.total_weight, 0 if part.n_classes else np.average(part.target, weights=part.weights) * part.total_weight


def _sample(part: Training, rows: NDArray[np.intp] | slice) -> dict[int, NDArray[Any]]:
    own, features = own_rows(part, rows), part.schema.features
    return {j: np.sort(column[own]) for j, column in enumerate(part.columns()) if not features[j].is_categorical}


def _distinct_values(part: Training) -> list[Floats]:
    return [_distinct(column, part, j) for j, column in enumerate(part.columns())]


def _observed(part: Training, tree: Tree) -> Any:
    return with_observed(_aligned(tree), part).observed


def _aligned(tree: Tree) -> Tree:
    """Dask hands over arrays as views of a message, at any alignment."""
    return Tree._make(None if array is None else array.copy() for array in tree)


def _count(
    part: Training, tree: Tree | None, means: Floats, asked: dict[int, tuple[Floats, list[int]]]
) -> dict[int, Counts]:
    """`asked` has, for some columns, their values and the nodes to count. A column with no rows there is left out."""
    nodes = np.zeros(part.n_rows, np.intp)
    if tree is not None:
        nodes = Router(_aligned(tree), part.schema.features).find(Table(part.encoded))
    columns, found = part.columns(), {}
    for j, (values, wanted) in asked.items():
        places = np.full(len(means), -1)
        places[wanted] = np.arange(len(wanted))
        if not len(rows := np.flatnonzero((places := places[nodes]) >= 0)):
            continue
        keys, target = places[rows] * len(values) + values.searchsorted(columns[j][rows]), part.target[rows]
        weights = None if part.weights is None else part.weights[rows]
        if part.n_classes:
            found[j] = Counts(keys * part.n_classes + target, None, weights, None, None).merged()
        else:
            found[j] = Counts(keys, None, weights, target - means[nodes[rows]], None).merged()
    return found
