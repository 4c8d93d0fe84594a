"""A fitted model, apart from the estimator that grew it. Predicting with it needs NumPy alone."""

from __future__ import annotations

import copyreg
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.caching import importing
from cdtree._base.parameters import job_count
from cdtree._base.public import public
from cdtree._core.predict.one_row import RowPredictor
from cdtree._file.reader import from_bytes, read_file
from cdtree._model.interface import ModelInterface
from cdtree._predict.predictor import Predictor
from cdtree._tree.check import DamagedError, check_model, own_copy
from cdtree._tree.data import ModelData
from cdtree._tree.output_rule import MEAN, OutputRule

if TYPE_CHECKING:
    import os
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from cdtree._tree.schema import Schema
    from cdtree._tree.tree import Tree


@public
class Model(RowPredictor, ModelInterface):
    """One or more trees, with the schema of their input, their output rule and a classifier's classes.

    Get one from `cdtree.load`, or from a fitted estimator's `model_`. It does not change, so threads can share it.
    Trees that you pass to the constructor are copied and checked.
    """

    _predictor: Predictor

    def __init__(
        self,
        schema: Schema,
        trees: Sequence[Tree],
        classes: NDArray[Any] | list[NDArray[Any]] | None,
        costs: NDArray[np.float64] | None = None,
        *,
        rule: OutputRule = MEAN,
    ) -> None:
        try:
            costs = None if costs is None else np.array(costs, np.float64)
            data = ModelData(schema, list(map(own_copy, trees)), classes, costs, rule=rule)
            check_model(data)
        except DamagedError as error:
            raise ValueError(f"This is not a valid model: {error}.") from None
        self._predictor = Predictor(data)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the bytes of the model's file."""
        with importing:
            from cdtree._file.writer import to_bytes

        return copyreg.__newobj__, (Model,), to_bytes(self._data)  # type: ignore[attr-defined]

    def __setstate__(self, file: bytes) -> None:
        self._predictor = Predictor(from_bytes(file))

    def __repr__(self) -> str:
        data = self._data
        size = f"{self.get_n_leaves()} leaves" + (
            f" in a sum of {len(data.trees)} trees" if len(data.trees) > 1 and data.is_summed else ""
        )
        if data.is_rule_list:
            size = f"a list of {data.n_trees} rules"
        return f"<cdtree.Model from {data.owner}: {len(data.schema.features)} columns, {size}>"

    @property
    def _model(self) -> Model:
        return self

    @staticmethod
    def _holding(data: ModelData) -> Model:
        return as_model(data)

    @property
    def schema(self) -> Schema:
        """The input columns."""
        return self._data.schema

    @property
    def trees(self) -> tuple[Tree, ...]:
        """Each tree's arrays, read-only."""
        return self._data.trees

    @property
    def classes_(self) -> Any:
        """The labels, sorted. With several outputs, a list of such arrays. None for regression."""
        return self._data.classes

    @property
    def costs(self) -> NDArray[np.float64] | None:
        """The cost of each answer (column) for each true class (row), or None to answer with the likeliest class."""
        return self._data.costs

    @property
    def n_outputs(self) -> int:
        """The number of targets that the model predicts."""
        return self._data.n_outputs

    def apply(self, X: Any, *, n_jobs: int | None = 1) -> NDArray[np.intp]:
        """The node at which each row ends; for a blended row, that with its largest share. A column per tree if
        there are several. For a rule list, the position in `rules()` of the rule that decides the row."""
        return self._predictor.respond(X, "apply", job_count(n_jobs))

    def predict(self, X: Any, *, n_jobs: int | None = 1) -> NDArray[Any]:
        """Each row's class, or its value for a regressor; a column per output if there are several.

        A table's columns are matched by name. A large batch uses up to `n_jobs` threads; -1 is one for each core.
        """
        if type(n_jobs) is int and n_jobs == 1:
            return self._predictor.predict(X)
        return self._predictor.respond(X, "predict", job_count(n_jobs))

    def predict_proba(self, X: Any, *, n_jobs: int | None = 1) -> Any:
        """Each row's class probabilities, in the order of `classes_`; a list of arrays for several outputs."""
        return self._predictor.respond(X, "predict_proba", job_count(n_jobs))

    def decision_function(self, X: Any, *, n_jobs: int | None = 1) -> NDArray[np.float64]:
        """A boosted model's scores before its link: one for each row, or a column per class.

        With two classes, one score is the log-odds of the second. A model that averages its trees raises TypeError.
        """
        return self._predictor.respond(X, "decision_function", job_count(n_jobs))

    def decision_path(self, X: Any) -> Any:
        """A CSR matrix of rows by nodes, with 1 at each node that a row visits, in the numbering of `apply`.

        Several trees give `(matrix, starts)`, where tree i has the columns from `starts[i]` up to `starts[i + 1]`.
        """
        self._refuse_rule_list("decision_path")
        matrix, starts = self._predictor.decision_path(X)
        return matrix if len(starts) == 2 else (matrix, starts)


def as_model(data: ModelData) -> Model:
    """The model of trees that are known to be valid."""
    model = Model.__new__(Model)
    model._predictor = Predictor(data)
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` wrote. A file that is damaged, or of a newer format, raises ValueError."""
    return as_model(read_file(path))
