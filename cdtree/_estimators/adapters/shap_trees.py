"""A model in the form that SHAP's `TreeExplainer` reads: binary trees of thresholds, whose values add up.

A category test becomes several cuts on `level_numbers`, with a copy of a branch for each run of levels that takes it.
The copies share the branch's weight. SHAP treats all the tests of one column on a path as one, so the Shapley values
are those of the original tree.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._estimators.adapters.tree_view import LEAF, UNDEFINED, is_plain_cut, level_numbers, level_runs
from cdtree._tables.containers import is_sparse
from cdtree._tables.reading import Reader

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

MAX_ADDED_NODES = 2_000_000
LEAST_SHARE = 1e-12  # for a branch that no training row took: SHAP divides by shares

# One node of a graph in which cuts may share children. `share` is the left child's part of the node's weight.
_CUT = np.dtype(
    [("left", "i4"), ("right", "i4"), ("missing_left", "?"), ("feature", "i4"), ("threshold", "f8"), ("share", "f8")]
)


def to_shap(model: ModelData, assume_complete: bool) -> dict[str, Any]:
    if model.is_rule_list:
        raise ValueError("SHAP's TreeExplainer cannot follow a rule list. Use shap_values(X).")
    features = model.schema.features
    numbers = [level_numbers(feature) for feature in features]
    room = MAX_ADDED_NODES
    trees = []
    for t, tree in enumerate(model.trees):
        room += len(tree.weight)
        nodes, arrays = _unfold(_as_cuts(tree, features, numbers, assume_complete), room)
        room -= len(nodes)
        # SHAP works out the inner nodes' values from the leaves'.
        values = np.zeros((len(nodes), model.n_scores))
        values[:, model.rule.scores_fed(t, model.tree_width)] = tree.value[
            np.where(arrays["children_left"] == LEAF, nodes, 0)
        ]
        arrays["node_sample_weight"] *= tree.weight[0]
        trees.append(arrays | {"values": values / model.rule.divisor(len(model.trees))})
    if model.rule.combine == "sum":
        trees[0]["values"] += model.rule.offset
        return {"trees": trees, "input_dtype": np.float64, "tree_output": "raw_value"}
    if model.classes is None:
        return {"trees": trees, "input_dtype": np.float64, "tree_output": "raw_value", "objective": "squared_error"}
    return {"trees": trees, "input_dtype": np.float64, "tree_output": "probability"}


def shap_input(reader: Reader, X: Any) -> NDArray[np.float64]:
    """Columns that the model does not need are read too if they can be, since SHAP's plots show their values."""
    X = X.toarray() if is_sparse(X) else X
    try:
        encoded = Reader(reader.schema, reader.owner).read(X)
    except (TypeError, ValueError):
        encoded = reader.read(X)
    matrix = np.array(encoded, np.float64) if isinstance(encoded, np.ndarray) else np.array(encoded, np.float64).T
    for column, feature in zip(matrix.T, reader.schema.features, strict=True):
        if feature.levels:
            known = ~np.isnan(column)
            column[known] = level_numbers(feature)[column[known].astype(np.intp)]
    return matrix


