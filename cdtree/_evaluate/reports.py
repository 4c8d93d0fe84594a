"""Scores a model on labelled rows. scikit-learn's metrics do most of the arithmetic."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, overload

import numpy as np
from sklearn import metrics

from cdtree._base.caching import importing
from cdtree._base.public import public
from cdtree._evaluate.calibration import calibration_curve
from cdtree._evaluate.leaves import NEEDS_A_TREE, LeafTable, Tally, tally, why_no_leaves
from cdtree._evaluate.printing import align, amount, decimals, number, percent, score
from cdtree._explain.wording import count, quote
from cdtree._model.model import Model
from cdtree._tables.containers import refuse_dask_rows
from cdtree._tables.spelling import truth_of
from cdtree._tables.targets import label_positions, read_labels, read_numbers, read_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

MAX_PRINTED_MATRIX = 12
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # where scikit-learn's log loss clips too


@public
class ClassScores(NamedTuple):
    """One class against the rest. `roc_auc` is NaN if the rows are all of this class, or none is."""

    precision: float
    recall: float
    f1: float
    roc_auc: float
    support: float


@public
@dataclass(frozen=True, repr=False, eq=False)
class ClassificationReport:
    """With two classes, `precision`, `recall`, `f1`, `roc_auc`, `ks` and `brier` are those of `positive_class`.
    With more, `brier` is the sum over the classes, and the others are plain means over those that occur or, for
    the first three, are predicted. The baselines always give the classes' shares of y."""

    classes: list[Any]  # the model's, then any that only y has
    confusion_matrix: NDArray[Any]  # [true, predicted]
    accuracy: float
    precision: float
    recall: float
    f1: float
    roc_auc: float
    positive_class: Any
    by_class: dict[Any, ClassScores]
    roc_curves: dict[Any, tuple[NDArray[np.float64], NDArray[np.float64]]]  # false and true positive rates
    baseline_class: Any  # the commonest in y
    baseline_accuracy: float
    log_loss: float = math.nan
    brier: float = math.nan
    ks: float = math.nan
    baseline_log_loss: float = math.nan
    baseline_brier: float = math.nan
    n_ruled_out: int = 0  # rows whose true class had a probability of 0
    _calibration: dict[Any, NDArray[np.float64]] = field(default_factory=dict)
    _tally: Tally | str = NEEDS_A_TREE

    @property
    def by_leaf(self) -> LeafTable:
        """Each leaf's or rule's conditions and predicted rate, beside its rows and observed rate in the new data.

        The rate is that of `positive_class` or, with more than two classes, of the class that the leaf predicts.
        A forest or a boosted model raises ValueError.
        """
        return LeafTable(self._tally, self.positive_class, self.classes)

    def plot_confusion_matrix(self, ax: Axes | None = None) -> Axes:
        """Draw the matrix, shaded by each true class's shares."""
        with importing:
            from cdtree._evaluate.charts import plot_confusion_matrix

        return plot_confusion_matrix(self, ax)

    def plot_roc(self, ax: Axes | None = None) -> Axes:
        """Draw the positive class's ROC curve or, with more than two classes, each one's against the rest."""
        with importing:
            from cdtree._evaluate.charts import plot_roc

        return plot_roc(self, ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """Draw observed rates, with 95% intervals, against predicted probabilities, for the classes of `plot_roc`."""
        with importing:
            from cdtree._evaluate.charts import plot_calibration

        return plot_calibration(self, ax)

    def plot_gains(self, ax: Axes | None = None) -> Axes:
        """Draw the share of a class that is found against the share of rows taken, from the likeliest down."""
        with importing:
            from cdtree._evaluate.charts import plot_gains

        return plot_gains(self, ax)

    def __repr__(self) -> str:
        names = dict(zip(self.classes, map(quote, self.classes), strict=True))
        total = self.confusion_matrix.sum()
        scores = [["", "precision", "recall", "F1", "ROC AUC", "rows", "share"]]
        for (label, row), predicted in zip(self.by_class.items(), self.confusion_matrix.sum(axis=0), strict=True):
            size = amount(row.support), percent(row.support / total)
            figures = [*map(percent, row[:2]), *map(score, row[2:4])] if row.support or predicted else ["-"] * 4
            scores.append([names[label], *figures, *size])
        if self.positive_class is None:
            means = percent(self.precision), percent(self.recall), score(self.f1), score(self.roc_auc)
            scores.append(["mean", *means, "", ""])
        headline = f"Accuracy {percent(self.accuracy)} on {amount(total)} rows"
        baseline = f"always guessing {names[self.baseline_class]} gives {percent(self.baseline_accuracy)}"
        positive = "" if self.positive_class is None else f"\nThe positive class is {names[self.positive_class]}."
        parts = [f"{headline}; {baseline}{positive}", align(scores), self._probability_scores()]
        if len(self.classes) > MAX_PRINTED_MATRIX:
            return "\n\n".join([*parts, "The confusion matrix is too wide to print: see `confusion_matrix`."])
        matrix = [["true \\ predicted", *names.values()]]
        matrix += [[name, *map(amount, row)] for name, row in zip(names.values(), self.confusion_matrix, strict=True)]
        return "\n\n".join([*parts, align(matrix)])

    def _probability_scores(self) -> str:
        places = max(3, decimals(self.baseline_brier, 3))
        model = [number(value, places) for value in (self.log_loss, self.brier)]
        baseline = [number(value, places) for value in (self.baseline_log_loss, self.baseline_brier)]
        table = align(
            [
                ["", "log loss", "Brier score", "KS"],
                ["model", *model, score(self.ks)],
                ["always the class shares", *baseline, score(0 * self.ks)],
            ]
        )
        if not self.n_ruled_out:
            return table
        rows = count(self.n_ruled_out, "row", "rows")
        loss = -math.log(LEAST_PROBABILITY)
        return f"{table}\nThe true class had a probability of 0 in {rows}. Such a row's log loss counts as {loss:.0f}."


@public
@dataclass(frozen=True, repr=False)
class RegressionReport:
    """The baseline always guesses the mean of y."""

    r2: float
    rmse: float
    mae: float
    max_error: float
    baseline_rmse: float
    baseline_mae: float
    n_rows: int
    _tally: Tally | str = field(default=NEEDS_A_TREE, compare=False)

    @property
    def by_leaf(self) -> LeafTable:
        """Each leaf's conditions and predicted value, beside its rows and their mean of y in the new data.

        A forest or a boosted model raises ValueError.
        """
        return LeafTable(self._tally)

    def __repr__(self) -> str:
        return align(
            [
                [f"{self.n_rows:,} rows", "R squared", "RMS error", "mean absolute error"],
                ["model", score(self.r2), number(self.rmse), number(self.mae)],
                ["always the mean", score(0), number(self.baseline_rmse), number(self.baseline_mae)],
            ]
        )


Report = ClassificationReport | RegressionReport


Report_co = TypeVar("Report_co", covariant=True)


class _Reported(Protocol[Report_co]):
    """An estimator that declares, for type checkers, which report it gets."""

    @property
    def _report(self) -> Report_co: ...


@overload
def evaluate(
    model: _Reported[Report_co], X: Any, y: Any, sample_weight: Any = None, *, positive_class: Any = None
) -> Report_co: ...
@overload
def evaluate(model: object, X: Any, y: Any, sample_weight: Any = None, *, positive_class: Any = None) -> Any: ...
def evaluate(model: Any, X: Any, y: Any, sample_weight: Any = None, *, positive_class: Any = None) -> Any:
    """Score a fitted estimator, a pipeline that ends in one, or a `Model`, on rows that it was not trained on.

    With two classes, `positive_class` is the one that the headline scores are for. By default it is the
    class that says 1, true or yes; of any other pair, the one that was rarer in training.
    A model with several outputs gives a list, with a report for each.
    """
    if not hasattr(model, "predict"):
        raise TypeError(f"model should be a fitted estimator, or a Model from cdtree.load, not {type(model).__name__}.")
    refuse_dask_rows(X, y, sample_weight)
    predicted = model.predict(X)
    classes = getattr(model, "classes_", None)
    probabilities = None if classes is None else model.predict_proba(X)
    inner, steps = _unwrap(model)
    score_output = partial(_score_output, inner, _nodes(inner, steps, X), sample_weight, positive_class)
    if np.ndim(predicted) == 1:
        return score_output(0, y, predicted, classes, probabilities)
    y, n_outputs = np.asarray(y, object), predicted.shape[1]
    if y.shape[1:] != (n_outputs,):
        raise ValueError(f"The model has {n_outputs} outputs, so y needs as many columns, but its shape is {y.shape}.")
    outputs = zip(y.T, predicted.T, classes or repeat(None), probabilities or repeat(None), strict=False)
    return [score_output(k, *output) for k, output in enumerate(outputs)]


def _unwrap(model: Any) -> tuple[Model | None, list[Any]]:
    """The `Model` inside any pipelines and searches, if there is one, and the steps that transform its input."""
    steps = []
    while model is not None and not isinstance(model, Model):
        if hasattr(model, "steps"):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model.steps[-1][1]
        else:
            model = getattr(model, "model_", getattr(model, "best_estimator_", None))
    return model, steps


def _nodes(model: Model | None, steps: list[Any], X: Any) -> NDArray[Any] | None:
    """The node at which each row ends, if there is just one."""
    if model is None or why_no_leaves(model):
        return None
    for step in steps:
        X = step.transform(X)
    return np.asarray(model.apply(X))


def _training_counts(model: Model | None) -> Any:
    """Each class's weight in training, or None if the model does not say."""
    if model is None or model.n_outputs > 1:
        return None
    data = model._data
    return data.class_counts or (None if data.is_summed else sum(tree.value[0] for tree in data.trees))


def _usual_positive(labels: list[Any], counts: Any) -> Any:
    truths = list(map(truth_of, labels))
    if True in truths and (False in truths or -1 in labels):
        return labels[truths.index(True)]
    return labels[0] if counts[0] < counts[1] else labels[1]


def _score_output(
    model: Model | None,
    nodes: NDArray[Any] | None,
    sample_weight: Any,
    positive_class: Any,
    output: int,
    y: Any,
    predicted: NDArray[Any],
    classes: Any,
    probabilities: Any,
) -> Report:
    observed = None if classes is None else read_labels(y)
    truth = observed.codes if observed else read_numbers(y)
    if len(truth) != len(predicted) or not len(truth):
        raise ValueError(f"X has {len(predicted)} rows and y has {len(truth)}; they need the same number, at least 1.")
    weights = read_weights(sample_weight, len(truth))

    def by_node(truth: NDArray[Any], n_classes: int) -> Tally | str:
        if model is None or nodes is None:
            return why_no_leaves(model)
        if len(nodes) != len(truth):
            return "by_leaf needs an X that can be read twice. Collect the stream into a table first."
        return tally(model, output, nodes, truth, weights, n_classes)

    if classes is None or observed is None:
        return _score_values(truth, predicted, weights, by_node(truth, 0))

    known = classes.tolist()
    unknown = sorted(set(observed.classes.tolist()) - set(known))
    labels = np.array(known + unknown, object)
    truth = label_positions(labels, y)
    if unknown and isinstance(unknown[0], str) != isinstance(known[0], str):
        raise ValueError(f"y holds {unknown[0]!r}, but the model's classes are of another type: {known[:10]}.")
    if positive_class is not None and (len(labels) != 2 or positive_class not in labels.tolist()):
        raise ValueError(f"positive_class must be one of two classes, but the classes are {labels[:10].tolist()}.")
    if positive_class is None and len(labels) == 2:
        counts = _training_counts(model)
        counts = np.bincount(truth, weights, 2) if counts is None else [*counts, 0]
        positive_class = _usual_positive(labels.tolist(), counts)
    probabilities = np.pad(probabilities, [(0, 0), (0, len(unknown))])
    answers = label_positions(labels, predicted)
    leaves = by_node(truth, len(labels))
    return _score_classes(labels.tolist(), truth, answers, probabilities, weights, positive_class, leaves)


def _score_values(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[Any] | None, leaves: Tally | str
) -> RegressionReport:
    mean = np.full(len(truth), np.average(truth, weights=weights))
    counted = slice(None) if weights is None else weights > 0
    return RegressionReport(
        r2=metrics.r2_score(truth, predicted, sample_weight=weights) if len(truth) > 1 else math.nan,
        rmse=metrics.root_mean_squared_error(truth, predicted, sample_weight=weights),
        mae=metrics.mean_absolute_error(truth, predicted, sample_weight=weights),
        max_error=metrics.max_error(truth[counted], predicted[counted]),
        baseline_rmse=metrics.root_mean_squared_error(truth, mean, sample_weight=weights),
        baseline_mae=metrics.mean_absolute_error(truth, mean, sample_weight=weights),
        n_rows=len(truth),
        _tally=leaves,
    )


def _score_classes(
    classes: list[Any],
    truth: NDArray[Any],
    answers: NDArray[Any],
    probabilities: NDArray[np.float64],
    weights: NDArray[Any] | None,
    positive_class: Any,
    leaves: Tally | str,
) -> ClassificationReport:
    n = len(classes)
    # One spare label, because scikit-learn warns about a matrix of one class.
    matrix = metrics.confusion_matrix(truth, answers, labels=range(n + 1), sample_weight=weights)[:n, :n]
    *scores, support = metrics.precision_recall_fscore_support(
        truth, answers, labels=range(n), average=None, sample_weight=weights, zero_division=0
    )
    curves, areas = {}, np.full(n, np.nan)
    present = np.flatnonzero(support)
    for k in present if len(present) > 1 else ():
        curves[classes[k]] = metrics.roc_curve(truth == k, probabilities[:, k], sample_weight=weights)[:2]
        areas[k] = metrics.auc(*curves[classes[k]])
    rows = np.column_stack([*scores, areas, support])
    by_class = {label: ClassScores(*row) for label, row in zip(classes, rows.tolist(), strict=True)}

    if positive_class is None:
        means = rows[(matrix.sum(axis=0) > 0) | (support > 0), :3].mean(axis=0).tolist()
        (precision, recall, f1), roc_auc = means, float(areas[present].mean())
    else:
        precision, recall, f1, roc_auc, _ = by_class[positive_class]
    distances = [np.abs(np.subtract(*curves[label])).max() for label in curves if positive_class in (None, label)]
    each = np.ones(len(truth)) if weights is None else weights
    charted = range(n) if positive_class is None else [classes.index(positive_class)]
    of_truth, shares = probabilities[np.arange(len(truth)), truth], support / support.sum()
    return ClassificationReport(
        classes=classes,
        confusion_matrix=matrix,
        accuracy=metrics.accuracy_score(truth, answers, sample_weight=weights),
        precision=precision,
        recall=recall,
        f1=f1,
        roc_auc=roc_auc,
        positive_class=positive_class,
        by_class=by_class,
        roc_curves=curves,
        baseline_class=classes[support.argmax()],
        baseline_accuracy=float(shares.max()),
        log_loss=float(np.average(np.log(1 / of_truth.clip(LEAST_PROBABILITY, 1)), weights=weights)),
        brier=float(sum(np.average((probabilities[:, k] - (truth == k)) ** 2, weights=weights) for k in charted)),
        ks=float(np.mean(distances)) if distances else math.nan,
        baseline_log_loss=float(shares[present] @ np.log(1 / shares[present])),
        baseline_brier=float(sum(shares[k] * (1 - shares[k]) for k in charted)),
        n_ruled_out=int(np.count_nonzero(each[of_truth == 0])),
        _calibration={classes[k]: calibration_curve(truth == k, probabilities[:, k], each) for k in charted},
        _tally=leaves,
    )
