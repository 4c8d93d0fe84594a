"""Gradient boosting, with defaults that need no tuning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from cdtree._base import parameters
from cdtree._base.caching import importing
from cdtree._base.public import public
from cdtree._base.threads import Threads
from cdtree._estimators.base import Classifier, Estimator, Regressor
from cdtree._estimators.summed import Summed, SummedClassifier
from cdtree._fit.boost.booster import Booster
from cdtree._fit.boost.losses import Loss, regression_loss
from cdtree._fit.boost.preparing import prepare
from cdtree._fit.boost.settings import read_settings
from cdtree._fit.boost.validation import read_validation
from cdtree._fit.class_weights import weigh_classes
from cdtree._fit.monotonic import order_booleans, read_directions
from cdtree._tables.containers import is_dask

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tables.targets import Labels

Auto = Literal["auto"]
LOSS_NAMES = {"quantile": "pinball loss", **{name: f"{name} deviance" for name in ("poisson", "gamma", "tweedie")}}


def _with_options(training: Training, monotonic_cst: Any, groups: Any) -> Training:
    return order_booleans(monotonic_cst, training.with_groups(groups))


class GradientBoosting(Summed, Estimator):
    missing = "learn"
    _missing_policies = ("learn",)
    _takes_sparse = True
    loss: str
    monotonic_cst: Any
    n_estimators_: int
    validation_loss_: NDArray[np.float64]

    def _regression_loss(self) -> Loss | None:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees. If this fails or is interrupted, the estimator stays as it was.

        X, y and the weights may be Dask collections, partitioned alike.

        `groups` has a label for each row, such as its customer. Rows with one label are held out together. With `X_val`
        and `y_val`, those rows say when to stop, and none of X's are held out.
        """
        n_jobs, given_loss = parameters.job_count(self.n_jobs), self._regression_loss()
        if groups is not None and is_dask(X):
            raise ValueError(
                "groups needs a table in memory. With a Dask table, pass some groups' rows as X_val and y_val."
            )
        read = self._read_partitions(X, y, sample_weight).changed(_with_options, self.monotonic_cst, groups)
        n_columns, summary = len(read.head.schema.features), read.summary()
        directions = read_directions(self.monotonic_cst, read.head)
        directions = np.zeros(n_columns, np.int8) if directions is None else directions
        parts, loss = prepare(read, given_loss)
        settings = read_settings(self, loss, parts.n_rows, n_columns)
        validation = read_validation(parts, loss, X_val, y_val, sample_weight_val)
        with Threads(n_jobs, parts.head.n_cells) as threads:
            booster = Booster(parts, loss, settings, directions, summary["had_missing"], threads, bool(self.verbose))
            schema, trees, rule, losses = parts.despite_lost_workers(booster.fit, validation)
        model = self._new_model(read.head._replace(schema=schema), tuple(trees), rule=rule, **summary)
        self._keep({"model_": model, "n_estimators_": len(trees) // settings.n_scores, "validation_loss_": losses})
        return self

    def plot_validation(self, ax: Axes | None = None) -> Axes:
        """Draw `validation_loss_`: the held-out rows' loss after each round."""
        with importing:
            from cdtree._draw.charts import plot_validation

        self._model  # noqa: B018 (raises unless fitted)
        if not len(self.validation_loss_):
            raise ValueError("No rows were held out. Fit with X_val and y_val, or with n_estimators='auto'.")
        name = LOSS_NAMES.get(self.loss, self.loss.replace("_", " "))
        return plot_validation(self.validation_loss_, name.capitalize(), ax)


@public
class GradientBoostingClassifier(SummedClassifier, GradientBoosting, Classifier):
    """A sum of small trees, each grown on the errors of those before it. The most accurate classifier, untuned.

    Parameters
    ----------
    loss : "log_loss"
        With more than two classes, each round grows a tree for each class.
    n_estimators : "auto" or int
        The number of rounds. "auto" stops on held-out rows, and then grows a tenth more rounds on all rows.
    learning_rate : "auto" or float
        The share of each tree's step that is taken. "auto" is 0.05, or 0.1 for over two classes and for Poisson's loss.
    max_leaf_nodes, max_depth : int or None
        Limits on each tree. The leaf that gains most is split first. A tree has at most 8,192 leaves.
    min_samples_leaf : "auto", int or float
        The fewest rows in a leaf, or their share. "auto" is an eighth of the square root of the rows, from 2 to 20.
    l2_regularization : "auto" or float
        Shrinks each leaf's value, most in small leaves. "auto" is 1, or 3 under 5,000 rows, or 5 for regression.
    max_features : "auto", float, int, "sqrt", "log2" or None
        The share of the columns that each node searches, or their number on average. "auto" is all of them,
        or 0.4 under 5,000 rows.
    subsample : float
        The share of the rows that each round draws.
    max_bins : int
        The number of ranges that a numeric column is divided into, at most 255.
    monotonic_cst : dict, sequence or None
        For each column, 1 if the prediction may only rise with it, -1 if it may only fall, and otherwise 0.
    class_weight : dict, "balanced" or None
        A multiplier for each class's weights.
    validation_fraction : float
        The share of the rows that `n_estimators="auto"` holds out.
    n_iter_no_change : int
        It stops after this many rounds in which their loss has not fallen.
    categorical_features : names, positions, a mask or None
        Numeric columns to treat as categories. Text and categorical dtypes always are.
    n_jobs : int or None
        Threads. None uses every core. The model does not depend on it.
    verbose : int
        Show a progress bar.
    random_state : int, Generator, RandomState or None
        The seed of the held-out rows and of any sampling. None is a fixed seed.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds in the model.
    validation_loss_ : array
        The held-out rows' mean loss before any round, and after each. Empty if no rows were held out.
    """

    class_weight: Any

    def __init__(
        self,
        *,
        loss: Literal["log_loss"] = "log_loss",
        n_estimators: int | Auto = "auto",
        learning_rate: float | Auto = "auto",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = 6,
        min_samples_leaf: float | Auto = "auto",
        l2_regularization: float | Auto = "auto",
        max_features: float | Literal["auto", "sqrt", "log2"] | None = "auto",
        subsample: float = 1.0,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        validation_fraction: float = 0.2,
        n_iter_no_change: int = 50,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _regression_loss(self) -> None:
        parameters.choice("loss", self.loss, "log_loss")

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None if self.class_weight is None else weigh_classes(self.class_weight, labels)


@public
class GradientBoostingRegressor(GradientBoosting, Regressor):
    """A sum of small trees, each grown on the errors of those before it. The most accurate regressor, untuned.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "quantile", "poisson", "gamma" or "tweedie"
        The first predicts the mean, and the next two the median and a quantile. The last three predict a mean that is
        never negative, and their trees add up on the scale of its logarithm.
    quantile : float
        For `loss="quantile"`: above 0 and below 1.
    tweedie_power : float
        For `loss="tweedie"`: from 1, which is Poisson's, to 2, which is the gamma's.

    The other parameters and the attributes are those of `GradientBoostingClassifier`.
    """

    quantile: float
    tweedie_power: float

    def __init__(
        self,
        *,
        loss: Literal["squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"] = "squared_error",
        quantile: float = 0.5,
        tweedie_power: float = 1.5,
        n_estimators: int | Auto = "auto",
        learning_rate: float | Auto = "auto",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = 6,
        min_samples_leaf: float | Auto = "auto",
        l2_regularization: float | Auto = "auto",
        max_features: float | Literal["auto", "sqrt", "log2"] | None = "auto",
        subsample: float = 1.0,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        validation_fraction: float = 0.2,
        n_iter_no_change: int = 50,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _regression_loss(self) -> Loss:
        return regression_loss(self.loss, self.quantile, self.tweedie_power)
