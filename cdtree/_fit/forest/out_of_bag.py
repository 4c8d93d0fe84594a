"""Scores a forest on its training rows, each predicted by the trees that did not draw it."""

from __future__ import annotations

import inspect
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from cdtree._base.warn import warn
from cdtree._predict.batches import Batch
from cdtree._predict.predictor import Predictor
from cdtree._tables.targets import read_outputs, read_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.forest.bagging import Bagging
    from cdtree._fit.training import Training
    from cdtree._tables.reading import Reader
    from cdtree._tree.data import ModelData

TREES_PER_PASS = 16  # bounds the memory that the rows' leaves take


def training_cells(reader: Reader, X: Any, training: Training) -> Any:
    """X, encoded. A ranked column has the codes that the trees were grown on, which no row's own target has moved."""
    cells: Any = reader.read_batch(X)
    if training.level_means:
        cells = list(cells.T if isinstance(cells, np.ndarray) else cells)
        for j in training.level_means:
            cells[j] = cells[j].astype(np.float64)
            cells[j][slice(None) if training.kept is None else training.kept] = training.encoded[j]
    return cells


def score_out_of_bag(
    model: ModelData,
    samples: list[tuple[Bagging, int]],
    cells: Any,
    y: Any,
    sample_weight: Any,
    score: Any,
    n_jobs: int | None,
) -> dict[str, Any]:
    """The fitted attributes. `samples` has each tree's way of drawing rows, and its seed."""
    target = read_outputs(y, model.classes is not None, several=True)[1]
    weights = read_weights(sample_weight, len(target))
    values = _mean_values(model, samples, cells, n_jobs)
    counts = np.ones(len(target), bool) if weights is None else weights > 0
    scored = counts & ~np.isnan(values[:, 0])
    if (scored != counts).any():
        _warn_of_unscored(model, target, counts, scored)

    if model.classes is None:
        predicted = model.decide(values)
        attributes, usual = {"oob_prediction_": predicted}, r2_score
    else:
        if model.n_outputs > 1:
            if any(len(classes) != 2 for classes in model.classes):
                raise ValueError(
                    "The type of target cannot be used to compute OOB estimates: with several outputs, oob_score "
                    "needs two classes in each."
                )
            values, target = np.stack(model.by_output(values), axis=-1), target % 2  # positions within each output
        attributes, usual, predicted = {"oob_decision_function_": values}, accuracy_score, values.argmax(axis=1)
    score, options = score if callable(score) else usual, {}
    if weights is not None and "sample_weight" in inspect.signature(score).parameters:
        options["sample_weight"] = weights[scored]
    result = score(target[scored], predicted[scored], **options) if scored.any() else math.nan
    return attributes | {"oob_score_": result}


def _mean_values(
    model: ModelData, samples: list[tuple[Bagging, int]], cells: Any, n_jobs: int | None
) -> NDArray[np.float64]:
    """NaN for a row that every tree drew."""
    n_rows, reader = samples[0][0].n_user_rows, Predictor(model).reader
    totals, n_votes = np.zeros((n_rows, model.trees[0].value.shape[1])), np.zeros(n_rows)
    for start in range(0, len(samples), TREES_PER_PASS):
        trees = model.trees[start : start + TREES_PER_PASS]
        leaves = Batch(cells, reader, Predictor(model.replace(trees=trees)).ensemble).ends(n_jobs)
        for tree, (bagging, seed), nodes in zip(trees, samples[start:], leaves.T, strict=False):
            unseen = bagging.user_counts(seed) == 0
            totals += tree.value.take(nodes, axis=0) * unseen[:, None]
            n_votes += unseen
    return totals / np.where(n_votes > 0, n_votes, np.nan)[:, None]


def _warn_of_unscored(
    model: ModelData, target: NDArray[Any], counts: NDArray[np.bool_], scored: NDArray[np.bool_]
) -> None:
    message = (
        f"Some inputs do not have OOB scores: every tree drew {np.count_nonzero(counts & ~scored)} row(s), which "
        "are NaN and are left out of oob_score_."
    )
    advice = "Use more trees for a reliable estimate."
    if isinstance(model.classes, np.ndarray):
        n_rows, n_scored = (np.bincount(target[rows], minlength=len(model.classes)) for rows in (counts, scored))
        for k in np.flatnonzero(2 * n_scored < n_rows)[:1]:
            how_often = f"out of the bag in only {n_scored[k]} of its {n_rows[k]} rows" if n_scored[k] else None
            advice = (
                f"Class {model.classes.tolist()[k]!r} is {how_often or 'never out of the bag'}, so the score says "
                "little about it. Use more trees, class_weight='balanced_subsample', or held-out rows."
            )
    warn(f"{message} {advice}")
