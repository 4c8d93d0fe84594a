"""Why one row gets its prediction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from cdtree._core.encode import as_level
from cdtree._core.table import Table
from cdtree._read.row import encode_cell
from cdtree._read.text import MAX_INDENT
from cdtree._read.values import format_moment
from cdtree._read.wording import Wording, format_answers, format_share, format_shares, quote
from cdtree._tree import BLEND, NO_BRANCH

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._model import Model

MAX_LEVELS = 8

How = Literal["test", "surrogate", "missing", "blend", "stop"]


class Step(NamedTuple):
    """A branch that the row took, or the place where it stopped."""

    node: int
    child: int | None  # None if the row stopped
    how: How
    column: str  # the one that directed the row
    value: Any  # the row's own, in that column
    share: float  # of the row; below 1 after a blend
    text: str


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """`baseline + sum(contributions.values())` is the row's class probabilities, or its predicted value.

    For a classifier, these are arrays in the order of `classes_`. The baseline is the answer before any test.
    """

    prediction: Any
    probabilities: NDArray[np.float64] | None
    baseline: Any
    contributions: dict[str, Any]  # for the columns that directed the row, the largest effect first
    steps: list[Step]  # depth first
    _text: str

    def __repr__(self) -> str:
        return self._text


def explain(model: Model, row: Any) -> Explanation:
    words = Wording(model, MAX_LEVELS)
    tree = words.tree
    values = model._reader.arrange_row(row)
    cells = [encode_cell(model, column, value) for column, value in enumerate(values)]
    steps, lines = _follow(model, words, values, cells)

    effects: dict[str, Any] = {}
    with np.errstate(over="ignore", invalid="ignore"):  # means near the largest double
        for step in steps:
            if step.child is not None:
                change = step.share * (tree.value[step.child] - tree.value[step.node])
                effects[step.column] = effects.get(step.column, 0) + change

    prediction = model.predict_one(values)
    headline = f"Prediction: {format_answers(model, np.array([prediction], object))[0]}"
    if model.classes_ is None:
        probabilities, shown, subject, total = None, 0, "the prediction", prediction
    else:
        labels = model.classes_.tolist()
        probabilities, shown = model.predict_proba_one(values), labels.index(prediction)
        subject, total = f"the probability of {quote(prediction)}", probabilities[shown]
        headline += f" ({format_shares(probabilities.tolist(), list(map(quote, labels)))})"
    effects = dict(sorted(effects.items(), key=lambda pair: -abs(pair[1][shown])))

    terms = [tree.value[0, shown], *(effect[shown] for effect in effects.values()), total]
    numbers = format_answers(model, np.array(terms)) if probabilities is None else [f"{x:.3f}" for x in terms]
    numbers[1:-1] = [text if text.startswith("-") else "+" + text for text in numbers[1:-1]]
    width = max(map(len, numbers))
    names = ["baseline", *map(quote, effects), "total"]
    sums = [f"  {x:>{width}}  {name}" for x, name in zip(numbers, names, strict=True)]
    text = "\n".join([headline, *(["Path:"] if lines else []), *lines, f"Contributions to {subject}:", *sums])

    if probabilities is None:
        contributions = {name: float(effect[0]) for name, effect in effects.items()}
        return Explanation(prediction, None, float(tree.value[0, 0]), contributions, steps, text)
    return Explanation(prediction, probabilities, tree.value[0].copy(), effects, steps, text)


def _follow(model: Model, words: Wording, values: list[Any], cells: list[float]) -> tuple[list[Step], list[str]]:
    """The steps, and a line for each, indented under the blends that it comes after."""
    visits = {node: (share, test) for node, share, test in model._routers[0].trace(Table(np.array([cells])))}
    steps, lines = [], []
    pending: list[tuple[Step | None, int]] = [(None, 0)]
    while pending:
        step, n_blends = pending.pop()
        node: int | None = 0
        if step is not None:
            steps.append(step)
            lines.append("  " + "|   " * min(n_blends, MAX_INDENT) + step.text)
            node, n_blends = step.child, n_blends + (step.how == "blend")
        if node is not None and words.n_children[node]:
            pending += [(onward, n_blends) for onward in reversed(_steps_from(words, node, visits, values, cells))]
    return steps, lines


def _steps_from(
    words: Wording, node: int, visits: dict[int, tuple[float, int]], values: list[Any], cells: list[float]
) -> list[Step]:
    share, position = visits[node]
    split, n_children = words.test_start[node], words.n_children[node]
    tested = words.feature[split]
    column = words.feature[split + max(position, 0)]
    name, value = words.features[column].name, values[column]
    gap = "" if position == 0 else f"{words.names[tested]} {_why_no_branch(words, tested, values, cells)}"
    if position < 0 and words.fallback[node] == NO_BRANCH:
        return [Step(node, None, "stop", name, value, share, f"{gap}, so the row stops here")]

    feature = words.features[column]
    own = format_moment(feature, cells[column]) if feature.is_temporal and position >= 0 else quote(value)
    branches = words.branches(node)
    steps = []
    for branch, child in enumerate(words.children(node)):
        if child not in visits:
            continue
        share, taken = visits[child][0], f"{words.names[tested]} {branches[branch]}"
        how: How
        if position == 0:
            how, text = "test", taken if branches[branch] == f"= {own}" else f"{taken} (it is {own})"
        elif position > 0:
            surrogate = f"{words.names[column]} {words.outcomes(split + position, n_children)[branch]}"
            how, text = "surrogate", f"{gap}; the surrogate {surrogate} (it is {own}) leads to {taken}"
        elif words.fallback[node] == BLEND:
            how, text = "blend", f"{gap}, so {format_share(share)} of the row goes to {taken}"
        else:
            how, text = "missing", gap if gap == taken else f"{gap}, so the row goes to {taken}"
        steps.append(Step(node, child, how, name, value, share, text))
    return steps


def _why_no_branch(words: Wording, column: int, values: list[Any], cells: list[float]) -> str:
    feature, value = words.features[column], values[column]
    if not math.isnan(cells[column]):
        return f"is {quote(value)}, which no training row had at this test"
    if feature.is_categorical and as_level(value, feature.name) is not None:
        return f"is {quote(value)}, which training did not see"
    return "is missing"
