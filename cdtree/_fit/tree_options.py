"""scikit-learn's parameters of a tree, as the builder's settings. Single trees and forests share them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base import parameters
from cdtree._core.base.settings import Loss
from cdtree._fit.grow import grow
from cdtree._fit.monotonic import read_directions
from cdtree._fit.pruning import IMPURITY, Sequence
from cdtree._fit.settings import Settings

if TYPE_CHECKING:
    from cdtree._base.threads import Threads
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

MAX_FREE_LEVELS = 4
CLASS_CRITERIA = ("gini", "entropy", "log_loss")
LOSSES = {
    "squared_error": Loss.SQUARED,
    "friedman_mse": Loss.SQUARED,  # its score ranks splits as squared error does
    "poisson": Loss.POISSON,
    "absolute_error": Loss.ABSOLUTE,
}


def _as_total(mean: float, training: Training, loss: Loss) -> float:
    """From an impurity per unit of weight, in the user's units, to a total in the training set's."""
    total = mean * training.total_weight / training.target_unit
    return total / training.target_unit if loss == Loss.SQUARED else total


def grow_pruned(
    training: Training,
    columns: SortedColumns,
    settings: Settings,
    alpha: float,
    threads: Threads,
    verbose: bool = False,
) -> Tree:
    """One tree, pruned at a `ccp_alpha`, and ready for `training.in_user_units`."""
    return pruned(grow(training, columns, settings, threads, verbose), training, settings, alpha)


def pruned(tree: Tree, training: Training, settings: Settings, alpha: float) -> Tree:
    if alpha:
        tree = Sequence(tree, IMPURITY).at(_as_total(alpha, training, settings.loss))
    if settings.loss != Loss.SQUARED and training.target_unit != 1:
        tree.impurity[:] /= training.target_unit  # it will be multiplied by the unit's square
    return tree


class TreeOptions(NamedTuple):
    """The parameters as the user gave them."""

    criterion: Any
    max_depth: Any
    min_samples_split: Any
    min_samples_leaf: Any
    min_weight_fraction_leaf: Any
    max_features: Any
    max_leaf_nodes: Any
    min_impurity_decrease: Any
    ccp_alpha: Any
    monotonic_cst: Any
    category_penalty: Any
    splitter: Any = "best"

    @classmethod
    def of(cls, estimator: Any) -> TreeOptions:
        return cls(**{name: getattr(estimator, name) for name in cls._fields if hasattr(estimator, name)})

    @property
    def alpha(self) -> float:
        return parameters.number("ccp_alpha", self.ccp_alpha, 0)

    def settings(self, training: Training) -> Settings:
        criterion = parameters.choice("criterion", self.criterion, *(CLASS_CRITERIA if training.n_classes else LOSSES))
        entropy, loss = criterion in ("entropy", "log_loss"), LOSSES.get(criterion, Loss.SQUARED)
        if loss == Loss.POISSON and training.target.min() < 0:
            raise ValueError("Some value(s) of y are negative, which criterion='poisson' does not allow.")
        if loss == Loss.POISSON and not training.target.any():
            raise ValueError("Sum of y is not positive, which criterion='poisson' requires.")
        decrease = parameters.number("min_impurity_decrease", self.min_impurity_decrease, 0)
        fraction = parameters.number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        random_cuts = parameters.choice("splitter", self.splitter, "best", "random") == "random"
        max_leaves = self.max_leaf_nodes
        return Settings(
            entropy=entropy,
            min_leaf=parameters.row_count("min_samples_leaf", self.min_samples_leaf, 1, training.n_rows),
            min_leaf_weight=fraction * training.total_weight,
            min_split=parameters.row_count("min_samples_split", self.min_samples_split, 2, training.n_rows),
            max_depth=parameters.depth_limit(self.max_depth),
            min_gain=_as_total(decrease, training, loss) * training.n_outputs * (math.log(2) if entropy else 1),
            category_penalty=parameters.number("category_penalty", self.category_penalty, 0),
            max_free_levels=MAX_FREE_LEVELS,
            loss=loss,
            max_leaves=0 if max_leaves is None else parameters.whole("max_leaf_nodes", max_leaves, 2),
            max_features=self._count_features(len(training.schema.features)),
            random_cuts=random_cuts,
            shuffles=random_cuts,
            directions=read_directions(self.monotonic_cst, training),
        )

    def _count_features(self, n_features: int) -> int:
        value = self.max_features
        if value is None:
            return n_features
        if isinstance(value, str):
            rule = math.sqrt if parameters.choice("max_features", value, "sqrt", "log2") == "sqrt" else math.log2
            return max(1, int(rule(n_features)))
        if isinstance(value, float | np.floating):
            return max(1, int(parameters.number("max_features", value, 0, 1, above=True) * n_features))
        return parameters.whole("max_features", value, 1)
