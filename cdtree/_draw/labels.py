"""The small pieces of text and scale that every picture of a tree shows alike."""

from __future__ import annotations

import bisect
import math
import os
import textwrap
from typing import TYPE_CHECKING

from cdtree._base.parameters import choice
from cdtree._explain.class_figures import ClassFigures
from cdtree._explain.wording import count, format_number, format_share, format_weight

if TYPE_CHECKING:
    from collections.abc import Callable

    from cdtree._explain.outline import Item, Outline
    from cdtree._tree.data import ModelData

MAX_LEGEND = 40


def wrap(text: str, width: int, max_lines: int) -> str:
    """At most `max_lines` lines, which end in an ellipsis if text was left out."""
    lines = textwrap.wrap(text[: 2 * width * max_lines], width, break_on_hyphens=False)
    return "\n".join(lines[:max_lines]) + ("…" if len(lines) > max_lines else "")


class Wrapper:
    """Wraps the texts of one picture, so that two which differ never look alike."""

    def __init__(self, tree: Outline) -> None:
        texts = {text for item in tree.items for text in (item.column or "", item.branch, item.answer)}
        self._texts = sorted(texts.union(tree.classes))
        self._originals: dict[str, list[str]] = {}

    def __call__(self, text: str, width: int, max_lines: int) -> str:
        wrapped = wrap(text, width, max_lines)
        if wrapped.endswith("…") and (start := self._first_difference(text)) > len(wrapped) - width:
            # The last line skips to the word at which the text parts from the one most like it.
            start = max(start - width // 3, text.rfind(" ", 0, start) + 1)
            lines = wrapped[:-1].split("\n")
            head = "\n".join(lines[:-1]) + "\n" if max_lines > 1 else lines[0][: width // 2]
            wrapped = f"{head}…{text[start : start + width]}{'…' * (len(text) > start + width)}"
        originals = self._originals.setdefault(wrapped, [])
        if text not in originals:
            originals.append(text)
        return wrapped if text == originals[0] else f"{wrapped} #{originals.index(text) + 1}"

    def _first_difference(self, text: str) -> int:
        place = bisect.bisect_left(self._texts, text)
        neighbours = [other for other in self._texts[max(place - 1, 0) : place + 2] if other != text]
        return max((len(os.path.commonprefix([text, other])) for other in neighbours), default=0)  # noqa: RUF071


def is_top_down(layout: str) -> bool:
    return choice("layout", layout, "outline", "top-down") == "top-down"


def class_figures(tree: Outline, shorten: Callable[[str], str] = str) -> ClassFigures:
    return ClassFigures.of(tuple(map(shorten, tree.classes)), tree.items[0].shares)


def count_lines(item: Item, figures: ClassFigures) -> list[str]:
    """A node's rows, its class counts, and any adjusted probabilities."""
    rows = format_weight(item.weight)
    lines = [f"{rows} row{'s' * (rows != '1')}"]
    if item.weight and item.shares:
        lines += figures.counts(item.weight, item.shares)
    return lines + [f"adjusted: {text}" for text in adjusted(item, figures)]


def adjusted(item: Item, figures: ClassFigures) -> list[str]:
    """The adjusted probabilities. Of two classes one is enough: the less common."""
    if len(item.adjusted) == 2:
        return [figures.label(figures.smallest, format_share(item.adjusted[figures.smallest]))]
    return figures.probabilities(item.adjusted) if item.adjusted else []


def impurity_lines(model: ModelData, item: Item) -> list[str]:
    """A node's impurity, and for a test the gain: that impurity less the weighted mean of its children's."""
    tree, node = model.tree, item.node
    if model.is_summed or node < 0 or not item.weight or not math.isfinite(impurity := float(tree.impurity[node])):
        return []
    lines = [f"impurity {format_number(impurity, 3)}"]
    if item.column is not None:
        children = slice(tree.first_child[node], tree.first_child[node] + tree.n_children[node])
        gain = impurity - float(tree.weight[children] / tree.weight[node] @ tree.impurity[children])
        lines.append(f"gain {format_number(gain if abs(gain) > 1e-12 * abs(impurity) else 0, 3)}")
    return lines


def hidden(item: Item) -> str:
    return count(item.hidden_leaves, "leaf", "leaves") + " not shown" if item.hidden_leaves else ""


def legend(tree: Outline, colours: list[str]) -> list[tuple[str, str | None]]:
    """Each class with its colour; if there are too many, the first ones and the number of the rest."""
    entries: list[tuple[str, str | None]] = list(zip(tree.classes[:MAX_LEGEND], colours, strict=False))
    rest = len(tree.classes) - len(entries)
    return [*entries, (f"and {rest:,} more", None)] if rest else entries


def bar_title(tree: Outline) -> str:
    """Empty if there are no bars, as for several outputs."""
    return "class shares" if tree.classes else "" if tree.items[0].value is None else "low to high"


def value_scale(tree: Outline) -> Callable[[float], float]:
    """Places a regression tree's values between 0, for the lowest that is shown, and 1."""
    # Halved, so that the range cannot overflow.
    halves = [item.value / 2 for item in tree.items if item.value is not None]
    low, high = min(halves, default=0.0), max(halves, default=0.0)
    return lambda value: (value / 2 - low) / (high - low) if high > low else 0.5
