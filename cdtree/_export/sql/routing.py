"""A tree's routing rule as CASE expressions, whose nesting is bounded."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._export.jumps import blended_branches
from cdtree._export.sql.syntax import case, chunks, indent, total
from cdtree._tree.conditions import Condition
from cdtree._tree.tree import BLEND, NO_BRANCH

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from numpy.typing import NDArray

    from cdtree._export.sql.conditions import Conditions
    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

# SQLite's parser has a stack of 100. A CASE takes up to 6 of them, and the query around it takes its share.
# SQL Server allows ten levels of CASE.
MAX_NESTING = 6
SEARCH_WIDTH = 10


def blends(tree: Tree) -> bool:
    return bool((tree.fallback[tree.n_children > 0] == BLEND).any())


class Routing:
    def __init__(self, tree: Tree, features: Sequence[Feature], conditions: Conditions) -> None:
        self.tree, self.features, self.conditions = tree, features, conditions
        # For each inner node: conditions, of which exactly one is true, and where each leads: to a child, or to itself.
        self.outcomes: dict[int, list[tuple[str, int]]] = {}
        # A condition need not list the categories that cannot reach its node.
        self._reaching: dict[int, dict[int, NDArray[Any]]] = {0: {}}
        for node in tree.n_children.nonzero()[0].tolist():
            self.outcomes[node] = self._outcomes(node)
        # One child continues its parent's CASE. If that is the most nested, nesting grows with log(leaves) at worst.
        # Of equals it is the one for missing values, which an ELSE need not mention.
        self.nesting = [0] * len(tree.n_children)
        for node, outcomes in reversed(self.outcomes.items()):
            for_missing = node if tree.fallback[node] < 0 else tree.first_child[node] + tree.fallback[node]
            outcomes.sort(key=lambda outcome: (self.nesting[outcome[1]], outcome[1] == for_missing))
            self.nesting[node] = max(self.nesting[outcomes[-1][1]], self.nesting[outcomes[-2][1]] + 1)

    def descend(self, result: Callable[[int], str] = str) -> str:
        """The result of the first node at which the row takes no single branch."""
        results = {node: result(node) for node in np.flatnonzero(self.tree.n_children == 0).tolist()}
        stops = {node: result(node) for node in self.outcomes if self.tree.fallback[node] < 0}
        for node, outcomes in reversed(self.outcomes.items()):
            below = {stops[node] if to == node else results.get(to) for _, to in outcomes}
            if len(below) == 1 and (only := below.pop()) is not None:
                results[node] = only  # which the subtree's tests cannot change

        def arms(node: int, path: list[str]) -> Iterator[tuple[str, str]]:
            """A subtree of two results, or one that would nest too far, is laid flat with its path repeated."""
            while node not in results:
                *others, (_, last) = self.outcomes[node]
                for condition, to in others:
                    if to == node or to in results:
                        yield " AND ".join([*path, condition]), stops[node] if to == node else results[to]
                    elif self.nesting[to] >= MAX_NESTING or (len(condition) < 80 and is_pair(to)):
                        yield from arms(to, [*path, condition])
                    else:
                        yield " AND ".join([*path, condition]), case(list(arms(to, [])))
                if last == node:
                    yield " AND ".join(path), stops[node]
                    return
                node = last
            yield " AND ".join(path), results[node]

        def is_pair(node: int) -> bool:
            return [to in results for _, to in self.outcomes[node]] == [True, True]

        return case(list(arms(0, [])))

    def step(self, node: str) -> str:
        """From the node in this column, one step: `~child` if there is more to test, or else the node reached."""
        steps = [
            (at, case([(when, str(~to if to != at and to in self.outcomes else to)) for when, to in outcomes]))
            for at, outcomes in self.outcomes.items()
        ]
        groups = chunks(steps, SEARCH_WIDTH)
        search = [(g[-1][0], case([*((f"{node} = {at}", then) for at, then in g), ("", node)])) for g in groups]
        while len(search) > 1:
            groups = chunks(search, SEARCH_WIDTH)
            search = [(g[-1][0], case([(f"{node} <= {last}", then) for last, then in g])) for g in groups]
        return search[0][1]

    def blend(self, result: Callable[[int], str]) -> str:
        """The sum over the nodes at which the row ends, of its share there times the node's result."""
        _, children, ratios = blended_branches(self.tree)
        shares = dict(zip(children.tolist(), map(self.conditions.dialect.double, ratios.tolist()), strict=True))
        height = [0] * len(self.nesting)
        for node, outcomes in reversed(self.outcomes.items()):
            height[node] = 1 + max(height[to] for _, to in outcomes)

        def terms(node: int, path: list[str]) -> Iterator[str]:
            if node not in self.outcomes:
                yield " * ".join([*path, result(node)])
                return
            conditions = {to: condition for condition, to in self.outcomes[node]}
            for to, condition in conditions.items():
                if to == node and self.tree.fallback[node] == BLEND:
                    continue
                part = f" WHEN {conditions[node]} THEN {shares[to]}" if to != node and to in shares else ""
                factors = [*path, f"CASE WHEN {condition} THEN 1{part} ELSE 0 END"]
                if to == node:
                    yield " * ".join([*factors, result(node)])
                elif 0 < height[to] < MAX_NESTING:
                    yield " * ".join([*factors, indent(total(list(terms(to, []))))])
                else:
                    yield from terms(to, factors)

        return total(list(terms(0, [])))

    def _outcomes(self, node: int) -> list[tuple[str, int]]:
        tree, fallback, write = self.tree, int(self.tree.fallback[node]), self.conditions.write
        reaching, first = self._reaching.pop(node), int(tree.first_child[node])
        tests = [
            Test(tree, i, self.features[tree.feature[i]], reaching) for i in range(*tree.test_start[node : node + 2])
        ]
        split, branches = tests[0], range(tree.n_children[node])
        outcomes = []
        for branch in [NO_BRANCH, *branches] if fallback < 0 else branches:
            by_default = branch == max(fallback, NO_BRANCH)
            if len(tests) == 1:
                condition = write(split.giving({branch, NO_BRANCH} if by_default else {branch}))
            else:
                arms = [
                    f"WHEN {write(test.giving(some))} THEN {answer}"
                    for test in tests
                    for some, answer in (({branch} - {NO_BRANCH}, "'yes'"), (set(branches) - {branch}, "'no'"))
                    if some
                ]
                arms.append("ELSE 'yes'" if by_default else "ELSE 'no'")
                condition = "CASE" + indent("\n".join(arms)) + "\nEND = 'yes'"
            outcomes.append((condition, node if branch == NO_BRANCH else first + branch))
            if branch != NO_BRANCH and tree.n_children[first + branch]:
                self._reaching[first + branch] = reaching | split.passed(branch)
        return outcomes


