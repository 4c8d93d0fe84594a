"""Which values of a split's column can arrive at its node, given the earlier splits on that column."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cdtree._base.caching import cached

if TYPE_CHECKING:
    from cdtree._tree.tree import Tree


class Arrivals:
    """Ask about a node after its ancestors: each answer builds on the one remembered for the last such split."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._feature, self._test_start = tree.feature.data, tree.test_start.data
        self._may_be_missing: dict[int, bool] = {}
        self._barred: dict[int, frozenset[int]] = {}

    @cached
    def _parents(self) -> memoryview:
        return self._tree.parents().data

    @cached
    def _missing_branches(self) -> memoryview:
        return self._tree.missing_branches().data

    def _earlier(self, node: int) -> tuple[int, int] | None:
        """The nearest ancestor that splits on the same column, and its branch towards the node."""
        parents, feature, test_start = self._parents, self._feature, self._test_start
        column = feature[test_start[node]]
        while node:
            child, node = node, parents[node]
            if feature[test_start[node]] == column:
                return node, child - int(self._tree.first_child[node])
        return None

    def may_be_missing(self, node: int) -> bool:
        answer = True
        if earlier := self._earlier(node):
            above, branch = earlier
            taken = self._missing_branches[above]
            answer = (taken < 0 or taken == branch) and self._may_be_missing.get(above, True)
        self._may_be_missing[node] = answer
        return answer

    def barred_levels(self, node: int, n_levels: int) -> frozenset[int]:
        """The codes of the categories that are listed for other branches."""
        barred: frozenset[int] = frozenset()
        if earlier := self._earlier(node):
            above, branch = earlier
            codes, branches, _ = self._tree.listed_levels(self._test_start[above], n_levels)
            barred = self._barred.get(above, barred).union(codes[branches != branch].tolist())
        self._barred[node] = barred
        return barred
