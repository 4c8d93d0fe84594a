"""The door for trees that the builder did not make. Each is checked in full, since the kernels trust its indices."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from cdtree._core.base.tree_check import shape_problem, tests_problem
from cdtree._tree.output_rule import FIRST, MEAN, Combine, Link
from cdtree._tree.rule_list import is_chain
from cdtree._tree.schema import CATEGORICAL_KINDS, TEMPORAL_KINDS
from cdtree._tree.tree import BLEND, Tree

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from cdtree._tree.data import ModelData

FLOAT_FIELDS = ("weight", "impurity", "value", "threshold", "gain", "observed")


class DamagedError(Exception):
    pass


def require(condition: Any, problem: str) -> None:
    if not (condition.all() if isinstance(condition, np.ndarray) else condition):
        raise DamagedError(problem)


def own_copy(tree: Tree) -> Tree:
    """A tree with the right types and lengths, whose arrays nobody else can change."""
    arrays: dict[str, Any] = {}
    for name, array in tree._asdict().items():
        dtype = np.float64 if name in FLOAT_FIELDS else np.int32
        arrays[name] = None if array is None else np.array(array).astype(dtype, "C", "same_kind")
    n_nodes, n_tests, n_levels = (arrays[name].size for name in ("weight", "feature", "levels"))
    shapes = dict.fromkeys(["first_child", "n_children", "fallback", "n_rows", "weight", "impurity"], (n_nodes,))
    shapes |= dict.fromkeys(["feature", "threshold", "otherwise", "gain"], (n_tests,))
    shapes |= {
        "test_start": (n_nodes + 1,),
        "level_start": (n_tests + 1,),
        "levels": (n_levels,),
        "branches": (n_levels,),
    }
    value, observed = arrays["value"], arrays["observed"]
    require(all(arrays[name].shape == shape for name, shape in shapes.items()), "its arrays differ in length")
    require(value.ndim == 2 and len(value) == n_nodes and value.size, "its values do not match its nodes")
    require(observed is None or observed.shape == value.shape, "its observed counts do not match its values")
    return Tree(**arrays)


def check_model(model: ModelData) -> None:
    require(model.trees, "it has no tree")
    require(len({tree.observed is None for tree in model.trees}) == 1, "only some of its trees have observed counts")
    for _ in checked_trees(model, model.trees):
        pass


def checked_trees(model: ModelData, trees: Iterable[Tree]) -> Iterator[Tree]:
    """Each of the model's trees, once it has passed. The model is valid if they come to an end."""
    features, n_classes, rule = model.schema.features, list(map(len, model.class_lists)), model.rule
    require(features, "it has no column")
    width, n_scores = model.tree_width, model.n_scores
    require(rule.combine in get_args(Combine) and rule.link in get_args(Link), "its output rule is unknown")
    if rule.combine == "mean":
        require(rule == MEAN and sum(n_classes) in (0, width), "its values do not match its classes")
    elif model.is_rule_list:
        require(rule == FIRST and n_classes == [width], "its values do not match its classes")
        require(
            [i for i, t in enumerate(model.trees) if not len(t.feature)] == [model.n_trees - 1], "it has no default"
        )
    else:
        n_predicted = {"logistic": [2] if n_scores == 1 else None, "softmax": [n_scores]}.get(rule.link, [])
        require(width in (1, n_scores) and n_classes == n_predicted, "its output rule does not match its trees")
        require(rule.offset and np.isfinite(rule.offset).all(), "an offset is not finite")
    if (costs := model.costs) is not None:
        require(len(n_classes) == 1 and costs.shape == (n_classes[0],) * 2, "its costs do not match its classes")
        require(np.isfinite(costs).all() and costs.min() >= 0 and costs.max() > 0, "a cost is out of range")
    n_levels = np.array([len(levels) if kind in CATEGORICAL_KINDS else -1 for _, kind, levels in features], np.int64)
    is_temporal = np.array([feature.kind in TEMPORAL_KINDS for feature in features], np.uint8)
    reach = max(map(abs, rule.offset), default=0.0)
    for tree in trees:
        require(tree.value.shape[1] == width, "its trees' values differ in width")
        if problem := shape_problem(tree) or tests_problem(tree, n_levels, is_temporal):
            raise DamagedError(problem)
        with np.errstate(all="ignore"):
            _check_numbers(tree, [] if model.is_summed else n_classes)
        if model.is_rule_list:
            require(is_chain(tree) and tree.observed is not None, "a tree is not a rule")
            require(tree.value.min() > 0 and tree.weight[::2].min() > 0, "a rule has no rows, or a probability of 0")
        if model.is_summed:
            reach += float(np.abs(tree.value).max())
            require(reach < np.inf, "a score can overflow")
        yield tree


def _check_numbers(tree: Tree, n_classes: list[int]) -> None:
    amounts = np.concatenate([tree.weight, tree.gain, tree.n_rows])
    for array in [amounts] if tree.observed is None else [amounts, tree.observed]:
        require(array.min() >= 0 and array.max() < np.inf, "a weight or gain is out of range")
    require(tree.weight[0] > 0 and tree.impurity.min() >= 0, "a weight or impurity is out of range")
    lowest = tree.value.min()  # NaN if any is. An infinite probability fails the sums
    require(lowest > -np.inf and (n_classes or tree.value.max() < np.inf), "a value is not finite")
    require(not n_classes or lowest >= 0, "a probability is negative")
    for start, end in itertools.pairwise(itertools.accumulate(n_classes, initial=0)):
        totals = np.einsum("ij->i", tree.value[:, start:end])  # several times faster than `sum` on short rows
        require(1 - 1e-5 <= totals.min() <= totals.max() <= 1 + 1e-5, "probabilities do not sum to 1")
    if np.count_nonzero(blends := tree.fallback == BLEND):
        shares = np.bincount(tree.parents()[1:], tree.weight[1:], len(blends))[blends] / tree.weight[blends]
        require(np.isclose(shares, 1), "the shares of a blend do not sum to 1")
