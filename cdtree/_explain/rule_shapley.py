"""Exact Shapley values of a rule list.

In the game, a test on a column outside the coalition passes the share of the training rows that it passed. Let each
column join with probability t. A column's value is the integral over t of the mean difference that its joining makes,
which is a polynomial. The rules are folded from the last to the first. The running result has an axis (out, in) for
each *open* column, which both a folded rule and an earlier one test, so the work doubles with each of those.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._explain.quadrature import quadrature
from cdtree._tree.rule_list import rule_conditions

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tree.data import ModelData

MAX_NUMBERS = 2**25  # in the running result of one row
NUMBERS_PER_PART = 2**18


def rule_shap_values(model: ModelData, columns: list[NDArray[Any]]) -> NDArray[np.float64]:
    """[row, column, class]. Rows that meet the same conditions are worked out once."""
    rules = [rule_conditions(tree, model.schema.features) for tree in model.trees]
    values = np.zeros((len(columns[0]), len(columns), model.n_scores))
    tested = [(number, column) for number, rule in enumerate(rules) for column in rule]
    if not tested or not len(values):
        return values
    first = {column: number for number, column in reversed(tested)}
    last = {column: number for number, column in tested}
    n_open = max(sum(first[j] <= number <= last[j] for j in first) for number in range(len(rules)))
    size = 2**n_open * (len(first) + 1) // 2 * (len(first) + 1) * model.n_scores
    if size > MAX_NUMBERS:
        raise ValueError(
            f"shap_values() is exact, and its work doubles with each column that rules share. With {n_open} at once, "
            "this list is too large for it. Use explain(row), or fit with a smaller max_conditions."
        )
    passes = np.column_stack([rules[number][column].holds(columns[column]) for number, column in tested])
    patterns, pattern_of = np.unique(passes, axis=0, return_inverse=True)
    parts = np.array_split(patterns, min(len(patterns) * size // NUMBERS_PER_PART + 1, len(patterns)))
    credits = [_fold(model, dict(zip(tested, part.T, strict=True)), first) for part in parts]
    for column in first:
        values[:, column] = np.concatenate([part[column] for part in credits])[pattern_of.ravel()]
    return values


def _fold(model: ModelData, passes: dict[tuple[int, int], Any], first: dict[int, int]) -> dict[int, Any]:
    """Each column's [row, class]. `passes` is by rule and column, and `first` has the first rule of each column."""
    t, weights = quadrature((len(first) + 1) // 2)
    # [open columns..., the value and then each closed column's difference, class, point, row]
    result = np.tile(model.trees[-1].value[-1][None, :, None, None], (1, 1, len(t), 1))
    opened: list[int] = []
    closed: list[int] = []
    for number in range(model.n_trees - 2, -1, -1):
        tree = model.trees[number]
        shares, own = tree.weight[2::2] / tree.weight[:-1:2], sorted(set(tree.feature.tolist()))
        opened = [column for column in own if column not in opened] + opened
        fires: Any = 1.0
        for column in own:
            factor = np.stack(np.broadcast_arrays(shares[tree.feature == column].prod(), passes[number, column]))
            fires = fires * factor.reshape([2 if j == column else 1 for j in opened] + [1, 1, 1, -1])
        result = result * (1 - fires)
        result[..., :1, :, :, :] += fires * tree.value[-1][:, None, None]
        for column in [column for column in own if first[column] == number]:
            absent, present = np.moveaxis(result, opened.index(column), 0)
            change = present - absent
            result = np.concatenate([absent + t[:, None] * change, change[..., :1, :, :, :]], axis=-4)
            opened.remove(column)
            closed.append(column)
    # Not by einsum, which fuses multiplying with adding on some processors, and so rounds differently.
    integrals: Any = sum(result[1:, :, point] * weight for point, weight in enumerate(weights))
    return dict(zip(closed, integrals.transpose(0, 2, 1), strict=True))
