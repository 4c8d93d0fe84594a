"""Random models of every kind, whose Shapley values are compared with the definition."""

import numpy as np

import cdtree
from fuzz_tables import SPARSE, Table, pick
from reference_shapley import assert_as_defined


def draw_estimator(rng, is_sparse):
    missing = pick(rng, "learn", "mode", "surrogate", "fractional")
    boosting = {"n_estimators": 3, "min_samples_leaf": 2}
    estimators = [
        cdtree.DecisionTreeClassifier(max_depth=pick(rng, 2, None)),
        cdtree.DecisionTreeRegressor(),
        cdtree.RandomForestClassifier(3),
        cdtree.RandomForestRegressor(2),
        cdtree.GradientBoostingClassifier(**boosting),
        cdtree.GradientBoostingRegressor(**boosting),
    ]
    classic = [
        cdtree.C45Classifier(pruning=None),
        cdtree.ID3Classifier(),
        cdtree.ID3Classifier(missing="fractional"),
        cdtree.CARTClassifier(pruning=None, min_samples_leaf=1, missing="surrogate"),
        cdtree.CARTRegressor(pruning=None, min_samples_leaf=2, missing=missing if missing != "fractional" else "learn"),
    ]
    return pick(rng, *estimators, *classic * (not is_sparse))


def shap_values(rng):
    table = Table.draw(rng, pick(rng, 8, 20, 50), pick(rng, 1, 2, 4, 6), plain=True, may_be_sparse=True)
    estimator = draw_estimator(rng, table.container in SPARSE)
    options = {"categorical_features": table.categorical or None, "n_jobs": pick(rng, 1, 2), "random_state": 0}
    estimator.set_params(**{name: value for name, value in options.items() if name in estimator.get_params()})
    name = type(estimator).__name__
    n_outputs = pick(rng, 1, 1, 2) if name.startswith(("DecisionTree", "RandomForest")) else 1
    y = [table.signal(rng) if "Regressor" in name else table.labels(rng, pick(rng, 2, 3)) for _ in range(n_outputs)]
    estimator.fit(table.dress(table.X), np.column_stack(y).squeeze(), rng.uniform(1, 3, len(table.X)))
    rows = table.new_rows(rng, pick(rng, 1, 3))
    assert_as_defined(estimator, table.dress(rows), table.encode(rows, estimator.model_.schema.features))
