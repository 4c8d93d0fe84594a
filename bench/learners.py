"""cdtree and its peers, each set to grow one unpruned tree on one thread, from every row and column.

cdtree, scikit-learn and YDF are exact. oneDAL, XGBoost and LightGBM bin each column into 256 values or so.
Only cdtree and scikit-learn take a criterion; YDF always uses entropy, and the others Gini. The boosters
get Gini as one full step of squared error on class indicators, which ranks splits the same way.
Each library is imported when it first runs, so a benchmark needs only those it is asked for.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from workloads import Rows


class Fitted(NamedTuple):
    """A tree or a forest. Both fields are functions so that their work stays out of the timed fit."""

    predict: Callable[[np.ndarray], np.ndarray]
    count_leaves: Callable[[], int]


class Learner(NamedTuple):
    """`fit(rows, max_depth, criterion)` goes from raw arrays to a tree, conversions and binning included."""

    module: str
    distribution: str
    fit: Callable[[Rows, int | None, str], Fitted]
    takes_missing: bool = True
    takes_many_classes: bool = True

    def can_fit(self, rows: Rows) -> bool:
        if rows.n_classes > 2 and not self.takes_many_classes:
            return False
        return self.takes_missing or not np.isnan(rows.X).any()


def fit_estimator(module: str, rows: Rows, criterion: str = "gini", **settings: Any) -> Any:
    """Fit the `DecisionTreeClassifier` or `DecisionTreeRegressor` of a module."""
    library = import_module(module)
    if rows.is_regression:
        estimator = library.DecisionTreeRegressor(random_state=0, **settings)
    else:
        estimator = library.DecisionTreeClassifier(criterion=criterion, random_state=0, **settings)
    return estimator.fit(rows.X, rows.y, sample_weight=rows.weights)


def _cdtree(rows: Rows, max_depth: int | None, criterion: str) -> Fitted:
    estimator = fit_estimator("cdtree", rows, criterion, max_depth=max_depth, n_jobs=1)
    return Fitted(estimator.predict, estimator.get_n_leaves)


def _sklearn(rows: Rows, max_depth: int | None, criterion: str) -> Fitted:
    estimator = fit_estimator("sklearn.tree", rows, criterion, max_depth=max_depth)
    return Fitted(estimator.predict, estimator.get_n_leaves)


def _onedal(rows: Rows, max_depth: int | None, _criterion: str) -> Fitted:
    return fit_onedal(rows, nTrees=1, bootstrap=False, featuresPerNode=rows.X.shape[1], maxTreeDepth=max_depth or 0)


def fit_onedal(rows: Rows, **settings: Any) -> Fitted:
    """Fit oneDAL's binned forest."""
    import daal4py

    daal4py.daalinit(1)
    n_classes = rows.n_classes
    task = {"fptype": "float" if rows.X.dtype == np.float32 else "double"}
    if n_classes:
        task["nClasses"] = n_classes
        training = daal4py.decision_forest_classification_training
        prediction = daal4py.decision_forest_classification_prediction
    else:
        training = daal4py.decision_forest_regression_training
        prediction = daal4py.decision_forest_regression_prediction
    algorithm = training(method="hist", minObservationsInLeafNode=1, **settings, **task)
    columns = [a.astype(rows.X.dtype).reshape(-1, 1) for a in (rows.y, rows.weights) if a is not None]
    model = algorithm.compute(rows.X, *columns).model
    return Fitted(
        lambda X: prediction(**task).compute(X, model).prediction.ravel(),
        lambda: sum(daal4py.getTreeState(model, i, n_classes or 1).leaf_count for i in range(model.NumberOfTrees)),
    )


def _from_indicators(rows: Rows, output: np.ndarray) -> np.ndarray:
    if rows.is_regression:
        return output
    return output.argmax(axis=1) if output.ndim == 2 else (output > 0.5).astype(np.int64)


