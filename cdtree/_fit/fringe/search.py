"""The rounds of FRINGE: grow a tree, measure it, and make attributes from the ends of its paths."""

from __future__ import annotations

import math
from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._core.prune.flat import worth_keeping
from cdtree._fit.fringe.terms import Comparison, Conjunction, Part, with_inner
from cdtree._fit.grow import grow
from cdtree._fit.pruning import TOLERANCE, subtree
from cdtree._fit.settings import Settings
from cdtree._fit.sort import sort_columns
from cdtree._tree.schema import Feature

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

LEAST_PENALTY = 1e-6  # so that of two trees that fit equally well, the smaller is still the better


class Round(NamedTuple):
    tree: Tree  # over the original columns, and then `offered`
    offered: list[Conjunction]
    used: list[Conjunction]
    bits: float  # to state the tree, the attributes that it uses, and the labels given the tree


class TermSearch:
    """A set of training rows is an `int` with a bit per row: quick to intersect, to compare and to look up."""

    def __init__(self, training: Training, threads: Threads, penalty: float, max_conditions: int) -> None:
        self.training, self.threads, self.max_conditions = training, threads, max_conditions
        self.penalty = max(penalty, LEAST_PENALTY)
        self.features = training.schema.features
        self.columns = [np.ascontiguousarray(column) for column in training.columns()]
        self.has_missing = [bool(np.isnan(column).any()) for column in self.columns]
        self.all_rows = (1 << training.n_rows) - 1
        self.rows: dict[Comparison | Conjunction, int] = {}
        self.made: dict[int, Conjunction] = {}  # by how they divide the rows

        # A test names its column, and then one of the column's cuts, or a side for each category that it lists.
        self.column_bits = math.log2(len(self.features) + 1)
        self.cut_bits = np.zeros(len(self.features))
        for j, (feature, column) in enumerate(zip(self.features, self.columns, strict=True)):
            if not feature.is_categorical:
                self.cut_bits[j] = math.log2(max(len(np.unique(column)) - 1, 1))
        self.split_bits = 2 + math.log2(training.n_classes) + self.column_bits  # with two nodes and a leaf's class

    def grow(self, offered: list[Conjunction]) -> Round:
        """Grow with these attributes on offer, and keep the splits that save more bits than they take."""
        n_original, n_rows = len(self.features), self.training.n_rows
        packed = [np.frombuffer(self.rows[term].to_bytes(-(-n_rows // 8), "little"), np.uint8) for term in offered]
        added = [np.unpackbits(bits, count=n_rows, bitorder="little").astype(np.float32) for bits in packed]
        schema = self.training.schema._replace(features=self.features + (Feature("", "integer"),) * len(offered))
        training = self.training._replace(schema=schema, encoded=self.columns + added)
        # No subtree of a node with less entropy than one split's price could be kept.
        floor = self.penalty * self.split_bits * math.log(2)
        settings = Settings(entropy=True, min_impurity=floor, category_penalty=2.0 * min(self.penalty, 1))
        tree = grow(training, sort_columns(training, self.threads, settings), settings, self.threads)

        savings, root_bits = self._savings(tree, len(offered))
        # An attribute's definition is paid for by the splits that use it, or noise would keep many that are used once.
        uses = np.bincount(self._prune(tree, savings).feature, minlength=len(schema.features))
        prices = np.array([0.0] * n_original + [self._definition_bits([term]) for term in offered])
        savings[tree.n_children > 0] -= (prices / np.maximum(uses, 1))[tree.feature]
        tree = self._prune(tree, savings)

        used = [offered[j - n_original] for j in np.unique(tree.feature).tolist() if j >= n_original]
        saved = self._savings(tree, len(offered))[0][tree.n_children > 0].sum()
        return Round(tree, offered, used, float(root_bits - saved + self._definition_bits(used)))

    def _savings(self, tree: Tree, n_offered: int) -> tuple[NDArray[np.float64], float]:
        """The bits that each split saves, less its own price; and those that the root would take as a leaf."""
        n_shares = np.count_nonzero(tree.value, axis=1) - 1
        as_leaf = tree.impurity * tree.weight + self.penalty * n_shares / 2 * np.log2(1 + tree.weight)
        savings = as_leaf - np.bincount(tree.parents()[1:], as_leaf[1:], len(as_leaf))
        cut_bits = np.append(self.cut_bits, np.zeros(n_offered))[tree.feature]
        test_bits = cut_bits + np.maximum(np.diff(tree.level_start) - 2, 0)
        savings[tree.n_children > 0] -= self.penalty * (self.split_bits + test_bits)
        return savings, float(as_leaf[0])

    def _prune(self, tree: Tree, savings: NDArray[np.float64]) -> Tree:
        return subtree(tree, worth_keeping(tree.first_child, tree.n_children, savings, TOLERANCE * self.penalty))

    def _definition_bits(self, attributes: list[Conjunction]) -> float:
        """What several attributes share is stated once.

        An inner attribute costs as much as a split on it, or a whole tree would be folded into one unreadable column.
        """
        return self.penalty * sum(
            float(self.cut_bits[term.column]) + max(len(term.levels) - 2, 0)
            if isinstance(term, Comparison)
            else sum(
                1 + self.column_bits if isinstance(part, Comparison) else self.split_bits for part, _ in term.parts
            )
            for term in with_inner(attributes)
        )

    def next_offer(self, last: Round, limit: int) -> list[Conjunction]:
        """Up to `limit` attributes for the next tree, the short first so that they win ties. Empty if none is new."""
        found: dict[Conjunction, None] = {}
        for parts in self._proposals(last):
            if attribute := self._join(parts):
                found[attribute] = None
                if len(found) == limit:
                    break
        # A later proposal may have been a shorter form of an earlier one.
        offer = dict.fromkeys(self.made[self._partition(self.rows[term])] for term in found)
        return [] if offer.keys() <= set(last.offered) else sorted(offer, key=lambda term: term.size)

    def _proposals(self, last: Round) -> Iterator[list[Part]]:
        """The attributes in use; the last two tests above each leaf, heaviest first; those in use, less one part."""
        yield from (list(term.parts) for term in last.used)
        tree, parents = last.tree, last.tree.parents()
        leaves = np.flatnonzero((tree.n_children == 0) & (parents > 0))
        for leaf in leaves[np.argsort(-tree.weight[leaves], kind="stable")].tolist():
            yield [*self._parts(last, parents, parents[leaf]), *self._parts(last, parents, leaf)]
        # A test that was above a leaf by accident would otherwise stay in all that is built on it.
        for term in last.used:
            yield from ([part for part in term.parts if part != left_out] for left_out in term.parts)

    def _parts(self, last: Round, parents: NDArray[np.intp], child: int) -> Sequence[Part]:
        """What a row must satisfy to go to this child from its parent."""
        tree, node = last.tree, parents[child]
        branch, column = child - tree.first_child[node], tree.feature[tree.test_start[node]]
        if column >= len(self.features):
            attribute = last.offered[column - len(self.features)]
            return attribute.parts if branch == tree.otherwise[tree.test_start[node]] else [(attribute, False)]
        test = Comparison.at(tree, node, self.features[column], self.has_missing[column])
        if test not in self.rows:
            self.rows[test] = int.from_bytes(np.packbits(test.holds(self.columns[column]), bitorder="little"), "little")
        return [(test, bool(branch))]

    def _join(self, parts: list[Part]) -> Conjunction | None:
        """The shortest attribute known that divides the rows as these parts do. None if one part is enough."""
        rows = self._rows_of(parts)
        for part in sorted(parts, key=lambda part: -part[0].size):
            others = parts.copy()
            others.remove(part)
            if self._rows_of(others) == rows:
                parts = others
        size = sum(term.size for term, _ in parts)
        if len(parts) < 2 or size > self.max_conditions:
            return None
        partition = self._partition(rows)
        if partition not in self.made or size < self.made[partition].size:
            self.made[partition] = Conjunction(tuple(sorted(parts, key=lambda p: (p[0].size, p[0].column))), size)
            self.rows[self.made[partition]] = rows
        return self.made[partition]

    def _rows_of(self, parts: list[Part]) -> int:
        each = (self.rows[term] if holds else self.rows[term] ^ self.all_rows for term, holds in parts)
        return reduce(and_, each, self.all_rows)

    def _partition(self, rows: int) -> int:
        """An attribute and its opposite are the same to a tree."""
        return min(rows, rows ^ self.all_rows)
