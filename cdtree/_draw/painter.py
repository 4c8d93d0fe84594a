"""The tree in matplotlib: tests from left to right, and the leaves as the rows of a table.

Every text is measured before it is placed, and each subtree has a band of the page to itself, so nothing overlaps.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cdtree._draw.colours import FAINT, INK, MARKER, MUTED, class_colours
from cdtree._draw.labels import (
    Wrapper,
    adjusted,
    bar_title,
    class_figures,
    hidden,
    legend,
    value_scale,
    wrap,
)
from cdtree._draw.sheet import Ruler, Sheet, Words
from cdtree._explain.class_figures import format_count
from cdtree._explain.wording import format_weight

if TYPE_CHECKING:
    from cdtree._explain.outline import Item, Outline

# Lengths are in points.
GAP, ROW, INDENT, BAR, STRIP = 4, 16, 11, 64, 3
PAGE_WIDTH, PAGE_HEIGHT = 470, 680  # What A4 or Letter leaves inside its margins.
MAX_CLASS_COLUMNS = 4


class Box(NamedTuple):
    """An item's measured texts."""

    branch: Words
    column: Words
    mark: Words
    answer: Words

    @property
    def title_width(self) -> float:
        return self.column.width + (self.mark.width + 2 if self.mark.text else 0)

    @property
    def box_width(self) -> float:
        return max(self.title_width, 20) + 2 * GAP

    @property
    def box_height(self) -> float:
        return self.column.height + STRIP + 6


def _pages(sheet: Sheet) -> float:
    """By how much the sheet must shrink to fit a page."""
    return max(sheet.width / PAGE_WIDTH, sheet.height / PAGE_HEIGHT)


def _footnote_marks(items: list[Item]) -> dict[str, str]:
    """A mark for each way in which tests treat missing values. If they all agree, the footnote needs none."""
    ways = dict.fromkeys(item.missing_note for item in items if item.column is not None)
    return {way: f"[{n}]" * (len(ways) > 1) for n, way in enumerate(filter(None, ways), 1)}