def _as_cuts(
    tree: Tree, features: tuple[Feature, ...], numbers: list[NDArray[np.float64]], assume_complete: bool
) -> NDArray[np.void]:
    """The tree's nodes under their own numbers, and then the further cuts that its category tests need."""
    splits = np.flatnonzero(tree.n_children)
    tests, first, missing = tree.test_start[splits], tree.first_child[splits], tree.missing_branches()[splits]
    if (missing < 0).any() and not assume_complete:
        raise ValueError(
            f"SHAP sends all missing values to one child, and this tree's test on column "
            f"{features[tree.feature[tests[missing.argmin()]]].name!r} does not. If the rows to explain have no "
            "missing values or unseen categories, pass assume_complete=True. Otherwise fit with missing='learn' or "
            "missing='mode'. The estimator's own shap_values(X) has no such limit."
        )
    weights = np.maximum(tree.weight / tree.weight[tree.parents()], LEAST_SHARE)
    on_levels = ~is_plain_cut(tree, tests, features)

    cuts = np.full(len(weights), np.array((LEAF, LEAF, False, UNDEFINED, UNDEFINED, 0), _CUT))
    plain, high = ~on_levels, tree.otherwise[tests[~on_levels]]
    left, right = first[plain] + 1 - high, first[plain] + high
    columns = (left, right, missing[plain] != high, tree.feature[tests[plain]], tree.threshold[tests[plain]])
    cuts[splits[plain]] = np.rec.fromarrays([*columns, weights[left] / (weights[left] + weights[right])], _CUT)

    further: list[tuple[Any, ...]] = []
    for i in np.flatnonzero(on_levels):
        j = tree.feature[tests[i]]
        branches, thresholds = level_runs(tree, tests[i], numbers[j], missing[i])
        if min(branches) < 0:
            raise ValueError(
                f"SHAP needs a child for each category, and this tree treats some of column {features[j].name!r} as "
                "missing values, which do not all go to one child. Fit with missing='learn' or missing='mode', "
                "or call the estimator's own shap_values(X)."
            )
        if missing[i] >= 0 and missing[i] not in branches:
            branches, thresholds = [*branches, int(missing[i])], [*thresholds, np.inf]
        if len(branches) == 1:  # every row takes one branch, but a node needs two
            branches, thresholds = branches * 2, [np.inf]
        copies = Counter(branches)
        runs = [(first[i] + b, weights[first[i] + b] / copies[b], b == missing[i]) for b in branches]
        # Join neighbours in pairs, so that the depth grows with the logarithm of the runs.
        while thresholds:
            joined = []
            for (a, weight_a, missing_a), (b, weight_b, missing_b), at in zip(
                runs[::2], runs[1::2], thresholds[::2], strict=False
            ):
                joined.append((len(cuts) + len(further), weight_a + weight_b, missing_a or missing_b))
                further.append((a, b, missing_a, j, at, weight_a / (weight_a + weight_b)))
            runs, thresholds = joined + runs[2 * len(joined) :], thresholds[1::2]
        cuts[splits[i]] = further.pop()
        if len(further) > MAX_ADDED_NODES:
            raise _too_large()
    return np.concatenate([cuts, np.array(further, _CUT)])


def _unfold(cuts: NDArray[np.void], limit: int) -> tuple[NDArray[np.int32], dict[str, NDArray[Any]]]:
    """Copy shared children, a layer at a time. Gives the cut that each node is a copy of, and SHAP's arrays."""
    layers, weights, size = [np.zeros(1, np.int32)], [np.ones(1)], 1
    while (inner := cuts["left"][layers[-1]] != LEAF).any():
        parents = cuts[layers[-1][inner]]
        size += 2 * len(parents)
        if size > limit:
            raise _too_large()
        layers.append(np.column_stack([parents["left"], parents["right"]]).ravel())
        weights.append((weights[-1][inner, None] * np.column_stack([parents["share"], 1 - parents["share"]])).ravel())
    nodes = np.concatenate(layers)
    copied = cuts[nodes]
    inner = copied["left"] != LEAF
    right = np.where(inner, 2 * np.cumsum(inner), LEAF)
    return nodes, {
        "children_left": right - inner,
        "children_right": right,
        "children_default": right - copied["missing_left"],
        "features": copied["feature"].copy(),
        "thresholds": copied["threshold"].copy(),
        "node_sample_weight": np.concatenate(weights),
    }


def _too_large() -> ValueError:
    return ValueError(
        f"SHAP has only thresholds, and this model's category tests would need over {MAX_ADDED_NODES:,} more nodes "
        "as thresholds. Limit max_depth, encode the columns that have many categories as numbers, or call the "
        "estimator's own shap_values(X)."
    )
