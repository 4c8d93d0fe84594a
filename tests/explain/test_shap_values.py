"""`shap_values` and `expected_value`."""

import gc
import pickle
import weakref

import dask.dataframe
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import shap
from sklearn.exceptions import NotFittedError

import cdtree
import zoo
from cdtree._explain import shapley
from cdtree._tree.tree import NO_BRANCH
from manual import blocks
from processes import posix_only, run_python
from reference_shapley import assert_as_defined


def numbers(n_rows=400, n_columns=8):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 30, (n_rows, n_columns)).astype(float)
    y = X[:, 0] * X[:, 1] / 30 + X[:, 2:].mean(axis=1) + rng.normal(size=n_rows)
    return np.where(rng.random(X.shape) < 0.05, np.nan, X), y


def assert_adds_up(fitted, X, tolerance=1e-11):
    model = getattr(fitted, "model_", fitted)
    call = "decision_function" if model._data.is_summed else "predict" if model.classes_ is None else "predict_proba"
    found = fitted.shap_values(X), fitted.expected_value, getattr(model, call)(X)
    for values, start, predicted in zip(*found, strict=True) if isinstance(found[0], list) else [found]:
        assert np.shape(start) == predicted.shape[1:] == values.shape[2:]
        np.testing.assert_allclose(values.sum(axis=1) + start, predicted, 0, tolerance * np.abs(predicted).max())


CASES = [
    *((zoo.case, name) for name in zoo.NAMES),
    *((zoo.forest, name) for name in zoo.FORESTS),
    *((zoo.summed, name) for name in zoo.SUMS),
]


@pytest.mark.parametrize(("make", "name"), CASES)
def test_every_kind_of_model_adds_up_and_follows_the_definition(make, name):
    fitted, rows = make(name)
    assert_adds_up(fitted, rows)
    if name != "deep":  # the reference recurses
        some = rows[101:103]
        assert_as_defined(fitted, some, np.column_stack(fitted._predictor.reader.read(some)))


@pytest.mark.parametrize("seed", range(20))
def test_rows_may_stop_or_blend_at_any_node(seed):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((60, 5)) < 0.2, np.nan, rng.integers(0, 4, (60, 5)))
    model = cdtree.ID3Classifier(categorical_features=[0, 1, 2]).fit(X, rng.integers(0, 3, 60)).model_
    (tree,) = model.trees
    fallback = np.where((tree.n_children > 0) & (tree.weight > 0), rng.integers(-2, 2, len(tree.weight)), NO_BRANCH)
    model = cdtree.Model(model.schema, [tree._replace(fallback=fallback.astype(np.int32))], model.classes_)
    rows = rng.permuted(X, axis=0)[:6]
    assert_adds_up(model, rows)
    assert_as_defined(model, rows, np.column_stack(model._predictor.reader.read(rows)))


