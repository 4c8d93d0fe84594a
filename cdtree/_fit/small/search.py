"""Searches for the best tree of each size.

Nodes are remembered by their sets of rows, so that trees share them. Each has some splits, and its least loss for each
number of leaves. A new node is grown greedily. Each pass then gives further splits to the nodes of the best trees.
"""

from __future__ import annotations

import heapq
import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._core.small.splits import NodeSearch, combine

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._fit.small.binned import BinnedLesson

    Rows = NDArray[np.uint32]
    Floats = NDArray[np.float64]

N_PASSES, N_COLUMNS_TRIED, N_LATER_SPLITS_TRIED = 4, 6, 4
CATEGORY_PENALTY = 0.5
ERROR_WEIGHT = 1.25  # of a leaf's expected errors in its loss, beside its Brier score


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_leaf: int  # real rows
    directions: NDArray[np.int8]


class Split(NamedTuple):
    gain: float
    charge: float  # for its categories
    column: int
    goes_right: bytes  # by bin


class Shape(NamedTuple):
    """A tree without values. A leaf is None."""

    split: Split
    left: Shape | None
    right: Shape | None


class Found(NamedTuple):
    shapes: list[Shape | None]  # by leaves, less one
    losses: Floats
    noise: float  # the Brier score's part of the loss, or the squared error, per unit of weight in the largest tree


class _Node:
    __slots__ = ("choices", "depth", "is_expanded", "key", "loss", "losses", "options", "smooth_loss", "solved_in")

    def __init__(self, key: int, depth: int, loss: float, smooth_loss: float) -> None:
        self.key, self.depth, self.loss, self.smooth_loss = key, depth, loss, smooth_loss
        self.options: list[tuple[Split, _Node, _Node]] = []  # The first is the greedy one.
        self.losses, self.choices = np.array([loss]), np.empty((0, 2), np.int32)
        self.is_expanded, self.solved_in = False, -1


