"""The tree as one page of nested `<details>`, which open and close without any script."""

from __future__ import annotations

import heapq
from html import escape
from typing import TYPE_CHECKING

from cdtree._draw.colours import INK, LINE, MARKER, MUTED, PANEL, class_colours
from cdtree._draw.labels import adjusted, bar_title, class_figures, hidden, legend, value_scale
from cdtree._explain.outline import outline
from cdtree._explain.wording import format_shares, format_weight

if TYPE_CHECKING:
    from cdtree._explain.outline import Item, Outline
    from cdtree._tree.data import ModelData

MAX_LEVELS = 30
FIRST_ROWS = 40  # About how many rows show before the reader opens anything.
PART_DEPTH = 20  # Browsers flatten what is nested some 500 deep, and indents use up the width long before.

HEAD = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Decision tree</title>
<style>
:root {{ color-scheme: light dark; --paper: #fff; --ink: {INK}; --muted: {MUTED}; --line: {LINE}; --panel: {PANEL} }}
@media (prefers-color-scheme: dark) {{
  :root {{ --paper: #15191e; --ink: #e4e8ec; --muted: #9ba7b2; --line: #4a5560; --panel: #252c34 }}
}}
html {{ background: var(--paper); color: var(--ink); font: 14px/1.5 system-ui, sans-serif; scroll-padding-top: 3em }}
body {{ max-width: 72em; min-width: 44em; margin: 0 auto; padding: 1em; print-color-adjust: exact }}
header {{ display: flex; flex-wrap: wrap; gap: .2em 1.2em; overflow-wrap: anywhere }}
header i {{ display: inline-block; width: .8em; height: .8em; margin-right: .4em; border-radius: 2px }}
label {{ display: none; margin-left: auto }}
h2 {{ font-size: 1em; margin: 2em 0 .4em }}
a {{ color: inherit; white-space: nowrap }}
p, small, .titles, .count {{ color: var(--muted) }}
.row {{ display: grid; grid-template-columns: 1em 1fr 9em 7em 5em var(--figures, 0); column-gap: .5em;
  align-items: baseline; padding: .15em .4em; border-radius: 4px; overflow-wrap: anywhere }}
.row::before {{ content: ""; color: var(--muted) }}
.row:not(.titles):hover, .row:target {{ background: var(--panel) }}
.titles {{ position: sticky; top: 0; z-index: 1; margin: .6em 0 .3em; background: var(--paper);
  border-bottom: 1px solid var(--line); border-radius: 0 }}
summary {{ cursor: pointer }}
summary::-webkit-details-marker {{ display: none }}
summary.row::before {{ content: "\\25b8" / "" }}
[open] > summary.row::before {{ content: "\\25be" / "" }}
summary .answer, .row[id] .answer {{ color: var(--muted); font-weight: normal }}
details > div {{ margin-left: .7em; padding-left: .4em; border-left: 1px solid var(--line) }}
b, .answer {{ font-weight: 600 }}
small {{ margin-left: .6em; font-weight: normal }}
.missing {{ margin: 0 0 0 2.3em; font-size: .83em; overflow-wrap: anywhere }}
.row > span {{ white-space: pre-wrap }}
.count {{ text-align: right; font-variant-numeric: tabular-nums }}
.figures {{ font-size: .9em; font-variant-numeric: tabular-nums; padding-left: .8em }}
main:has(.figures) {{ --figures: 19em }}
.bar {{ display: flex; height: .8em; border-radius: 2px; overflow: hidden; background: var(--panel) }}
@supports selector(::details-content) {{
  label {{ display: block }}
  body:has(:checked) details::details-content {{ content-visibility: visible }}
  body:has(:checked) summary.row::before {{ content: "\\25be" / "" }}
}}
</style></head><body>
"""


class Page(str):
    """The text of an HTML page."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and the notebook's stay apart."""
        # Without a base, a link within the page would load the notebook into the frame.
        page = self.replace("<head>", '<head><base href="about:srcdoc">', 1)
        height = min(600, 150 + 26 * (self.count('class="row') + self.count('class="missing')))
        style = f"width: 100%; height: {height}px; border: 0; resize: vertical"
        return f'<iframe title="Decision tree" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'


def to_html(model: ModelData, max_leaves: int | None) -> Page:
    tree = outline(model, None, max_leaves, MAX_LEVELS)
    rows, opened = _Rows(tree), _open_at_first(tree.items)
    keys = "".join(
        f'<span><i style="background:{colour or "none"}"></i>{escape(name)}</span>'
        for name, colour in legend(tree, rows.colours)
    )
    top = (
        f'<header>{keys}<label><input type="checkbox"> Show every node</label></header>\n'
        + (f"<p>{escape(tree.note)}</p>\n" if tree.note else "")
        + '<main><div class="row titles"><span>condition</span><span>prediction</span>'
        + f'<span>{bar_title(tree)}</span><span class="count">rows</span>'
        + ("<span class=figures>class counts</span>" if tree.classes else "")
        + "</div>\n"
    )
    parts: list[list[str]] = [[]]
    path: list[list[str]] = []  # For each test above this item, the part that holds its branches.
    for i, item in enumerate(tree.items):
        while len(path) > item.depth:
            path.pop().append("</div></details>")
        part = path[-1] if path else parts[0]
        if item.column is None:
            part.append(f'<div class="row">{rows.cells(item)}</div>\n')
            continue
        is_open = i in opened
        if item.depth and item.depth % PART_DEPTH == 0:
            n = len(parts) + 1
            link = f'<small><a href="#part{n}">continued in part {n}</a></small>'
            part.append(f'<div class="row" id="from{n}">{rows.cells(item, link)}</div>\n')
            part = [f'<h2 id="part{n}">Part {n}<small><a href="#from{n}">from depth {item.depth:,}</a></small></h2>']
            parts.append(part)
            is_open = True
        part.append(f'<details{" open" * is_open}><summary class="row">{rows.cells(item)}</summary><div>\n')
        if item.missing_note:
            part.append(f'<p class="missing"><bdi>{escape(item.column)}</bdi>, {escape(item.missing_note)}</p>\n')
        path.append(part)
    for part in path:
        part.append("</div></details>")
    return Page(HEAD + top + "".join(map("".join, parts)) + "</main></body></html>\n")


def _open_at_first(items: list[Item]) -> set[int]:
    """The heaviest tests, as many as fill about a screen."""
    children: list[list[int]] = [[] for _ in items]
    for i, item in enumerate(items[1:], 1):
        children[item.parent].append(i)
    opened, shown, waiting = set(), 1, [(0.0, 0)]
    while waiting and shown < FIRST_ROWS:
        _, i = heapq.heappop(waiting)
        opened.add(i)
        shown += len(children[i])
        for child in children[i]:
            heapq.heappush(waiting, (-items[child].weight, child))
    return opened


class _Rows:
    def __init__(self, tree: Outline) -> None:
        self.items, self.classes = tree.items, tree.classes
        self.figures = class_figures(tree)
        self.colours, self.scale = class_colours(len(tree.classes)), value_scale(tree)

    def cells(self, item: Item, link: str = "") -> str:
        condition = "all rows"
        if item.parent >= 0:
            # Isolated, so that a name written right to left cannot turn the comparison around.
            condition = f"<b><bdi>{escape(self.items[item.parent].column or '')}</bdi></b> {escape(item.branch)}"
        aside = f"<small>{hidden(item)}</small>" if item.hidden_leaves else ""
        return (
            f'<span>{condition}{aside}{link}</span><span class="answer">{escape(item.answer)}</span>'
            f'{self._bar(item)}<span class="count">{format_weight(item.weight)}</span>{self._counts(item)}'
        )

    def _counts(self, item: Item) -> str:
        if not item.shares or not item.weight:
            return ""
        text = ", ".join(self.figures.counts(item.weight, item.shares))
        if item.adjusted:
            text += f"; adjusted: {', '.join(adjusted(item, self.figures))}"
        return f'<span class="figures">{escape(text)}</span>'

    def _bar(self, item: Item) -> str:
        if item.value is not None:
            style = f"margin-left:{95 * self.scale(item.value):.1f}%;width:5%;background:{MARKER}"
            return f'<span class="bar"><i style="{style}"></i></span>'
        if not item.shares:
            return "<span></span>"
        present = [(k, share) for k, share in enumerate(item.shares) if share > 0]
        title = escape(format_shares(item.shares, self.classes))
        fills = "".join(f'<i style="width:{share:.1%};background:{self.colours[k]}"></i>' for k, share in present)
        return f'<span class="bar" role="img" title="{title}">{fills}</span>'
