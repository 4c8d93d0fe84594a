"""scikit-learn's two trees, with its parameters and defaults."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from cdtree._base.caching import importing
from cdtree._base.public import public
from cdtree._estimators.base import Fitted, SingleTree
from cdtree._estimators.drop_in import DropInClassifier, DropInRegressor
from cdtree._fit.class_weights import weigh_classes
from cdtree._fit.monotonic import order_booleans
from cdtree._fit.pruning import IMPURITY, Risk, Sequence
from cdtree._fit.seeds import random_source
from cdtree._fit.sorters import AFRESH, Sorter
from cdtree._fit.tree_options import TreeOptions, grow_pruned
from cdtree._tables.containers import is_dask

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._fit.training import Training
    from cdtree._tables.targets import Labels

ClassCriterion = Literal["gini", "entropy", "log_loss"]
RegressionCriterion = Literal["squared_error", "friedman_mse", "absolute_error", "poisson"]
MissingPolicy = Literal["learn", "mode"]
MaxFeatures = float | Literal["sqrt", "log2"] | None


class DecisionTree(SingleTree):
    _missing_policies = get_args(MissingPolicy)
    _takes_any_shape = True
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    criterion: str
    max_bins: int | None
    monotonic_cst: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If this fails or is interrupted, the estimator stays as it was.

        With `max_depth` or `max_leaf_nodes`, X may be a Dask DataFrame or array, which stays in its partitions.
        """
        if not is_dask(X):
            return super().fit(X, y, sample_weight)
        with importing:
            from cdtree._fit.dask.trees import check_options, grow_in_partitions

        check_options(options := TreeOptions.of(self), self.missing)
        parts = self._read_partitions(X, y, sample_weight)
        tree, head = grow_in_partitions(parts, options, self.max_bins, bool(self.verbose)), parts.head
        model = self._new_model(head, (tree,), **parts.summary())
        risk = Risk("error" if head.n_classes else "impurity")
        self._keep({"model_": model, "_risk": tuple(risk), "max_features_": len(head.schema.features)})
        return self

    def _prepare(self, training: Training) -> Training:
        return order_booleans(self.monotonic_cst, training)

    def _grow(self, training: Training, threads: Threads, sorter: Sorter = AFRESH) -> Fitted:
        options = TreeOptions.of(self)
        settings, alpha = options.settings(training), options.alpha
        if settings.random_cuts or settings.max_features < len(training.schema.features):
            settings = settings._replace(seed=int.from_bytes(random_source(self.random_state).bytes(8)))
        recoded = sorter.recode(training, self.max_bins)
        training = sorter.merge_repeats(recoded.training, settings)
        columns = sorter.sort(training, threads, settings)
        tree = recoded.restore(grow_pruned(training, columns, settings, alpha, threads, bool(self.verbose)))
        return Fitted(tree, attributes={"max_features_": settings.max_features})

    def _is_adjusted(self, training: Training) -> bool:
        return training.own_weights is not None or bool(training.n_classes and self.monotonic_cst is not None)

    def prune(self, X_val: Any, y_val: Any, sample_weight: Any = None) -> Self:
        """A new estimator, with the smallest subtree that has the fewest errors, or the least squared error, on these
        held-out rows."""
        if self.criterion in ("absolute_error", "poisson"):
            raise ValueError(
                f"prune minimises squared error, which is not this tree's {self.criterion!r}. Use ccp_alpha."
            )
        return super().prune(X_val, y_val, sample_weight)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The rising `ccp_alphas` at which a tree grown on these rows shrinks, and its leaves' `impurities` there."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.trees[0]
        sequence = Sequence(tree._replace(weight=tree.weight / tree.weight[0]), IMPURITY)
        alphas = sequence.steps(0.0)[::-1]
        return Bunch(ccp_alphas=alphas, impurities=sequence.table(alphas)["rel_error"] * sequence.root_risk)


@public
class DecisionTreeClassifier(DecisionTree, DropInClassifier):
    """A binary classification tree with exact splits, for numbers, categories, dates and missing values.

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
        Columns to treat as categories, besides those of text, booleans or a categorical dtype. An ordered
        categorical is cut by its order, unless it is named here.
    category_penalty : float
        Scales the charge against a test on five or more categories, for the number of subsets searched. Without it,
        a column with many categories wins splits by chance.
    max_bins : int or None
        Round each numeric column to at most this many values first. None is exact.
    missing : "learn" or "mode"
        Send missing values to the better side of each split, or fill them with the commonest category or the median.
    n_jobs : int or None
        Threads. None uses every core, if the table is large enough to gain. The tree does not depend on it.
    verbose : bool
        Show a progress bar.
    random_state : int, generator or None
        Seeds `max_features` and `splitter="random"`. Without those, the tree is the same for every seed: of equal
        splits, the first column's wins.
    """

    class_weight: Any

    def __init__(
        self,
        *,
        criterion: ClassCriterion = "gini",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 1.6,
        max_bins: int | None = None,
        missing: MissingPolicy = "learn",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None if self.class_weight is None else weigh_classes(self.class_weight, labels)


@public
class DecisionTreeRegressor(DecisionTree, DropInRegressor):
    """A binary regression tree with exact splits, for numbers, categories, dates and missing values.

    `criterion` is "squared_error"; "absolute_error", whose leaves hold medians; or "poisson", for counts. The other
    parameters are those of `DecisionTreeClassifier`.
    """

    def __init__(
        self,
        *,
        criterion: RegressionCriterion = "squared_error",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 1.6,
        max_bins: int | None = None,
        missing: MissingPolicy = "learn",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())
