"""The output rule as steps: the trees are added in their order, and the link and the choice of a class follow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cdtree._core.predict.decide import CLASS_TOLERANCE, relative
from cdtree._export.sql.layouts import Step
from cdtree._export.sql.routing import blends
from cdtree._export.sql.syntax import call, case, chunks, total

if TYPE_CHECKING:
    from cdtree._export.sql.dialects import Dialect
    from cdtree._export.sql.routing import Routing
    from cdtree._tree.data import ModelData

TREES_PER_STEP = 50  # each adds one to the depth of an expression, which engines limit
LEAST_EXPONENT = -600  # PostgreSQL takes an underflow for an error


def merits_of(model: ModelData, dialect: Dialect, shares: list[str]) -> list[str]:
    """Each class's probability or, given costs, minus the expected cost of answering with it."""
    if (costs := relative(model.costs)) is None:
        return shares
    return [
        "-" + total([f"{share} * {dialect.double(cost)}" for share, cost in zip(shares, column, strict=True)])
        for column in costs.T.tolist()
    ]


def least_merit(dialect: Dialect, merits: list[str]) -> str:
    """The merit that ties with the best."""
    return f"{call(dialect.greatest, merits)} - {dialect.double(CLASS_TOLERANCE)}"


def first_reaching(merits: list[str], bar: str) -> str:
    return case([(f"{merit} >= {bar}", str(k)) for k, merit in enumerate(merits)])


class Scores:
    def __init__(self, model: ModelData, dialect: Dialect, own: str) -> None:
        self.model, self.dialect, self.own = model, dialect, own
        self.steps: list[Step] = []

    def add_trees(self, routings: list[Routing], cells: tuple[str, ...]) -> list[str]:
        """The predicted values."""
        rule, width, double = self.model.rule, self.model.tree_width, self.dialect.double
        scores = list(map(double, rule.start(width).tolist()))
        terms: list[list[str]] = [[] for _ in scores]
        for i, routing in enumerate(routings):
            write = routing.blend if blends(routing.tree) else routing.descend
            for some, values in zip(terms[rule.scores_fed(i, width)], routing.tree.value.T.tolist(), strict=True):
                some.append(write(lambda node, values=values: double(values[node])))  # type: ignore[misc]
        groups = [chunks(some, TREES_PER_STEP) for some in terms]
        for i in range(len(groups[0])):
            scores = list(map(self.dialect.partial_sum.format, scores)) if i else scores
            sums = ["\n+ ".join([score, *(g[i] if g[i:] else [])]) for score, g in zip(scores, groups, strict=True)]
            scores = self._step("score", sums, cells if groups[0][i + 1 :] else ())
        if (divisor := rule.divisor(len(routings))) > 1:
            return [f"{score} / {divisor}" for score in scores]
        if rule.link in ("identity", "exp"):
            return [f"EXP({score})" if rule.link == "exp" else score for score in scores]
        # The logistic function is the softmax of zero and the score.
        every = [double(0.0), *scores] if rule.link == "logistic" else scores
        (top,) = self._step("largest", [call(self.dialect.greatest, every)], tuple(scores))
        powers = [case([(f"{s} - {top} < {LEAST_EXPONENT}", double(0.0)), ("", f"EXP({s} - {top})")]) for s in every]
        odds = self._step("odds", powers)
        (whole,) = self._step("total", [total(odds)], tuple(odds))
        return [f"{part} / {whole}" for part in odds]

    def choose(self, values: list[str]) -> tuple[str, list[str]]:
        """The position of the likeliest or cheapest class, and the probabilities."""
        merits = shares = self._step("probability", values)
        if self.model.costs is not None:
            merits = self._step("merit", merits_of(self.model, self.dialect, shares), tuple(shares))
        best = least_merit(self.dialect, merits)
        (bar,) = self._step("bar", [best], tuple(dict.fromkeys(shares + merits)))
        return first_reaching(merits, bar), shares

    def _step(self, stem: str, values: list[str], kept: tuple[str, ...] = ()) -> list[str]:
        columns = {f"{self.own}{stem}_{len(self.steps) + 1}_{k}": value for k, value in enumerate(values)}
        self.steps.append(Step(columns, kept))
        return list(columns)
