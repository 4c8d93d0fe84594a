"""scikit-learn's two trees, with its parameters and defaults."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from cdtree import _parameters as parameters
from cdtree._estimators.base import Fitted, TreeClassifier, TreeEstimator, TreeRegressor
from cdtree._grow import Settings, grow, sort_columns
from cdtree._pruning import IMPURITY, Sequence

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tables.targets import Labels
    from cdtree._threads import Threads
    from cdtree._training import Training


class DecisionTree(TreeEstimator):
    _missing_policies = ("learn", "mode")
    _criteria: tuple[str, ...]
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    ccp_alpha: float

    def _grow(self, training: Training, threads: Threads) -> Fitted:
        entropy = parameters.choice("criterion", self.criterion, *self._criteria) in ("entropy", "log_loss")
        # From a mean in the user's units, with entropy in bits, to the builder's totals.
        total_weight = training.total_weight
        unit = total_weight * (math.log(2) if entropy else 1)
        decrease = parameters.number("min_impurity_decrease", self.min_impurity_decrease, 0)
        fraction = parameters.number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        alpha = parameters.number("ccp_alpha", self.ccp_alpha, 0)
        settings = Settings(
            entropy=entropy,
            min_leaf=parameters.row_count("min_samples_leaf", self.min_samples_leaf, 1, training.n_rows),
            min_leaf_weight=fraction * total_weight,
            min_split=parameters.row_count("min_samples_split", self.min_samples_split, 2, training.n_rows),
            max_depth=parameters.depth_limit(self.max_depth),
            min_gain=decrease * unit / training.target_unit / training.target_unit,
        )
        tree = grow(training, sort_columns(training, threads), settings, threads, bool(self.verbose))
        if alpha:
            tree = Sequence(tree, IMPURITY).at(alpha * total_weight / training.target_unit / training.target_unit)
        return Fitted(tree)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The rising `ccp_alphas` at which a tree grown on these rows shrinks, and its leaves' `impurities` there."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.trees[0]
        sequence = Sequence(tree._replace(weight=tree.weight / tree.weight[0]), IMPURITY)
        alphas = sequence.steps(0.0)[::-1]
        return Bunch(ccp_alphas=alphas, impurities=sequence.table(alphas)["rel_error"] * sequence.root_risk)


class DecisionTreeClassifier(DecisionTree, TreeClassifier):
    """A binary classification tree with exact splits, for numbers, categories, dates and gaps.

    Parameters
    ----------
    criterion : "gini", "entropy" or "log_loss"
        The impurity that splits reduce. The last two are the same.
    max_depth : int or None
        The most tests on any path.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows that a node needs to be split, and that each side must get. A float is a share of the rows.
    min_weight_fraction_leaf : float
        The least share of the total weight that each side must get.
    min_impurity_decrease : float
        The least that a split must lower the whole tree's mean impurity.
    ccp_alpha : float
        Keep the smallest subtree that minimises mean impurity + ccp_alpha * leaves. 0 does not prune.
    class_weight : dict, "balanced" or None
        A multiplier for each class's weights. "balanced" gives every class the same total.
    categorical_features : "from_dtype", or names, positions or a mask
        Columns to treat as categories, besides those of text, booleans or a categorical dtype.
    missing : "learn" or "mode"
        Send gaps to the better side of each split, or fill them with the commonest category or the median.
    n_jobs : int or None
        Threads. None uses every core, if the table is large enough to gain. The tree does not depend on it.
    verbose : bool
        Show a progress bar.
    random_state : ignored
        The tree is the same for every seed: of equal splits, the first column's wins.
    """

    _criteria = ("gini", "entropy", "log_loss")

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        class_weight: Mapping[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        missing: str = "learn",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    class_weight: Mapping[Any, float] | str | None

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, Mapping):
            classes = labels.classes.tolist()
            unknown = set(self.class_weight) - set(classes)
            # A fold may lack a class. But a stray key beside a class that has none is a misspelling.
            if unknown and not set(classes) <= set(self.class_weight):
                raise ValueError(f"class_weight names {unknown.pop()!r}, but the classes are {classes}.")
            return np.array([parameters.number("class_weight", self.class_weight.get(c, 1), 0) for c in classes])
        if not isinstance(self.class_weight, str) or self.class_weight != "balanced":
            raise parameters.refuse("class_weight", self.class_weight, "a dict, 'balanced' or None")
        counts = np.bincount(labels.codes, minlength=len(labels.classes))
        return len(labels.codes) / (np.count_nonzero(counts) * np.maximum(counts, 1))


class DecisionTreeRegressor(DecisionTree, TreeRegressor):
    """A binary regression tree with exact splits, for numbers, categories, dates and gaps.

    `criterion` is "squared_error". The other parameters are those of `DecisionTreeClassifier`.
    """

    _criteria = ("squared_error",)

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        missing: str = "learn",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())
