"""Fits a rule list: small trees learn from a teacher, their leaves are pruned to a list, and the list becomes trees."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._fit.rule_pruning import Premise, Rows, best_list
from cdtree._fit.small.search import Limits
from cdtree._fit.small.trees import LEAST_PROBABILITY, grow_small_trees
from cdtree._tree.rule_list import FAILS, PASSES, chain_shape
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from numpy.typing import NDArray

    from cdtree._fit.small.lesson import Lesson
    from cdtree._fit.training import Training
    from cdtree._tree.conditions import Condition

# A rule's probabilities are those of its real rows and of this many with the teachers' mean. Rules are chosen for being
# pure, so their own rows overstate them.
TEACHER_ROWS = 100
LEAST_LEAVES, MOST_LEAVES = 32, 128  # of the largest tree, which otherwise has a leaf for each condition allowed
TREE_SIZES = (0.25, 0.5, 0.75, 1)  # the trees that are pruned to lists, as shares of the largest


def fit_rule_list(lesson: Lesson, max_conditions: int, on_pass: Callable[[], object]) -> tuple[Tree, ...]:
    training, features = lesson.training, lesson.schema.features
    merits = lesson.targets * (lesson.weights / lesson.weights.sum())[:, None]
    rows = Rows(features, lesson.columns, merits, training.columns_with_missing())
    n_leaves = min(max(max_conditions, LEAST_LEAVES), MOST_LEAVES) if training.n_classes > 1 else 1
    trees, chosen = grow_small_trees(lesson, Limits(n_leaves, n_leaves, 1, np.zeros(len(features), np.int8)), on_pass)
    if not chosen:  # no split does better than chance
        return _as_trees([], rows, lesson)
    sizes = sorted({math.ceil(share * len(trees)) for share in TREE_SIZES})
    return _as_trees(best_list([trees[size - 1] for size in sizes], rows, max_conditions), rows, lesson)


def _as_trees(premises: list[Premise], rows: Rows, lesson: Lesson) -> tuple[Tree, ...]:
    """The rules that decide some training row. The one that decides all that are left becomes the default."""
    training, rules = lesson.training, []
    real = rows._replace(columns=training.columns())
    weights = np.ones(training.n_rows) if training.weights is None else training.weights / training.weights.mean()
    left, left_taught = np.ones(training.n_rows, bool), np.ones(len(lesson.weights), bool)
    for premise in [*premises, {}]:
        decided = left & real.meeting(premise)
        if not decided.any():
            continue
        kept = {} if np.array_equal(decided, left) else premise
        taught = left_taught & rows.meeting(kept)
        teacher = (lesson.weights * taught) @ lesson.teacher
        totals = np.bincount(training.target, weights * decided, training.n_classes)
        totals += TEACHER_ROWS * teacher / (teacher.sum() or 1)
        value = training.with_all_classes(totals[None] / totals.sum())[0] + LEAST_PROBABILITY
        rules.append((kept, left, value / value.sum()))
        left, left_taught = left & ~decided, left_taught & ~taught
    trees: list[Tree] = []
    for premise, reaching, value in reversed(rules):
        trees.append(_chain(premise, reaching, value, trees[-1].value[0] if trees else value, real, training))
    return tuple(reversed(trees))


class _Test(NamedTuple):
    column: int
    condition: Condition
    threshold: float = 0.0
    otherwise: int = FAILS
    levels: tuple[int, ...] = ()


def _tests(column: int, condition: Condition) -> Iterator[_Test]:
    """An interval takes two."""
    if condition.levels:
        yield _Test(
            column, condition, levels=tuple(sorted(map(condition.feature.codes().__getitem__, condition.levels)))
        )
    elif condition.levels is not None:
        yield _Test(column, condition, math.inf, PASSES)
    if condition.low is not None:
        yield _Test(column, condition._replace(high=None), condition.low, PASSES)
    if condition.high is not None:
        yield _Test(column, condition._replace(low=None), condition.high, FAILS)


def _chain(
    premise: Premise,
    reaching: NDArray[np.bool_],
    value: NDArray[Any],
    rest: NDArray[Any],
    rows: Rows,
    training: Training,
) -> Tree:
    """One rule's tree. `rest` is the mean prediction for the rows that it leaves."""
    tests = [test for column, condition in premise.items() for test in _tests(column, condition)]
    members = [reaching]
    for test in tests:
        passes = test.condition.holds(rows.columns[test.column])
        members += [members[-1] & ~passes, members[-1] & passes]
    n_rows = np.count_nonzero(members, axis=1)
    weight = (n_rows if training.weights is None else np.array(members) @ training.weights) * training.weight_unit
    fired = np.zeros(len(members))
    fired[::2] = weight[-1] / weight[::2]
    values = np.outer(np.minimum(fired, 1), value) + np.outer(np.maximum(1 - fired, 0), rest)
    spreads = [weight[side::2] * ((values[side::2] - values[:-1:2]) ** 2).sum(axis=1) for side in (1, 2)]
    fallback = np.full(len(members), NO_BRANCH, np.int32)
    fallback[:-1:2] = [PASSES if test.condition.missing else FAILS for test in tests]
    levels = np.array([code for test in tests for code in test.levels], np.int32)
    return Tree(
        **chain_shape(len(tests)),
        fallback=fallback,
        n_rows=n_rows.astype(np.int32),
        weight=weight.astype(np.float64),
        impurity=(values * np.abs(1 - values)).sum(axis=1),
        value=values,
        feature=np.array([test.column for test in tests], np.int32),
        threshold=np.array([test.threshold for test in tests], np.float64),
        otherwise=np.array([test.otherwise for test in tests], np.int32),
        gain=spreads[0] + spreads[1],
        level_start=np.cumsum([0, *(len(test.levels) for test in tests)], dtype=np.int32),
        levels=levels,
        branches=np.full(len(levels), PASSES, np.int32),
        observed=np.array([training.count_classes(member.astype(np.intp), 2)[1] for member in members]),
    )
