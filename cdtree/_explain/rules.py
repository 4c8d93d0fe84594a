"""The tree as if/then rules, one per leaf."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from cdtree._base.caching import cached
from cdtree._base.public import public
from cdtree._explain.class_figures import ClassFigures
from cdtree._explain.wording import (
    Wording,
    by_exclusion,
    count,
    describe,
    figure_sentences,
    format_answers,
    format_share,
    format_weight,
    missing_sentences,
    observed_figures,
    quote,
    tests_by_mention,
    unmentioned_sentences,
)
from cdtree._tree.conditions import Condition

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._explain.wording import CutLists
    from cdtree._tables.reading import Reader
    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature

REPR_RULES = 30
REPR_LEVELS = 8


@public
class RuleCondition(Condition):
    """All that a rule asks of one column.

    A number must be above `low` and at most `high`, where None is no bound; dates and times are in microseconds.
    A category must be among `levels` or, if `negated`, be a known one that is not. A missing value passes only if
    `missing`.
    """

    @property
    def column(self) -> str:
        """The column's name."""
        return self.feature.name

    @cached
    def _text(self) -> str:
        """Many rules share one condition."""
        return describe(self, None)

    def __repr__(self) -> str:
        return self._text


@public
@dataclass(slots=True, repr=False)
class Rule:
    """If all of `conditions` hold, the model answers `prediction`."""

    conditions: tuple[RuleCondition, ...]
    prediction: Any
    support: float  # the weight of the training rows at the leaf
    confidence: float | None  # the predicted class's share of them; None for regression, several outputs, or no rows
    node: int  # the leaf, as `apply` numbers it
    _answer: str
    _evidence: str  # the text of any adjusted figures
    _reader: Reader = field(compare=False)
    _counts: Callable[[int], str] | None = field(default=None, compare=False)  # a node's class counts, when printed

    def matches(self, row: Any) -> bool:
        """Whether the rule fires for a dict, list, tuple or 1-D array of raw values."""
        cells, names = np.array(self._reader.encode_row(self._reader.arrange_row(row))), self._reader.names
        return all(condition.holds(cells[[names.index(condition.column)]])[0] for condition in self.conditions)

    def __str__(self) -> str:
        return f"IF {self._premise(None)} THEN {self._answer}"

    def __repr__(self) -> str:
        return self._line(REPR_LEVELS)

    def _premise(self, max_levels: int | None, cut: CutLists | None = None) -> str:
        if max_levels is None:
            return " AND ".join([condition._text for condition in self.conditions]) or "TRUE"
        return " AND ".join([describe(condition, max_levels, cut) for condition in self.conditions]) or "TRUE"

    def _line(self, max_levels: int | None, cut: CutLists | None = None) -> str:
        evidence = self._evidence or _evidence(self.support, self.confidence)
        evidence += self._counts(self.node) if self._counts and self.support else ""
        return f"IF {self._premise(max_levels, cut)} THEN {self._answer} ({evidence})"


@lru_cache(maxsize=256)
def _evidence(support: float, confidence: float | None) -> str:
    share = "" if confidence is None else f", confidence {format_share(confidence)}"
    return f"support {format_weight(support)}{share}"


def _class_counts(figures: ClassFigures, weights: NDArray[np.float64], shares: NDArray[np.float64], node: int) -> str:
    own = shares[node].tolist()
    return "" if figures.is_plain(own) else f"; {', '.join(figures.counts(float(weights[node]), own))}"


def _marked_evidence(model: ModelData, support: float, observed: float, probability: float) -> str:
    text = f"support {format_weight(support)}, observed {format_share(observed)}"
    text += "" if model.tree.observed is None else f", adjusted {format_share(probability)}"
    return text + ("" if model.costs is None else ", chosen by cost")


