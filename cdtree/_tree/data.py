"""Everything that a model is, as plain data. What explains, draws, saves and exports a model reads this alone."""

from __future__ import annotations

import copy
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base.caching import cached
from cdtree._core.predict.decide import best_labels
from cdtree._core.predict.router import Router
from cdtree._tree.output_rule import MEAN, OutputRule
from cdtree._tree.rule_list import when_fired

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from numpy.typing import NDArray

    from cdtree._tree.schema import Schema
    from cdtree._tree.tree import Tree

_DESCRIPTION = ("classes", "costs", "owner", "class_counts", "rule", "had_missing")


class PackedTrees(NamedTuple):
    """A loaded forest's trees, which stay as the bytes of its file until something other than prediction reads them."""

    n_trees: int
    width: int
    unpack: Callable[[], Iterable[Tree]]


class ModelData:
    """The trees must be valid for the schema: the builder's, or ones that `check_model` has passed. They become
    read-only, because the kernels follow their indices without looking.

    With several outputs, a regressor's values have a column for each. A classifier's hold each output's probabilities
    side by side.
    """

    def __init__(
        self,
        schema: Schema,
        trees: Sequence[Tree] | PackedTrees,
        classes: NDArray[Any] | list[NDArray[Any]] | None = None,
        costs: NDArray[np.float64] | None = None,
        owner: str = "Model",
        class_counts: tuple[float, ...] | None = None,
        rule: OutputRule = MEAN,
        had_missing: tuple[int, ...] | None = None,
    ) -> None:
        self.schema = schema
        self._trees = trees if isinstance(trees, PackedTrees) else _read_only(trees)
        self.n_trees = trees.n_trees if isinstance(trees, PackedTrees) else len(trees)
        self.class_lists = [] if classes is None else classes if isinstance(classes, list) else [classes]
        # None for regression; an array for one output; a list of arrays for several.
        self.classes: Any = self.class_lists[0] if len(self.class_lists) == 1 else self.class_lists or None
        self.costs = costs  # [true class, answer]
        self.owner = owner  # the name of the estimator, for messages
        self.class_counts = class_counts  # of two classes: their weights in training, without class weights or priors
        self.rule = rule
        self.had_missing = had_missing  # the columns that had missing values in training; None if that is not known
        if costs is not None:
            costs.setflags(write=False)

    @cached
    def trees(self) -> tuple[Tree, ...]:
        return _read_only(self._trees.unpack()) if isinstance(self._trees, PackedTrees) else self._trees

    @cached
    def terms(self) -> tuple[Tree, ...]:
        """The trees, with the values that the output rule combines."""
        return _read_only(map(when_fired, self.trees)) if self.is_rule_list else self.trees

    @cached
    def routers(self) -> tuple[Router, ...]:
        return tuple(Router(tree, self.schema.features) for tree in self.terms)

    def prepare(self, trees: Iterable[Tree]) -> None:
        """Takes all that prediction needs from one pass over the packed trees, and keeps none of them."""
        routers, is_required = [], np.zeros(len(self.schema.features), bool)
        for tree in trees:
            routers.append(Router(tree, self.schema.features, keeps_tree=False))
            is_required[tree.feature] = True
        vars(self).update(routers=tuple(routers), is_required=is_required)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.schema, self.trees, *(getattr(self, name) for name in _DESCRIPTION))

    def replace(self, **changes: Any) -> ModelData:
        kept = {name: getattr(self, name) for name in ("schema", *_DESCRIPTION)}
        model = ModelData(**kept | {"trees": vars(self).get("trees", self._trees)} | changes)
        if isinstance(self._trees, PackedTrees) and not changes.keys() & {"schema", "trees"}:
            vars(model).update(routers=self.routers, is_required=self.is_required)
        return model

    @property
    def tree_width(self) -> int:
        """The number of values at a node."""
        return self._trees.width if isinstance(self._trees, PackedTrees) else self._trees[0].value.shape[1]

    @property
    def n_scores(self) -> int:
        return self.rule.n_scores(self.tree_width)

    @property
    def n_outputs(self) -> int:
        return len(self.class_lists) or self.n_scores

    @property
    def is_summed(self) -> bool:
        """Whether the trees add up to scores, as in boosting."""
        return self.rule.combine == "sum"

    @property
    def is_rule_list(self) -> bool:
        """Whether each tree is a rule, and the first that fires decides."""
        return self.rule.combine == "first"

    @property
    def is_one_tree(self) -> bool:
        """Whether a node's value is the prediction for the rows that end there."""
        return self.n_trees == 1 and self.rule.combine == "mean"

    @property
    def tree(self) -> Tree:
        """The only one. A public call has already refused a model of several."""
        (tree,) = self.trees
        return tree

    @cached
    def answers(self) -> NDArray[Any]:
        """The answer at each node of the only tree."""
        return self.decide(self.tree.value)

    @cached
    def is_required(self) -> NDArray[np.bool_]:
        """Whether some test reads each column."""
        is_required = np.zeros(len(self.schema.features), bool)
        for tree in self.trees:
            is_required[tree.feature] = True
        return is_required

    @property
    def outputs(self) -> list[tuple[slice, Any]]:
        """Each output's columns among the predicted values, and its classes, which are None for regression."""
        if self.classes is None:
            return [(slice(k, k + 1), None) for k in range(self.n_outputs)]
        ends = itertools.accumulate(map(len, self.class_lists))
        return [(slice(end - len(classes), end), classes) for end, classes in zip(ends, self.class_lists, strict=True)]

    @property
    def plain_classes(self) -> list[Any] | None:
        """`classes` as lists."""
        lists = [classes.tolist() for classes in self.class_lists]
        return lists[0] if len(lists) == 1 else lists or None

    def decide(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """The answer for each row of values, with a column per output if there are several."""
        if self.classes is None:
            return values[:, 0] if values.shape[1] == 1 else values
        if self.n_outputs == 1:
            return self.classes[best_labels(values, self.costs)]
        # NumPy's common type would turn numbers into text, or booleans into numbers.
        is_one_kind = len({classes.dtype.kind for classes in self.classes}) == 1
        answers = np.empty((len(values), self.n_outputs), np.result_type(*self.classes) if is_one_kind else object)
        for output, (classes, shares) in enumerate(zip(self.classes, self.by_output(values), strict=True)):
            answers[:, output] = classes[best_labels(shares)]
        return answers

    def by_output(self, values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Each output's class probabilities."""
        return [np.ascontiguousarray(values[..., span]) for span, _ in self.outputs]


def _read_only(trees: Iterable[Tree]) -> tuple[Tree, ...]:
    trees = tuple(trees)
    for array in itertools.chain(*trees):
        if array is not None:
            array.setflags(write=False)
    return trees


def _arrive(*arguments: Any) -> ModelData:
    """Dask hands over arrays as views of a message, at any alignment. The kernels need aligned ones."""
    return ModelData(*copy.deepcopy(arguments))