class Test:
    def __init__(self, tree: Tree, index: int, feature: Feature, reaching: dict[int, NDArray[Any]]) -> None:
        self.feature, self.column = feature, int(tree.feature[index])
        self.threshold, self.otherwise = float(tree.threshold[index]), int(tree.otherwise[index])
        if feature.is_categorical:
            listed, branches, otherwise = tree.listed_levels(index, len(feature.levels))
            by_code = np.full(len(feature.levels), otherwise)
            by_code[listed] = branches
            self.codes = reaching.get(self.column, np.arange(len(feature.levels)))
            self.branches = by_code[self.codes]

    def giving(self, branches: set[int]) -> Condition:
        """That the test gives one of these, which may include NO_BRANCH."""
        feature, missing = self.feature, NO_BRANCH in branches
        if feature.is_categorical:
            is_given = np.isin(self.branches, list(branches))
            given, others = self.codes[is_given], self.codes[~is_given]
            negated = len(given) > 2 * len(others) + 8
            levels = tuple(feature.levels[code] for code in (others if negated else given).tolist())
            return Condition(feature, levels=levels, negated=negated, missing=missing)
        above, below = self.otherwise in branches, 1 - self.otherwise in branches
        if above == below:
            return Condition(feature, levels=(), negated=above, missing=missing)
        return Condition(feature, self.threshold if above else None, self.threshold if below else None, missing=missing)

    def passed(self, branch: int) -> dict[int, NDArray[Any]]:
        """The categories that a split lets into a branch."""
        if not self.feature.is_categorical:
            return {}
        return {self.column: self.codes[(self.branches == branch) | (self.branches == NO_BRANCH)]}
