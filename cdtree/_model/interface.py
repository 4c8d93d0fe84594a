"""The calls that a fitted estimator and a `Model` have in common, beyond predicting.

Each imports its own machinery, so that a service which only predicts loads none of it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cdtree._base.caching import importing

if TYPE_CHECKING:
    import os

    import onnx
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from cdtree._explain.one_row import Explanation
    from cdtree._explain.rules import Rules
    from cdtree._predict.predictor import Predictor
    from cdtree._tree.data import ModelData

Dialect = Literal["sqlite", "duckdb", "postgresql"]


class ModelInterface:
    if TYPE_CHECKING:

        @property
        def _predictor(self) -> Predictor: ...

    @property
    def _data(self) -> ModelData:
        return self._predictor.model

    def _one_tree(self, call: str, *, one_output: bool = False) -> ModelData:
        """The model, if it is within the limits of this call."""
        model = self._data
        if model.is_summed:
            raise ValueError(
                f"{call}() is limited to one tree, and this boosted model is a sum of {len(model.trees)}. Read it with "
                "explain(row), feature_importances_ or to_dict(), and export it with save() or to_onnx()."
            )
        if len(model.trees) > 1:
            raise ValueError(
                f"{call}() is limited to one tree, and this forest has {len(model.trees)}. "
                f"Call it on one of the fitted forest's trees: estimators_[i].{call}()."
            )
        if one_output and model.n_outputs > 1:
            raise ValueError(
                f"{call}() is limited to one output, and this model has {model.n_outputs}. "
                "Use to_onnx(), or fit a tree for each output."
            )
        return model

    def get_n_leaves(self) -> int:
        """The number of leaves that training rows reached."""
        return sum(tree.n_leaves for tree in self._data.trees)

    def get_depth(self) -> int:
        """The number of tests on the longest path."""
        return max(int(tree.depths().max()) for tree in self._data.trees)

    @property
    def required_columns(self) -> list[str]:
        """The names of the columns that some test reads, in training order. Prediction needs only these."""
        reader = self._predictor.reader
        return [reader.names[j] for j in reader.required]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits removed.

        For a forest, it is the mean of its trees' shares. For a boosted model, it is the share of all the trees' gain.
        """
        shares = np.zeros(len(self._data.schema.features))
        for tree in self._data.trees:
            if tree.gain.any():
                total = 1 if self._data.is_summed else tree.gain.sum()
                shares += np.bincount(tree.feature, tree.gain, len(shares)) / total
        return shares / shares.sum() if shares.any() else shares

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `cdtree.load`. If this fails, an earlier file there stays whole."""
        with importing:
            from cdtree._file.writer import save

        save(self._data, path)

    def to_text(self, *, max_depth: int | None = None, max_leaves: int | None = 200, max_levels: int | None = 8) -> str:
        """The tree, in the names and values of the training table.

        A tree or a list of categories that passes a limit is shortened, and says so. None lifts a limit.
        """
        with importing:
            from cdtree._explain.text import to_text

        return to_text(self._one_tree("to_text"), max_depth, max_leaves, max_levels)

    def rules(self) -> Rules:
        """One if/then rule per leaf, with its support and confidence, and a default rule for the other rows."""
        with importing:
            from cdtree._explain.rules import Rules

        return Rules(self._one_tree("rules"), self._predictor.reader)

    def explain(self, row: Any) -> Explanation:
        """The tests that one row met, and each column's contribution to its prediction.

        A forest gives the contributions alone, averaged over its trees. A boosted model's add up to its scores.
        """
        with importing:
            from cdtree._explain.one_row import explain

        return explain(self._predictor, row)

    def to_dict(self) -> dict[str, Any]:
        """The whole tree, or all of a boosted model's trees, as plain data that `json` can write."""
        with importing:
            from cdtree._explain.as_dict import to_dict

        return to_dict(self._data if self._data.is_summed else self._one_tree("to_dict"))

    def plot(self, *, max_depth: int | None = None, max_leaves: int | None = 50, ax: Axes | None = None) -> Axes:
        """Draw the tree with matplotlib. A larger tree than the limits allow is shortened, and says so."""
        with importing:
            from cdtree._draw.plot import plot

        return plot(self._one_tree("plot"), max_depth, max_leaves, ax)

    def to_dot(self, *, max_depth: int | None = None, max_leaves: int | None = 200) -> str:
        """The tree in Graphviz's DOT language."""
        with importing:
            from cdtree._draw.dot import to_dot

        return to_dot(self._one_tree("to_dot"), max_depth, max_leaves)

    def to_html(self, *, max_leaves: int | None = 5000) -> str:
        """One self-contained page, whose nodes open and close. A notebook shows it as the page."""
        with importing:
            from cdtree._draw.html import to_html

        return to_html(self._one_tree("to_html"), max_leaves)

    def to_sql(self, table: str | tuple[str, ...], dialect: Dialect = "sqlite") -> str:
        """A `SELECT` over `table`: its columns, then `prediction` and the class probabilities.

        `table` is a name, or the parts of a qualified name. `dialect` is "sqlite", "duckdb" or "postgresql".
        """
        with importing:
            from cdtree._export.sql.query import to_sql

        return to_sql(self._one_tree("to_sql", one_output=True), table, dialect)

    def to_onnx(self) -> onnx.ModelProto:
        """An ONNX model that gives the same answers. Needs the `onnx` extra."""
        with importing:
            from cdtree._export.onnx.writer import to_onnx

        return to_onnx(self._data)

    def to_c(self, prefix: str = "cdtree") -> str:
        """One C99 file with no dependencies. Its public names begin with `prefix`."""
        with importing:
            from cdtree._export.c.writer import to_c

        return to_c(self._one_tree("to_c", one_output=True), prefix)
