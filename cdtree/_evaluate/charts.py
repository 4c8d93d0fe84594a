"""Charts of a classifier's report."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from cdtree._draw.charts import AS_TEXT, new_axes
from cdtree._draw.colours import class_colours
from cdtree._evaluate.printing import amount, percent
from cdtree._explain.wording import quote

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NUMBERED_CLASSES = 25
LEGEND_WIDTH, TICK_WIDTH = 60, 24  # in characters


def plot_confusion_matrix(report: Any, ax: Axes | None) -> Axes:
    matrix, names = report.confusion_matrix, [textwrap.fill(quote(label), TICK_WIDTH) for label in report.classes]
    side = min(3.2 + 0.45 * len(names) * max(name.count("\n") + 1 for name in names), 16)
    ax = new_axes(ax, side, side)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= MAX_NUMBERED_CLASSES:
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if shares[row, column] > 0.6 else "black" if count else "0.6"
            ax.text(column, row, amount(count), ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor", **AS_TEXT)
    ax.set_yticks(range(len(names)), names, **AS_TEXT)
    ax.set(xlabel="Predicted", ylabel="True", title=f"Accuracy {percent(report.accuracy)}")
    return ax


def plot_roc(report: Any, ax: Axes | None) -> Axes:
    styles = _ranked_styles(report, "A ROC curve")
    labels = [f"{quote(label)}: AUC {report.by_class[label].roc_auc:.3f}" for label in styles]
    ax = _square_axes(ax, labels)
    lines = [ax.plot(*report.roc_curves[label], **style)[0] for label, style in styles.items()]
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    return _finish(ax, lines, [*labels, "chance"])


def plot_gains(report: Any, ax: Axes | None) -> Axes:
    styles = _ranked_styles(report, "A gains chart")
    curves, labels = [], []
    for label in styles:
        (false, found), share = report.roc_curves[label], _share(report, label)
        curves.append((share * found + (1 - share) * false, found))
        labels.append(f"{quote(label)}: {percent(np.interp(0.1, *curves[-1]))} found in the first 10% of rows")
    ax = _square_axes(ax, labels)
    lines = [ax.plot(*curve, **style)[0] for curve, style in zip(curves, styles.values(), strict=True)]
    if report.positive_class is not None:
        best = [0, _share(report, report.positive_class), 1], [0, 1, 1]
        lines += ax.plot(*best, "--", color="0.5", linewidth=1, zorder=1)
        labels.append("a perfect ranking")
    ax.set(xlabel="Share of rows, from the likeliest down", ylabel="Share of the class found")
    return _finish(ax, lines, [*labels, "chance"])


def plot_calibration(report: Any, ax: Axes | None) -> Axes:
    styles = _styles(report, report._calibration)
    labels = [f"{quote(label)}: {percent(_share(report, label))} of rows" for label in styles]
    ax = _square_axes(ax, labels)
    lines, top = [], 0.0
    for label, style in styles.items():
        predicted, observed, low, high = report._calibration[label]
        ax.vlines(predicted, low, high, color=style["color"], alpha=0.5, linewidth=1.2)
        lines += ax.plot(predicted, observed, color=style["color"], marker=style["marker"], linestyle="")
        top = max(top, predicted.max(), observed.max())
    top = min(1, 1.2 * top) or 1  # a rare class has all its points in one corner of the whole square
    limits = (-0.03 * top, 1.03 * top)
    ax.set(xlabel="Predicted probability", ylabel="Observed rate, with its 95% interval", xlim=limits, ylim=limits)
    return _finish(ax, lines, [*labels, "observed as predicted"])


def _share(report: Any, label: Any) -> float:
    return float(report.by_class[label].support / report.confusion_matrix.sum())


def _styles(report: Any, curves: dict[Any, Any]) -> dict[Any, dict[str, Any]]:
    """How to draw the positive class or, if there is none, each class that has a curve."""
    return {
        label: {
            "color": colour,
            "linestyle": "-" if report.positive_class is not None else ("-", "--", "-.")[k % 3],
            "marker": "o" if report.positive_class is not None else "os^Dv"[k % 5],
        }
        for k, (label, colour) in enumerate(zip(report.classes, class_colours(len(report.classes)), strict=True))
        if label in curves and report.positive_class in (None, label)
    }


def _ranked_styles(report: Any, chart: str) -> dict[Any, dict[str, Any]]:
    if not report.roc_curves:
        raise ValueError(f"{chart} needs rows of at least two classes in y.")
    styles = _styles(report, report.roc_curves)
    return {label: style | {"marker": "", "linewidth": 2} for label, style in styles.items()}


def _square_axes(ax: Axes | None, labels: list[str]) -> Axes:
    """A new figure has room for the legend below the axes, where it hides no point."""
    return new_axes(ax, 5.5, 5.6 + 0.22 * sum(len(textwrap.wrap(label, LEGEND_WIDTH)) for label in labels))


def _finish(ax: Axes, lines: list[Any], labels: list[str]) -> Axes:
    """Adds the diagonal, which the last label names, and the legend."""
    lines = lines + ax.plot([0, 1], [0, 1], ":", color="0.5", zorder=1)
    labels = [textwrap.fill(label, LEGEND_WIDTH) for label in labels]
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4}
    # A figure that does not lay itself out would cut off a legend below the axes.
    place: dict[str, Any] = below if ax.figure.get_constrained_layout() else {"loc": "best"}
    legend = ax.legend(lines, labels, frameon=False, **place)
    for text in legend.get_texts():
        text.set(**AS_TEXT)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