class Painter:
    def __init__(self, tree: Outline) -> None:
        self.tree, self.items, self.measure = tree, tree.items, Ruler()
        self.colours, self.scale = class_colours(len(tree.classes)), value_scale(tree)
        self.wrap = Wrapper(tree)
        self.figures = class_figures(tree, lambda name: self.wrap(name, 24, 1))
        self.footnotes = _footnote_marks(self.items)
        self.nodes = [self._measure_item(item) for item in self.items]
        self.children: list[list[int]] = [[] for _ in self.items]
        for i, item in enumerate(self.items[1:], 1):
            self.children[item.parent].append(i)

    def _measure_item(self, item: Item) -> Box:
        is_test = item.column is not None
        return Box(
            self.measure(self.wrap(item.branch, 30, 4), 8.5),
            self.measure(self.wrap(item.column or "", 22, 3), bold=True),
            self.measure(self.footnotes.get(item.missing_note, ""), 6.5, MUTED),
            self.measure("" if is_test else self.wrap(item.answer, 24, 2), bold=True),
        )

    def sideways(self) -> Sheet:
        sheet = self.spread()
        if sheet.width > 1.8 * PAGE_WIDTH:  # Indenting is far narrower, but shows the tree's shape less well.
            indented = self.indented()
            return indented if 1.25 * _pages(indented) < _pages(sheet) else sheet
        return sheet

    def spread(self) -> Sheet:
        """A box for each test, midway between its branches."""
        sheet, ys = Sheet(), self._spread_heights()
        trunks, rights = [0.0] * len(ys), [0.0] * len(ys)
        leaves = []
        for i, (item, node, y) in enumerate(zip(self.items, self.nodes, ys, strict=True)):
            x, parent, thickness = 0.0, item.parent, self.thickness(item)
            if parent >= 0:
                # A label tucks in above or below the parent's box where there is room.
                is_clear = 2 * abs(y - ys[parent]) > self.nodes[parent].box_height + node.branch.height + 2
                x = (trunks[parent] if is_clear else rights[parent]) + 2 * GAP
                sheet.line(trunks[parent], ys[parent], x, y, thickness)
                sheet.text(x + 3, y, node.branch)
                end = x + node.branch.width + 6
                x = max(end + 2 * GAP, rights[parent] + GAP)
                if item.column is not None:
                    sheet.line(end, y, x, y, thickness)
                else:
                    x = end
            if item.column is None:
                leaves.append((i, x, y))
            else:
                self._box(sheet, i, x, y)
                trunks[i], rights[i] = x + node.box_width / 2, x + node.box_width
        return self._finish(sheet, leaves)

    def _spread_heights(self) -> list[float]:
        """From the leaves up, stack the children's bands, and note how far each band reaches around its node."""
        n = len(self.items)
        above, below, ys = [0.0] * n, [0.0] * n, [0.0] * n
        for i in reversed(range(n)):
            node, children = self.nodes[i], self.children[i]
            own = max(node.branch.height, node.box_height if children else node.answer.height)
            above[i] = below[i] = max(ROW + 2, own + GAP) / 2
            if children:
                bottom = 0.0
                for child in children:
                    ys[child] = bottom + above[child]
                    bottom = ys[child] + below[child]
                # Part the outer branches until their labels clear the box.
                first, last = children[0], children[-1]
                needed = node.box_height + max(self.nodes[first].branch.height, self.nodes[last].branch.height) + 3
                lack = max(0, needed - (ys[last] - ys[first]))
                for k, child in enumerate(children[1:], 1):
                    ys[child] += lack * k / (len(children) - 1)
                bottom = ys[last] + below[last]
                middle = (ys[first] + ys[last]) / 2
                for child in children:
                    ys[child] -= middle
                above[i], below[i] = max(above[i], middle), max(below[i], bottom - middle)
        ys[0] = ROW + above[0]
        for i in range(1, n):
            ys[i] += ys[self.items[i].parent]
        return ys

    def indented(self) -> Sheet:
        """A line for each branch, indented by its depth."""
        sheet, bottom, ys, leaves = Sheet(), float(ROW), [0.0] * len(self.items), []
        for i, (item, node) in enumerate(zip(self.items, self.nodes, strict=True)):
            x, parent = float(INDENT * item.depth), item.parent
            column = self.measure(
                self.wrap(self.items[parent].column or "", 36, 2) if i else "all rows", 8.5, bold=True
            )
            branch = self.measure(self.wrap(item.branch, 56, 3), 8.5)
            height = max(column.height, branch.height, node.answer.height) + 2
            ys[i], bottom = bottom + height / 2, bottom + height
            if i:
                sheet.line(x - INDENT, ys[parent], x + 2, ys[i], 0.8)
            if item.column is not None:
                sheet.fill(x - 2, ys[i], 4, 4, MUTED)
            for words in (column, branch, self.nodes[parent].mark) if i else (column,):
                sheet.text(x + GAP + 1, ys[i], words)
                x += words.width + GAP if words.text else 0
            if item.column is None:
                leaves.append((i, x + GAP, ys[i]))
        return self._finish(sheet, leaves)

    def thickness(self, item: Item) -> float:
        return 0.7 + 3.3 * item.weight / self.items[0].weight

    def _box(self, sheet: Sheet, i: int, x: float, y: float) -> None:
        node = self.nodes[i]
        sheet.box(x, y, node.box_width, node.box_height)
        top = y - node.box_height / 2 + 2
        left = x + (node.box_width - node.title_width) / 2
        sheet.text(left, top + node.column.height / 2, node.column)
        sheet.text(left + node.column.width + 2, top + node.column.height / 2, node.mark)
        top += node.column.height
        self.bar(sheet, self.items[i], x + GAP, top + 1 + STRIP / 2, node.box_width - 2 * GAP, STRIP)

    def bar(self, sheet: Sheet, item: Item, x: float, y: float, width: float, height: float) -> None:
        if item.value is not None:
            sheet.fill(x, y, width, min(height, 2), FAINT)
            sheet.fill(x + (width - GAP) * self.scale(item.value), y, GAP, height, MARKER)
        for share, colour in zip(item.shares, self.colours, strict=True):
            if share > 0:
                sheet.fill(x, y, width * share, height, colour)
                x += width * share

    def _finish(self, sheet: Sheet, leaves: list[tuple[int, float, float]]) -> Sheet:
        """Add the table of leaves, given where each one's branch ends, and then the legend and the notes."""
        left = sheet.width + 4 * GAP if len(self.items) > 1 else 0
        items = [self.items[i] for i, _, _ in leaves]
        answer_title, bars_title = (self.measure(title, 7.5, MUTED) for title in ("prediction", bar_title(self.tree)))
        bar = left + max(answer_title.width, *(self.nodes[i].answer.width for i, _, _ in leaves)) + 2 * GAP
        right = bar + (max(BAR, bars_title.width) if bars_title.text else -3 * GAP)
        sheet.text(left, ROW / 2 - 1, answer_title)
        sheet.text(bar, ROW / 2 - 1, bars_title)
        heights = [ROW / 2 - 1, *(y for _, _, y in leaves)]
        for title, texts in self._columns(items):
            cells = [self.measure(title, 7.5, MUTED), *(self.measure(text, 8.5, INK) for text in texts)]
            right += 3 * GAP + max(words.width for words in cells)
            for y, words in zip(heights, cells, strict=True):
                sheet.text(right - words.width, y, words)
        sheet.line(left, ROW - 1, right, ROW - 1, 0.6, FAINT)
        for i, end, y in leaves:
            if i:
                sheet.line(end, y, left - GAP, y, 0.5, FAINT)
            sheet.text(left, y, self.nodes[i].answer)
            self.bar(sheet, self.items[i], bar, y, BAR, 9)
            sheet.text(right + 2 * GAP, y, self.measure(hidden(self.items[i]), 7, MUTED))
        self.footer(sheet)
        return sheet

    def _columns(self, items: list[Item]) -> list[tuple[str, list[str]]]:
        """The title and the cells of each column of figures. Of many classes, the largest and the rare one show."""
        names, _, rare = self.figures
        columns = [("rows", [format_weight(item.weight) for item in items])]
        shown = list(range(len(names)))
        if len(names) > MAX_CLASS_COLUMNS:
            largest = [self.figures.counts(item.weight, item.shares)[0] if item.weight else "" for item in items]
            columns.append(("largest class", largest))
            shown = [] if rare is None else [rare]
        for k in shown:
            counts = [format_count(item.weight, item.shares[k]) if item.weight else "" for item in items]
            columns.append((names[k], counts))
        if items[0].adjusted:
            columns.append(("adjusted", [", ".join(adjusted(item, self.figures)) for item in items]))
        return columns

    def footer(self, sheet: Sheet) -> None:
        x, y, width = 0.0, sheet.height + ROW, sheet.width
        for name, colour in legend(self.tree, self.colours):
            words = self.measure(self.wrap(name, 40, 1), 8.5)
            if x and x + 12 + words.width > width:
                x, y = 0, y + ROW
            if colour:
                sheet.fill(x, y, 8, 8, colour)
            sheet.text(x + 12, y, words)
            x += words.width + 24
        x, y = 0, sheet.height + 2 * GAP
        notes = [f"{mark} {way}".lstrip() for way, mark in self.footnotes.items()]
        sentences = self.tree.note.splitlines()
        for note in notes + sentences:
            words = self.measure(wrap(note, max(60, int(width / 4.2)), 6), 7, MUTED)
            if x and (x + words.width > width or note in sentences):
                x, y = 0, sheet.height + 2
            sheet.text(x, y + words.height / 2, words)
            x += words.width + 3 * GAP
