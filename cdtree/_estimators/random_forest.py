"""scikit-learn's random forests, with its parameters and defaults."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from cdtree._base import parameters
from cdtree._base.caching import cached
from cdtree._base.public import public
from cdtree._base.warn import warn
from cdtree._estimators.base import Classifier, Estimator, Regressor
from cdtree._estimators.decision_tree import (
    ClassCriterion,
    DecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    MaxFeatures,
    MissingPolicy,
    RegressionCriterion,
)
from cdtree._fit.class_weights import balance, weigh_classes
from cdtree._fit.forest.bagging import Bagging, bootstrap
from cdtree._fit.forest.growing import ForestGrower, grow_forest
from cdtree._fit.forest.out_of_bag import score_out_of_bag, training_cells
from cdtree._fit.forest.warm_start import conform
from cdtree._fit.limits import MAX_TREES
from cdtree._fit.monotonic import order_booleans
from cdtree._fit.ranking import with_ranked_levels
from cdtree._fit.recoding import recode
from cdtree._fit.seeds import as_random_state
from cdtree._fit.training import fill_missing
from cdtree._fit.tree_options import TreeOptions
from cdtree._model.model import as_model

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._predict.predictor import Call
    from cdtree._tables.targets import Labels

TREE_PARAMETERS = (
    *(name for name in TreeOptions._fields if name != "splitter"),
    "categorical_features",
    "max_bins",
    "missing",
)
_FROM_AN_EARLIER_FIT = ("estimators_", "oob_score_", "oob_decision_function_", "oob_prediction_")


class Origin(NamedTuple):
    """How one tree was grown. With `warm_start`, a forest's trees may differ in any of this."""

    estimator: DecisionTree
    max_features: int
    bagging: Bagging
    seed: int


class Forest(Estimator):
    _missing_policies = DecisionTree._missing_policies
    _takes_any_shape = True
    _tree_class: type[DecisionTree]
    _origins: tuple[Origin, ...]
    n_estimators: int
    bootstrap: bool
    oob_score: bool | Callable[..., float]
    random_state: Any
    warm_start: bool
    max_samples: float | None
    max_unranked_levels: int | None
    max_bins: int | None
    monotonic_cst: Any

    def _balances(self) -> bool:
        return False

    def _balances_samples(self) -> bool:
        return False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. If this fails or is interrupted, the estimator stays as it was."""
        n_jobs = parameters.job_count(self.n_jobs)
        earlier = (
            getattr(self, "model_", None) if parameters.choice("warm_start", self.warm_start, True, False) else None
        )
        trees, origins = (earlier.trees, self._origins) if earlier else ((), ())
        seeds = self._new_seeds(len(trees))
        self._check_sampling()

        estimator = self._tree_class(**{name: getattr(self, name) for name in TREE_PARAMETERS})
        training = order_booleans(self.monotonic_cst, self._read(X, y, sample_weight))
        if earlier:
            training = conform(training, earlier._data)
        if self._balances():
            training = balance(training)
        if self.missing == "mode":
            training = fill_missing(training)
        if self.max_unranked_levels is not None:
            most = parameters.whole("max_unranked_levels", self.max_unranked_levels, 2)
            training = with_ranked_levels(training, most, keeps_order=bool(earlier))

        bagging = bootstrap(training, self.max_samples) if self.bootstrap else Bagging(training.n_rows, training.kept)
        if self.oob_score and any(origin.bagging.n_user_rows != bagging.n_user_rows for origin in origins):
            raise ValueError("With warm_start, oob_score needs the rows that the earlier trees were grown on.")
        recoded = recode(training, self.max_bins)
        grower = ForestGrower(TreeOptions.of(self), recoded.training, bagging, self._balances_samples(), len(seeds))
        if seeds:
            trees += tuple(map(recoded.restore, grow_forest(grower, seeds, n_jobs, bool(self.verbose))))
            origins += tuple(Origin(estimator, grower.settings.max_features, bagging, seed) for seed in seeds)
        model = self._new_model(training, trees)

        attributes = {"model_": model, "_origins": origins, "estimator_": estimator}
        if self.oob_score:
            samples = [(origin.bagging, origin.seed) for origin in origins]
            cells = training_cells(model._predictor.reader, X, training)
            attributes |= score_out_of_bag(model._data, samples, cells, y, sample_weight, self.oob_score, n_jobs)
        for name in _FROM_AN_EARLIER_FIT:
            self.__dict__.pop(name, None)
        self.__dict__.update(attributes)
        return self

    def _new_seeds(self, n_grown: int) -> list[int]:
        """The seeds of the trees to add: those that one fit of the whole forest would give them."""
        n_trees = parameters.whole("n_estimators", self.n_estimators, 1)
        if n_trees > MAX_TREES:
            raise parameters.refuse("n_estimators", self.n_estimators, f"at most {MAX_TREES:,}")
        if n_trees < n_grown:
            raise ValueError(
                f"n_estimators={n_trees} must be larger or equal to len(estimators_)={n_grown} when warm_start==True."
            )
        if n_trees == n_grown:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        return as_random_state(self.random_state).randint(np.iinfo(np.int32).max, size=n_trees)[n_grown:].tolist()

    def _check_sampling(self) -> None:
        if not callable(self.oob_score) and not isinstance(self.oob_score, bool | np.bool_):
            raise parameters.refuse("oob_score", self.oob_score, "True, False or a function")
        if parameters.choice("bootstrap", self.bootstrap, True, False):
            return
        if self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False.")
        if self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True, so oob_score cannot be set.")

    @cached
    def estimators_(self) -> tuple[DecisionTree, ...]:
        """Each tree as a fitted estimator. They share their arrays with the forest."""
        model = self._data
        risk = ("impurity" if model.classes is None else "error",)
        estimators = []
        for tree, origin in zip(model.trees, self._origins, strict=True):
            estimator = copy.copy(origin.estimator)
            own = as_model(model.replace(trees=[tree], owner=type(estimator).__name__))
            estimator._keep({"random_state": origin.seed, "model_": own, "_risk": risk})
            estimator._keep({"max_features_": origin.max_features})
            estimators.append(estimator)
        return tuple(estimators)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows that each tree drew, in rising order and with repeats."""
        self._model  # noqa: B018 (raises unless fitted)
        counts = (origin.bagging.user_counts(origin.seed) for origin in self._origins)
        return [np.repeat(np.arange(len(each), dtype=np.int32), each) for each in counts]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "estimators_"}
        if "_origins" in state:
            state["_origins"] = [tuple(origin._replace(bagging=tuple(origin.bagging))) for origin in state["_origins"]]
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        if "_origins" in state:
            state["_origins"] = tuple(Origin(a, b, Bagging(*bagging), c) for a, b, bagging, c in state["_origins"])

    def __len__(self) -> int:
        return len(self._model.trees)

    def __bool__(self) -> bool:
        """Or `if estimator:` would ask an unfitted forest for its length."""
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[DecisionTree]:
        return iter(self.estimators_)

    def _respond(self, X: Any, call: Call) -> Any:
        return self._predictor.respond(X, call, parameters.job_count(self.n_jobs))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class, or its mean value for a regressor. A table's columns are matched by name."""
        return self._respond(X, "predict")

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node at which each row ends, with a column per tree."""
        nodes = self._respond(X, "apply")
        if len(self) > 1:
            return nodes
        return nodes[:, None] if isinstance(nodes, np.ndarray) else nodes.to_frame(0)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """The trees' sparse matrices of rows by nodes, side by side, and the column at which each starts."""
        return self._predictor.decision_path(X)


