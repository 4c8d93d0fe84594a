"""Gradient boosting's losses, held-out rows, parameters, threads and outputs."""

import pickle
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone, is_classifier

import cdtree
from cdtree import GradientBoostingClassifier, GradientBoostingRegressor
from processes import posix_only, run_python

METRICS = {
    "binary": metrics.log_loss,
    "multiclass": metrics.log_loss,
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "quantile": partial(metrics.mean_pinball_loss, alpha=0.8),
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.3),
}
every_loss = pytest.mark.parametrize("loss", METRICS)


def task(loss, n_rows=900, seed=0, **options):
    """An estimator, a table of several kinds of columns with missing values, and its target."""
    rng = np.random.default_rng(seed)
    size, (colour, shop) = rng.normal(size=n_rows), rng.integers(0, [[5], [30]], (2, n_rows))
    X = pd.DataFrame({"size": size, "colour": [f"c{i}" for i in colour], "shop": [f"s{i}" for i in shop]})
    X = X.mask(rng.random(X.shape) < 0.05)
    y = 30 * np.exp((size + colour % 2 + shop % 3 + rng.normal(size=n_rows) / 2) / 3)
    if loss in ("binary", "multiclass"):
        return GradientBoostingClassifier(**options), X, np.digitize(y, [50] if loss == "binary" else [40, 60])
    return GradientBoostingRegressor(loss=loss, quantile=0.8, tweedie_power=1.3, **options), X, y


def outputs(fitted, X):
    return fitted.predict_proba(X) if is_classifier(fitted) else fitted.predict(X)


def stages(fitted, X):
    return list(fitted.staged_predict_proba(X) if is_classifier(fitted) else fitted.staged_predict(X))


@every_loss
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_validation_loss_is_scikit_learns_metric_of_each_stage(loss, is_weighted):
    (booster, X, y), (_, X_val, y_val) = task(loss, n_estimators=12), task(loss, 300, 1)
    X_val.loc[:9, ["colour", "shop"]] = "unseen"
    weights = np.arange(300) % 4 if is_weighted else None
    booster.fit(X, y, X_val=X_val[X.columns[::-1]], y_val=y_val, sample_weight_val=weights)
    expected = [METRICS[loss](y_val, stage, sample_weight=weights) for stage in stages(booster, X_val)]
    assert_allclose(booster.validation_loss_[1:], expected, 1e-4)
    assert_array_equal(stages(booster, X)[-1], outputs(booster, X))
    assert_array_equal(outputs(booster, X), outputs(clone(booster).fit(X, y), X))


@every_loss
def test_the_defaults_stop_near_the_least_held_out_loss(loss):
    (booster, X, y), (_, X_val, y_val) = task(loss), task(loss, 900, 1)
    losses = booster.fit(X, y).validation_loss_
    assert booster.n_estimators_ == round(1.1 * (len(losses) - 51))
    assert METRICS[loss](y_val, outputs(booster, X_val)) == pytest.approx(losses.min(), rel=0.2)
    assert losses.min() < 0.7 * losses[0]
    losses = booster.fit(X, y, X_val=X_val, y_val=y_val).validation_loss_
    assert booster.n_estimators_ == len(losses) - 51 == len(stages(booster, X))
    assert losses[booster.n_estimators_] == pytest.approx(losses.min(), rel=1e-4)


def test_a_quantile_covers_its_share():
    (booster, X, y), (_, X_new, y_new) = task("quantile", 6000), task("quantile", 3000, 1)
    assert np.mean(y_new <= booster.fit(X, y).predict(X_new)) == pytest.approx(0.8, abs=0.04)


def test_class_weights_are_weights_of_rows_and_of_held_out_rows():
    booster, X, y = task("multiclass", n_estimators=10)
    weights = np.array([1, 5, 0.5])[y]
    by_class = clone(booster).set_params(class_weight={1: 5, 2: 0.5}).fit(X, y, X_val=X, y_val=y)
    booster.fit(X, y, weights, X_val=X, y_val=y, sample_weight_val=weights)
    assert_allclose(by_class.predict_proba(X), booster.predict_proba(X))
    assert_allclose(by_class.validation_loss_, booster.validation_loss_)
    balanced = GradientBoostingClassifier(class_weight="balanced").fit(np.zeros((900, 1)), y)
    assert_allclose(balanced.predict_proba([[0]]), 1 / 3, atol=0.01)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("loss", ["multiclass", "squared_error", "quantile"])
