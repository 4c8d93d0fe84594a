"""The textbook's layout in matplotlib: the root on top, a row for each depth, and a box of figures for each node."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from cdtree._draw.colours import INK, MUTED, PANEL
from cdtree._draw.labels import bar_title, count_lines, hidden, impurity_lines
from cdtree._draw.sheet import Sheet, Words

if TYPE_CHECKING:
    from cdtree._draw.painter import Painter
    from cdtree._tree.data import ModelData

PAD, BAR, DROP, SPACE = 4, 5, 9, 8  # in points


class Card(NamedTuple):
    """A node's box, under the condition that leads to it."""

    branch: Words
    title: Words
    lines: list[Words]

    @property
    def width(self) -> float:
        return max(words.width for words in [self.title, *self.lines]) + 2 * PAD

    @property
    def height(self) -> float:
        return sum(words.height for words in [self.title, *self.lines]) + BAR + 3 * PAD


def top_down(painter: Painter, model: ModelData) -> Sheet:
    items, sheet = painter.items, Sheet()
    cards = [_card(painter, model, i) for i in range(len(items))]
    xs = _centres([max(card.width, card.branch.width) for card in cards], painter.children)
    rows: list[list[Card]] = [[] for _ in range(max(item.depth for item in items) + 1)]
    for item, card in zip(items, cards, strict=True):
        rows[item.depth].append(card)
    forks, tops = [0.0], [0.0]  # by depth: where the branches part, and where the boxes start
    for above, row in pairwise(rows):
        forks.append(tops[-1] + max(card.height for card in above) + DROP)
        tops.append(forks[-1] + DROP + max(card.branch.height for card in row) + PAD)
    for i, (item, card, x) in enumerate(zip(items, cards, xs, strict=True)):
        y = tops[item.depth]
        if i:
            start, fork = tops[item.depth - 1] + cards[item.parent].height, forks[item.depth]
            end, source = y - card.branch.height - PAD, xs[item.parent]
            sheet.polyline([(source, start), (source, fork), (x, fork), (x, end)], painter.thickness(item))
            sheet.text(x - card.branch.width / 2, y - (card.branch.height + PAD) / 2, card.branch)
        sheet.box(x - card.width / 2, y + card.height / 2, card.width, card.height, PANEL if item.column else "white")
        sheet.text(x - card.title.width / 2, y + PAD + card.title.height / 2, card.title)
        y += card.title.height + 1.5 * PAD
        if bar_title(painter.tree):
            painter.bar(sheet, item, x - card.width / 2 + PAD, y + BAR / 2, card.width - 2 * PAD, BAR)
        y += BAR + PAD / 2
        for words in card.lines:
            sheet.text(x - words.width / 2, y + words.height / 2, words)
            y += words.height
    painter.footer(sheet)
    return sheet


def _card(painter: Painter, model: ModelData, i: int) -> Card:
    item, node, measure = painter.items[i], painter.nodes[i], painter.measure
    title = node.answer if item.column is None else node.column
    figures = count_lines(item, painter.figures)
    if item.column is not None and item.value is not None:
        figures.append(f"value {item.answer}")
    asides = [*impurity_lines(model, item), hidden(item), node.mark.text and f"if missing: {node.mark.text}"]
    lines = [measure(text, 8, colour) for texts, colour in ((figures, INK), (asides, MUTED)) for text in texts if text]
    return Card(measure(painter.wrap(item.branch, 22, 5), 8.5), title, lines)


def _centres(widths: list[float], children: list[list[int]]) -> list[float]:
    """From the leaves up, push each subtree against those to its left, and centre the parent over its children."""
    xs = [0.0] * len(widths)
    outlines: dict[int, list[tuple[float, float]]] = {}  # how far a subtree reaches left and right at each depth
    for i in reversed(range(len(widths))):
        joint: list[tuple[float, float]] = []
        for child in children[i]:
            own = outlines.pop(child)
            shared = list(zip(joint, own, strict=False))
            x = xs[child] = max((right + SPACE - left for (_, right), (left, _) in shared), default=0.0)
            rest = joint[len(shared) :] or [(left + x, right + x) for left, right in own[len(shared) :]]
            joint = [(left, right + x) for (left, _), (_, right) in shared] + rest
        middle = xs[children[i][-1]] / 2 if children[i] else 0.0
        for child in children[i]:
            xs[child] -= middle
        outlines[i] = [(-widths[i] / 2, widths[i] / 2), *((left - middle, right - middle) for left, right in joint)]
    xs[0] = -min(left for left, _ in outlines[0])
    for i, own_children in enumerate(children):
        for child in own_children:
            xs[child] += xs[i]
    return xs
