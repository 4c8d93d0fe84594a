"""A fitted model, apart from the estimator that grew it. Predicting with it needs NumPy alone."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.router import Router
from cdtree._core.table import Table
from cdtree._tables import Reader

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._schema import Schema
    from cdtree._tree import Tree

# Classes whose probabilities are this close are tied, so that the order of a sum cannot change the answer.
CLASS_TOLERANCE = 1e-12


def first_best(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each row, the first column that ties with the largest."""
    return (scores >= scores.max(axis=1, keepdims=True) - CLASS_TOLERANCE).argmax(axis=1)


class Model:
    """A tree, with the schema of its input and, for a classifier, its classes."""

    def __init__(
        self, schema: Schema, trees: tuple[Tree, ...], classes: NDArray[Any] | None, owner: str = "Model"
    ) -> None:
        self.schema = schema
        self.trees = trees
        self.classes_ = classes
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.schema, self.trees, self.classes_, self._owner)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.schema, self._owner)

    @cached_property
    def _router(self) -> Router:
        return Router(self.trees[0], len(self.schema.features))

    @cached_property
    def _answers(self) -> NDArray[Any]:
        value = self.trees[0].value
        return value[:, 0] if self.classes_ is None else self.classes_[first_best(value)]

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node at which each row ends."""
        return self._router.find(Table(self._reader.read(X)))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor."""
        return self._answers.take(self.apply(X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's class probabilities, in the order of `classes_`."""
        if self.classes_ is None:
            raise TypeError("A regression model has no class probabilities.")
        return self.trees[0].value.take(self.apply(X), axis=0)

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
