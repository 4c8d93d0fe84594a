"""A fitted model, apart from the estimator that grew it. Predicting with it needs NumPy alone."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.router import Router
from cdtree._core.table import Table
from cdtree._tables import Reader
from cdtree._tree import BLEND

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._schema import Schema
    from cdtree._tree import Tree

# Classes whose probabilities are this close are tied, so that the order of a sum cannot change the answer.
CLASS_TOLERANCE = 1e-12


def best_labels(probabilities: NDArray[np.float64], costs: NDArray[np.float64] | None = None) -> NDArray[np.intp]:
    """For each row, the position of the likeliest class, or of the cheapest answer. A tie goes to the first."""
    scores = probabilities if costs is None else probabilities @ (costs / -costs.max())
    best = np.take_along_axis(scores, scores.argmax(axis=1)[:, None], 1)  # faster than `max` on short rows
    return (scores >= best - CLASS_TOLERANCE).argmax(axis=1)


class Model:
    """A tree, with the schema of its input and, for a classifier, its classes and any costs of wrong answers."""

    def __init__(
        self,
        schema: Schema,
        trees: tuple[Tree, ...],
        classes: NDArray[Any] | None,
        costs: NDArray[np.float64] | None = None,
        owner: str = "Model",
    ) -> None:
        self.schema = schema
        self.trees = trees
        self.classes_ = classes
        self.costs = costs
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.schema, self.trees, self.classes_, self.costs, self._owner)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.schema, self._owner)

    @cached_property
    def _router(self) -> Router:
        return Router(self.trees[0], self.schema.features)

    @cached_property
    def _answers(self) -> NDArray[Any]:
        return self._decide(self.trees[0].value)

    @cached_property
    def _blends(self) -> NDArray[np.bool_] | None:
        blends = self.trees[0].fallback == BLEND
        return blends if blends.any() else None

    def _decide(self, values: NDArray[np.float64]) -> NDArray[Any]:
        return values[:, 0] if self.classes_ is None else self.classes_[best_labels(values, self.costs)]

    def _route(self, X: Any) -> tuple[NDArray[np.intp], NDArray[np.intp] | None, NDArray[np.float64]]:
        """Each row's node; and the rows that are blended, if any can be, with their values."""
        table = Table(self._reader.read(X))
        nodes = self._router.find(table)
        if self._blends is None:
            return nodes, None, self.trees[0].value
        rows = np.flatnonzero(self._blends.take(nodes))
        values, nodes[rows] = self._router.blend(table, rows, nodes[rows])
        return nodes, rows, values

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node at which each row ends; for a blended row, that with its largest share."""
        return self._route(X)[0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor."""
        nodes, blended, values = self._route(X)
        answers = self._answers.take(nodes)
        if blended is not None:
            answers[blended] = self._decide(values)
        return answers

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's class probabilities, in the order of `classes_`."""
        if self.classes_ is None:
            raise TypeError("A regression model has no class probabilities.")
        nodes, blended, values = self._route(X)
        probabilities = self.trees[0].value.take(nodes, axis=0)
        if blended is not None:
            probabilities[blended] = values
        return probabilities

    def get_n_leaves(self) -> int:
        """The number of leaves that training rows reached."""
        return sum(tree.n_leaves for tree in self.trees)

    def get_depth(self) -> int:
        """The number of tests on the longest path."""
        return max(int(tree.depths().max()) for tree in self.trees)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits removed."""
        tree = self.trees[0]
        credit = np.bincount(tree.feature, tree.gain, len(self.schema.features)).astype(np.float64)
        return credit / credit.sum() if credit.any() else credit

    def to_text(self) -> str:
        """The tree, in the names and values of the training table."""
        from cdtree._read.text import to_text

        return to_text(self)
