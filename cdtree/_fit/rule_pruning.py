"""Turns a tree's leaves into an ordered list of rules, and removes what the list can do without."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._tree.conditions import Condition
from cdtree._tree.rule_list import both, branch_condition

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

Premise = dict[int, Condition]  # by column
PRICE = 0.0002  # the share of the rows' weight that a condition must save
N_DEFAULTS = 2  # the classes that are tried as the default


class Rows(NamedTuple):
    features: Sequence[Feature]
    columns: Sequence[NDArray[Any]]
    merits: NDArray[np.float64]  # [row, class]: the share of all weight that this answer gets right
    with_missing: Sequence[int]  # the columns that had missing values; in the others, those meet no condition

    def meeting(self, premise: Premise) -> NDArray[np.bool_]:
        meets = np.ones(len(self.columns[0]), bool)
        for column, condition in premise.items():
            meets &= condition.holds(self.columns[column])
        return meets


def best_list(trees: Sequence[Tree], rows: Rows, max_conditions: int) -> list[Premise]:
    """The best list that any of the trees prunes to, without its default."""
    found = []
    for tree in trees:
        rules = _leaf_rules(tree, rows)
        sizes = np.bincount([answer for _, answer in rules], [len(premise) for premise, _ in rules])
        for default in np.argsort(-sizes, kind="stable")[:N_DEFAULTS].tolist():
            found.append(_prune([_Rule(*rule, rows) for rule in rules if rule[0]], default, rows, max_conditions))
    return max(found, key=lambda pair: pair[0])[1]


def _leaf_rules(tree: Tree, rows: Rows) -> list[tuple[Premise, int]]:
    """A rule and its class for each largest subtree that has one answer, the most confident first."""
    premises: dict[int, Premise] = {0: {}}
    for node in np.flatnonzero(tree.n_children).tolist():
        column, above = int(tree.feature[tree.test_start[node]]), premises[node]
        for branch in (0, 1):
            condition = branch_condition(tree, node, branch, rows.features[column])
            condition = condition._replace(missing=condition.missing and column in rows.with_missing)
            premises[int(tree.first_child[node]) + branch] = above | {column: both(above.get(column), condition)}
    totals = {node: rows.meeting(premise) @ rows.merits for node, premise in premises.items()}
    is_leaf = tree.n_children == 0
    for node in np.flatnonzero(tree.n_children)[::-1].tolist():
        left, right = tree.first_child[node] + np.arange(2)
        if is_leaf[left] and is_leaf[right] and totals[left].argmax() == totals[right].argmax():
            is_leaf[[node, left, right]] = True, False, False
    leaves = [node for node in np.flatnonzero(is_leaf).tolist() if totals[node].any()]
    leaves.sort(key=lambda node: -totals[node].max() / totals[node].sum())
    return [(premises[node], int(totals[node].argmax())) for node in leaves]


class _Rule:
    def __init__(self, premise: Premise, answer: int, rows: Rows) -> None:
        self.premise, self.answer = dict(premise), answer
        self._fails = {column: ~condition.holds(rows.columns[column]) for column, condition in premise.items()}
        self._index()

    def drop(self, column: int) -> None:
        del self.premise[column], self._fails[column]
        self._index()

    def _index(self) -> None:
        """The rows that it covers, and those that each condition alone keeps out."""
        n_failed = np.sum(list(self._fails.values()), axis=0, dtype=np.int16)
        self.covered, is_near = np.flatnonzero(n_failed == 0), n_failed == 1
        self.kept_out = {column: np.flatnonzero(fails & is_near) for column, fails in self._fails.items()}


def _prune(rules: list[_Rule], default: int, rows: Rows, max_conditions: int) -> tuple[float, list[Premise]]:
    """Removes the rule or condition that saves least for its size, until the rest fit and pay their price.

    Returns the list's merit, less the price of its conditions, and the list.
    """
    by_class, every = np.ascontiguousarray(rows.merits.T), np.arange(len(rows.merits))
    while True:
        # Each row's deciding rule, its merit, and its merit without that rule.
        first, merit, spare = np.full(len(every), len(rules)), by_class[default].copy(), by_class[default].copy()
        for number, rule in reversed(list(enumerate(rules))):
            at = rule.covered
            spare[at], merit[at], first[at] = merit[at], by_class[rule.answer][at], number
        savings = np.bincount(first, merit - spare, len(rules))
        moves = []
        for number, rule in enumerate(rules):
            moves.append((savings[number] / len(rule.premise), -len(rule.premise), -number, -1))
            for column, near in rule.kept_out.items() if len(rule.premise) > 1 else ():
                at = near[first[near] > number]
                moves.append(((merit[at] - by_class[rule.answer][at]).sum(), -1, -number, column))
        size = sum(len(rule.premise) for rule in rules)
        if not moves or (size <= max_conditions and min(moves)[0] >= PRICE):
            return merit.sum() - PRICE * size, [rule.premise for rule in rules]
        _, _, place, column = min(moves)
        if column < 0:
            del rules[-place]
        else:
            rules[-place].drop(column)
