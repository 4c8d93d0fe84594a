"""scikit-learn's two trees, with its parameters and defaults."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from cdtree._base import parameters
from cdtree._estimators.adapters.drop_in import DropInClassifier, DropInRegressor
from cdtree._estimators.base import Fitted, TreeEstimator
from cdtree._fit.class_weights import weigh_classes
from cdtree._fit.grow import grow
from cdtree._fit.monotonic import order_booleans, read_directions
from cdtree._fit.pruning import IMPURITY, Sequence
from cdtree._fit.seeds import random_source
from cdtree._fit.settings import Loss, Settings
from cdtree._fit.sort import sort_columns

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.training import Training
    from cdtree._tables.targets import Labels
    from cdtree._tree.tree import Tree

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
    tree = grow(training, columns, settings, threads, verbose)
    if alpha:
        tree = Sequence(tree, IMPURITY).at(_as_total(alpha, training, settings.loss))
    if settings.loss != Loss.SQUARED and training.target_unit != 1:
        tree.impurity[:] /= training.target_unit  # it will be multiplied by the unit's square
    return tree


class DecisionTree(TreeEstimator):
    _missing_policies = ("learn", "mode")
    _takes_any_shape = True
    _criteria: tuple[str, ...]
    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    random_state: Any

    def _settings(self, training: Training) -> Settings:
        criterion = parameters.choice("criterion", self.criterion, *self._criteria)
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

    def _prepare(self, training: Training) -> Training:
        return order_booleans(self.monotonic_cst, training)

    def _grow(self, training: Training, threads: Threads) -> Fitted:
        settings = self._settings(training)
        alpha = parameters.number("ccp_alpha", self.ccp_alpha, 0)
        if settings.random_cuts or settings.max_features < len(training.schema.features):
            settings = settings._replace(seed=int.from_bytes(random_source(self.random_state).bytes(8)))
        columns = sort_columns(training, threads, settings)
        tree = grow_pruned(training, columns, settings, alpha, threads, bool(self.verbose))
        return Fitted(tree, attributes={"max_features_": settings.max_features})

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The rising `ccp_alphas` at which a tree grown on these rows shrinks, and its leaves' `impurities` there."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.trees[0]
        sequence = Sequence(tree._replace(weight=tree.weight / tree.weight[0]), IMPURITY)
        alphas = sequence.steps(0.0)[::-1]
        return Bunch(ccp_alphas=alphas, impurities=sequence.table(alphas)["rel_error"] * sequence.root_risk)


class DecisionTreeClassifier(DecisionTree, DropInClassifier):
    """A binary classification tree with exact splits, for numbers, categories, dates and gaps.

    Parameters
    ----------
    criterion : "gini", "entropy" or "log_loss"
        The impurity that splits reduce. The last two are the same.
    splitter : "best" or "random"
        Search every test on each column, or draw one test per column and take the best of those.
    max_depth : int or None
        The most tests on any path.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows that a node needs to be split, and that each side must get. A float is a share of the rows.
    min_weight_fraction_leaf : float
        The least share of the total weight that each side must get.
    max_features : int, float, "sqrt", "log2" or None
        How many columns are drawn for each split. A float is a share of them, and None is all.
    max_leaf_nodes : int or None
        Grow this many leaves at most, always making the split that lowers impurity most.
    min_impurity_decrease : float
        The least that a split must lower the whole tree's mean impurity.
    ccp_alpha : float
        Keep the smallest subtree that minimises mean impurity + ccp_alpha * leaves. 0 does not prune.
    class_weight : dict, "balanced" or None
        A multiplier for each class's weights; with several outputs, a list of dicts. "balanced" gives every class
        the same total.
    monotonic_cst : list, dict by column name, or None
        Per column, 1 if the prediction must never fall as it rises, -1 if never rise, or 0. For two classes, the
        prediction is the probability of the second.
    categorical_features : "from_dtype", or names, positions or a mask
        Columns to treat as categories, besides those of text, booleans or a categorical dtype.
    missing : "learn" or "mode"
        Send gaps to the better side of each split, or fill them with the commonest category or the median.
    n_jobs : int or None
        Threads. None uses every core, if the table is large enough to gain. The tree does not depend on it.
    verbose : bool
        Show a progress bar.
    random_state : int, generator or None
        Seeds `max_features` and `splitter="random"`. Without those, the tree is the same for every seed: of equal
        splits, the first column's wins.
    """

    _criteria = ("gini", "entropy", "log_loss")
    class_weight: Any

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        missing: str = "learn",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None if self.class_weight is None else weigh_classes(self.class_weight, labels)


class DecisionTreeRegressor(DecisionTree, DropInRegressor):
    """A binary regression tree with exact splits, for numbers, categories, dates and gaps.

    `criterion` is "squared_error"; "absolute_error", whose leaves hold medians; or "poisson", for counts. The other
    parameters are those of `DecisionTreeClassifier`.
    """

    _criteria = tuple(LOSSES)

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        missing: str = "learn",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())
