"""The tree in Graphviz's DOT language."""

from __future__ import annotations

import html
import itertools
from typing import TYPE_CHECKING

from cdtree._draw.colours import FAINT, INK, LINE, MARKER, MUTED, PANEL, class_colours
from cdtree._draw.labels import (
    Wrapper,
    bar_title,
    class_figures,
    count_lines,
    hidden,
    impurity_lines,
    is_top_down,
    legend,
    value_scale,
    wrap,
)
from cdtree._explain.outline import outline

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cdtree._tree.data import ModelData

MAX_LEVELS = 8
BAR = 80  # in points
TABLE = '<table border="0" cellspacing="{}" cellpadding="0">\n{}</table>'
FONT = f'fontname="Helvetica", fontsize=11, fontcolor="{INK}"'


def to_dot(model: ModelData, max_depth: int | None, max_leaves: int | None, layout: str) -> str:
    tree = outline(model, max_depth, max_leaves, MAX_LEVELS)
    colours, scale = class_colours(len(tree.classes)), value_scale(tree)
    fit = Wrapper(tree)
    figures = class_figures(tree, lambda name: fit(name, 36, 1))
    is_downward = is_top_down(layout)
    direction, port = ("TB", "n") if is_downward else ("LR", "w")
    lines = [
        "digraph tree {",
        f"graph [rankdir={direction}, ordering=out, nodesep=0.12, ranksep=0.3, pad=0.15, {FONT}];",
        f'node [shape=box, style="rounded,filled", color="{LINE}", fillcolor=white, margin="0.1,0.04", {FONT}];',
        f'edge [arrowhead=none, headport={port}, color="{LINE}"];',
    ]
    for i, item in enumerate(tree.items):
        parts: Iterable[tuple[float, str]] = zip(item.shares, colours, strict=True)
        if item.value is not None:
            before = 0.92 * scale(item.value)
            parts = [(before, FAINT), (0.08, MARKER), (0.92 - before, FAINT)]
        look = f', fillcolor="{PANEL}"' if item.column is not None else ', style="rounded,dashed"' * bool(hidden(item))
        details = count_lines(item, figures)
        if is_downward:
            details += [f"value {item.answer}"] if item.column is not None and item.value is not None else []
            details += impurity_lines(model, item)
        title = _text(fit(item.answer if item.column is None else item.column, 36, 8))
        small = [_small(text, 60) for text in details] + [
            _small(text) for text in (item.missing_note, hidden(item)) if text
        ]
        label = _stack([f"<b>{title}</b>", _bar(parts) if bar_title(tree) else "", *small])
        lines.append(f"n{i} [label=<{label}>{look}];")
        if i:
            thickness = 0.8 + 4 * item.weight / tree.items[0].weight
            # The condition is a node on its edge: Graphviz's edge labels drift towards the neighbouring edges.
            branch = _text(fit(item.branch, 36, 8))
            lines.append(f"b{i} [shape=plaintext, style=solid, width=0, height=0, label=<{branch}>];")
            lines.append(f"n{item.parent} -> b{i} [penwidth={thickness:.1f}];")
            lines.append(f"b{i} -> n{i} [penwidth={thickness:.1f}, weight=20];")  # Heavy, to keep the two level.
    keys = [
        (f'<td><font color="{colour}">&#9632;</font></td>' if colour else "<td></td>")
        + f'<td align="left">{_text(fit(name, 36, 8))}  </td>\n'
        for name, colour in legend(tree, colours)
    ]
    footer = [f"<tr>{''.join(keys[i : i + 5])}</tr>" for i in range(0, len(keys), 5)]
    footer = [TABLE.format(3, "".join(footer))] if footer else []
    footer += [_small(sentence, 90) for sentence in tree.note.splitlines()]
    if footer:
        lines.append(f"label=<{_stack(footer)}>;")
    return "\n".join([*lines, "}\n"])


def _text(wrapped: str) -> str:
    """Text for an HTML-like label. It has been cut short, which keeps it under Graphviz's limit of 16 kB a string."""
    # Graphviz expands \N and its kin even here, and mistakes a lone bracket for the end of a CDATA section.
    escaped = html.escape(wrapped).replace("\\", "\\\\").replace("]", "&#93;")
    return escaped.replace("\n", "<br/>") or " "


def _small(text: str, width: int = 36) -> str:
    return f'<font color="{MUTED}" point-size="9">{_text(wrap(text, width, 8))}</font>'


def _stack(cells: list[str]) -> str:
    return TABLE.format(2, "".join(f"<tr><td>{cell}</td></tr>\n" for cell in cells if cell))


def _bar(parts: Iterable[tuple[float, str]]) -> str:
    """Cells are whole points wide. Rounding their ends, not their widths, keeps every bar the same length."""
    shares, colours = zip(*parts, strict=True)
    ends = [round(BAR * end) for end in itertools.accumulate(shares, initial=0.0)]
    cells = "".join(
        f'<td width="{end - start}" height="7" bgcolor="{colour}"></td>'
        for (start, end), colour in zip(itertools.pairwise(ends), colours, strict=True)
        if end > start
    )
    size = f'fixedsize="true" width="{BAR}" height="7"'
    return f'<table border="0" cellspacing="0" cellpadding="0" {size}><tr>{cells or "<td></td>"}</tr></table>'
