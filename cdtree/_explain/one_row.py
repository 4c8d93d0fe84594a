"""Why one row gets its prediction."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from cdtree._base.public import public
from cdtree._core.base.cancel import Signal
from cdtree._core.base.table import Table
from cdtree._core.tables.encode import as_level
from cdtree._explain.members import is_term
from cdtree._explain.text import MAX_INDENT
from cdtree._explain.thresholds import format_moment
from cdtree._explain.wording import (
    Wording,
    by_exclusion,
    count,
    describe,
    format_answers,
    format_output,
    format_share,
    format_shares,
    quote,
)
from cdtree._tree.rule_list import deciding_rules, rule_conditions
from cdtree._tree.tree import BLEND, NO_BRANCH

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._predict.predictor import Predictor
    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature

MAX_LEVELS = 8

How = Literal["test", "surrogate", "missing", "blend", "stop"]
Visits = dict[int, tuple[float, int]]  # by node: the share of the row, and which test directed it (-1 for none)


@public
class Step(NamedTuple):
    """A branch that the row took, or the place where it stopped."""

    node: int
    child: int | None  # None if the row stopped
    how: How
    column: str  # the one that directed the row
    value: Any  # the row's own, in that column
    share: float  # of the row; below 1 after a blend
    text: str


@public
@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """`baseline + sum(contributions.values())` is the row's class probabilities, or its predicted value.

    For a classifier, these are arrays in the order of `classes_`. The baseline is the answer before any test.
    With several outputs, the arrays hold each output's numbers side by side.

    For a boosted model, the sum is the row's `decision_function`: one number, or an array with a score per class.
    """

    prediction: Any
    probabilities: NDArray[np.float64] | None
    baseline: Any
    contributions: dict[str, Any]  # for the columns that directed the row, the largest effect first
    steps: list[Step]  # depth first; none for a forest or a boosted model
    _text: str

    def __repr__(self) -> str:
        return self._text


def explain(predictor: Predictor, row: Any) -> Explanation:
    model = predictor.model
    values = predictor.reader.arrange_row(row)
    cells = predictor.reader.encode_row(values)
    table = Table(np.array([cells]))
    traces = [{node: (share, test) for node, share, test in router.trace(table)} for router in predictor.routers]
    if model.is_rule_list:
        ends = np.array([list(map(max, traces))])
        traces = traces[: deciding_rules(model.trees, ends)[0] + 1]
    with np.errstate(over="ignore", invalid="ignore"):  # means near the largest double
        baseline, effects = _effects(model, traces)
    has_path = model.is_one_tree or is_term(model)
    steps, path = _follow(Wording(model, MAX_LEVELS), traces[0], values, cells) if has_path else ([], [])
    if model.is_rule_list:
        steps, path = _follow_rules(model, traces, values, cells)

    prediction = predictor.rows.respond(values, False)
    answers = np.array([prediction], object)
    probabilities = None if model.classes is None else np.hstack([*predictor.rows.respond(values, True)])
    headline = f"Prediction: {format_answers(model, answers)[0]}"
    if probabilities is not None and model.n_outputs == 1:
        shares = format_shares(probabilities.tolist(), list(map(quote, model.classes.tolist())))
        mark = "" if model.rule.combine != "mean" or model.trees[0].observed is None else "adjusted: "
        headline += f" ({mark}{shares}{'' if model.costs is None else '; chosen by cost'})"
    totals = np.empty((1, model.n_scores))
    predictor.ensemble.send(table, totals, None, Signal())
    sums, shown = [], []
    for output, answer in enumerate(answers.flat):
        k, subject = _subject(model, output, answer)
        names = sorted(effects, key=lambda name: -abs(effects[name][k]))
        terms = np.array([baseline[k], *(effects[name][k] for name in names), totals[0, k]])
        numbers = format_output(model, output, terms) if probabilities is None else [f"{x:.3f}" for x in terms]
        subject += f" in output {output}" if model.n_outputs > 1 else ""
        if is_term(model):
            subject += f" of {model.owner}"
        elif not (model.is_one_tree or model.is_rule_list):
            subject += f", {'summed' if model.is_summed else 'averaged'} over {count(len(traces), 'tree', 'trees')}"
        sums += [f"Contributions to {subject}:", *_sum_lines(numbers, names)]
        shown.append(names)
    text = "\n".join([headline, *(["Path:"] if path else []), *path, *sums])

    if model.n_scores == 1 and (probabilities is None or model.is_summed):
        contributions = {name: float(effects[name][0]) for name in shown[0]}
        return Explanation(prediction, probabilities, float(baseline[0]), contributions, steps, text)
    return Explanation(prediction, probabilities, baseline, {name: effects[name] for name in shown[0]}, steps, text)


def _subject(model: ModelData, output: int, answer: Any) -> tuple[int, str]:
    """The score whose contributions are printed for this output, and the words for it."""
    (span, classes), link = model.outputs[output], model.rule.link
    if classes is None:
        return span.start, "the logarithm of the prediction" if link == "exp" else "the prediction"
    if link == "logistic":
        return 0, f"the log-odds of {quote(classes.tolist()[1])}"
    words = (
        f"the score of {quote(answer)} before softmax" if link == "softmax" else f"the probability of {quote(answer)}"
    )
    return span.start + classes.tolist().index(answer), words


def _effects(model: ModelData, traces: list[Visits]) -> tuple[NDArray[np.float64], dict[str, Any]]:
    """The scores at the roots, and each step's change in them, credited to the column that directed the row."""
    rule, divisor = model.rule, model.rule.divisor(len(traces))
    baseline = rule.start(model.tree_width)
    effects: dict[str, Any] = defaultdict(lambda: np.zeros(len(baseline)))
    for number, (tree, visits) in enumerate(zip(model.trees, traces, strict=False)):
        fed = rule.scores_fed(number, model.tree_width)
        if not (number and model.is_rule_list):  # a rule starts from the value at which the last one failed
            baseline[fed] += tree.value[0] / divisor
        for node, (_, position) in visits.items():
            first = int(tree.first_child[node])
            for child in filter(visits.__contains__, range(first, first + tree.n_children[node])):
                name = model.schema.features[tree.feature[tree.test_start[node] + max(position, 0)]].name
                effects[name][fed] += visits[child][0] / divisor * (tree.value[child] - tree.value[node])
    return baseline, effects


