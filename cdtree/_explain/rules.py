"""The tree as if/then rules, one per leaf."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from cdtree._explain.thresholds import format_bound
from cdtree._explain.wording import (
    Wording,
    count,
    figure_sentences,
    format_answers,
    format_share,
    format_weight,
    gap_sentences,
    observed_figures,
    one_of,
    quote,
)

if TYPE_CHECKING:
    from cdtree._model.model import Model
    from cdtree._tree.schema import Feature

REPR_RULES = 30
REPR_LEVELS = 8

# The rules under a test all repeat its threshold, and they come one after another.
_format_bound = lru_cache(maxsize=256)(format_bound)


@dataclass(slots=True, repr=False)
class Condition:
    """All that a rule asks of one column.

    A number must be above `low` and at most `high`, where None is no bound; dates and times are in microseconds.
    A category must be among `levels` or, if `negated`, be a known one that is not. A gap passes only if `missing`.
    """

    _feature: Feature
    low: float | None = None
    high: float | None = None
    levels: tuple[Any, ...] | None = None
    negated: bool = False
    missing: bool = False
    _text: str = field(default="", compare=False)  # many rules share one condition

    @property
    def column(self) -> str:
        """The column's name."""
        return self._feature.name

    def __repr__(self) -> str:
        self._text = self._text or self._words(None)
        return self._text

    def _holds(self, cell: float) -> bool:
        if math.isnan(cell):
            return self.missing
        if self.levels is None:
            return (self.low is None or cell > self.low) and (self.high is None or cell <= self.high)
        return self._feature.is_categorical and (self._feature.levels[int(cell)] in self.levels) != self.negated

    def _words(self, max_levels: int | None) -> str:
        name = quote(self.column)
        if self.levels is not None:
            if not self.levels and self.negated != self.missing:
                return f"{name} is missing" if self.missing else f"{name} is not missing"
            text = f"{name} {one_of(self.levels, max_levels, negated=self.negated)}"
            return f"({text} or missing)" if self.missing else text
        low = None if self.low is None else _format_bound(self._feature, self.low)
        if self.high is None or self.high == math.inf:
            return f"{name} {'>=' if low.strict else '>'} {low.text}" if low else f"{name} is not missing"
        high = _format_bound(self._feature, self.high)
        text = f"{name} {'<' if high.strict else '<='} {high.text}"
        return f"{low.text} {'<=' if low.strict else '<'} {text}" if low else text


@dataclass(slots=True, repr=False)
class Rule:
    """If all of `conditions` hold, the model answers `prediction`."""

    conditions: tuple[Condition, ...]
    prediction: Any
    support: float  # the weight of the training rows at the leaf
    confidence: float | None  # the predicted class's share of them; None for regression, several outputs, or no rows
    node: int  # the leaf, as `apply` numbers it
    _answer: str
    _model: Model = field(compare=False)

    def matches(self, row: Any) -> bool:
        """Whether the rule fires for a dict, list, tuple or 1-D array of raw values."""
        reader = self._model._reader
        cells = reader.encode_row(reader.arrange_row(row))
        return all(condition._holds(cells[reader.names.index(condition.column)]) for condition in self.conditions)

    def __str__(self) -> str:
        return f"IF {self._premise(None)} THEN {self._answer}"

    def __repr__(self) -> str:
        return self._line(REPR_LEVELS)

    def _premise(self, max_levels: int | None) -> str:
        if max_levels is None:
            return " AND ".join([condition._text or repr(condition) for condition in self.conditions]) or "TRUE"
        return " AND ".join([condition._words(max_levels) for condition in self.conditions]) or "TRUE"

    def _line(self, max_levels: int | None) -> str:
        model = self._model
        if self.confidence is None or (model.costs is None and model.trees[0].observed is None):
            evidence = _evidence(self.support, self.confidence)
        else:
            evidence = f"{_evidence(self.support, None)}, observed {format_share(self.confidence)}"
            if model.trees[0].observed is not None:
                adjusted = model.trees[0].value[self.node, model.classes_.tolist().index(self.prediction)]
                evidence += f", adjusted {format_share(adjusted)}"
            evidence += "" if model.costs is None else ", chosen by cost"
        return f"IF {self._premise(max_levels)} THEN {self._answer} ({evidence})"


