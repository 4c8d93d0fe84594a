"""Forests, paths and sparse rows give the plain rule's answers, however a batch is cut."""

import _thread
import functools
import threading

import numpy as np
import pytest
import scipy.sparse as sp

import reference
import zoo
from cdtree import C45Classifier, CARTRegressor, DecisionTreeClassifier, DecisionTreeRegressor, Model
from cdtree._predict import batches


def join(fitted):
    first = fitted[0].model_
    return Model(first.schema, tuple(each.model_.trees[0] for each in fitted), first.classes_)


def mixed_forest(repeats=1):
    return join([zoo.case(name)[0] for name in ["learn", "c45", "surrogate"] * repeats]), zoo.case("c45")[1]


@pytest.mark.parametrize("n_rows", [0, 1, 7, 8, 300])
def test_a_forest_sums_its_trees_in_order_in_any_batch(n_rows):
    model, rows = mixed_forest(50)
    rows = rows[100 : 100 + n_rows]
    alone = [Model(model.schema, (tree,), model.classes_) for tree in model.trees[:3]]
    expected = sum([each.predict_proba(rows) for each in alone] * 50) / 150
    np.testing.assert_array_equal(model.predict_proba(rows), expected)
    assert [model.predict_proba_one(row).tolist() for row in rows] == expected.tolist()
    np.testing.assert_array_equal(model.apply(rows), np.column_stack([each.apply(rows) for each in alone] * 50))


@pytest.mark.parametrize("call", ["predict", "predict_proba", "apply"])
def test_threads_and_parts_change_nothing_and_no_thread_stays(call, monkeypatch):
    model, rows = mixed_forest(100)
    expected, before = getattr(model, call)(rows * 2), threading.active_count()
    monkeypatch.setattr(batches, "CELLS_PER_PART", 100)
    np.testing.assert_array_equal(model._predictor.respond(rows * 2, call, 3), expected)
    assert threading.active_count() == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_batch_that_would_take_minutes(n_jobs):
    deep = zoo.case("deep")[0].model_
    model, X = Model(deep.schema, deep.trees * 2000, deep.classes_), np.tile(np.arange(1500.0), 100)[:, None]
    model.predict(X[:1])
    timer = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model._predictor.respond(X, "predict", n_jobs)
    timer.join()


@pytest.mark.parametrize("name", zoo.NAMES)
def test_a_path_is_the_nodes_that_a_row_visits(name):
    fitted, rows = zoo.case(name)
    model, tree = fitted.model_, fitted.model_.trees[0]
    # With one value per node, the plain rule says where the row's shares end.
    cells = reference.encode(model, rows[::5])
    expected = reference.values(tree._replace(value=np.eye(len(tree.value))), cells) > 0
    for node, parent in reversed(list(enumerate(tree.parents()))):
        expected[:, parent] |= expected[:, node]
    path = model.decision_path(rows[::5])
    assert path.format == "csr" and path.has_sorted_indices
    np.testing.assert_array_equal(path.toarray(), expected)
    assert model.decision_path([]).shape == (0, len(tree.value))


@pytest.mark.parametrize("names", [("learn", "surrogate"), ("learn", "c45", "surrogate")])
def test_a_forests_paths_lie_side_by_side(names):
    fitted, rows = [zoo.case(name)[0] for name in names], zoo.case("c45")[1]
    alone = [each.model_.decision_path(rows) for each in fitted]
    path, starts = join(fitted).decision_path(rows)
    assert (path != sp.hstack(alone)).nnz == 0
    assert starts.tolist() == [0, *np.cumsum([each.shape[1] for each in alone])]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing_cell", [0.0, np.nan])
def test_a_forest_tells_apart_numbers_that_float32_does_not(dtype, missing_cell):
    rng = np.random.default_rng(0)
    numbers = [-np.inf, -1e300, -1e-300, -0.0, 0.0, 1e-300, 1e300, 1.1e300, np.inf, -2, 2, *(1 + np.arange(9) * 1e-12)]
    X = rng.choice(numbers, (1000, 3))
    fitted = [DecisionTreeRegressor().fit(X[k : k + 100], rng.normal(size=100)) for k in range(0, 600, 100)]
    X[-1, 0] = missing_cell
    with np.errstate(over="ignore"):
        X = X.astype(dtype)
    for rows in (X, np.asfortranarray(X)):
        np.testing.assert_array_equal(join(fitted).apply(rows), np.column_stack([each.apply(X) for each in fitted]))


