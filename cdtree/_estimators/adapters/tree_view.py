"""`tree_`: a fitted tree as scikit-learn's arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from cdtree._base.caching import cached
from cdtree._base.public import public
from cdtree._tree.tree import NO_BRANCH

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._model.model import Model
    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

LEAF = -1
UNDEFINED = -2

# Kept apart from the estimator, so that looking at a tree does not change what is pickled or copied.
_built: WeakKeyDictionary[Model, dict[str, Any]] = WeakKeyDictionary()


def level_numbers(feature: Feature) -> NDArray[np.float64]:
    """What stands for each level where only numbers will do: its value if all are numbers, or else its position."""
    positions = np.arange(len(feature.levels), dtype=np.float64)
    try:
        numbers = np.array(feature.levels, np.float64)
    except (ValueError, OverflowError):
        return positions
    return numbers if np.isfinite(numbers).all() and len(np.unique(numbers)) == len(numbers) else positions


def is_plain_cut(tree: Tree, tests: NDArray[Any], features: tuple[Feature, ...]) -> NDArray[np.bool_]:
    """Whether each test's threshold holds for `level_numbers` too."""
    is_plain = np.diff(tree.level_start)[tests] == 0
    for j in np.unique(tree.feature[tests[is_plain]]).tolist():
        if (level_numbers(features[j]) != np.arange(len(features[j].levels))).any():
            is_plain &= tree.feature[tests] != j
    return is_plain


def level_runs(
    tree: Tree, test: int, numbers: NDArray[np.float64], missing_branch: int
) -> tuple[list[int], list[float]]:
    """A category test as cuts on `level_numbers`: each run's branch, in rising order, and the cuts between them."""
    codes, listed, otherwise = tree.listed_levels(test, len(numbers))
    branches = np.full(len(numbers), missing_branch if otherwise == NO_BRANCH else otherwise)
    branches[codes] = listed
    order = np.argsort(numbers)
    numbers, branches = numbers[order], branches[order]
    ends = np.flatnonzero(np.diff(branches))
    low, high = numbers[ends], numbers[ends + 1]
    middles = low / 2 + high / 2
    return branches[np.append(ends, -1)].tolist(), np.where(middles < high, middles, low).tolist()


