"""Constructed attributes: conjunctions of a tree's tests and of each other, with their values and their words."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._explain.wording import describe, quote
from cdtree._tree.conditions import Condition
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import NDArray

    from cdtree._tree.schema import Feature

NAME_LEVELS = 4


class Comparison(NamedTuple):
    """A two-way split of one original column, in the fields of `Tree`. It holds for the rows that take branch 1."""

    column: int
    feature: Feature
    threshold: float
    otherwise: int
    fallback: int
    levels: tuple[int, ...]
    branches: tuple[int, ...]
    saw_missing: bool  # in the column's training rows

    @classmethod
    def at(cls, tree: Tree, node: int, feature: Feature, saw_missing: bool) -> Comparison:
        test, fallback = tree.test_start[node], int(tree.fallback[node])
        listed = slice(*tree.level_start[test : test + 2])
        levels, branches = tuple(tree.levels[listed].tolist()), tuple(tree.branches[listed].tolist())
        # Categories that the node did not see go with the missing values. Outside the tree they are common.
        otherwise = fallback if tree.otherwise[test] == NO_BRANCH else int(tree.otherwise[test])
        threshold = 0.0 if levels else float(tree.threshold[test])
        return cls(int(tree.feature[test]), feature, threshold, otherwise, fallback, levels, branches, saw_missing)

    @property
    def size(self) -> int:
        return 1

    def condition(self, branch: int) -> Condition:
        """What a row must satisfy to take a branch."""
        feature, missing = self.feature, self.fallback == branch
        if self.levels:
            negated = branch == self.otherwise and len(self.levels) < len(feature.levels)
            codes = (code for code, to in zip(self.levels, self.branches, strict=True) if (to == branch) != negated)
            return Condition(feature, None, None, tuple(feature.levels[code] for code in codes), negated, missing)
        if branch != self.otherwise:
            return Condition(feature, high=self.threshold, missing=missing)
        if self.threshold == np.inf:
            return Condition(feature, levels=(), missing=missing)
        return Condition(feature, low=self.threshold, missing=missing)

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        return self.condition(1).holds(cells)

    def words(self, holds: bool, brief: bool) -> str:
        """If `brief`, long lists are cut, and missing values are mentioned only if training saw some."""
        condition = self.condition(holds)
        if brief and not self.saw_missing:
            condition = condition._replace(missing=False)
        if self.feature.kind == "boolean" and len(condition.levels or ()) == 1 and not condition.missing:
            return ("" if (condition.levels == (True,)) != condition.negated else "NOT ") + quote(self.feature.name)
        return describe(condition, NAME_LEVELS if brief else None)

    def renamed(self, names: Sequence[str]) -> Comparison:
        return self._replace(feature=self.feature._replace(name=str(names[self.column])))


Part = tuple["Comparison | Conjunction", bool]  # and whether it must hold or fail


@dataclass(frozen=True, eq=False)
class Conjunction:
    """Parts that are conjunctions are negated ones: the others are merged in."""

    parts: tuple[Part, ...]
    size: int  # its tests, at any depth. The limit on this also bounds the nesting.

    @property
    def column(self) -> int:
        return self.parts[0][0].column

    def words(self, holds: bool, brief: bool) -> str:
        text = " AND ".join(term.words(wanted, brief) for term, wanted in self.parts)
        return text if holds else f"NOT ({text})"

    def renamed(self, names: Sequence[str]) -> Conjunction:
        return Conjunction(tuple((term.renamed(names), wanted) for term, wanted in self.parts), self.size)


def to_plain(term: Comparison | Conjunction) -> Any:
    """For a pickle: a test as a tuple, and a conjunction as a list of its parts."""
    return tuple(term) if isinstance(term, Comparison) else [(to_plain(part), wanted) for part, wanted in term.parts]


def from_plain(plain: Any) -> Any:
    if isinstance(plain, tuple):
        return Comparison(*plain)
    parts = tuple((from_plain(part), wanted) for part, wanted in plain)
    return Conjunction(parts, sum(part.size for part, _ in parts))


def with_inner(attributes: Iterable[Conjunction]) -> list[Comparison | Conjunction]:
    """The attributes and all that they are built on, each once and after its parts."""
    found: dict[Comparison | Conjunction, None] = {}
    pending: list[Comparison | Conjunction] = list(attributes)
    while pending:
        term = pending.pop()
        if term not in found and isinstance(term, Conjunction):
            pending += [part for part, _ in term.parts]
        found[term] = None
    return sorted(found, key=lambda term: term.size)


def evaluate(attributes: Sequence[Conjunction], columns: Iterable[NDArray[Any]]) -> list[NDArray[np.bool_]]:
    """Each attribute's value for the rows of encoded columns. Of each column, only a bit per row and test is kept."""
    tests = defaultdict(list)
    for term in with_inner(attributes):
        if isinstance(term, Comparison):
            tests[term.column].append(term)
    bits, n_rows = {}, 0
    for j, cells in enumerate(columns):
        n_rows = len(cells)
        bits.update({test: np.packbits(test.holds(cells)) for test in tests.get(j, ())})

    return [np.unpackbits(_combine(bits, attribute, True), count=n_rows).view(bool) for attribute in attributes]


def _combine(
    bits: dict[Comparison, NDArray[np.uint8]], term: Comparison | Conjunction, wanted: bool
) -> NDArray[np.uint8]:
    if isinstance(term, Comparison):
        held = bits[term]
    else:
        held = reduce(np.bitwise_and, (_combine(bits, *part) for part in term.parts))
    return held if wanted else ~held
