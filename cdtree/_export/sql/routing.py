"""The routing rule as CASE expressions over the encoded cells x0, x1, ..., whose nesting is bounded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

from cdtree._tree.tree import NO_BRANCH

if TYPE_CHECKING:
    from cdtree._export.sql.dialects import Dialect
    from cdtree._tree.tree import Tree

# SQLite's parser has a stack of 100. A CASE takes up to 6 of them, and the query around it takes its share.
MAX_NESTING = 7
SEARCH_WIDTH = 10
MAX_ARGUMENTS = 100  # SQLite allows a function 127

T = TypeVar("T")


class Routing:
    def __init__(self, tree: Tree, dialect: Dialect) -> None:
        self.tree, self.dialect = tree, dialect
        self.outcomes = {node: self._outcomes(node) for node in tree.n_children.nonzero()[0].tolist()}
        # One child continues its parent's CASE. If that is the most nested, nesting grows with log(leaves) at worst.
        self.nesting = [0] * len(tree.n_children)
        for node, outcomes in reversed(self.outcomes.items()):
            outcomes.sort(key=lambda outcome: (self.nesting[outcome[1]], tree.weight[outcome[1]] * (outcome[1] > node)))
            self.nesting[node] = max(self.nesting[outcomes[-1][1]], self.nesting[outcomes[-2][1]] + 1)

    def descend(self, node: int = 0) -> str:
        """The first node at which the row takes no single branch."""
        return case(list(self._arms(node, [])))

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

    def _arms(self, node: int, path: list[str]) -> Iterator[tuple[str, str]]:
        """A subtree's conditions and results. One that would nest too far is laid flat, with its path repeated."""
        while node in self.outcomes:
            *others, (_, last) = self.outcomes[node]
            for condition, to in others:
                if to == node:
                    yield " AND ".join([*path, condition]), str(node)
                elif self.nesting[to] < MAX_NESTING:
                    yield " AND ".join([*path, condition]), self.descend(to)
                else:
                    yield from self._arms(to, [*path, condition])
            node = last
        yield " AND ".join(path), str(node)

    def _outcomes(self, node: int) -> list[tuple[str, int]]:
        """Conditions, of which exactly one is true, and where each leads: to a child, or to the node itself."""
        tree, fallback = self.tree, int(self.tree.fallback[node])
        tests = [SqlTest(tree, i, self.dialect) for i in range(tree.test_start[node], tree.test_start[node + 1])]
        outcomes = [(" AND ".join(test.is_silent() for test in tests), node)] if fallback < 0 else []
        for branch in range(tree.n_children[node]):
            votes = [test.gives(branch, branch == fallback or test is not tests[-1]) for test in tests]
            if branch == fallback:
                votes.append(self.dialect.true)
            outcomes.append((call("COALESCE", votes), int(tree.first_child[node]) + branch))
        return outcomes


class SqlTest:
    def __init__(self, tree: Tree, index: int, dialect: Dialect) -> None:
        self.dialect, self.cell = dialect, f"x{tree.feature[index]}"
        self.threshold, self.otherwise = float(tree.threshold[index]), int(tree.otherwise[index])
        listed = slice(*tree.level_start[index : index + 2])
        self.levels: defaultdict[int, list[int]] = defaultdict(list)
        for level, branch in zip(tree.levels[listed].tolist(), tree.branches[listed].tolist(), strict=True):
            self.levels[branch].append(level)

    def gives(self, branch: int, strict: bool) -> str:
        """True if the test gives this branch, and NULL if it gives none. Unless `strict`, false may stand for NULL."""
        if not self.levels:
            return f"{self.cell} {'>' if branch == self.otherwise else '<='} {self.dialect.double(self.threshold)}"
        if branch == self.otherwise:
            return f"NOT {self._listed_but(branch)}"
        here = self._among(self.levels.get(branch, []))
        if strict and self.otherwise == NO_BRANCH:
            return f"CASE WHEN {self._listed_but(NO_BRANCH)} THEN {here} END"
        return here

    def is_silent(self) -> str:
        if self.levels and self.otherwise == NO_BRANCH:
            return f"COALESCE(NOT {self._listed_but(NO_BRANCH)}, {self.dialect.true})"
        return f"{self.cell} IS NULL"

    def _listed_but(self, branch: int) -> str:
        return self._among([level for other, levels in self.levels.items() if other != branch for level in levels])

    def _among(self, levels: list[int]) -> str:
        return self.dialect.among(self.cell, levels or [-1])


def case(arms: list[tuple[str, str]]) -> str:
    """The result of the first true condition. The last is taken for granted."""
    whens = "".join(f"\nWHEN {condition} THEN {result}" for condition, result in arms[:-1])
    return f"CASE{whens} ELSE {arms[-1][1]} END" if whens else arms[-1][1]


def chunks(items: list[T], size: int = MAX_ARGUMENTS) -> list[list[T]]:
    return [items[i : i + size] for i in range(0, len(items), size)]


def call(function: str, arguments: list[str]) -> str:
    """An associative function of any number of arguments."""
    while len(arguments) > 1:
        arguments = [f"{function}({', '.join(some)})" if some[1:] else some[0] for some in chunks(arguments)]
    return arguments[0]