@public
class Rules(Sequence[Rule]):
    """A rule per leaf, in the order of `to_text`. `str` gives them all, and `repr` the first few.

    `default` says what happens to a row for which none fires.
    """

    def __init__(self, model: ModelData, reader: Reader) -> None:
        tree = model.tree
        leaves, conditions = _paths(Wording(model, None))
        weights, shares = observed_figures(model)
        answers, support = model.answers[leaves], weights[leaves]
        self._notes = figure_sentences(model)
        confidence: Any = repeat(None)
        marked: Any = repeat("")
        counts = None
        if isinstance(model.classes, np.ndarray):
            figures = ClassFigures.of(tuple(map(quote, model.classes.tolist())), shares[0].tolist())
            counts = partial(_class_counts, figures, weights, shares)
            position = {label: k for k, label in enumerate(model.classes.tolist())}
            chosen = [position[label] for label in answers.tolist()]
            confidence = shares[leaves, chosen].astype(object)
            if tree.observed is not None or model.costs is not None:
                marked = map(partial(_marked_evidence, model), support, confidence.copy(), tree.value[leaves, chosen])
            confidence[support == 0] = None
        texts = format_answers(model, answers)
        fields = (conditions, answers.tolist(), support.tolist(), confidence, leaves, texts, marked)
        self._rules = list(map(Rule, *fields, repeat(reader), repeat(counts)))
        sentences = missing_sentences(model, "the branch that to_text() marks *") + unmentioned_sentences(model)
        if (tree.missing_branches()[tests_by_mention(model)[0]] >= 0).any():
            sentences.insert(0, 'A missing value takes the branch that to_text() labels "missing", if there is one.')
        opening = "OTHERWISE the row has a missing value, or a category unseen at a test, which counts as one."
        self.default = " ".join([opening, *sentences]) if sentences else ""

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        return self._rules[index]

    def __str__(self) -> str:
        return "\n".join([*(rule._line(None) for rule in self), *filter(None, [self.default, *self._notes])])

    def __repr__(self) -> str:
        cut: CutLists = {}
        lines = [rule._line(REPR_LEVELS, cut) for rule in self[:REPR_RULES]]
        if len(self) > REPR_RULES:
            lines.append(f"... and {count(len(self) - REPR_RULES, 'more rule', 'more rules')}; print() shows all")
        return "\n".join([*lines, *filter(None, [self.default, *self._notes])])

    def to_table(self) -> list[dict[str, Any]]:
        """A dict per rule, for `pandas.DataFrame`, `polars.DataFrame` or `csv.DictWriter`."""
        return [
            {
                "conditions": rule._premise(None),
                "prediction": rule.prediction,
                "support": rule.support,
                "confidence": rule.confidence,
                "node": rule.node,
            }
            for rule in self
        ]


def _paths(words: Wording) -> tuple[list[int], list[tuple[RuleCondition, ...]]]:
    """Each leaf and its conditions. They are merged on the way down, so a node's cost does not grow with its depth."""
    leaves, paths = [], []
    pending: list[tuple[int, dict[int, RuleCondition]]] = [(0, {})]
    while pending:
        node, path = pending.pop()
        if not words.n_children[node]:
            leaves.append(node)
            paths.append(tuple(path.values()))
            continue
        column = words.feature[words.test_start[node]]
        feature, first = words.features[column], words.first_child[node]
        narrow = _narrow_levels if feature.levels else _narrow_range
        conditions = narrow(words, node, feature, path.get(column))
        for branch in range(len(conditions) - 1, 0, -1):
            pending.append((first + branch, {**path, column: conditions[branch]}))
        path[column] = conditions[0]
        pending.append((first, path))
    return leaves, paths


def _narrow_range(words: Wording, node: int, feature: Feature, known: RuleCondition | None) -> list[RuleCondition]:
    """Each branch's condition, given what is already `known` of the column."""
    test = words.test_start[node]
    threshold, upper = words.threshold[test], words.otherwise[test]
    low, high = (None, None) if known is None else (known.low, known.high)
    below = RuleCondition(feature, low, threshold if high is None or threshold < high else high)
    if threshold == math.inf:
        above = RuleCondition(feature, levels=(), missing=words.missing_branch[node] == upper)
    else:
        above = RuleCondition(feature, threshold if low is None or threshold > low else low, high)
    return [below, above] if upper else [above, below]


def _narrow_levels(words: Wording, node: int, feature: Feature, known: RuleCondition | None) -> list[RuleCondition]:
    test = words.test_start[node]
    listed = [[feature.levels[code] for code in codes] for codes in words.listed(test, words.n_children[node])]
    before, was_negated = ((), True) if known is None else (known.levels or (), known.negated)
    earlier = set(before)
    conditions = []
    for branch, own in enumerate(listed):
        negated = False
        if branch != words.otherwise[test] or sum(map(len, listed)) == len(feature.levels):
            levels = [level for level in own if (level in earlier) != was_negated]
        else:
            others = [level for other in listed if other is not own for level in other]
            barred = dict.fromkeys([*before, *others] if was_negated else others)
            # Naming what is barred keeps the rules short, and quick to make, when the column has many categories.
            negated = was_negated and 2 * len(barred) < len(feature.levels)
            candidates = feature.levels if was_negated else before
            levels = list(barred) if negated else [level for level in candidates if level not in barred]
        is_for_missing = not own and branch == words.missing_branch[node]
        missing = is_for_missing and bool(words.tree.weight[words.first_child[node] + branch])
        conditions.append(by_exclusion(RuleCondition(feature, None, None, tuple(levels), negated, missing)))
    return conditions
