"""Turns the shapes that the search found into trees, with the counts of the real rows, and chooses a size."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import entr

from cdtree._core.base.table import Table
from cdtree._core.predict.router import Router
from cdtree._core.prune.flat import sum_upwards
from cdtree._fit.pruning import subtree
from cdtree._fit.small.binned import BinnedLesson, bin_lesson
from cdtree._fit.small.order import put_in_order, required_order
from cdtree._fit.small.search import Limits, Shape, find_shapes
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._fit.small.lesson import Lesson

    Floats = NDArray[np.float64]

TEACHER_ROWS = 4  # A leaf's value is that of its real rows and of this many with the teachers' mean.
LEAST_PROBABILITY = 1e-6
# A leaf must lower the loss by what one would gain from noise: this many times a row's variance, from the real rows
# and from the teachers' errors.
REAL_NOISE, TAUGHT_NOISE = 12.0, 0.4
# With this many rows, a leaf needs this many real ones, times the share of the loss that the booster could not remove.
MANY_ROWS, NOISY_LEAF_ROWS = 2000, 10
# In log-likelihood: what a split gains on its own rows by chance, and what the booster must lead by to be better.
OPTIMISM, LEAST_EVIDENCE = 5.0, 3.0


class Sizes(NamedTuple):
    trees: list[Tree]  # by leaves, less one; ready for `training.in_user_units`
    chosen: int


def auto_min_leaf(lesson: Lesson) -> int:
    """In a noisy table a leaf of a few rows is luck, but where the columns settle the target it is a real exception."""
    if lesson.skill is None or lesson.n_real < MANY_ROWS:
        return 1
    return max(round(NOISY_LEAF_ROWS * min(lesson.skill.loss, 1)), 1)


def grow_small_trees(lesson: Lesson, limits: Limits, on_pass: Callable[[], object] = int) -> Sizes:
    binned = bin_lesson(lesson)
    found = find_shapes(binned, lesson.training.n_classes, limits, on_pass)
    price = found.noise * (REAL_NOISE + TAUGHT_NOISE * len(lesson.weights) / lesson.n_real) + 1e-6 * found.losses[0]
    trees = [_fill(shape, lesson, binned, limits.directions) for shape in found.shapes]
    chosen = int(np.argmin(found.losses + price * np.arange(len(found.losses))))
    return Sizes(trees, next((i for i in range(chosen) if _rivals_teacher(trees[i], lesson)), chosen))


def _rivals_teacher(tree: Tree, lesson: Lesson) -> bool:
    """Whether the tree, allowing for its optimism, is as good as the booster was on held-out rows. More leaves could
    then only copy the teachers' errors. One held-out part is too rough a guide to judge any tree but a single leaf."""
    skill, leaves, n_splits = lesson.skill, tree.n_children == 0, tree.n_leaves - 1
    if skill is None or (n_splits and not skill.is_cross_validated):
        return False
    if lesson.training.n_classes:
        losses = entr(tree.value).sum(axis=1) * tree.weight
        own, root = losses[leaves].sum() / tree.weight[0], losses[0] / tree.weight[0]
        nats = own - skill.loss * root
    else:
        nats = math.log(max(1 - training_score(tree), 1e-30) / max(skill.loss, 1e-30)) / 2
    return nats * skill.n_rows + OPTIMISM * n_splits < LEAST_EVIDENCE


def training_score(tree: Tree) -> float:
    """Accuracy, or the R² of the leaves' own means."""
    leaves = np.flatnonzero(tree.n_children == 0)
    if tree.observed is not None:
        return float(tree.observed[leaves, tree.value[leaves].argmax(axis=1)].sum() / tree.observed[0].sum())
    return float(tree.gain.sum() / (tree.impurity[0] * tree.weight[0])) if tree.impurity[0] else 1.0


