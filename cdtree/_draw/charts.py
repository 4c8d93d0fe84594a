"""Charts of how well a tree does: its pruning sequence, confusion matrix and ROC curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np

from cdtree._draw.colours import class_colours
from cdtree._explain.wording import quote

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from cdtree._evaluate.reports import ClassificationReport

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
MAX_NUMBERED_CLASSES = 25


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def plot_pruning(path: dict[str, NDArray[Any]], n_leaves: int, ax: Axes | None) -> Axes:
    ax = _axes(ax, 6, 4)
    leaves = path["n_splits"] + 1
    blue, orange = class_colours(2)
    marker = "o" if len(leaves) <= 40 else ""
    ax.plot(leaves, path["rel_error"], "--", marker=marker, markersize=3, color=orange, label="training")
    if "cv_error" in path:
        error, spread = path["cv_error"], path["cv_std"]
        ax.plot(leaves, error, marker=marker, markersize=4, color=blue, label="cross-validated, ± 1 standard error")
        ax.fill_between(leaves, error - spread, error + spread, color=blue, alpha=0.2, linewidth=0)
    ax.axvline(n_leaves, color="0.3", linestyle=":", label=f"this tree: {n_leaves:,}")
    if leaves[-1] > 50:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Leaves", ylabel="Risk, relative to a single leaf", ylim=(0, None))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(framealpha=1)
    return ax


def plot_confusion_matrix(report: ClassificationReport, ax: Axes | None) -> Axes:
    matrix, names = report.confusion_matrix, [quote(label) for label in report.classes]
    side = min(3.2 + 0.45 * len(names), 16)
    ax = _axes(ax, side, side)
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


def plot_roc(report: ClassificationReport, ax: Axes | None) -> Axes:
    if not report.roc_curves:
        raise ValueError("A ROC curve needs rows of at least two classes in y.")
    ax = _axes(ax, 5, 5)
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
