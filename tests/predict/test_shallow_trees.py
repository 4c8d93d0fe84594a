"""The tables for many shallow trees, against a plain walk."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cdtree
from cdtree._predict import shallow


def walked(model, X):
    """The trees' values at the nodes that `apply` finds, added in order."""
    data, nodes = model._data, model.apply(X)
    scores = np.tile(data.rule.start(data.tree_width), (len(nodes), 1))
    for t, tree in enumerate(data.trees):
        scores[:, data.rule.scores_fed(t, data.tree_width)] += tree.value[nodes[:, t]]
    return model._predictor.ensemble.apply_link(scores / data.rule.divisor(len(data.trees)))


def draw_table(rng, n_rows, n_levels):
    def with_missing(values, missing):
        return np.where(rng.random(n_rows) < 0.1, missing, values)

    codes = [rng.integers(n, size=n_rows) for n in (3, n_levels)]
    X = {
        "x": with_missing(rng.normal(size=n_rows), np.nan),
        "single": rng.normal(size=n_rows).astype(np.float32),
        "count": rng.choice([-np.inf, 0, 1, 2, np.inf], n_rows),
        "few": with_missing(np.char.add("f", codes[0].astype(str)).astype(object), None),
        "many": with_missing(np.char.add("m", codes[1].astype(str)).astype(object), None),
    }
    return X, np.nan_to_num(X["x"], nan=2) * X["single"] + np.sin(codes[1]) + codes[0] + rng.normal(size=n_rows)


@pytest.mark.parametrize("seed", range(30))
def test_batches_and_single_rows_get_a_walks_bits(seed):
    rng = np.random.default_rng(seed)
    n_levels, n_classes = rng.choice([5, 16, 40, 300]), rng.choice([0, 2, 3])
    X, y = draw_table(rng, 1500, n_levels)
    y = np.digitize(y, [0.5, 2][: n_classes - 1]) if n_classes else y
    name = ("GradientBoosting", "RandomForest")[seed % 2] + ("Classifier" if n_classes else "Regressor")
    n_leaves = int(rng.choice([2, 9, 32, 33, 64, 128]))
    sizes = {"n_estimators": int(rng.choice([9, 50, 140])), "max_leaf_nodes": n_leaves, "max_depth": None}
    model = getattr(cdtree, name)(**sizes, random_state=seed).fit(X, y).model_
    assert model._predictor._byte_lines
    assert (shallow.leaf_masks(model._predictor._shallow_tests, model._predictor.ensemble) is None) == (
        max(tree.n_leaves for tree in model.trees) > 64
    )

    X, _ = draw_table(rng, 700, n_levels + 1)  # with an unseen category
    thresholds = np.concatenate([tree.threshold[tree.feature == 0] for tree in model.trees] + [[0]])
    X["x"][::3] = rng.choice(thresholds, len(X["x"][::3]))
    expected = walked(model, X) if n_classes else walked(model, X)[:, 0]
    batch, one = (model.predict_proba, model.predict_proba_one) if n_classes else (model.predict, model.predict_one)
    assert_array_equal(batch(X), expected)
    assert_array_equal([one({name: column[i] for name, column in X.items()}) for i in range(700)], expected)


@pytest.mark.parametrize("limit", ["MOST_ANSWERS", "MOST_MASK_BYTES"])
def test_tables_that_would_be_too_large_give_way_to_a_walk(monkeypatch, limit):
    monkeypatch.setattr(shallow, limit, 100)
    X = np.random.default_rng(0).normal(size=(300, 4))
    model = cdtree.GradientBoostingRegressor(n_estimators=20).fit(X, X[:, 0]).model_
    assert_array_equal(model.predict(X), walked(model, X)[:, 0])
    assert_array_equal([model.predict_one(row) for row in X], model.predict(X))


def test_one_tree_predicts_a_large_batch_alike_on_threads():
    X = np.random.default_rng(0).normal(size=(250_000, 2))
    predictor = cdtree.DecisionTreeClassifier().fit(X[:500], X[:500, 0] > X[:500, 1])._predictor
    for call in "predict", "predict_proba", "apply":
        assert_array_equal(predictor.respond(X, call, 2), predictor.respond(X, call, 1))