@lru_cache(maxsize=256)
def _evidence(support: float, confidence: float | None) -> str:
    share = "" if confidence is None else f", confidence {format_share(confidence)}"
    return f"support {format_weight(support)}{share}"


class Rules(Sequence[Rule]):
    """A rule per leaf, in the order of `to_text`. `str` gives them all, and `repr` the first few.

    `default` says what happens to a row for which none fires.
    """

    def __init__(self, model: Model) -> None:
        tree = model._tree
        leaves, conditions = _paths(Wording(model, None))
        weights, shares = observed_figures(model)
        answers, support = model._answers[leaves], weights[leaves]
        self._notes = figure_sentences(model)
        confidence: Any = repeat(None)
        if isinstance(model.classes_, np.ndarray):
            position = {label: k for k, label in enumerate(model.classes_.tolist())}
            confidence = shares[leaves, [position[label] for label in answers.tolist()]].astype(object)
            confidence[support == 0] = None
        texts = format_answers(model, answers)
        self._rules = list(
            map(Rule, conditions, answers.tolist(), support.tolist(), confidence, leaves, texts, repeat(model))
        )
        sentences = gap_sentences(tree, "the branch that to_text() marks *")
        if ((np.diff(tree.test_start) == 1) & (tree.fallback >= 0)).any():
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
        lines = list(map(repr, self[:REPR_RULES]))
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


def _paths(words: Wording) -> tuple[list[int], list[tuple[Condition, ...]]]:
    """Each leaf and its conditions. They are merged on the way down, so a node's cost does not grow with its depth."""
    leaves, paths = [], []
    pending: list[tuple[int, dict[int, Condition]]] = [(0, {})]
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


def _narrow_range(words: Wording, node: int, feature: Feature, known: Condition | None) -> list[Condition]:
    """Each branch's condition, given what is already `known` of the column."""
    test = words.test_start[node]
    threshold, upper = words.threshold[test], words.otherwise[test]
    low, high = (None, None) if known is None else (known.low, known.high)
    below = Condition(feature, low, threshold if high is None or threshold < high else high)
    if threshold == math.inf:
        above = Condition(feature, levels=(), missing=words.gap_branch(node) == upper)
    else:
        above = Condition(feature, threshold if low is None or threshold > low else low, high)
    return [below, above] if upper else [above, below]


def _narrow_levels(words: Wording, node: int, feature: Feature, known: Condition | None) -> list[Condition]:
    test = words.test_start[node]
    listed = [[feature.levels[code] for code in codes] for codes in words.listed(test, words.n_children[node])]
    before, was_negated = ((), True) if known is None else (known.levels or (), known.negated)
    earlier = set(before)
    conditions = []
    for branch, own in enumerate(listed):
        negated = False
        if branch != words.otherwise[test]:
            levels = [level for level in own if (level in earlier) != was_negated]
        else:
            others = [level for other in listed if other is not own for level in other]
            barred = dict.fromkeys([*before, *others] if was_negated else others)
            # Naming what is barred keeps the rules short, and quick to make, when the column has many categories.
            negated = was_negated and 2 * len(barred) < len(feature.levels)
            candidates = feature.levels if was_negated else before
            levels = list(barred) if negated else [level for level in candidates if level not in barred]
        is_for_gaps = not own and branch == words.gap_branch(node)
        missing = is_for_gaps and bool(words.tree.weight[words.first_child[node] + branch])
        conditions.append(Condition(feature, None, None, tuple(levels), negated, missing))
    return conditions