@pytest.mark.parametrize("name", ["c45", "learn-regression"])
def test_several_outputs_have_the_form_of_the_predictions(name):
    model, rows = zoo.forest(name)
    assert_adds_up(zoo.with_two_outputs(model), rows)


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (cdtree.DecisionTreeRegressor(), 0),
        (cdtree.RandomForestClassifier(5, random_state=0), 3),
        (cdtree.GradientBoostingRegressor(n_estimators=10), 0),
        (cdtree.GradientBoostingClassifier(n_estimators=10), 2),
        (cdtree.GradientBoostingClassifier(n_estimators=10), 3),
        (cdtree.AdaBoostClassifier(n_estimators=10), 3),
    ],
)
def test_the_shap_package_gives_the_same_values(estimator, n_classes):
    X, y = numbers()
    estimator.fit(X, y.argsort().argsort() * n_classes // len(y) if n_classes else y)
    explainer = shap.TreeExplainer(estimator.to_shap())
    np.testing.assert_allclose(estimator.shap_values(X), explainer.shap_values(X), atol=1e-9)
    np.testing.assert_allclose(estimator.expected_value, explainer.expected_value, atol=1e-9)
    assert_adds_up(estimator, X)


def test_a_stream_is_explained_as_it_is_now():
    learner = cdtree.ID4Classifier()
    X = pd.DataFrame(np.random.default_rng(0).choice(list("ab"), (300, 2)), columns=["u", "v"])
    for y in (X["u"], X["v"], X["v"]):
        assert_adds_up(learner.partial_fit(X, y, classes=["a", "b"]), X)


def test_a_path_of_hundreds_of_distinct_columns_is_exact():
    """The tree gives 1 only if every column is 0. Its symmetry would be lost to any error that grows with depth."""
    n = 400
    X = np.vstack([np.eye(n), np.zeros(n)])
    weights = np.append(0.01 * 0.99 ** np.arange(n), 0.99**n)  # each split sets a hundredth aside
    fitted = cdtree.DecisionTreeRegressor().fit(X, np.arange(n + 1) == n, weights)
    assert fitted.get_depth() == n
    np.testing.assert_allclose(fitted.shap_values(X[-1:]), (1 - 0.99**n) / n, rtol=1e-10)
    assert_adds_up(fitted, X[-40:], 1e-10)


def test_the_largest_values_do_not_overflow():
    X, y = numbers()
    model = cdtree.DecisionTreeRegressor().fit(X, y).model_
    (tree,), scale = model.trees, 2.0**1017
    large = cdtree.Model(model.schema, [tree._replace(value=tree.value * scale)], None)
    np.testing.assert_array_equal(large.shap_values(X) / scale, model.shap_values(X))


def test_containers_threads_and_batch_sizes_give_the_same_bits(monkeypatch):
    X, y = numbers()
    X[X < 15] = 0
    forest = cdtree.RandomForestRegressor(5, n_jobs=1).fit(X, y)
    values = forest.shap_values(X)
    np.testing.assert_array_equal(forest.shap_values(X[7:8]), values[7:8])
    assert forest.shap_values(X[:0]).shape == (0, 8)
    monkeypatch.setattr(shapley, "CELLS_PER_PART", 300)
    monkeypatch.setattr(shapley, "MIN_THREADED_VISITS", 0)
    for cells in (X.astype(np.float32, order="F"), X.tolist(), scipy.sparse.csc_array(X)):
        np.testing.assert_array_equal(forest.set_params(n_jobs=2).shap_values(cells), values)


def test_columns_are_matched_by_name_and_come_in_training_order():
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(unused=0)
    fitted = cdtree.DecisionTreeRegressor(max_depth=4).fit(frame, y)
    values = fitted.shap_values(frame)
    np.testing.assert_array_equal(fitted.shap_values(frame[list("hgfedcba")]), values)
    assert not values[:, -1].any()
    with pytest.raises(ValueError, match="'a'"):
        fitted.shap_values(frame.drop(columns="a"))


@pytest.mark.parametrize("estimator", [cdtree.CARTClassifier(), cdtree.GradientBoostingRegressor(n_estimators=5)])
def test_the_documented_line_feeds_shaps_plots(estimator):
    X, y = numbers()
    X = pd.DataFrame({"size": X[:, 0], "grade": np.where(y > 20, "high", "low")})
    X.loc[5, "grade"] = None
    names = {"shap": shap, "np": np, "X": X, "model": estimator.fit(X, (y > 20).astype(int))}
    (line,) = (line for line in "".join(blocks("docs/guide/shap.md", "python")).split("\n") if "Explanation(" in line)
    exec(line, names | {"values": estimator.shap_values(X)}, names)
    shown = names["shown"][..., 1] if hasattr(estimator, "classes_") else names["shown"]
    shap.plots.waterfall(shown[0], show=False)
    assert f"{X['grade'][0]} = grade" in [label.get_text() for label in plt.gcf().axes[0].get_yticklabels()]
    for plot in (shap.plots.beeswarm, shap.plots.bar):
        plt.close("all")
        assert "grade" in [label.get_text() for label in plot(shown, show=False).get_yticklabels()]
    plt.close("all")


def test_a_dask_frame_is_refused_with_advice():
    X, y = numbers()
    with pytest.raises(TypeError, match="Compute the Dask DataFrame"):
        cdtree.DecisionTreeRegressor().fit(X, y).shap_values(dask.dataframe.from_array(X))


def test_an_unfitted_estimator_says_so():
    with pytest.raises(NotFittedError):
        cdtree.CARTRegressor().shap_values([[0]])
    assert not hasattr(cdtree.CARTRegressor(), "expected_value")


def test_an_explained_model_can_be_freed():
    X, y = numbers()
    fitted = cdtree.DecisionTreeRegressor().fit(X, y)
    fitted.shap_values(X)
    values = weakref.ref(fitted.model_.trees[0].value)
    del fitted
    gc.collect()
    assert values() is None


def test_the_bits_are_the_same_without_avx2():
    cases = [zoo.forest("c45"), zoo.forest("surrogate-regression"), zoo.summed("softmax")]
    code = """
        import pickle, sys
        pickle.dump([model.shap_values(rows) for model, rows in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
    """
    portable = pickle.loads(run_python(code, pickle.dumps(cases), CDTREE_DISABLE_AVX2="1"))
    for (model, rows), values in zip(cases, portable, strict=True):
        assert model.shap_values(rows).tobytes() == values.tobytes()


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_call(n_jobs):
    """Left alone, the call would outlast `run_python`'s patience many times over."""
    code = f"""
        import signal, numpy as np, cdtree
        X = np.random.default_rng(0).random((500_000, 4))
        model = cdtree.DecisionTreeRegressor().fit(X[:100_000], X[-100_000:, 0]).set_params(n_jobs={n_jobs})
        model.shap_values(X[:1])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            model.shap_values(X)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code).strip() == b"stopped"
