"""Charts of how a fit went."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt

from cdtree._draw.colours import class_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_axes(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def plot_pruning(path: dict[str, NDArray[Any]], n_leaves: int, ax: Axes | None) -> Axes:
    ax = new_axes(ax, 6, 4)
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


def plot_validation(losses: NDArray[Any], name: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax, 6, 4)
    best = int(losses.argmin())
    ax.plot(losses, color=class_colours(2)[0], label="held-out rows")
    ax.axvline(best, color="0.3", linestyle=":", label=f"least after {best:,} rounds: {losses[best]:.4g}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Rounds", ylabel=name)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(framealpha=1)
    return ax


def plot_sizes(leaves: list[int], scores: dict[str, list[float]], name: str, n_leaves: int, ax: Axes | None) -> Axes:
    ax = new_axes(ax, 6, 4)
    for (label, curve), colour in zip(scores.items(), class_colours(2), strict=False):
        ax.plot(leaves, curve, marker="o" if len(leaves) <= 40 else "", markersize=4, color=colour, label=label)
    ax.axvline(n_leaves, color="0.3", linestyle=":", label=f"this tree: {n_leaves:,}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Leaves", ylabel=name)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(framealpha=1)
    return ax