def _xgboost(rows: Rows, max_depth: int | None, _criterion: str) -> Fitted:
    import xgboost

    settings = {
        "objective": "reg:squarederror",
        "tree_method": "hist",
        "max_depth": max_depth or 0,
        "learning_rate": 1,
        "reg_lambda": 0,
        "min_child_weight": 0,
        "base_score": 0,
        "max_cached_hist_node": 256,  # Several times faster than the default on a deep tree.
        "nthread": 1,
    }
    target = rows.y
    if rows.n_classes > 2:
        settings["multi_strategy"] = "multi_output_tree"
        target = np.eye(rows.n_classes, dtype=np.float32)[rows.y]
    matrix = xgboost.QuantileDMatrix(rows.X, target, weight=rows.weights, nthread=1)
    booster = xgboost.train(settings, matrix, num_boost_round=1)
    return Fitted(
        lambda X: _from_indicators(rows, booster.inplace_predict(X)),
        lambda: len(np.unique(booster.predict(xgboost.DMatrix(rows.X), pred_leaf=True))),
    )


def _lightgbm(rows: Rows, max_depth: int | None, _criterion: str) -> Fitted:
    import lightgbm

    # Every split costs time in proportion to num_leaves, so it is given no more room than these tables need.
    room = min(max(len(rows.y) // 8, 32), 131_072)
    settings = {
        "objective": "regression",
        "num_leaves": 2**max_depth if max_depth else room,
        "max_depth": max_depth or -1,
        "learning_rate": 1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 0.25,  # Under the lightest row; at 0 it fails on an empty leaf.
        "min_gain_to_split": 1e-6,  # Or rounding errors split pure nodes.
        "boost_from_average": False,
        "histogram_pool_size": 64,  # Megabytes. A larger pool is slower.
        "bin_construct_sample_cnt": 20_000,  # The default takes half of a shallow fit.
        "force_row_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    dataset = lightgbm.Dataset(rows.X, rows.y, weight=rows.weights)
    booster = lightgbm.train(settings, dataset, num_boost_round=1, keep_training_booster=True)
    return Fitted(
        lambda X: _from_indicators(rows, booster.predict(X)),
        lambda: int(booster.predict(rows.X, pred_leaf=True).max()) + 1,
    )


def _ydf(rows: Rows, max_depth: int | None, _criterion: str) -> Fitted:
    import ydf

    def by_name(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{j}": column for j, column in enumerate(X.T)}

    def predict(X: np.ndarray) -> np.ndarray:
        if rows.is_regression:
            return model.predict(by_name(X), use_slow_engine=True)
        return model.predict_class(by_name(X), use_slow_engine=True).astype(np.int64)

    columns = by_name(rows.X) | {"y": rows.y}
    if rows.weights is not None:
        columns["weights"] = rows.weights
    model = ydf.CartLearner(
        label="y",
        task=ydf.Task.REGRESSION if rows.is_regression else ydf.Task.CLASSIFICATION,
        weights=None if rows.weights is None else "weights",
        max_depth=max_depth + 1 if max_depth else -1,  # It counts the root as depth 1.
        min_examples=1,
        validation_ratio=0.0,
        sorting_strategy="PRESORT",
        num_threads=1,
    ).train(columns, verbose=0)
    return Fitted(predict, lambda: (model.num_nodes() + 1) // 2)


LEARNERS = {
    "cdtree": Learner("cdtree", "cdtree", _cdtree),
    "sklearn": Learner("sklearn.tree", "scikit-learn", _sklearn),
    "onedal": Learner("daal4py", "scikit-learn-intelex", _onedal, takes_missing=False),
    "xgboost": Learner("xgboost", "xgboost-cpu", _xgboost),
    # With more than two classes it grows a tree for each.
    "lightgbm": Learner("lightgbm", "lightgbm", _lightgbm, takes_many_classes=False),
    "ydf": Learner("ydf", "ydf", _ydf),
}
PEERS = [name for name in LEARNERS if name != "cdtree"]
