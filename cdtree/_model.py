"""A fitted model, apart from the estimator that grew it. Predicting with it needs NumPy alone."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.router import Router
from cdtree._core.table import Table
from cdtree._interface import ModelInterface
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


class Model(ModelInterface):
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

    @property
    def _model(self) -> Model:
        return self

    @property
    def _tree(self) -> Tree:
        """For the calls that are limited to one tree."""
        if len(self.trees) != 1:
            raise ValueError(f"This call is limited to a model of one tree, and this one has {len(self.trees)}.")
        return self.trees[0]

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
