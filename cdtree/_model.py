"""A fitted model, apart from the estimator that grew it. Predicting with it needs NumPy alone."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.labels import best_labels
from cdtree._core.router import Router
from cdtree._core.single import RowPredictor
from cdtree._core.table import Table
from cdtree._interface import ModelInterface
from cdtree._tables.reader import Reader
from cdtree._tree import BLEND

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._schema import Schema
    from cdtree._tree import Tree


class Model(RowPredictor, ModelInterface):
    """One tree, or several whose values are averaged, with the schema of the input and a classifier's classes.

    Get one from `cdtree.load`, or from a fitted estimator's `model_`. It does not change, so threads can share it.
    """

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
        from cdtree._file.read import from_bytes
        from cdtree._file.write import to_bytes

        return from_bytes, (to_bytes(self),)

    def __repr__(self) -> str:
        return f"<cdtree.Model from {self._owner}: {len(self.schema.features)} columns, {self.get_n_leaves()} leaves>"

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
    def _routers(self) -> tuple[Router, ...]:
        return tuple(Router(tree, self.schema.features) for tree in self.trees)

    @cached_property
    def _answers(self) -> NDArray[Any]:
        """Each node's."""
        return self._decide(self._tree.value)

    @cached_property
    def _blends(self) -> tuple[NDArray[np.bool_] | None, ...]:
        return tuple(blends if (blends := tree.fallback == BLEND).any() else None for tree in self.trees)

    @cached_property
    def _is_plain(self) -> bool:
        return len(self.trees) == 1 and self._blends[0] is None

    def _decide(self, values: NDArray[np.float64]) -> NDArray[Any]:
        return values[:, 0] if self.classes_ is None else self.classes_[best_labels(values, self.costs)]

    def _route(self, table: Table, index: int) -> tuple[NDArray[np.intp], NDArray[np.intp] | None, Any]:
        """Each row's node in one tree; and, if there are any, the rows that are blended and their values."""
        router, blends = self._routers[index], self._blends[index]
        nodes = router.find(table)
        if blends is None or not len(rows := blends.take(nodes).nonzero()[0]):
            return nodes, None, None
        values, nodes[rows] = router.blend(table, rows, nodes[rows])
        return nodes, rows, values

    def _values(self, table: Table) -> NDArray[np.float64]:
        total = None
        for index, tree in enumerate(self.trees):
            nodes, blended, blends = self._route(table, index)
            values = tree.value.take(nodes, axis=0)
            if blended is not None:
                values[blended] = blends
            total = values if total is None else total + values
        assert total is not None
        return total if len(self.trees) == 1 else total / len(self.trees)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node at which each row ends; for a blended row, that with its largest share. A column per tree if
        there are several."""
        table = Table(self._reader.read(X))
        nodes = [self._route(table, index)[0] for index in range(len(self.trees))]
        return nodes[0] if len(nodes) == 1 else np.column_stack(nodes)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor. A table's columns are matched by name."""
        table = Table(self._reader.read(X))
        if self._is_plain:
            return self._answers.take(self._routers[0].find(table))
        if len(self.trees) > 1:
            return self._decide(self._values(table))
        nodes, blended, values = self._route(table, 0)
        answers = self._answers.take(nodes)
        if blended is not None:
            answers[blended] = self._decide(values)
        return answers

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's class probabilities, in the order of `classes_`."""
        if self.classes_ is None:
            raise TypeError("A regression model has no class probabilities.")
        return self._values(Table(self._reader.read(X)))
