"""The tree in matplotlib: chooses the layout, and sizes the figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt

from cdtree._draw.labels import is_top_down
from cdtree._draw.painter import Painter
from cdtree._draw.top_down import top_down
from cdtree._explain.outline import outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cdtree._tree.data import ModelData

MARGIN = 8  # in points
MAX_SIDE = 7200  # A larger sheet is scaled down, or its pixels would fill the memory.
MAX_LEVELS = 6


def plot(model: ModelData, max_depth: int | None, max_leaves: int | None, ax: Axes | None, layout: str) -> Axes:
    painter = Painter(outline(model, max_depth, max_leaves, MAX_LEVELS))
    sheet = top_down(painter, model) if is_top_down(layout) else painter.sideways()
    if ax is None:
        width, height = sheet.width + 2 * MARGIN, sheet.height + 2 * MARGIN
        inches = min(1, MAX_SIDE / max(width, height)) / 72
        ax = plt.figure(figsize=(width * inches, height * inches), layout="none").add_axes((0, 0, 1, 1))
    sheet.show(ax, MARGIN)
    return ax
