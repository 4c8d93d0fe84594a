"""The tree as indented text."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from cdtree._explain.class_figures import ClassFigures
from cdtree._explain.outline import outline_by_field
from cdtree._explain.wording import count, format_weight, missing_sentences, observed_figures, tests_by_mention

if TYPE_CHECKING:
    from cdtree._tree.data import ModelData

MAX_INDENT = 40  # deeper lines show their depth as a number, or a deep tree's text would be quadratic in size
INDENTS = ["|   " * (depth - 1) for depth in range(MAX_INDENT + 2)]


def to_text(model: ModelData, max_depth: int | None, max_leaves: int | None, max_levels: int | None) -> str:
    fields, classes, note = outline_by_field(model, max_depth, max_leaves, max_levels)
    tree = model.tree
    # Surrogates on every line would bury the tree, so a mark and a footnote stand for them.
    nodes = tests_by_mention(model)[0]
    nodes = nodes[(tree.missing_branches()[nodes] < 0) & (tree.fallback[nodes] >= 0)]
    starred = set((tree.first_child[nodes] + tree.fallback[nodes]).tolist())
    figures = ClassFigures.of(classes, observed_figures(model)[1][0].tolist())

    @cache
    def counts(weight: float, shares: tuple[float, ...], adjusted: tuple[float, ...]) -> str:
        if not weight:
            return "no rows"
        text = f"n={format_weight(weight)}"
        if shares:
            is_plain = figures.is_plain(shares) and not adjusted and model.costs is None
            text += "; 100%" if is_plain else f"; {', '.join(figures.counts(weight, shares))}"
        if adjusted and min(max(shares), max(adjusted)) < 1:
            text += f"; adjusted: {', '.join(figures.probabilities(adjusted))}"
        return text

    lines = []
    columns: list[str | None] = []
    for node, parent, depth, column, branch, answer, weight, shares, adjusted, _, _, hidden in zip(
        *fields, strict=False
    ):
        columns.append(column)
        if not depth and column is not None:
            continue
        indent = INDENTS[depth] if depth <= MAX_INDENT + 1 else f"{INDENTS[-1]}[{depth}] "
        line = f"{indent}{columns[parent]} {branch}" if depth else "all rows"
        if node in starred:
            line += " *"
        if column is None:
            line = f"{line}: {answer} ({counts(weight, shares, adjusted)})"
        if hidden:
            line += f" ... {count(hidden, 'leaf', 'leaves')}"
        lines.append(line)
    notes = missing_sentences(model, "the branch marked *") if len(columns) > 1 else []
    notes += note.splitlines()
    return "\n".join([*lines, "", *notes] if notes else lines)
