"""The tree as indented text."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from cdtree._explain.outline import outline_by_field
from cdtree._explain.wording import count, format_shares, format_weight, missing_sentences

if TYPE_CHECKING:
    from cdtree._tree.data import ModelData

MAX_INDENT = 40  # deeper lines show their depth as a number, or a deep tree's text would be quadratic in size
INDENTS = ["|   " * (depth - 1) for depth in range(MAX_INDENT + 2)]


def to_text(model: ModelData, max_depth: int | None, max_leaves: int | None, max_levels: int | None) -> str:
    fields, classes, note = outline_by_field(model, max_depth, max_leaves, max_levels)
    tree = model.tree
    # Surrogates on every line would bury the tree, so a mark and a footnote stand for them.
    starred = set((tree.first_child + tree.fallback)[(tree.missing_branches() < 0) & (tree.fallback >= 0)].tolist())

    @cache
    def counts(weight: float, shares: tuple[float, ...], adjusted: tuple[float, ...]) -> str:
        if not weight:
            return "no rows"
        text = f"n={format_weight(weight)}"
        if shares:
            text += f"; {format_shares(shares, classes, names_only_class=bool(adjusted) or model.costs is not None)}"
        if adjusted and min(max(shares), max(adjusted)) < 1:
            text += f"; adjusted: {format_shares(adjusted, classes)}"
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
    notes = missing_sentences(tree, "the branch marked *") if len(columns) > 1 else []
    notes += [note] if note else []
    return "\n".join([*lines, "", *notes] if notes else lines)
