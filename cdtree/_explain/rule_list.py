"""A rule list in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.public import public
from cdtree._explain.rules import REPR_LEVELS, Rule, RuleCondition, Rules
from cdtree._explain.wording import (
    by_exclusion,
    format_answers,
    format_class,
    format_share,
    format_weight,
    quote,
    shorten,
)
from cdtree._tree.rule_list import rule_conditions, rule_values

if TYPE_CHECKING:
    from cdtree._tables.reading import Reader
    from cdtree._tree.data import ModelData

MAX_CLASSES = 3


@public
class RuleList(Rules):
    """A rule list's rules, in order. The first that matches a row decides it, and the last matches every row.

    A rule's `node` is its position, which `apply` gives. Its support and confidence are of the training rows that it
    decides.
    """

    def __init__(self, model: ModelData, reader: Reader) -> None:
        values, names = rule_values(model.trees), list(map(quote, model.classes.tolist()))
        answers = model.decide(values)
        texts, positions = format_answers(model, answers), {x: k for k, x in enumerate(model.classes.tolist())}
        self._rules = []
        for number, (tree, answer) in enumerate(zip(model.trees, answers.tolist(), strict=True)):
            assert tree.observed is not None
            counts, k = tree.observed[-1], positions[answer]
            conditions = tuple(
                RuleCondition(*by_exclusion(c)) for c in rule_conditions(tree, model.schema.features).values()
            )
            support = float(counts.sum())
            confidence = float(counts[k] / support) if support else None
            evidence = f"{_counts(counts, names)}; probability {format_share(values[number, k])}"
            self._rules.append(Rule(conditions, answer, support, confidence, number, texts[number], evidence, reader))
        self.default = ""
        notes = {
            "The first rule that holds decides. Counts are of the training rows that each rule decides.": True,
            'A missing value or an unseen category meets only a condition that says "missing".': len(self) > 1,
            "Counts are of weights (sample_weight), not of rows.": any(
                abs(rule.support - tree.n_rows[-1]) > 1e-6 for rule, tree in zip(self, model.trees, strict=True)
            ),
            "Each answer has the least expected cost, and need not be the likeliest class.": model.costs is not None,
        }
        self._notes = [note for note, applies in notes.items() if applies]

    def to_text(self, max_levels: int | None) -> str:
        """A numbered line for each rule. Longer lists of categories than `max_levels` are shortened."""
        lines = []
        for rule in self:
            premise = f"IF {rule._premise(max_levels)} THEN" if rule.conditions else "OTHERWISE"
            lines.append(f"{rule.node:>{len(str(len(self) - 1))}}. {premise} {rule._answer} ({rule._evidence})")
        return "\n".join([*lines, "", *self._notes])

    def __str__(self) -> str:
        return self.to_text(None)

    def __repr__(self) -> str:
        return self.to_text(REPR_LEVELS)


def _counts(counts: Any, names: list[str]) -> str:
    """The commonest classes first."""
    order = [k for k in np.argsort(-counts, kind="stable") if counts[k]]
    shares = counts / (counts.sum() or 1)
    parts = [format_class(names[k], f"{format_weight(counts[k])} = {format_share(shares[k])}") for k in order]
    return f"n={format_weight(counts.sum())}: {shorten(parts, MAX_CLASSES)}"
