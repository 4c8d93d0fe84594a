"""A drawing measured in points, which keeps its proportions, text included, in axes of any size."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib import rc_context
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from cdtree._draw.colours import INK, LINE, PANEL

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from matplotlib.axes import Axes
    from matplotlib.backend_bases import RendererBase
    from matplotlib.patches import Patch
    from matplotlib.transforms import Bbox

UNHINTED: Any = {"text.hinting": "no_hinting"}  # Hinting rounds glyphs to pixels, so widths would not scale.
RULER_DPI = 576
LEADING = 1.25


class Words(NamedTuple):
    text: str
    style: dict[str, Any]
    width: float
    height: float


class Ruler:
    """Measures text in the user's font."""

    def __init__(self) -> None:
        self._figure = Figure(dpi=RULER_DPI)
        self._renderer = RendererAgg(1, 1, RULER_DPI)

    def __call__(self, text: str, size: float = 9, colour: str = INK, bold: bool = False) -> Words:
        style: dict[str, Any] = {"size": size, "color": colour, "weight": "bold" if bold else "normal"}
        style |= {"parse_math": False, "usetex": False, "va": "center", "ma": "left"}
        with rc_context(UNHINTED):
            box = Text(text=text, figure=self._figure, **style).get_window_extent(self._renderer)
        width, height = (box.width * 72 / RULER_DPI, box.height * 72 / RULER_DPI) if text else (0, 0)
        return Words(text, style, width, max(height, LEADING * size * len(text.splitlines())))


def _zoom(ax: Axes) -> float:
    """The points on the page that one point of the sheet takes."""
    return abs(ax.bbox.width / ax.viewLim.width) * 72 / ax.figure.dpi


class _Label(Text):
    def __init__(self, ax: Axes, x: float, y: float, words: Words) -> None:
        super().__init__(x, y, words.text, **words.style)
        self._sheet_axes, self._size = ax, words.style["size"]

    def get_window_extent(self, renderer: RendererBase | None = None, dpi: float | None = None) -> Bbox:
        with self._zoomed():
            return super().get_window_extent(renderer, dpi)

    def draw(self, renderer: RendererBase) -> None:
        with self._zoomed():
            super().draw(renderer)

    def _zoomed(self) -> AbstractContextManager[None]:
        self.set_fontsize(max(1, self._size * _zoom(self._sheet_axes)))  # FreeType draws nothing smaller.
        return rc_context(UNHINTED)


class _Shapes(PatchCollection):
    def __init__(self, ax: Axes, patches: list[Patch], **style: Any) -> None:
        super().__init__(patches, match_original=True, **style)
        self._sheet_axes, self._widths = ax, [patch.get_linewidth() for patch in patches]

    def draw(self, renderer: RendererBase) -> None:
        zoom = _zoom(self._sheet_axes)
        self.set_linewidth([width * zoom for width in self._widths])
        super().draw(renderer)


@dataclass
class Sheet:
    """Marks are placed by their left edge and their middle height. y grows downwards."""

    width: float = 0
    height: float = 0
    _texts: list[tuple[float, float, Words]] = field(default_factory=list)
    _lines: list[Patch] = field(default_factory=list)
    _boxes: list[Patch] = field(default_factory=list)
    _fills: list[Patch] = field(default_factory=list)

    def text(self, x: float, y: float, words: Words) -> None:
        if words.text:
            self._texts.append((x, y, words))
            self.width, self.height = max(self.width, x + words.width), max(self.height, y + words.height / 2)

    def fill(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self._fills.append(Rectangle((x, y - height / 2), width, height, facecolor=colour, linewidth=0))

    def box(self, x: float, y: float, width: float, height: float, colour: str = PANEL) -> None:
        self.width, self.height = max(self.width, x + width), max(self.height, y + height / 2)
        shape = "round,pad=0,rounding_size=3"
        self._boxes.append(FancyBboxPatch((x, y - height / 2), width, height, shape, fc=colour, ec=LINE, lw=0.6))

    def line(self, x0: float, y0: float, x1: float, y1: float, thickness: float, colour: str = LINE) -> None:
        """Up or down, round a corner, and then to the right."""
        radius = min(5, abs(y1 - y0), x1 - x0)
        points = [(x0, y0), (x0, y1 - radius if y1 > y0 else y1 + radius), (x0, y1), (x0 + radius, y1), (x1, y1)]
        path = Path(points, [Path.MOVETO, Path.LINETO, Path.CURVE3, Path.CURVE3, Path.LINETO])
        self._lines.append(PathPatch(path, fill=False, edgecolor=colour, linewidth=thickness))

    def polyline(self, points: list[tuple[float, float]], thickness: float) -> None:
        self._lines.append(PathPatch(Path(points), fill=False, edgecolor=LINE, linewidth=thickness))

    def show(self, ax: Axes, margin: float) -> None:
        for gid, patches in {"branches": self._lines, "boxes": self._boxes, "bars": self._fills}.items():
            if patches:
                ax.add_collection(_Shapes(ax, patches, gid=gid, capstyle="butt"), autolim=False)
        for x, y, words in self._texts:
            ax.add_artist(_Label(ax, x, y, words)).set_in_layout(False)
        ax.set(xlim=(-margin, self.width + margin), ylim=(self.height + margin, -margin), aspect="equal")
        ax.set(xticks=[], yticks=[], facecolor="white")  # The ink is dark, whatever the style.
        ax.spines[:].set_visible(False)