@public
class RandomForestClassifier(Forest, Classifier):
    """The mean of many exact classification trees, each grown on a sample of the rows.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : "sqrt", "log2", int, float or None
        How many columns, or what share of them, each node draws to search.
    bootstrap : bool
        Draw each tree's rows with replacement, with chances in proportion to their weights.
    max_samples : int, float or None
        The number of draws. A float is a share of the total weight, and None is the number of rows.
    oob_score : bool or function
        Predict each row by the trees that did not draw it, and score that by accuracy or by `function(y, predicted)`.
    class_weight : dict, list of dicts, "balanced", "balanced_subsample" or None
        A multiplier for each class's weights. "balanced_subsample" balances the classes of each tree's sample.
    max_unranked_levels : int or None
        A column with more categories is ranked once, by out-of-fold mean target, and cut by that order. None searches
        the subsets of every column at each node.
    warm_start : bool
        Keep the trees of the last fit, and add to them.
    n_jobs : int or None
        Threads, or workers of the selected joblib backend. None uses every core. The forest does not depend on it.
    random_state : int, RandomState or None
        The seed of the samples of rows and columns.

    The other parameters are those of `DecisionTreeClassifier`.
    """

    _tree_class = DecisionTreeClassifier
    class_weight: Any

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Mapping[Any, float] | list[Mapping[Any, float]] | str | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 2.0,
        max_unranked_levels: int | None = 16,
        max_bins: int | None = None,
        missing: MissingPolicy = "learn",
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any) -> Any:
        """The mean of the trees' class probabilities, in the order of `classes_`; a list for several outputs."""
        return self._respond(X, "predict_proba")

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        if not isinstance(self.class_weight, str):
            return None if self.class_weight is None else weigh_classes(self.class_weight, labels)
        if self.class_weight not in ("balanced", "balanced_subsample"):
            expected = "a dict, a list of dicts, 'balanced', 'balanced_subsample' or None"
            raise parameters.refuse("class_weight", self.class_weight, expected)
        if self.warm_start:
            warn(
                f"class_weight={self.class_weight!r} is not recommended for warm_start if each fit gets a part of "
                "the rows, since it balances that part alone. Pass a dict of weights instead."
            )
        return None  # unlike a tree's, a forest's balance counts sample_weight

    def _balances(self) -> bool:
        return isinstance(self.class_weight, str) and not self._balances_samples()

    def _balances_samples(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"


@public
class RandomForestRegressor(Forest, Regressor):
    """The mean of many exact regression trees, each grown on a sample of the rows.

    `oob_score=True` scores by R². The other parameters are those of `RandomForestClassifier` and
    `DecisionTreeRegressor`.
    """

    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: RegressionCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 2.0,
        max_unranked_levels: int | None = 16,
        max_bins: int | None = None,
        missing: MissingPolicy = "learn",
    ) -> None:
        self._keep(locals())
