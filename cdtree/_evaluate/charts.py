"""Charts of a classifier's report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._draw.charts import AS_TEXT, new_axes
from cdtree._draw.colours import class_colours
from cdtree._explain.wording import quote

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NUMBERED_CLASSES = 25


def plot_confusion_matrix(report: Any, ax: Axes | None) -> Axes:
    matrix, names = report.confusion_matrix, [quote(label) for label in report.classes]
    side = min(3.2 + 0.45 * len(names), 16)
    ax = new_axes(ax, side, side)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= MAX_NUMBERED_CLASSES:
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if shares[row, column] > 0.6 else "black" if count else "0.6"
            text = f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
            ax.text(column, row, text, ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor", **AS_TEXT)
    ax.set_yticks(range(len(names)), names, **AS_TEXT)
    ax.set(xlabel="Predicted", ylabel="True", title=f"Accuracy {report.accuracy:.1%}")
    return ax


def plot_roc(report: Any, ax: Axes | None) -> Axes:
    if not report.roc_curves:
        raise ValueError("A ROC curve needs rows of at least two classes in y.")
    ax = new_axes(ax, 5, 5)
    lines, labels = [], []
    for k, (label, colour) in enumerate(zip(report.classes, class_colours(len(report.classes)), strict=True)):
        if label in report.roc_curves and report.positive_class in (None, label):
            style = "-" if report.positive_class is not None else ("-", "--", "-.")[k % 3]
            lines += ax.plot(*report.roc_curves[label], style, color=colour, linewidth=2)
            labels.append(f"{quote(label)}: AUC {report.by_class[label].roc_auc:.3f}")
    lines += ax.plot([0, 1], [0, 1], ":", color="0.5")
    for text in ax.legend(lines, [*labels, "chance"], loc="lower right", frameon=False).get_texts():
        text.set(**AS_TEXT)
    ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