def counts(seed, n_rows=200, missing_cells=0.0):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (n_rows, 30)) * (rng.random((n_rows, 30)) < 0.2) * 1.0
    X[rng.random(X.shape) < missing_cells] = np.nan
    return X


@functools.cache
def numeric_model(name):
    X, y = counts(0, missing_cells=0.02), np.random.default_rng(0).integers(0, 3, 200)
    return {
        "tree": lambda: DecisionTreeClassifier().fit(X, y).model_,
        "forest": lambda: join([DecisionTreeRegressor().fit(X, np.roll(y, k)) for k in range(4)]),
        "blends": lambda: C45Classifier(pruning=None).fit(X, y).model_,
        "surrogates": lambda: CARTRegressor(pruning=None).fit(X, y).model_,
        "categories": lambda: DecisionTreeClassifier(categorical_features=[0, 5]).fit(X, y).model_,
        "booleans": lambda: DecisionTreeClassifier().fit(X > 0, y).model_,
    }[name]()


@pytest.mark.parametrize("missing_cells", [0, 0.05])
@pytest.mark.parametrize("name", ["tree", "forest", "blends", "surrogates", "categories", "booleans"])
def test_sparse_rows_get_the_dense_answers(name, missing_cells, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_PER_PART", 700)
    model, X = numeric_model(name), counts(1, missing_cells=missing_cells)
    X = X > 0 if name == "booleans" else X
    for rows in (X, X[:1], X[:0], np.zeros_like(X[:70])):
        np.testing.assert_array_equal(model.predict(sp.csr_array(rows)), model.predict(rows))
        np.testing.assert_array_equal(model.apply(sp.csr_array(rows)), model.apply(rows))
    router = model._predictor.routers[0]
    np.testing.assert_array_equal(
        router.find(model._predictor.table(sp.csr_array(X))), router.find(model._predictor.table(X))
    )
    paths = [model.decision_path(rows) for rows in (sp.csr_array(X), X)]
    sparse, dense = [path[0] if name == "forest" else path for path in paths]
    assert (sparse != dense).nnz == 0


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32, np.longdouble])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_any_sparse_format_and_type(form, dtype):
    model, X = numeric_model("tree"), np.abs(counts(2, 70)).astype(dtype)
    for kind in ("array", "matrix"):
        sparse = getattr(sp, f"{form}_{kind}")(X)
        np.testing.assert_array_equal(model.predict_proba(sparse), model.predict_proba(X))


@pytest.mark.parametrize("dtype", [float, np.float32, int, bool])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
def test_unsorted_and_repeated_cells_are_summed_and_left_as_they_were(form, index_type, dtype):
    rng = np.random.default_rng(3)
    values = rng.normal(0, 2, 300).astype(dtype)
    arrays = values, rng.integers(0, 30, 300, index_type), np.arange(0, 301, 10, index_type)
    X = form(tuple(array.copy() for array in arrays), shape=(30, 30))
    np.testing.assert_array_equal(numeric_model("forest").predict(X), numeric_model("forest").predict(X.toarray()))
    np.testing.assert_equal((X.data, X.indices, X.indptr), arrays)


@pytest.mark.parametrize(
    ("form", "field", "at", "value"),
    [
        *[(form, "indices", 3, value) for form in ("csr", "csc", "bsr") for value in (-1, 10**6)],
        *[(form, "indptr", at, value) for form in ("csr", "csc") for at in (0, 2, -1) for value in (-1, 10**6)],
        ("csr", "indptr", -1, 0),
        ("coo", "row", 0, 10**6),
        ("coo", "col", 0, -1),
        ("lil", "rows", 0, list(range(29))),
    ],
)
def test_a_malformed_sparse_matrix_is_refused(form, field, at, value):
    X = sp.csr_array(counts(4, 20)).asformat(form)
    getattr(X, field)[at] = value
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        numeric_model("tree").predict(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [(np.ones((2, 3)), "3 features"), (np.ones(30), "two-dim"), (np.ones((2, 30), complex), "Complex")],
)
def test_a_sparse_matrix_of_the_wrong_shape_or_type_is_explained(X, message):
    with pytest.raises(ValueError, match=message):
        numeric_model("tree").predict(sp.coo_array(X))
