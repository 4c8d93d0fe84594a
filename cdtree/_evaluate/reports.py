"""Scores a model on labelled rows. scikit-learn's metrics do the arithmetic."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, overload

import numpy as np
from sklearn import metrics

from cdtree._base.caching import importing
from cdtree._base.public import public
from cdtree._explain.wording import quote
from cdtree._model.model import Model
from cdtree._tables.spelling import truth_of
from cdtree._tables.targets import label_positions, read_labels, read_numbers, read_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

MAX_PRINTED_MATRIX = 12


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
    """With two classes, `precision`, `recall`, `f1` and `roc_auc` are those of `positive_class`. With more, they
    are plain means over the classes that occur or are predicted."""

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

    def __repr__(self) -> str:
        names = dict(zip(self.classes, map(quote, self.classes), strict=True))
        scores = [["", "precision", "recall", "F1", "ROC AUC", "rows"]]
        scores += [[names[c], *map(_score, row[:4]), f"{row.support:,.10g}"] for c, row in self.by_class.items()]
        if self.positive_class is None:
            scores.append(["mean", *map(_score, (self.precision, self.recall, self.f1, self.roc_auc)), ""])
        headline = f"Accuracy {self.accuracy:.1%} on {self.confusion_matrix.sum():,.10g} rows"
        baseline = f"always guessing {names[self.baseline_class]} gives {self.baseline_accuracy:.1%}"
        positive = "" if self.positive_class is None else f"\nThe positive class is {names[self.positive_class]}."
        parts = [f"{headline}; {baseline}{positive}", _align(scores)]
        if len(self.classes) > MAX_PRINTED_MATRIX:
            return "\n\n".join([*parts, "The confusion matrix is too wide to print: see `confusion_matrix`."])
        matrix = [["true \\ predicted", *names.values()]]
        matrix += [
            [name, *(f"{count:,.10g}" for count in row)]
            for name, row in zip(names.values(), self.confusion_matrix, strict=True)
        ]
        return "\n\n".join([*parts, _align(matrix)])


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

    def __repr__(self) -> str:
        return _align(
            [
                [f"{self.n_rows:,} rows", "R squared", "RMS error", "mean absolute error"],
                ["model", _score(self.r2), f"{self.rmse:.4g}", f"{self.mae:.4g}"],
                ["always the mean", _score(0), f"{self.baseline_rmse:.4g}", f"{self.baseline_mae:.4g}"],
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
    predicted = model.predict(X)
    classes = getattr(model, "classes_", None)
    probabilities = None if classes is None else model.predict_proba(X)
    if np.ndim(predicted) == 1:
        counts = _training_counts(model)
        return _score_output(y, predicted, classes, probabilities, sample_weight, positive_class, counts)
    y, n_outputs = np.asarray(y, object), predicted.shape[1]
    if y.shape[1:] != (n_outputs,):
        raise ValueError(f"The model has {n_outputs} outputs, so y needs as many columns, but its shape is {y.shape}.")
    outputs = zip(y.T, predicted.T, classes or repeat(None), probabilities or repeat(None), strict=False)
    return [_score_output(*output, sample_weight, positive_class, None) for output in outputs]


def _training_counts(model: Any) -> Any:
    """Each class's weight in training, or None if the model does not say."""
    while not isinstance(model, Model):
        inner = model.steps[-1][1] if hasattr(model, "steps") else getattr(model, "best_estimator_", None)
        if (model := getattr(model, "model_", inner)) is None:
            return None
    data = model._data
    return data.class_counts or (None if data.is_summed else sum(tree.value[0] for tree in data.trees))


def _usual_positive(labels: list[Any], counts: Any) -> Any:
    truths = list(map(truth_of, labels))
    if True in truths and (False in truths or -1 in labels):
        return labels[truths.index(True)]
    return labels[0] if counts[0] < counts[1] else labels[1]


def _score_output(
    y: Any,
    predicted: NDArray[Any],
    classes: Any,
    probabilities: Any,
    sample_weight: Any,
    positive_class: Any,
    counts: Any,
) -> Report:
    observed = None if classes is None else read_labels(y)
    truth = observed.codes if observed else read_numbers(y)
    if len(truth) != len(predicted) or not len(truth):
        raise ValueError(f"X has {len(predicted)} rows and y has {len(truth)}; they need the same number, at least 1.")
    weights = read_weights(sample_weight, len(truth))
    if classes is None or observed is None:
        return _score_values(truth, predicted, weights)

    known = classes.tolist()
    unknown = sorted(set(observed.classes.tolist()) - set(known))
    labels = np.array(known + unknown, object)
    truth = label_positions(labels, y)
    if unknown and isinstance(unknown[0], str) != isinstance(known[0], str):
        raise ValueError(f"y holds {unknown[0]!r}, but the model's classes are of another type: {known[:10]}.")
    if positive_class is not None and (len(labels) != 2 or positive_class not in labels.tolist()):
        raise ValueError(f"positive_class must be one of two classes, but the classes are {labels[:10].tolist()}.")
    if positive_class is None and len(labels) == 2:
        counts = np.bincount(truth, weights, 2) if counts is None else [*counts, 0]
        positive_class = _usual_positive(labels.tolist(), counts)
    probabilities = np.pad(probabilities, [(0, 0), (0, len(unknown))])
    answers = label_positions(labels, predicted)
    return _score_classes(labels.tolist(), truth, answers, probabilities, weights, positive_class)


def _score_values(truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[Any] | None) -> RegressionReport:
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
    )


def _score_classes(
    classes: list[Any],
    truth: NDArray[Any],
    answers: NDArray[Any],
    probabilities: NDArray[np.float64],
    weights: NDArray[Any] | None,
    positive_class: Any,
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
        baseline_accuracy=float(support.max() / support.sum()),
    )


def _score(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _align(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
