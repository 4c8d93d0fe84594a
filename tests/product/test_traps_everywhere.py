"""The traps of traps.py and of the tables, through every estimator, criterion and form of input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris

import cdtree
import reference
from processes import posix_only, run_python
from traps import GROWN_CART, NEIGHBOURS, column

CRITERIA = ["squared_error", "absolute_error", "poisson"]
TAKE_SPARSE = {
    "tree": cdtree.DecisionTreeClassifier(),
    "best-first": cdtree.DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=10**6),
    "random": cdtree.DecisionTreeClassifier(splitter="random", max_features=1, random_state=0),
    **{criterion: cdtree.DecisionTreeRegressor(criterion=criterion) for criterion in CRITERIA},
    "forest": cdtree.RandomForestClassifier(2, random_state=0),
    "regression forest": cdtree.RandomForestRegressor(2, random_state=0),
}
ALL = TAKE_SPARSE | {
    "ID3": cdtree.ID3Classifier(),
    "C4.5": cdtree.C45Classifier(),
    "CART": cdtree.CARTClassifier(),
    "CART regressor": cdtree.CARTRegressor(),
    "ID4": cdtree.ID4Classifier(),
    "fringe": cdtree.FringeFeatures(),
}
LEARN_GAPS = [name for name in [*TAKE_SPARSE, "ID4", "fringe"] if name != "random"]
FORMS = [*((name, np.asarray) for name in ALL), *((name, sparse.csr_array) for name in TAKE_SPARSE)]
everywhere = pytest.mark.parametrize("name", ALL)
in_every_form = pytest.mark.parametrize(("name", "form"), FORMS)
Y = [1, 2] * 100  # classes, numbers and counts alike
TOWNS = pd.DataFrame({"size": [0.0] * 200, "town": ["Oslo", "Bern"] * 100})


def fit(name, X, y=Y, weights=None, **parameters):
    return clone(ALL[name]).set_params(**parameters).fit(X, y, sample_weight=weights)


def answers(fitted, X):
    if isinstance(fitted, cdtree.FringeFeatures):
        return fitted.model_.predict(fitted.transform(X)).tolist()
    return fitted.predict(X).tolist()


def leaf_counts(fitted):
    return {tree.n_leaves for tree in fitted.model_.trees}


def assert_same_trees(first, second):
    for a, b in zip(first.model_.trees, second.model_.trees, strict=True):
        np.testing.assert_equal(a, b)


@in_every_form
def test_any_two_values_are_separated_and_the_two_zeros_are_not(name, form):
    for low, high, dtype in NEIGHBOURS:
        X = form(column([low, high] * 100, dtype))
        fitted = fit(name, X)
        assert (leaf_counts(fitted), answers(fitted, X)) == ({2}, Y), (low, high)
    assert leaf_counts(fit(name, form(column([-0.0, 0.0] * 100)))) == {1}


@in_every_form
def test_a_double_gets_the_answer_of_its_float32(name, form):
    at = np.float32(0.7)  # below 0.7
    fitted = fit(name, form(column([at, np.nextafter(at, np.float32(1))] * 100, np.float32)))
    assert answers(fitted, form(column([0.7]))) == [1]


@pytest.mark.parametrize("name", [name for name in ALL if "forest" not in name])
def test_printed_thresholds_and_dates_read_back(name):
    fitted = fit(name, column([0.001, 0.002] * 100))
    _, operator, text = fitted.model_.to_text().split()[:3]
    assert answers(fitted, [[float(text.rstrip(":"))]]) == [1 if operator == "<=" else 2]
    days = pd.DataFrame({"day": pd.to_datetime(["2013-04-26", "2013-04-27"] * 100)})
    assert "2013-04-2" in fit(name, days).model_.to_text()


@pytest.mark.parametrize("name", [*CRITERIA, "regression forest"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_targets_split_at_any_scale_and_a_constant_does_not(name, form):
    X = form(column([0, 1, 2, 3] * 50))
    for pair in [(1e-8, 2e-8), (1e9, 1e9 + 1), (1e-300, 2e-300), (1e299, 1e300)]:
        y = np.repeat(pair, 2).tolist() * 50
        fitted = fit(name, X, y)
        assert (leaf_counts(fitted), answers(fitted, X)) == ({2}, y), pair
    fitted = fit(name, X, [1234.567] * 200)
    assert (leaf_counts(fitted), set(answers(fitted, X))) == ({1}, {1234.567})


@pytest.mark.parametrize(("name", "form"), [each for each in FORMS if each[0] in LEARN_GAPS])
def test_missingness_alone_is_one_split(name, form):
    X = form(column([0, np.nan, 1, np.nan] * 50))
    fitted = fit(name, X)
    assert (leaf_counts(fitted), answers(fitted, X)) == ({2}, Y)
    assert "x0 is missing" in (fitted[0] if "forest" in name else fitted.model_).to_text()


@everywhere
def test_every_kind_of_missing_value_is_missing(name):
    x = np.array([0.5, 1.5] * 95 + [np.nan] * 10)
    expected = fit(name, {"x": x})
    columns = [np.ma.masked_invalid(x), pd.array(x, "Float64")]
    for cells in columns + [[*x[:190], *[missing_cell] * 10] for missing_cell in (None, pd.NA, pd.NaT)]:
        assert_same_trees(fit(name, {"x": cells}), expected)
        assert answers(expected, pd.DataFrame({"x": cells})) == answers(expected, {"x": x})


@in_every_form
def test_bad_weights_and_labels_are_named(name, form):
    X = form(column(Y))
    for weight, cause in [(-1, "negative"), (np.nan, "NaN"), (np.inf, "infinite"), (0, "zero")]:
        with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
            fit(name, X, weights=[weight] * 200)
    with pytest.raises(ValueError, match="y is missing"):
        fit(name, X, [None, *Y[1:]])
    with pytest.raises(ValueError, match="no rows"):
        fit(name, X[:0], [])


@in_every_form
def test_a_row_of_weight_zero_is_as_if_left_out(name, form):
    rng = np.random.default_rng(0)
    X, y, _, _ = reference.random_table(rng, 400, 3)
    kept = rng.random(400) < 0.7
    assert_same_trees(fit(name, form(X), y, kept * 1.0), fit(name, form(X[kept]), y[kept]))


@everywhere
def test_iris_gives_one_tree_on_any_threads(name, monkeypatch):
    monkeypatch.setattr("cdtree._base.threads.MIN_THREADED_CELLS", 1)
    monkeypatch.setattr("cdtree._fit.grow.MIN_SHARED_CELLS", 0)
    X, y = load_iris(return_X_y=True)
    first = fit(name, X, y)
    for n_jobs in [1, 2] * 10:
        assert_same_trees(fit(name, X, y, **{} if name == "ID4" else {"n_jobs": n_jobs}), first)


def test_the_portable_path_gives_the_same_trees():
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 2000, 3)
    cases = [(clone(ALL[name]), form(X), y) for name, form in FORMS]
    code = """
        import pickle, sys
        pickle.dump([each.fit(X, y) for each, X, y in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
    """
    portable = pickle.loads(run_python(code, pickle.dumps(cases), CDTREE_DISABLE_AVX2="1"))
    for (estimator, X, y), expected in zip(cases, portable, strict=True):
        assert_same_trees(estimator.fit(X, y), expected)


@pytest.mark.parametrize(("name", "form"), [each for each in FORMS if each[0] in ["best-first", *CRITERIA]])
def test_every_alpha_of_a_path_is_accepted_back(name, form):
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 100, 4)
    alphas = ALL[name].cost_complexity_pruning_path(form(X), y).ccp_alphas
    sizes = [fit(name, form(X), y, ccp_alpha=alpha).get_n_leaves() for alpha in alphas]
    assert alphas.min() >= 0 and sizes == sorted(set(sizes), reverse=True) and sizes[-1] == 1


@everywhere
def test_columns_and_categories_are_matched_by_name(name):
    fitted = fit(name, TOWNS.astype({"town": pd.CategoricalDtype(["Oslo", "Bern"])}))
    other = TOWNS.astype({"town": pd.CategoricalDtype(["Bern", "Rome", "Oslo"])})
    assert answers(fitted, other.assign(extra=1)[["town", "extra", "size"]]) == Y
    for X in (TOWNS[["size"]], {"size": [0.0]}):
        with pytest.raises((ValueError, KeyError), match="town"):
            answers(fitted, X)


@everywhere
def test_an_unseen_category_is_missing_and_another_spelling_is_known(name):
    fitted = fit(name, TOWNS)
    with pytest.warns(UserWarning, match="No value in column 'town'") as caught:
        unseen = answers(fitted, TOWNS.assign(town="Rome"))
    assert len(caught) == 1 + (name == "fringe")
    assert unseen == answers(fitted, TOWNS.assign(town=None))
    assert answers(fitted, TOWNS.assign(town=["oslo ", "BERN"] * 100)) == answers(fitted, TOWNS)


@everywhere
def test_faults_of_a_table_are_named(name):
    numbers = [str(i / 8) for i in range(200)]
    dates = pd.date_range("2020-01-01", periods=200).strftime("%Y-%m-%d")
    for cells in (["?", *numbers[1:]], [text.replace(".", ",") for text in numbers], dates):
        with pytest.raises(ValueError, match="'size'.*categorical_features"):
            fit(name, TOWNS.assign(size=cells))
    with pytest.raises(ValueError, match="'size'.*'large'"):
        answers(fit(name, TOWNS.assign(size=[0.5, 1.5] * 100, town="Oslo")), TOWNS.assign(size="large"))
    with pytest.raises(ValueError, match="'town'"):
        fit(name, TOWNS[["town", "town"]])


@in_every_form
def test_the_callers_table_is_only_read(name, form):
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 400, 3)
    X, y, weights = form(X[::-2]), y[::-2], np.arange(400.0)[::-2] % 3
    for array in [y, weights, *([X.data, X.indices, X.indptr] if sparse.issparse(X) else [X])]:
        array.flags.writeable = False
    before = pickle.dumps((X, y, weights))
    assert len(answers(fit(name, X, y, weights), X)) == 200
    assert pickle.dumps((X, y, weights)) == before


@pytest.mark.parametrize("name", ["best-first", *CRITERIA, "forest", "regression forest", "ID4", "fringe"])
@pytest.mark.parametrize("n_levels", [60, 100_000])
def test_many_categories_fit(name, n_levels):
    x = np.random.default_rng(0).permutation(np.arange(max(10_000, 4 * n_levels)) % n_levels)
    options = {"bootstrap": False} if "forest" in name else {"penalty": 0, "max_iter": 1} if name == "fringe" else {}
    fitted = fit(name, x[:, None], x % 5 + 1, categorical_features=[0], **options)
    if name == "ID4" and n_levels > 60:  # more branches than max_nodes
        assert len(fitted.model_.schema.features[0].levels) == n_levels
    else:
        assert np.round(answers(fitted, x[:200, None])).tolist() == (x[:200] % 5 + 1).tolist()


@pytest.mark.parametrize(
    ("name", "form"),
    [("tree", sparse.csr_array), *((name, np.asarray) for name in ["best-first", *CRITERIA[1:], "forest"])],
)
def test_nothing_recurses_on_depth(name, form, tmp_path):
    X, y = form(column(range(4000))), [1, 2] * 2000
    fitted = pickle.loads(pickle.dumps(fit(name, X, y, **{"bootstrap": False} if name == "forest" else {})))
    fitted.save(tmp_path / "deep.cdtree")
    assert (fitted.get_depth(), answers(cdtree.load(tmp_path / "deep.cdtree"), X)) == (3999, y)
    assert "x0 <= " in (fitted[0] if name == "forest" else fitted).to_text()


@everywhere
def test_awkward_text_survives_a_file(name, tmp_path):
    text = "a'\",<&*/--\né"
    X = pd.DataFrame({text: [text, "b"] * 100})
    fit(name, X).model_.save(tmp_path / "model.cdtree")
    assert answers(cdtree.load(tmp_path / "model.cdtree"), X) == Y


@posix_only
def test_a_forked_child_can_fit_and_predict():
    code = """
        import os, pickle, sys, numpy as np, cdtree._predict.batches, cdtree._base.threads
        cdtree._base.threads.MIN_THREADED_CELLS = cdtree._predict.batches.MIN_THREADED_PATHS = 1
        estimators, X = pickle.load(sys.stdin.buffer), np.arange(200)[:, None] % 2 + 1
        def all_are_right():
            fitted = [each.fit(X, X[:, 0]) for each in estimators]
            return all((getattr(each, "predict", each.model_.predict)(X) == X[:, 0]).all() for each in fitted)
        assert all_are_right()
        if not os.fork():
            os._exit(7 if all_are_right() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code, pickle.dumps(list(ALL.values()))).strip() == b"7"


@posix_only
def test_ctrl_c_stops_every_kind_of_fit_and_keeps_the_earlier_state():
    """Left alone, these fits would outlast the process's time limit: most of their trees are a million levels deep."""
    names = ["best-first", *CRITERIA, "ID3", "fringe"]
    cases = [(clone(ALL[name]), "dense") for name in names] + [(clone(ALL["tree"]), "sparse")]
    cases += [(cdtree.CARTClassifier(**GROWN_CART | {"pruning": "cv"}), "dense")]
    cases += [(cdtree.RandomForestRegressor(bootstrap=False), "sparse")]
    cases += [(cdtree.RandomForestClassifier(10**5), "wide"), (cdtree.ID4Classifier(), "endless")]
    cases += [(cdtree.DecisionTreeClassifier(categorical_features=[0], max_depth=1), "levels")]
    code = """
        import os, pickle, signal, sys, threading, numpy as np, scipy.sparse
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, wide = np.arange(1_000_000)[:, None], np.random.default_rng(0).random((500, 10_000), np.float32)
        endless = np.broadcast_to(np.float32(0), (len(x), 2000))
        tables = {"dense": x, "sparse": scipy.sparse.csr_array(x), "wide": wide, "endless": endless}
        tables["levels"] = x % 12_001
        for estimator, form in pickle.load(sys.stdin.buffer):
            X, size = tables[form], getattr(estimator, "n_estimators", None)
            estimator.n_estimators = 1
            earlier = estimator.fit([[0], [1]], [1, 2]).model_
            estimator.n_estimators = size
            timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
            try:
                timer.start()
                estimator.fit(X, x[: X.shape[0], 0] % (4000 if form == "levels" else 2) + 1)
            except KeyboardInterrupt:
                timer.join()
                print(estimator.model_ is earlier, threading.active_count())
    """
    assert run_python(code, pickle.dumps(cases)).splitlines() == [b"True 1"] * len(cases)
