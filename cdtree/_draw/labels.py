"""The small pieces of text and scale that every picture of a tree shows alike."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from cdtree._explain.wording import count

if TYPE_CHECKING:
    from collections.abc import Callable

    from cdtree._explain.outline import Item, Outline

MAX_LEGEND = 40


def wrap(text: str, width: int, max_lines: int) -> str:
    """At most `max_lines` lines, which end in an ellipsis if text was left out."""
    lines = textwrap.wrap(text[: 2 * width * max_lines], width, break_on_hyphens=False)
    return "\n".join(lines[:max_lines]) + ("…" if len(lines) > max_lines else "")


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
