"""A rule list as trees: one for each rule, in order, and last a single leaf for the default.

A rule's tree is a chain. Test i is at node 2i; a row that fails it ends at node 2i + 1, and one that passes goes on to
node 2i + 2. So the rule *fires* for the rows that reach the last node. A tree's counts are of the training rows that
the earlier rules left, and a node's value is the list's mean prediction for those that reach it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._tree.conditions import Condition
from cdtree._tree.tree import NO_BRANCH

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

FAILS, PASSES = 0, 1  # the branches of a test


def chain_shape(n_tests: int) -> dict[str, NDArray[np.int32]]:
    """The fields of a rule's tree that its number of tests fixes."""
    nodes = np.arange(2 * n_tests + 1, dtype=np.int32)
    is_test = (nodes % 2 == 0) & (nodes < 2 * n_tests)
    return {
        "first_child": (nodes + 1) * is_test,
        "n_children": np.int32(2) * is_test,
        "test_start": np.append((nodes + 1) // 2, np.int32(n_tests)),
    }


def is_chain(tree: Tree) -> bool:
    """Whether a valid tree has a rule's shape, and passes or fails every row."""
    shape = chain_shape(len(tree.feature))
    return all(np.array_equal(getattr(tree, name), array) for name, array in shape.items()) and bool(
        (tree.fallback[:-1:2] > NO_BRANCH).all() and (tree.otherwise > NO_BRANCH).all()
    )


def when_fired(tree: Tree) -> Tree:
    """The rule's tree with values of 0 wherever it does not fire. A list predicts the first that are not 0."""
    value = np.zeros_like(tree.value)
    value[-1] = tree.value[-1]
    return tree._replace(value=value)


def rule_values(trees: Sequence[Tree]) -> NDArray[np.float64]:
    """The probabilities that each rule gives."""
    return np.array([tree.value[-1] for tree in trees])


def deciding_rules(trees: Sequence[Tree], ends: NDArray[np.intp]) -> NDArray[np.intp]:
    """The first rule that fires for each row, given the node at which it ends in each tree."""
    return (ends == [len(tree.weight) - 1 for tree in trees]).argmax(axis=1)


def branch_condition(tree: Tree, node: int, branch: int, feature: Feature) -> Condition:
    """What takes a row into one branch of a binary split. On categories, it lists those that do."""
    test, missing = int(tree.test_start[node]), bool(tree.fallback[node] == branch)
    if feature.is_categorical:
        codes, branches, otherwise = tree.listed_levels(test, len(feature.levels))
        by_code = np.full(len(feature.levels), otherwise)
        by_code[codes] = branches
        levels = tuple(feature.levels[code] for code in np.flatnonzero(by_code == branch))
        return Condition(feature, levels=levels, missing=missing)
    threshold = float(tree.threshold[test])
    if tree.otherwise[test] != branch:
        return Condition(feature, high=threshold, missing=missing)
    if threshold == math.inf:
        return Condition(feature, levels=(), missing=missing)
    return Condition(feature, low=threshold, missing=missing)


def both(first: Condition | None, second: Condition) -> Condition:
    """Two conditions on one column as one. Neither may be negated."""
    if first is None:
        return second
    feature, missing = second.feature, first.missing and second.missing
    if first.levels is not None or second.levels is not None:
        others = set(second.levels or ())
        return Condition(feature, levels=tuple(x for x in first.levels or () if x in others), missing=missing)
    low = max((x for x in (first.low, second.low) if x is not None), default=None)
    high = min((x for x in (first.high, second.high) if x is not None), default=None)
    return Condition(feature, low, high, missing=missing)


def rule_conditions(tree: Tree, features: Sequence[Feature]) -> dict[int, Condition]:
    """All that a rule asks of each column, in the shorter of its two forms."""
    conditions: dict[int, Condition] = {}
    for test, column in enumerate(tree.feature.tolist()):
        conditions[column] = both(conditions.get(column), branch_condition(tree, 2 * test, PASSES, features[column]))
    return {column: _shortest(condition) for column, condition in conditions.items()}


def _shortest(condition: Condition) -> Condition:
    feature = condition.feature
    given: set[Any] = set(condition.levels or ())
    if feature.kind == "ordered" or len(given) <= max(len(feature.levels) / 2, 2):
        return condition
    return condition._replace(levels=tuple(x for x in feature.levels if x not in given), negated=True)