def test_sparse_equals_dense_and_is_never_made_dense(form, loss):
    booster, _, y = task(loss, max_features=None, n_iter_no_change=5)
    rng = np.random.default_rng(0)
    X = rng.integers(-5, 6, (900, 30)) * (rng.random((900, 30)) < 0.2) * 1.0
    X[:, 0], X[::17, 1], X[:, 2] = (y > np.median(y)) * rng.integers(-1, 4, 900), np.nan, 0
    dense = clone(booster).fit(X, y)
    with (
        mock.patch("scipy.sparse._compressed._cs_matrix.toarray", side_effect=AssertionError),
        mock.patch("scipy.sparse._coo._coo_base.toarray", side_effect=AssertionError),
    ):
        booster.fit(form(X), y)
    assert_array_equal(outputs(booster, form(X)), outputs(dense, X))
    found = [
        clone(booster).fit(train(X[:600]), y[:600], X_val=held(X[600:]), y_val=y[600:]).validation_loss_
        for train in (np.array, form)
        for held in (np.array, form)
    ]
    assert_array_equal(found[1:], found[:-1])


def test_a_sparse_table_of_zeros_predicts_the_mean():
    X, y = sparse.csr_array((200, 5)), np.arange(200.0)
    assert_allclose(GradientBoostingRegressor().fit(X, y).predict(X), y.mean(), atol=0.1)


@every_loss
@pytest.mark.parametrize("is_sparse", [False, True])
def test_threads_give_equal_bits_with_very_uneven_weights(loss, is_sparse, monkeypatch):
    monkeypatch.setattr("cdtree._fit.boost.rounds.ROWS_PER_THREAD", 100)
    monkeypatch.setattr("cdtree._base.threads.MIN_THREADED_CELLS", 1)
    booster, X, y = task(loss, 20_000, n_estimators=3, subsample=0.7, max_features=0.7, random_state=3)
    X = sparse.csr_array(X[["size"]].clip(lower=0).to_numpy()) if is_sparse else X
    weights = np.random.default_rng(0).lognormal(0, 5, len(y))
    found = [outputs(booster.set_params(n_jobs=n_jobs).fit(X, y, weights), X) for n_jobs in (1, 2, 8)]
    assert_array_equal(found[1:], found[:-1])
    assert not np.array_equal(outputs(booster.set_params(random_state=4).fit(X, y, weights), X), found[0])


def test_a_processor_without_avx2_gives_equal_bits():
    code = """
        import hashlib, pickle, sys, numpy as np
        for booster, X, y in pickle.load(sys.stdin.buffer):
            for weights in None, 1.5 ** (np.arange(len(y)) % 20):
                scores = booster.fit(X, y, weights).model_.decision_function(X)
                print(hashlib.sha256(scores.tobytes() + booster.validation_loss_.tobytes()).hexdigest())
    """
    tasks = pickle.dumps([task(loss, 1501, n_iter_no_change=3, learning_rate=0.3) for loss in METRICS])
    assert run_python(code, tasks) == run_python(code, tasks, CDTREE_DISABLE_AVX2="1")


@every_loss
def test_a_model_survives_files_and_pickles_and_answers_for_one_row(loss, tmp_path):
    booster, X, y = task(loss, n_iter_no_change=3, learning_rate=0.3)
    booster.fit(X, y).save(tmp_path / "model")
    assert_array_equal(cdtree.load(tmp_path / "model").decision_function(X), booster.model_.decision_function(X))
    copy = pickle.loads(pickle.dumps(booster))
    assert_array_equal(outputs(copy, X), outputs(booster, X))
    assert_array_equal(copy.validation_loss_, booster.validation_loss_)
    rows = X[:30].to_dict("records")
    assert [booster.predict_one(row) for row in rows] == pytest.approx(booster.predict(X[:30]), rel=1e-14)
    assert "size" in str(booster.explain(rows[0]))
    assert booster.feature_importances_.sum() == pytest.approx(1)


@every_loss
def test_onnx_predicts_the_same(loss):
    from onnx_runtime import make_feed, open_session

    booster, X, y = task(loss, n_estimators=8)
    session = open_session(booster.fit(X, y))
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    found = session.run(None, make_feed(session, booster, rows))[-1]
    assert_allclose(np.squeeze(found), outputs(booster, X), 1e-5)


def test_the_plot_draws_the_validation_loss():
    booster, X, y = task("poisson")
    ax = booster.fit(X, y).plot_validation(Figure().subplots())
    assert_array_equal(ax.lines[0].get_ydata(), booster.validation_loss_)
    assert "Poisson deviance" in ax.get_ylabel()
    with pytest.raises(ValueError, match="No rows were held out"):
        booster.set_params(n_estimators=2).fit(X, y).plot_validation()