def _frozen(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    view: NDArray[Any] = array.astype(dtype, copy=False).view()
    view.flags.writeable = False
    return view


@public
class TreeView:
    """The attributes of scikit-learn's `Tree`, read-only, with the node numbers that `apply` gives.

    Each array is built on first use. One that cannot describe this tree raises a ValueError that says why.
    """

    __slots__ = ("__dict__", "_model")
    _model: Model

    def __init__(self, model: Model) -> None:
        object.__setattr__(self, "_model", model)
        object.__setattr__(self, "__dict__", _built.setdefault(model, {}))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"tree_ is read-only, so {name!r} cannot be set.")

    def __repr__(self) -> str:
        """SHAP quotes this when it refuses the estimator."""
        return f"<cdtree's tree_, of {self.node_count} nodes. For SHAP, use shap.TreeExplainer(estimator.to_shap())>"

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeView, (self._model,)

    @property
    def _tree(self) -> Tree:
        return self._model.trees[0]

    @property
    def node_count(self) -> int:
        """The number of nodes, leaves included."""
        return len(self._tree.weight)

    capacity = node_count

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return len(self._model.schema.features)

    @property
    def n_outputs(self) -> int:
        """The number of targets."""
        return self._model.n_outputs

    @cached
    def n_classes(self) -> NDArray[np.intp]:
        """Each output's number of classes; 1 for regression."""
        return _frozen(
            np.array([len(classes) for classes in self._model._data.class_lists] or [1] * self.n_outputs), np.intp
        )

    @property
    def max_n_classes(self) -> int:
        """The largest of `n_classes`."""
        return int(self.n_classes.max())

    @cached
    def max_depth(self) -> int:
        """The number of tests on the longest path."""
        return self._model.get_depth()

    @cached
    def n_leaves(self) -> int:
        """The number of leaves that training rows reached."""
        return self._model.get_n_leaves()

    @cached
    def impurity(self) -> NDArray[np.float64]:
        """Each node's, by the tree's criterion."""
        return _frozen(self._tree.impurity, np.float64)

    @cached
    def n_node_samples(self) -> NDArray[np.intp]:
        """Each node's training rows, whole or in part."""
        return _frozen(self._tree.n_rows, np.intp)

    @cached
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        """Each node's training weight."""
        return _frozen(self._tree.weight, np.float64)

    @cached
    def value(self) -> NDArray[np.float64]:
        """[node, output, class]. An output with fewer classes than another is padded with zeros."""
        return _frozen(self._by_output(self._tree.value), np.float64)

    @cached
    def feature(self) -> NDArray[np.intp]:
        """The position of the column that each node tests; -2 at a leaf."""
        return self._per_node(self._tree.feature[self._tests], UNDEFINED, np.intp)

    @cached
    def children_left(self) -> NDArray[np.intp]:
        """Each node's child for values up to `threshold`; -1 at a leaf."""
        return self._per_node(self._tree.first_child[self._splits] + self._cuts[0], LEAF, np.intp)

    @cached
    def children_right(self) -> NDArray[np.intp]:
        """Each node's child for values above `threshold`; -1 at a leaf."""
        return self._per_node(self._tree.first_child[self._splits] + 1 - self._cuts[0], LEAF, np.intp)

    @cached
    def threshold(self) -> NDArray[np.float64]:
        """A row goes left if its value is at most this. Infinity parts the missing values from the rest."""
        thresholds = self._cuts[1]
        self._refuse(
            np.isnan(thresholds),
            "threshold cannot describe the test on the categories of column {}. Use to_text(), plot() or to_dict(), "
            "or encode the column as numbers.",
        )
        return self._per_node(thresholds, UNDEFINED, np.float64)

    @cached
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 at each node whose missing values go to the left child."""
        branches = self._tree.missing_branches()[self._splits]
        self._refuse(
            branches < 0,
            "missing_go_to_left cannot describe the test on column {}, whose missing values do not all go to one "
            "child. Fit with missing='mode', or with missing='learn' where the estimator has it.",
        )
        return self._per_node(branches == self._cuts[0], 0, np.uint8)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node at which each row ends."""
        return self._model.apply(X)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix with a row for each of X's, and a 1 for each node that it passes."""
        return self._model.decision_path(X)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's `value`, without the axis of outputs if there is only one."""
        answers = self._model.predict(X) if self._model.classes_ is None else self._model.predict_proba(X)
        values = self._by_output(np.column_stack(answers if isinstance(answers, list) else [answers]))
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_node_depths(self) -> NDArray[np.int64]:
        """The root's is 1."""
        return self._tree.depths().astype(np.int64) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """The fall in the tree's mean impurity that each column's splits gave. Surrogates earn nothing here."""
        tree = self._tree
        totals = tree.impurity * (tree.weight / tree.weight[0])
        falls = totals - np.bincount(tree.parents()[1:], totals[1:], len(totals))
        credit = np.bincount(tree.feature[self._tests], falls[self._splits], self.n_features).astype(np.float64)
        return credit / credit.sum() if normalize and credit.sum() > 0 else credit

    @cached
    def _splits(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._tree.n_children)

    @property
    def _tests(self) -> NDArray[np.int32]:
        return self._tree.test_start[self._splits]

    @cached
    def _cuts(self) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """For each split, the branch of the low values and the threshold, which is NaN if there can be none."""
        tree, tests = self._tree, self._tests
        self._refuse(
            tree.n_children[self._splits] != 2,
            "children_left and children_right cannot describe the test on column {}, which has a branch per "
            "category. Use to_text(), plot() or to_dict().",
        )
        on_levels = ~is_plain_cut(tree, tests, self._model.schema.features)
        left = np.where(on_levels, 0, 1 - tree.otherwise[tests])
        thresholds = np.where(on_levels, np.nan, tree.threshold[tests])
        missing = tree.missing_branches()[self._splits]
        for j in np.unique(tree.feature[tests[on_levels]]):
            feature = self._model.schema.features[j]
            numbers = level_numbers(feature)
            if len(numbers) <= 2 or (feature.kind == "ordered" and (np.diff(numbers) > 0).all()):
                for i in np.flatnonzero(on_levels & (tree.feature[tests] == j)):
                    branches, cuts = level_runs(tree, tests[i], numbers, missing[i])
                    left[i], thresholds[i] = branches[0], cuts[0] if cuts else np.inf
        return left, thresholds

    def _refuse(self, splits: NDArray[np.bool_], message: str) -> None:
        if splits.any():
            feature = self._model.schema.features[self._tree.feature[self._tests[splits.argmax()]]]
            raise ValueError("tree_." + message.format(repr(feature.name)))

    def _per_node(self, per_split: NDArray[Any], at_leaves: int, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.full(self.node_count, at_leaves, dtype)
        array[self._splits] = per_split
        return _frozen(array, dtype)

    def _by_output(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        used = np.arange(self.max_n_classes) < self.n_classes[:, None]
        if used.all():
            return values.reshape(len(values), *used.shape)
        padded = np.zeros((len(values), *used.shape))
        padded[:, used] = values
        return padded
