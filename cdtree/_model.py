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

    With several outputs, a regressor's values have a column for each. A classifier's hold each output's probabilities
    side by side, and its classes are a list of arrays.
    """

    def __init__(
        self,
        schema: Schema,
        trees: tuple[Tree, ...],
        classes: NDArray[Any] | list[NDArray[Any]] | None,
        costs: NDArray[np.float64] | None = None,
        owner: str = "Model",
    ) -> None:
        self.schema = schema
        self.trees = trees
        self.classes_: Any = classes[0] if isinstance(classes, list) and len(classes) == 1 else classes
        self.costs = costs
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        from cdtree._file.read import from_bytes
        from cdtree._file.write import to_bytes

        return from_bytes, (to_bytes(self),)

    def __repr__(self) -> str:
        return f"<cdtree.Model from {self._owner}: {len(self.schema.features)} columns, {self.get_n_leaves()} leaves>"

    @property
    def n_outputs(self) -> int:
        """The number of targets that the model predicts."""
        return self.trees[0].value.shape[1] if self.classes_ is None else len(self._class_lists)

    @property
    def _class_lists(self) -> list[NDArray[Any]]:
        """Each output's classes; none for regression."""
        if self.classes_ is None:
            return []
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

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
        """The answer for each row of values, with a column per output if there are several."""
        if self.classes_ is None:
            return values[:, 0] if values.shape[1] == 1 else values
        if not isinstance(self.classes_, list):
            return self.classes_[best_labels(values, self.costs)]
        # NumPy's common type would turn numbers into text, or booleans into numbers.
        is_one_kind = len({classes.dtype.kind for classes in self.classes_}) == 1
        answers = np.empty((len(values), self.n_outputs), np.result_type(*self.classes_) if is_one_kind else object)
        for output, (classes, shares) in enumerate(zip(self.classes_, self._by_output(values), strict=True)):
            answers[:, output] = classes[best_labels(shares)]
        return answers

    def _by_output(self, values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Each output's class probabilities."""
        ends = np.cumsum([len(classes) for classes in self._class_lists])
        return [np.ascontiguousarray(block) for block in np.split(values, ends[:-1], axis=-1)]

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
        """Each row's class, or its value for a regressor; a column per output if there are several.

        A table's columns are matched by name.
        """
        table = Table(self._reader.read(X))
        if self._is_plain:
            return self._answers.take(self._routers[0].find(table), axis=0)
        if len(self.trees) > 1:
            return self._decide(self._values(table))
        nodes, blended, values = self._route(table, 0)
        answers = self._answers.take(nodes, axis=0)
        if blended is not None:
            answers[blended] = self._decide(values)
        return answers

    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, in the order of `classes_`; a list of arrays for several outputs."""
        if self.classes_ is None:
            raise TypeError("A regression model has no class probabilities.")
        values = self._values(Table(self._reader.read(X)))
        return self._by_output(values) if isinstance(self.classes_, list) else values