class _Search:
    def __init__(self, binned: BinnedLesson, n_classes: int, limits: Limits) -> None:
        first_bins = np.cumsum([0] + [binning.n_values + 1 for binning in binned.described], dtype=np.int32)
        has_order = np.array([binning.thresholds is not None for binning in binned.described], np.uint8)
        self.kernel = NodeSearch(
            binned.bins,
            binned.stats,
            first_bins,
            has_order,
            limits.directions,
            n_classes,
            limits.min_leaf,
            CATEGORY_PENALTY,
        )
        self.limits, self.nodes = limits, dict[tuple[int, int], _Node]()
        self.max_depth = min(limits.max_depth, limits.max_leaves - 1)
        self.is_real = binned.stats[:, -1] > 0
        self.rows = np.arange(len(binned.bins), dtype=np.uint32)
        histogram = self.kernel.count(self.rows)
        self.least_gain = self._weakest_greedy_gain(histogram) / 2
        self.root = self._grow(self.kernel.divide(self.rows, 0, bytes(256))[2], 0, self.rows, histogram)

    def _histograms(self, histogram: Floats, left: Rows, right: Rows) -> tuple[Floats, Floats]:
        smaller = self.kernel.count(left if len(left) < len(right) else right)
        return (smaller, histogram - smaller) if len(left) < len(right) else (histogram - smaller, smaller)

    def _weakest_greedy_gain(self, histogram: Floats) -> float:
        """In the greedy tree with the most leaves."""
        queue: list[tuple[float, int, Split, Rows, Floats]] = []
        order, weakest = itertools.count(), np.inf

        def offer(rows: Rows, histogram: Floats) -> None:
            for split in self.kernel.best_splits(histogram, 0, 1):
                heapq.heappush(queue, (-split[0], next(order), Split(*split), rows, histogram))

        offer(self.rows, histogram)
        for _ in range(self.limits.max_leaves - 1):
            if not queue:
                return 0
            _, _, split, rows, histogram = heapq.heappop(queue)
            weakest, (left, right, _) = min(weakest, split.gain), self.kernel.divide(rows, *split[2:])
            for side in zip((left, right), self._histograms(histogram, left, right), strict=True):
                offer(*side)
        return weakest

    def _name(self, key: int, depth: int) -> tuple[int, int]:
        """Depth tells two nodes apart only under a limit on it."""
        return key, depth * (self.max_depth < self.limits.max_leaves - 1)

    def _grow(self, key: int, depth: int, rows: Rows, histogram: Floats) -> _Node:
        errors, smooth_loss = self.kernel.describe(histogram)
        node = self.nodes[self._name(key, depth)] = _Node(key, depth, ERROR_WEIGHT * errors + smooth_loss, smooth_loss)
        if depth < self.max_depth:
            for split in self.kernel.best_splits(histogram, self.least_gain, 1):
                self._add(node, rows, histogram, Split(*split))
        return node

    def _add(self, node: _Node, rows: Rows, histogram: Floats, split: Split, *, is_legal: bool = True) -> None:
        left, right, left_key = self.kernel.divide(rows, split.column, split.goes_right)
        if not is_legal and min(np.count_nonzero(self.is_real[side]) for side in (left, right)) < self.limits.min_leaf:
            return
        keys, depth = (left_key, (node.key - left_key) % 2**64), node.depth + 1
        first, second = (self.nodes.get(self._name(key, depth)) for key in keys)
        if first is None or second is None:
            histograms = self._histograms(histogram, left, right)
            first = first or self._grow(keys[0], depth, left, histograms[0])
            second = second or self._grow(keys[1], depth, right, histograms[1])
        if all(first is not known for _, *sides in node.options for known in sides):
            node.options.append((split, first, second))

    def _expand(self, node: _Node, rows: Rows) -> None:
        node.is_expanded, histogram = True, self.kernel.count(rows)
        later: list[Split] = []
        below = [side for _, *sides in node.options[:1] for side in sides]
        for side in below:  # which grows, level by level
            if side.options and len(later) < 3 * N_LATER_SPLITS_TRIED:
                later.append(side.options[0][0])
                below += side.options[0][1:]
        for split in self.kernel.best_splits(histogram, 0, N_COLUMNS_TRIED):
            self._add(node, rows, histogram, Split(*split))
        for taken in sorted(later, key=lambda split: -split.gain)[:N_LATER_SPLITS_TRIED]:
            if not self.limits.directions[taken.column]:
                self._add(node, rows, histogram, taken, is_legal=False)

    def solve(self, node: _Node, turn: int) -> None:
        if node.solved_in == turn or not node.options:
            return
        node.solved_in = turn
        for _, left, right in node.options:
            self.solve(left, turn)
            self.solve(right, turn)
        size = min(max(len(left.losses) + len(right.losses) for _, left, right in node.options), self.limits.max_leaves)
        node.losses, node.choices = np.full(size, np.inf), np.empty((size, 2), np.int32)
        node.losses[0] = node.loss
        for number, (split, left, right) in enumerate(node.options):
            combine(left.losses, right.losses, split.charge, node.losses, node.choices, number)

    def improve(self) -> bool:
        """Expands the nodes of the best trees. Returns whether any had not been."""
        rows_of, seen = {self.root: self.rows}, set()
        waiting = [(self.root, size) for size in range(len(self.root.losses))]
        while waiting:
            node, size = state = waiting.pop()
            if size and state not in seen:
                seen.add(state)
                number, n_left = node.choices[size].tolist()
                split, left, right = node.options[number]
                if left not in rows_of or right not in rows_of:
                    rows_of[left], rows_of[right], _ = self.kernel.divide(rows_of[node], split.column, split.goes_right)
                waiting += [(left, n_left), (right, size - 1 - n_left)]
        split_somewhere = {node for node, _ in seen} | {self.root}
        new = [node for node in rows_of if node in split_somewhere and not node.is_expanded]
        for node in new:
            self._expand(node, rows_of[node])
        return bool(new)

    def shape(self, node: _Node, size: int) -> tuple[Shape | None, float]:
        if not size:
            return None, node.smooth_loss
        number, n_left = node.choices[size].tolist()
        split, *sides = node.options[number]
        (left, a), (right, b) = self.shape(sides[0], n_left), self.shape(sides[1], size - 1 - n_left)
        return Shape(split, left, right), a + b


def find_shapes(binned: BinnedLesson, n_classes: int, limits: Limits, on_pass: Callable[[], object]) -> Found:
    search = _Search(binned, n_classes, limits)
    search.solve(search.root, 0)
    for turn in range(1, N_PASSES + 1):
        if limits.max_leaves < 2 or not search.improve():
            break
        search.solve(search.root, turn)
        on_pass()
    found = [search.shape(search.root, size) for size in range(len(search.root.losses))]
    weight = binned.stats[:, : n_classes or 1].sum()
    return Found([shape for shape, _ in found], search.root.losses, found[-1][1] / weight)