def _sum_lines(numbers: list[str], columns: list[str]) -> list[str]:
    numbers = [numbers[0], *(text if text.startswith("-") else "+" + text for text in numbers[1:-1]), numbers[-1]]
    width = max(map(len, numbers))
    names = ["baseline", *map(quote, columns), "total"]
    return [f"  {x:>{width}}  {name}" for x, name in zip(numbers, names, strict=True)]


def _follow(words: Wording, visits: Visits, values: list[Any], cells: list[float]) -> tuple[list[Step], list[str]]:
    """The steps, and a line for each, indented under the blends that it comes after."""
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


def _follow_rules(
    model: ModelData, traces: list[Visits], values: list[Any], cells: list[float]
) -> tuple[list[Step], list[str]]:
    """The condition that each earlier rule failed on, and then those of the rule that decides. `node` is the rule."""
    steps, lines = [], []
    for number, (tree, visits) in enumerate(zip(model.trees, traces, strict=False)):
        conditions, decides = rule_conditions(tree, model.schema.features), number == len(traces) - 1
        taken = []
        for column in conditions if decides else [int(tree.feature[max(visits) // 2])]:
            feature, value, is_missing = conditions[column].feature, values[column], math.isnan(cells[column])
            if is_missing:
                found = _why_no_branch(feature, value, cells[column])
            else:
                found = f"is {format_moment(feature, cells[column]) if feature.is_temporal else quote(value)}"
            text = f"{describe(by_exclusion(conditions[column]), MAX_LEVELS)} (it {found})"
            how: How = "missing" if is_missing else "test"
            taken.append(Step(number, number + (not decides), how, feature.name, value, 1.0, text))
        verdict = "decides" if decides else "fails on"
        lines.append(f"  rule {number} {verdict}: {' AND '.join(step.text for step in taken) or 'it is the default'}")
        steps += taken
    return steps, lines


def _steps_from(words: Wording, node: int, visits: Visits, values: list[Any], cells: list[float]) -> list[Step]:
    share, position = visits[node]
    split, n_children = words.test_start[node], words.n_children[node]
    tested = words.feature[split]
    column = words.feature[split + max(position, 0)]
    name, value = words.features[column].name, values[column]
    reason = ""
    if position != 0:
        reason = f"{words.names[tested]} {_why_no_branch(words.features[tested], values[tested], cells[tested])}"
    if position < 0 and words.fallback[node] == NO_BRANCH:
        return [Step(node, None, "stop", name, value, share, f"{reason}, so the row stops here")]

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
            how, text = "surrogate", f"{reason}; the surrogate {surrogate} (it is {own}) leads to {taken}"
        elif words.fallback[node] == BLEND:
            how, text = "blend", f"{reason}, so {format_share(share)} of the row goes to {taken}"
        else:
            how, text = "missing", reason if reason == taken else f"{reason}, so the row goes to {taken}"
        steps.append(Step(node, child, how, name, value, share, text))
    return steps


def _why_no_branch(feature: Feature, value: Any, cell: float) -> str:
    if not math.isnan(cell):
        return f"is {quote(value)}, which no training row had at this test"
    if feature.is_categorical and as_level(value, feature.name) is not None:
        return f"is {quote(value)}, which training did not see"
    return "is missing"
