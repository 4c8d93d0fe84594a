"""The tree as plain data that is strict JSON, and enough to predict from. docs/guide/reading.md gives the layout."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._explain.thresholds import format_moment
from cdtree._explain.wording import Wording
from cdtree._tree.output_rule import MEAN
from cdtree._tree.tree import BLEND

if TYPE_CHECKING:
    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature


def to_dict(model: ModelData) -> dict[str, Any]:
    about = {
        "columns": [
            {"name": feature.name, "kind": feature.kind}
            | ({"categories": list(map(_plain, feature.levels))} if feature.is_categorical else {})
            for feature in model.schema.features
        ],
        "classes": model.plain_classes,
        "costs": None if model.costs is None else model.costs.tolist(),
    }
    if model.is_rule_list:
        rules = [model.replace(trees=[tree], rule=MEAN) for tree in model.trees]
        return about | {"rules": [{"nodes": _nodes(rule, _answers(rule))} for rule in rules]}
    if not model.is_summed:
        return about | {"nodes": _nodes(model, _answers(model))}
    rule, scores = model.rule, list(range(model.n_scores))
    trees = [
        {
            "scores": scores[rule.scores_fed(number, model.tree_width)],
            "nodes": _nodes(model.replace(trees=[tree]), [{"values": values} for values in tree.value.tolist()]),
        }
        for number, tree in enumerate(model.trees)
    ]
    return about | {"source": model.owner, "offset": list(map(float, rule.offset)), "link": rule.link, "trees": trees}


def _answers(model: ModelData) -> list[dict[str, Any]]:
    """What each node of the only tree predicts."""
    records = [{"prediction": answer} for answer in model.answers.tolist()]
    for key, values in {"probabilities": model.tree.value, "observed": model.tree.observed}.items():
        if model.classes is not None and values is not None:
            blocks = [block.tolist() for block in model.by_output(values)]
            for record, *outputs in zip(records, *blocks, strict=True):
                record[key] = outputs if len(outputs) > 1 else outputs[0]
    return records


def _nodes(model: ModelData, answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    words = Wording(model, None)
    tree = words.tree
    nodes = [
        {"id": node, **answer, "weight": weight, "n_rows": n_rows}
        for node, (answer, weight, n_rows) in enumerate(
            zip(answers, tree.weight.tolist(), tree.n_rows.tolist(), strict=True)
        )
    ]
    if not model.is_summed:
        for record, impurity in zip(nodes, tree.impurity.tolist(), strict=True):
            record["impurity"] = impurity if math.isfinite(impurity) else None  # a variance can overflow
    for node in np.flatnonzero(tree.n_children).tolist():
        record, children, fallback = nodes[node], list(words.children(node)), words.fallback[node]
        record["children"] = children
        record["tests"] = [_test(words, t, children) for t in range(words.test_start[node], words.test_start[node + 1])]
        record["if_missing"] = children[fallback] if fallback >= 0 else "blend" if fallback == BLEND else "stop"
    return nodes


def _test(words: Wording, test: int, children: list[int]) -> dict[str, Any]:
    feature, otherwise = words.features[words.feature[test]], words.otherwise[test]
    if not feature.levels:
        return {
            "column": feature.name,
            "threshold": _threshold(feature, words.threshold[test]),
            "at_most": children[1 - otherwise],
            "above": children[otherwise],
        }
    return {
        "column": feature.name,
        "categories": [[_plain(feature.levels[code]) for code in codes] for codes in words.listed(test, len(children))],
        "otherwise": children[otherwise] if otherwise >= 0 else None,
    }


def _threshold(feature: Feature, threshold: float) -> float | str:
    if not math.isfinite(threshold):
        return _plain(threshold)
    if feature.kind == "duration":
        whole = math.floor(threshold)
        seconds, microseconds = divmod(abs(whole), 1_000_000)
        return f"{'-' * (whole < 0)}PT{seconds}{f'.{microseconds:06}' if microseconds else ''}S"
    return format_moment(feature, threshold).replace(" ", "T") if feature.is_temporal else threshold


def _plain(value: Any) -> Any:
    """JSON has no infinity. These spellings read back through Python's `float` and JavaScript's `Number`."""
    return "Infinity" if value == math.inf else "-Infinity" if value == -math.inf else value