def _fill(shape: Shape | None, lesson: Lesson, binned: BinnedLesson, directions: NDArray[np.int8]) -> Tree:
    training, nodes = lesson.training, [shape]
    for node in nodes:  # which grows
        nodes += node[1:] if node else ()
    tree = _outline(nodes, binned)
    router, n_nodes = Router(tree, training.schema.features), len(nodes)
    real, taught = router.find(Table(training.encoded)), router.find(Table(lesson.columns))

    def sums(ends: NDArray[np.intp], *columns: Any) -> Floats:
        totals = np.column_stack([np.bincount(ends, column, n_nodes) for column in columns]).astype(np.float64)
        sum_upwards(tree.first_child, tree.n_children, totals)
        return totals

    n_rows, weight = sums(real, None, training.weights).T
    teacher = sums(taught, *lesson.teacher.T * lesson.weights, lesson.weights)
    teacher = (teacher[:, :-1] + 1e-9 * teacher[0, :-1] / teacher[0, -1]) / (teacher[:, -1:] + 1e-9)
    observed, totals = None, np.empty(0)
    if training.n_classes:
        cells = real * training.n_classes + training.target
        totals = np.bincount(cells, training.weights, teacher.size).reshape(teacher.shape).astype(np.float64)
        observed = training.count_classes(real, n_nodes)
        observed = observed[:, slice(None) if training.present is None else training.present] / training.weight_unit
        observed = np.ascontiguousarray(observed)
        for counts in totals, observed:
            sum_upwards(tree.first_child, tree.n_children, counts)
        impurity = 1 - ((totals / weight[:, None]) ** 2).sum(axis=1)
    else:
        target = (training.target - lesson.centre) / lesson.unit
        weighted = target if training.weights is None else target * training.weights
        totals, squares = np.hsplit(sums(real, weighted, weighted * target), 2)
        impurity = (squares[:, 0] / weight - (totals[:, 0] / weight) ** 2) * lesson.unit**2
    prior = TEACHER_ROWS * weight[0] / n_rows[0]
    value = (totals + prior * teacher) / (weight[:, None] + prior)
    if training.n_classes:
        value = (value + LEAST_PROBABILITY) / (value + LEAST_PROBABILITY).sum(axis=1, keepdims=True)
    else:
        value = value * lesson.unit + lesson.centre

    impurity, inner = np.maximum(impurity, 0), np.flatnonzero(tree.n_children)
    lost, first = impurity * weight, tree.first_child[inner]
    gain = np.maximum(lost[inner] - lost[first] - lost[first + 1], 0)
    # In a column that had no missing values, one takes the branch with the most real rows.
    sizes = weight if observed is None else observed.sum(axis=1)
    for i, column, child in zip(inner, tree.feature, first, strict=True):
        if (node := nodes[i]) and column not in binned.with_missing:
            tree.fallback[i] = side = int(sizes[child + 1] > sizes[child])
            nodes[i] = node._replace(split=node.split._replace(goes_right=node.split.goes_right[:-1] + bytes([side])))
    tree = tree._replace(
        n_rows=n_rows.astype(np.int32),
        weight=weight.copy(),
        impurity=impurity,
        value=value,
        gain=gain,
        observed=observed,
    )
    return _obey(tree, nodes, directions) if directions[tree.feature].any() else tree


def _outline(nodes: list[Shape | None], binned: BinnedLesson) -> Tree:
    """The tests alone, for nodes in breadth-first order."""
    splits, is_inner = [node.split for node in nodes if node], np.array([node is not None for node in nodes])
    thresholds: list[float] = []
    listed: list[Any] = []
    branches: list[Any] = []
    for split in splits:
        edges, goes_right = binned.described[split.column].thresholds, np.frombuffer(split.goes_right, np.uint8)[:-1]
        thresholds.append(0 if edges is None else np.append(edges, np.inf)[np.count_nonzero(goes_right == 0) - 1])
        listed.append(binned.levels[split.column] if edges is None else [])
        branches.append(goes_right if edges is None else [])
    fallback = np.full(len(nodes), NO_BRANCH, np.int32)
    fallback[is_inner] = [split.goes_right[-1] for split in splits]

    def whole(values: Any) -> NDArray[np.int32]:
        return np.array(values, np.int32)

    return Tree(
        first_child=whole((2 * is_inner.cumsum() - 1) * is_inner),
        n_children=whole(2 * is_inner),
        fallback=fallback,
        n_rows=whole(is_inner),
        weight=np.ones(len(nodes)),
        impurity=np.zeros(len(nodes)),
        value=np.zeros((len(nodes), 1)),
        test_start=whole(np.append(0, is_inner.cumsum())),
        feature=whole([split.column for split in splits]),
        threshold=np.array(thresholds, np.float64),
        otherwise=whole(np.where([len(levels) for levels in listed], fallback[is_inner], 1)),
        gain=np.zeros(len(splits)),
        level_start=whole(np.cumsum([0, *map(len, listed)])),
        levels=whole(np.concatenate([[], *listed])),
        branches=whole(np.concatenate([[], *branches])),
    )


def _obey(tree: Tree, nodes: list[Shape | None], directions: NDArray[np.int8]) -> Tree:
    """The tree under its monotonic constraints, without any split whose leaves have all become equal."""
    splits = {i: node.split for i, node in enumerate(nodes) if node}
    regions = {split.column: np.ones((len(nodes), len(split.goes_right)), bool) for split in splits.values()}
    for i, split in splits.items():
        children = slice(tree.first_child[i], tree.first_child[i] + 2)
        for region in regions.values():
            region[children] = region[i]
        regions[split.column][children] &= np.frombuffer(split.goes_right, np.uint8) == [[0], [1]]
    leaves, value = tree.n_children == 0, tree.value.copy()
    order = required_order({j: region[leaves] for j, region in regions.items()}, directions)
    value[leaves, -1] = put_in_order(value[leaves, -1], tree.weight[leaves], order)
    keep = np.zeros(len(nodes), bool)
    for i in reversed(splits):
        a = tree.first_child[i]
        keep[i] = keep[a] or keep[a + 1] or value[a, -1] != value[a + 1, -1]
        value[i, -1] = value[i, -1] if keep[i] else value[a, -1]
    if value.shape[1] == 2:
        value[:, 0] = 1 - value[:, 1]
    return subtree(tree._replace(value=value), keep)
