"""A fitted model, apart from the estimator that grew it. Predicting with it needs NumPy alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cdtree._base.caching import cached, importing
from cdtree._core.base.table import Table
from cdtree._core.predict.decide import best_labels
from cdtree._core.predict.ensemble import Ensemble
from cdtree._core.predict.one_row import RowPredictor
from cdtree._core.predict.router import Router
from cdtree._core.tables.encode import is_plain_matrix
from cdtree._model.interface import ModelInterface
from cdtree._tables.reader import Reader
from cdtree._tree.tree import BLEND

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._predict.batches import Batch
    from cdtree._predict.paths import Paths
    from cdtree._tables.columns import Encoded
    from cdtree._tables.sparse_rows import SparseInput
    from cdtree._tree.schema import Schema
    from cdtree._tree.tree import Tree

Call = Literal["predict", "predict_proba", "apply"]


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
        class_counts: tuple[float, ...] | None = None,
    ) -> None:
        self.schema = schema
        self.trees = trees
        self.classes_: Any = classes[0] if isinstance(classes, list) and len(classes) == 1 else classes
        self.costs = costs
        self._owner = owner
        self.class_counts = class_counts  # of two classes: their weights in training, without class weights or priors

    def __reduce__(self) -> tuple[Any, ...]:
        with importing:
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
        """The only one. A public call has already refused a forest, through `_one_tree`."""
        (tree,) = self.trees
        return tree

    @cached
    def _reader(self) -> Reader:
        return Reader(self.schema, self._owner, self._is_used)

    @cached
    def _routers(self) -> tuple[Router, ...]:
        return tuple(Router(tree, self.schema.features) for tree in self.trees)

    @cached
    def _answers(self) -> NDArray[Any]:
        """Each node's."""
        return self._decide(self._tree.value)

    @cached
    def _direct_width(self) -> int:
        """The width of a float array whose rows each take one node's answer; -1 if there is no such array."""
        return self._reader.plain_width if len(self.trees) == 1 and not self._routers[0].blends else -1

    @cached
    def _ensemble(self) -> Ensemble:
        return Ensemble(self._routers)

    @cached
    def _blending(self) -> NDArray[np.bool_]:
        return self._tree.fallback == BLEND

    @cached
    def _is_used(self) -> NDArray[np.bool_]:
        """Whether some test reads each column."""
        is_used = np.zeros(len(self.schema.features), bool)
        for tree in self.trees:
            is_used[tree.feature] = True
        return is_used

    @cached
    def _paths(self) -> Paths:
        with importing:
            from cdtree._predict.paths import Paths

        return Paths(self.trees)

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

    def _run(self, batch: Batch, n_jobs: int | None, *, values: bool) -> NDArray[Any]:
        """Each row's mean value, or its node in each tree."""
        if values:
            totals = np.zeros((batch.n_rows, self.trees[0].value.shape[1]))
            batch.each(lambda part, rows, signal: self._ensemble.send(part, totals[rows], None, signal), n_jobs)
            return totals
        ends = np.empty((batch.n_rows, len(self.trees)), np.intp)
        batch.each(lambda part, rows, signal: self._ensemble.send(part, None, ends[rows], signal), n_jobs)
        return ends

    def _table(self, X: Any) -> Table:
        """All rows at once, as pruning needs them. Of a sparse matrix, only the columns that tests read are filled."""
        cells = self._reader.read_batch(X)
        if isinstance(cells, np.ndarray | list):
            return Table(cells)
        return Table(self._reader.read_columns(cells))

    def _batch(self, cells: Encoded | SparseInput) -> Batch:
        with importing:
            from cdtree._predict.batches import Batch

        return Batch(cells, self)

    def _respond(self, X: Any, call: Call, n_jobs: int | None = 1) -> Any:
        """What `predict`, `predict_proba` or `apply` gives. A large batch uses up to `n_jobs` threads."""
        if call == "predict_proba" and self.classes_ is None:
            raise TypeError("A regression model has no class probabilities.")
        if type(X) is not np.ndarray and hasattr(type(X), "map_partitions"):
            with importing:
                from cdtree._predict.dask import score_partitions

            return score_partitions(self, X, call)
        cells = self._reader.read_batch(X)
        router = self._routers[0]
        if len(self.trees) > 1 or not isinstance(cells, np.ndarray | list):
            found = self._run(self._batch(cells), n_jobs, values=call != "apply")
            if call == "apply":
                return found if len(self.trees) > 1 else found[:, 0]
            return self._present(found, call)

        # One tree needs no sums: each node's answer is known, and only blended rows are worked out.
        table = Table(cells)
        nodes = router.find(table)
        rows = self._blending.take(nodes).nonzero()[0] if router.blends else nodes[:0]
        if len(rows):
            values, nodes[rows] = router.blend(table, rows, nodes[rows])
        if call == "apply":
            return nodes
        found = (self._answers if call == "predict" else self._tree.value).take(nodes, axis=0)
        if len(rows):
            found[rows] = self._decide(values) if call == "predict" else values
        return found if call == "predict" else self._present(found, call)

    def _present(self, values: NDArray[np.float64], call: Call) -> Any:
        if call == "predict":
            return self._decide(values)
        return self._by_output(values) if isinstance(self.classes_, list) else values

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node at which each row ends; for a blended row, that with its largest share. A column per tree if
        there are several."""
        return self._respond(X, "apply")

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor; a column per output if there are several.

        A table's columns are matched by name.
        """
        if is_plain_matrix(X, self._direct_width):  # on a few rows, `_respond`'s choices would double the time
            return self._answers.take(self._routers[0].find(Table(X)), 0)
        return self._respond(X, "predict")

    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, in the order of `classes_`; a list of arrays for several outputs."""
        return self._respond(X, "predict_proba")

    def decision_path(self, X: Any) -> Any:
        """A CSR matrix of rows by nodes, with 1 at each node that a row visits, in the numbering of `apply`.

        Several trees give `(matrix, starts)`, where tree i has the columns from `starts[i]` up to `starts[i + 1]`.
        """
        matrix = self._paths.mark(self, self._batch(self._reader.read_batch(X)))
        return matrix if len(self.trees) == 1 else (matrix, self._paths.starts.copy())
