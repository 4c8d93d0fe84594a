"""What each leaf predicts, beside what was observed among the new rows that reach it.

Scoring only tallies the rows. The conditions are put into words when `by_leaf` is read, as a tree may be large.
"""

from __future__ import annotations

import math
from html import escape
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from cdtree._base.public import public
from cdtree._evaluate.printing import align, amount, decimals, number, percent
from cdtree._explain.members import is_term
from cdtree._explain.rules import REPR_RULES, Rules
from cdtree._explain.wording import count, quote
from cdtree._tree.rule_list import rule_values

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from cdtree._model.model import Model
    from cdtree._tree.data import ModelData

MAX_HTML_LINES = 200
NEEDS_A_TREE = "by_leaf needs one of cdtree's trees or rule lists, or a pipeline or a search that ends in one."
_ADDED = ("rows", "weight", "share", "cases")
_WORDS = ("node", "prediction", "conditions")


class Tally(TypedDict):
    """The new rows by the node at which they end. It is plain data, as a report's pickle holds it."""

    model: Model
    output: int
    rows: NDArray[Any]
    weight: NDArray[Any] | None
    sums: NDArray[Any]  # [node, class]: the weight of each class; for regression, one column with the sum of y


def why_no_leaves(model: Model | None) -> str:
    """The message for a model that has no table of leaves, or "" if it has one."""
    if model is None:
        return NEEDS_A_TREE
    data = model._data
    if data.is_one_tree or is_term(data) or data.is_rule_list:
        return ""
    kind = "boosted model adds up" if data.is_summed else "forest averages"
    advice = "Use plot_calibration() to compare predicted and observed rates, or fit" if data.class_lists else "Fit"
    return (
        f"by_leaf needs one tree or a rule list, but this {kind} {count(data.n_trees, 'tree', 'trees')}, so no one "
        f"leaf gives a row's prediction. {advice} a single tree for a table of leaves."
    )


def _values(data: ModelData) -> NDArray[np.float64]:
    """What the model predicts for each number that `apply` can give."""
    return rule_values(data.trees) if data.is_rule_list else data.tree.value


def tally(
    model: Model, output: int, nodes: NDArray[Any], truth: NDArray[Any], weights: NDArray[Any] | None, n_classes: int
) -> Tally:
    n = len(_values(model._data))
    if n_classes:
        sums = np.bincount(nodes * n_classes + truth, weights, n * n_classes)
    else:
        sums = np.bincount(nodes, truth if weights is None else truth * weights, n)
    weight = None if weights is None else np.bincount(nodes, weights, n)
    return Tally(model=model, output=output, rows=np.bincount(nodes, None, n), weight=weight, sums=sums.reshape(n, -1))


@public
class LeafTable(list[dict[str, Any]]):
    """A dict for each leaf or rule, which `pandas.DataFrame`, `polars.DataFrame` and `csv.DictWriter` take as it is.

    `str` gives the whole table, and `repr` its first lines.
    """

    def __init__(self, tally: Tally | str, positive_class: Any = None, classes: list[Any] | None = None) -> None:
        if isinstance(tally, str):
            raise ValueError(tally)
        data, rows = tally["model"]._data, tally["rows"]
        weight = rows if tally["weight"] is None else tally["weight"]
        values = _values(data)[:, data.outputs[tally["output"]][0]]
        answers = data.decide(_values(data)).reshape(len(values), -1)[:, tally["output"]].tolist()
        columns = {label: k for k, label in enumerate(classes or ())}
        total = weight.sum()
        for node, conditions in _conditions(tally["model"], rows):
            k = columns[answers[node] if positive_class is None else positive_class] if classes else 0
            observed = tally["sums"][node, k].item()
            line = {"node": node, "conditions": conditions} | ({"prediction": answers[node]} if classes else {})
            line["rows"] = rows[node].item()
            line |= {} if tally["weight"] is None else {"weight": weight[node].item()}
            line["share"] = float(weight[node] / total)
            line |= {"cases": observed} if classes else {}
            line["predicted"] = float(values[node, k]) if k < values.shape[1] else 0.0
            line["observed"] = float(observed / weight[node]) if weight[node] else math.nan
            self.append(line)
        subject = "each line's prediction" if positive_class is None else quote(positive_class)
        self._title = f"Predicted and observed {f'rates of {subject}' if classes else 'values'}"
        self._title += "" if tally["weight"] is None else ", by weight"
        self._title += "; a row counts under the first rule that holds" if data.is_rule_list else ""

    def _cells(self, limit: int | None) -> list[list[str]]:
        """The headings, the lines, and the totals."""
        total: dict[str, Any] = {key: sum(line[key] for line in self) for key in self[0] if key in _ADDED}
        for key in ("predicted", "observed"):
            total[key] = sum(line[key] * line["share"] for line in self if line["share"])
        formats: dict[str, Any] = {"node": str, "rows": amount, "weight": amount, "share": percent, "cases": amount}
        formats |= {"predicted": percent, "observed": percent, "prediction": quote, "conditions": str}
        if "prediction" not in self[0]:
            predicted = [line["predicted"] for line in self]
            places = decimals(max(predicted) - min(predicted) or predicted[0] or total["observed"])
            formats |= dict.fromkeys(("predicted", "observed"), lambda value: number(value, places))
        keys = [key for key in formats if key in self[0]]
        lines = [*self[:limit], total | {"node": "all"}]
        return [keys, *([formats[key](line[key]) if key in line else "" for key in keys] for line in lines)]

    def _text(self, limit: int | None) -> str:
        cells = self._cells(limit)
        table = align(cells, tuple(j for j, key in enumerate(cells[0]) if key in _WORDS))
        return "\n\n".join(filter(None, [self._title, table, self._left_out(limit)]))

    def _left_out(self, limit: int | None) -> str:
        if limit is None or len(self) <= limit:
            return ""
        return f"The totals include {count(len(self) - limit, 'more line', 'more lines')}; print() shows all."

    def __str__(self) -> str:
        return self._text(None)

    def __repr__(self) -> str:
        return self._text(REPR_RULES)

    def _repr_html_(self) -> str:
        cells = self._cells(MAX_HTML_LINES)
        sides = ["left" if key in _WORDS else "right" for key in cells[0]]
        html = f"<table><caption>{escape(self._title)}. {self._left_out(MAX_HTML_LINES)}</caption>"
        for line in cells:
            tag = "th" if line is cells[0] else "td"
            pairs = zip(sides, map(escape, line), strict=True)
            html += (
                "<tr>" + "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in pairs) + "</tr>"
            )
        return html + "</table>"


def _conditions(model: Model, rows: NDArray[Any]) -> Iterator[tuple[int, str]]:
    """Every leaf, and then each test at which a new row stopped for want of a branch."""
    data = model._data
    leaves = [(line["node"], line["conditions"]) for line in model.rules().to_table()]
    if data.is_rule_list:
        yield from [*leaves[:-1], (leaves[-1][0], "OTHERWISE")]
        return
    yield from leaves
    tree = data.tree
    stops = (rows > 0) & (tree.n_children > 0)
    depths = tree.depths()
    for depth in np.unique(depths[stops]):
        # A node's conditions are those of the leaf that it would be if the tree were cut there.
        cut = tree._replace(n_children=np.where(depths == depth, np.int32(0), tree.n_children))
        for line in Rules(data.replace(trees=[cut]), model._predictor.reader).to_table():
            if stops[node := line["node"]]:
                column = quote(data.schema.features[tree.feature[tree.test_start[node]]].name)
                yield node, f"{line['conditions']} AND " * bool(node) + f"{column} is missing or has no branch"
