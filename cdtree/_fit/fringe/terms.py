"""Constructed attributes: conjunctions of a tree's tests and of each other, with their values and their words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.base.table import Table
from cdtree._core.predict.router import Router
from cdtree._explain.wording import Wording
from cdtree._model.model import Model
from cdtree._tree.schema import Feature, Schema
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import NDArray

NAME_LEVELS = 4


class Test(NamedTuple):
    """A two-way split of one original column, in the fields of `Tree`. It holds for the rows that take branch 1."""

    column: int
    feature: Feature
    threshold: float
    otherwise: int
    fallback: int
    levels: tuple[int, ...]
    branches: tuple[int, ...]
    saw_gaps: bool  # in the column's training rows

    @classmethod
    def at(cls, tree: Tree, node: int, feature: Feature, saw_gaps: bool) -> Test:
        test, fallback = tree.test_start[node], int(tree.fallback[node])
        listed = slice(*tree.level_start[test : test + 2])
        levels, branches = tuple(tree.levels[listed].tolist()), tuple(tree.branches[listed].tolist())
        # Categories that the node did not see go with the gaps. Outside the tree they are common, and need words.
        otherwise = fallback if tree.otherwise[test] == NO_BRANCH else int(tree.otherwise[test])
        threshold = 0.0 if levels else float(tree.threshold[test])
        return cls(int(tree.feature[test]), feature, threshold, otherwise, fallback, levels, branches, saw_gaps)

    @property
    def size(self) -> int:
        return 1

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        return Router(self._stump(), [self.feature]).find(Table([cells])) == 2

    def words(self, holds: bool, brief: bool) -> str:
        """If `brief`, long lists are cut, and gaps are mentioned only if training saw some."""
        model = Model(Schema((self.feature,), True), (self._stump(),), None)
        words = Wording(model, NAME_LEVELS if brief else None)
        name, outcome = words.names[0], words.outcomes(0, 2)[holds]
        text = outcome if brief and outcome and not self.saw_gaps else words.branches(0)[holds]
        if self.feature.kind == "boolean" and text in ("= True", "= False"):
            return name if text == "= True" else f"NOT {name}"
        return f"({name} {text})" if outcome and text != outcome else f"{name} {text}"

    def renamed(self, names: Sequence[str]) -> Test:
        return self._replace(feature=self.feature._replace(name=str(names[self.column])))

    def _stump(self) -> Tree:
        """The test as a tree of its own, so that routing and wording are those of every tree."""

        def whole(*numbers: int) -> NDArray[np.int32]:
            return np.array(numbers, np.int32)

        return Tree(
            first_child=whole(1, 0, 0),
            n_children=whole(2, 0, 0),
            fallback=whole(self.fallback, NO_BRANCH, NO_BRANCH),
            n_rows=whole(2, 1, 1),
            weight=np.array([2.0, 1.0, 1.0]),
            impurity=np.zeros(3),
            value=np.zeros((3, 1)),
            test_start=whole(0, 1, 1, 1),
            feature=whole(0),
            threshold=np.array([self.threshold]),
            otherwise=whole(self.otherwise),
            gain=np.zeros(1),
            level_start=whole(0, len(self.levels)),
            levels=whole(*self.levels),
            branches=whole(*self.branches),
        )


Part = tuple["Test | Conjunction", bool]  # and whether it must hold or fail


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


def with_inner(attributes: Iterable[Conjunction]) -> list[Test | Conjunction]:
    """The attributes and all that they are built on, each once and after its parts."""
    found: dict[Test | Conjunction, None] = {}
    pending: list[Test | Conjunction] = list(attributes)
    while pending:
        term = pending.pop()
        if term not in found and isinstance(term, Conjunction):
            pending += [part for part, _ in term.parts]
        found[term] = None
    return sorted(found, key=lambda term: term.size)


def evaluate(attributes: Sequence[Conjunction], columns: Sequence[NDArray[Any]]) -> list[NDArray[np.bool_]]:
    """Each attribute's value for the rows of encoded columns."""
    values: dict[Test | Conjunction, NDArray[np.bool_]] = {}
    for term in with_inner(attributes):
        if isinstance(term, Test):
            values[term] = term.holds(columns[term.column])
        else:
            values[term] = np.logical_and.reduce([values[part] == wanted for part, wanted in term.parts])
    return [values[attribute] for attribute in attributes]
