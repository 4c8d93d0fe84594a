"""The tree as indented text."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from cdtree._read.values import format_bound

if TYPE_CHECKING:
    from cdtree._model import Model

MAX_INDENT = 40  # deeper lines show their depth as a number, or a deep tree's text would be quadratic in size


def to_text(model: Model, max_depth: int | None, max_leaves: int | None, max_levels: int | None) -> str:
    tree = model.trees[0]
    answers = model._answers.tolist()
    lines = []
    pending = [(0, 0, "all rows")]
    while pending:
        node, depth, condition = pending.pop()
        indent = "|   " * min(depth - 1, MAX_INDENT) + (f"[{depth}] " if depth > MAX_INDENT + 1 else "")
        if tree.n_children[node]:
            if node:
                lines.append(indent + condition)
            branches = list(enumerate(_conditions(model, node), tree.first_child[node]))
            pending += [(child, depth + 1, text) for child, text in reversed(branches)]
        else:
            answer = f"{answers[node]:.6g}" if model.classes_ is None else answers[node]
            lines.append(f"{indent}{condition}: {answer} (n={tree.weight[node]:.10g})")
    return "\n".join(lines)


def _conditions(model: Model, node: int) -> list[str]:
    tree = model.trees[0]
    test = tree.test_start[node]
    feature = model.schema.features[tree.feature[test]]
    if feature.is_categorical:
        listed = slice(tree.level_start[test], tree.level_start[test + 1])
        texts = []
        for branch in range(tree.n_children[node]):
            names = [str(feature.levels[code]) for code in tree.levels[listed][tree.branches[listed] == branch]]
            texts.append(f"= {names[0]}" if len(names) == 1 else f"in {{{', '.join(names)}}}" if names else "")
        if tree.otherwise[test] >= 0 and not tree.weight[tree.first_child[node] + tree.otherwise[test]]:
            texts[tree.otherwise[test]] = "is any other"
    elif tree.threshold[test] == math.inf:
        texts = ["is not missing", ""]
    else:
        bound, strict = format_bound(feature, float(tree.threshold[test]))
        texts = [f"< {bound}", f">= {bound}"] if strict else [f"<= {bound}", f"> {bound}"]
    gaps = tree.fallback[node]
    if gaps >= 0 and tree.test_start[node + 1] == test + 1:
        texts[gaps] = f"{texts[gaps]} or missing" if texts[gaps] else "is missing"
    return [f"{feature.name} {text}" for text in texts]