@pytest.mark.parametrize("n_estimators", ["auto", 7])
def test_a_progress_bar_is_shown_only_if_asked_for(capsys, n_estimators):
    booster, X, y = task("binary", n_estimators=n_estimators)
    booster.fit(X, y)
    assert capsys.readouterr() == ("", "")
    booster.set_params(verbose=1).fit(X, y)
    assert f"{booster.n_estimators_}/{booster.n_estimators_}" in capsys.readouterr().err


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_leaves_the_last_model_and_a_forked_child_can_fit(n_jobs):
    code = f"""
        import os, signal, threading, warnings, numpy as np, cdtree
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        X = np.random.default_rng(0).random((60_000, 8))
        booster = cdtree.GradientBoostingRegressor(n_estimators=2, n_jobs={n_jobs}).fit(X, X[:, 0])
        before = booster.predict(X)
        for delay in 0.005, 0.02, 0.05, 0.2:
            try:
                signal.setitimer(signal.ITIMER_PROF, delay)
                booster.set_params(n_estimators=50_000).fit(X, X[:, 1])
            except KeyboardInterrupt:
                print((booster.predict(X) == before).all())
        if not os.fork():
            signal.alarm(20)
            os._exit(int((booster.set_params(n_estimators=2).fit(X, X[:, 0]).predict(X) != before).any()))
        print(os.wait()[1], threading.active_count())
    """
    assert run_python(code).split() == [b"True"] * 4 + [b"0", b"1"]


BAD_VALUES = {
    "loss": ["log_loss", None],
    "n_estimators": [0, 2.5, None, "many", 10**12],
    "learning_rate": [0, 1.5, np.nan, None],
    "max_leaf_nodes": [1, 10**6, 2.5],
    "max_depth": [0, "auto"],
    "min_samples_leaf": [0, 1.5, None],
    "l2_regularization": [-1, np.inf, None],
    "max_features": [0, 0.0, 4, 1.5, "all", [1]],
    "subsample": [0, 2, None],
    "max_bins": [1, 256, None],
    "monotonic_cst": [[1], {"colour": 1}, {"size": 2}],
    "validation_fraction": [0, 1, None],
    "n_iter_no_change": [0, None],
    "quantile": [0, 1, "half"],
    "tweedie_power": [0.5, 3],
    "n_jobs": [0],
    "random_state": ["seed"],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name in BAD_VALUES for value in BAD_VALUES[name]], ids=str
)
def test_a_bad_parameter_is_named(name, value):
    booster, X, y = task("tweedie" if name == "tweedie_power" else "quantile", 50)
    with pytest.raises((ValueError, TypeError), match=name):
        booster.set_params(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"max_leaf_nodes": None, "max_depth": None, "min_samples_leaf": 1, "l2_regularization": 0},
        {"min_samples_leaf": 10**12},
        {"subsample": 1e-9, "l2_regularization": 0},
        {"max_features": 1e-9},
        {"max_bins": 2},
        {"validation_fraction": 1e-30},
        {"validation_fraction": 0.9},
        {"learning_rate": 1e-300},
    ],
    ids=str,
)
@pytest.mark.parametrize("loss", ["multiclass", "quantile", "gamma"])
def test_extreme_parameters_give_finite_predictions(loss, options):
    booster, X, y = task(loss, 200, n_iter_no_change=3, **options)
    assert np.isfinite(outputs(booster.fit(X, y), X)).all()


def test_bad_targets_and_held_out_rows_are_named():
    (classifier, X, labels), (regressor, _, y) = task("binary", 200), task("gamma", 200)
    for booster, arguments, message in [
        (regressor, {"y": y * 0}, "y must be above 0"),
        (GradientBoostingRegressor(loss="poisson"), {"y": -y}, "y must be at least 0"),
        (GradientBoostingRegressor(loss="poisson"), {"y": y * 0}, "all zeros"),
        (regressor, {"y": np.c_[y, y]}, "y"),
        (regressor, {"y": y, "X_val": X}, "together"),
        (regressor, {"y": y, "X_val": X, "y_val": y[1:]}, "X_val has 200 rows"),
        (regressor, {"y": y, "X_val": X[:0], "y_val": y[:0]}, "X_val"),
        (regressor, {"y": y, "X_val": X, "y_val": -y}, "y_val must be above 0"),
        (regressor, {"y": y, "X_val": X, "y_val": y * np.nan}, "y_val"),
        (regressor, {"y": y, "X_val": X, "y_val": np.c_[y, y]}, "y_val"),
        (regressor, {"y": y, "X_val": X[["size"]], "y_val": y}, "X_val.*colour"),
        (regressor, {"y": y, "X_val": X, "y_val": y, "sample_weight_val": 0 * y}, "sample_weight_val"),
        (regressor, {"y": y, "groups": np.zeros(200)}, "groups"),
        (regressor, {"y": y, "groups": [1, 2]}, "groups"),
        (classifier, {"y": labels, "X_val": X, "y_val": labels + 1}, "y_val has a class"),
    ]:
        with pytest.raises(ValueError, match=message):
            booster.fit(X, **arguments)


def test_a_strided_y_val_is_read():
    booster, X, y = task("squared_error", n_estimators=3)
    first = clone(booster).fit(X, y, X_val=X[::2], y_val=y[::2], sample_weight_val=y[::2])
    second = booster.fit(X, y, X_val=X[::2].copy(), y_val=y[::2].tolist(), sample_weight_val=y[::2].tolist())
    assert_array_equal(first.validation_loss_, second.validation_loss_)
