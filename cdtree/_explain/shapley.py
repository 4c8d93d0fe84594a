"""Path-dependent Shapley values of a model's scores. `_core/shapley/kernels.pyx` describes the method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from cdtree._base.caching import importing
from cdtree._core.base.cancel import Signal
from cdtree._core.base.table import Table
from cdtree._core.shapley.games import Games
from cdtree._explain.quadrature import quadrature
from cdtree._explain.rule_shapley import rule_shap_values

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._predict.predictor import Predictor
    from cdtree._tree.data import ModelData

CELLS_PER_PART = 2_000_000  # bounds the dense copy of a sparse matrix
MIN_THREADED_VISITS = 1_000_000  # rows times nodes

_prepared: WeakKeyDictionary[ModelData, tuple[Games, int]] = WeakKeyDictionary()


def shap_values(predictor: Predictor, X: Any, n_jobs: int | None) -> Any:
    if hasattr(type(X), "map_partitions"):
        raise TypeError("shap_values() takes a table that is in memory. Compute the Dask DataFrame, or a part of it.")
    model, reader = predictor.model, predictor.reader
    cells = reader.read_batch(X)
    if model.is_rule_list:
        cells = cells if isinstance(cells, np.ndarray | list) else reader.read(cells.matrix.toarray())
        return rule_shap_values(model, cells if isinstance(cells, list) else list(cells.T))
    games, n_nodes = _prepare(model)
    if isinstance(cells, np.ndarray | list):
        n_rows = len(cells[0] if isinstance(cells, list) else cells)
    else:
        n_rows = cells.matrix.shape[0]
    values, signal = np.empty((n_rows, len(model.schema.features), model.n_scores)), Signal()

    def credit(rows: slice) -> None:
        if isinstance(cells, np.ndarray | list):
            part = [column[rows] for column in cells] if isinstance(cells, list) else cells[rows]
        else:
            part = reader.read(cells.matrix[rows].toarray())
        games.credit(Table(part), values[rows], signal)

    def parts(n_threads: int) -> list[slice]:
        size = max(min(CELLS_PER_PART // values.shape[1], -(-n_rows // n_threads)), 1)
        return [slice(first, first + size) for first in range(0, n_rows, size)]

    if n_jobs == 1 or n_rows * n_nodes < MIN_THREADED_VISITS:
        for rows in parts(1):
            credit(rows)
    else:
        with importing:
            from cdtree._base.threads import Threads

        with Threads(n_jobs, n_rows * n_nodes, signal) as threads:
            threads.run(credit, parts(threads.count))
    return _like_predictions(model, values)


def expected_value(model: ModelData) -> Any:
    if model.is_rule_list:
        return model.trees[0].value[0].copy()
    expected = _like_predictions(model, _prepare(model)[0].expected + model.rule.start(model.tree_width))
    return float(expected) if isinstance(expected, np.ndarray) and not expected.ndim else expected


def _like_predictions(model: ModelData, values: NDArray[np.float64]) -> Any:
    """Give the last axis, of scores, the form that it has in the call that the values add up to."""
    if model.classes is None or model.is_summed:
        return values[..., 0] if model.n_scores == 1 else values
    return model.by_output(values) if model.n_outputs > 1 else values


def _prepare(model: ModelData) -> tuple[Games, int]:
    """The trees as the kernel reads them, and their number of nodes. They are kept for as long as the model is."""
    if model not in _prepared:
        trees, rule, width = model.trees, model.rule, model.tree_width
        first_scores = [rule.scores_fed(t, width).start for t in range(len(trees))]
        n_features, divisor = len(model.schema.features), rule.divisor(len(trees))
        games = Games(trees, first_scores, n_features, model.n_scores, divisor, quadrature)
        _prepared[model] = games, sum(len(tree.weight) for tree in trees)
    return _prepared[model]
