"""ID4's batches: their sizes and containers do not matter, and between them it is a tree like any other."""

import _thread
import datetime as dt
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import cdtree
import zoo
from cdtree import ID4Classifier
from databases import DIALECTS, Database
from exports import assert_same_answers, needs_compiler, run_c

pytestmark = pytest.mark.filterwarnings("ignore:Column 'id' has more than the 40 categories")


def make_stream(n_rows=1500):
    """Columns of every kind. Some start with missing values alone, or change their type; levels and a class come
    late."""
    rng = np.random.default_rng(0)
    rows, signal = zoo.make_rows(rng, n_rows, 0.1)
    for i, row in enumerate(rows):
        row["late text"] = None if i < 200 else "zyxwvutsrqponm"[int(abs(signal[i]) * i / 500) % 14]
        row["late number"] = None if i < 100 else round(signal[i]) if i < 400 else float(signal[i] + rng.normal())
        row["id"] = f"row {i}"
        if i > 700 and row["day"]:
            row["day"] = dt.datetime.combine(row["day"], dt.time(12))
    y = zoo.three_words(signal).astype(object)
    y[(np.arange(n_rows) > 600) & (signal > 3)] = "a late class"
    return rows, y.tolist()


ROWS, Y = make_stream()


def learner():
    return ID4Classifier(categorical_features=["Code"], max_categories=40, window=500, significance=0.5)


def feed(fitted, sizes, container=list, between=lambda fitted: fitted):
    start = 0
    for size in sizes:
        if start < len(Y):
            fitted = between(fitted.partial_fit(container(ROWS[start : start + size]), Y[start : start + size]))
        start += size
    return fitted


def assert_same(a, b):
    assert a.model_.schema == b.model_.schema
    assert a.n_samples_seen_ == b.n_samples_seen_
    np.testing.assert_array_equal(a.classes_, b.classes_, strict=True)
    for ours, theirs in zip(a.model_.trees[0], b.model_.trees[0], strict=True):
        np.testing.assert_array_equal(ours, theirs)


RANDOM_SIZES = np.random.default_rng(0).geometric(0.03, 200).tolist()


@pytest.mark.parametrize("sizes", [[1] * len(Y), [7] * len(Y), RANDOM_SIZES, [len(Y)]], ids=["1", "7", "random", "all"])
def test_the_batches_do_not_matter(sizes):
    whole = learner().fit(ROWS, Y)
    assert whole.get_n_leaves() > 10
    assert_same(feed(learner(), sizes), whole)


def test_a_pickled_estimator_resumes_as_if_it_had_not_been():
    assert_same(feed(learner(), RANDOM_SIZES, between=lambda m: pickle.loads(pickle.dumps(m))), learner().fit(ROWS, Y))


def with_shuffled_levels(rows):
    frame = pd.DataFrame(rows)
    levels = np.random.default_rng(len(rows)).permutation([*"pqrs", "unused"])
    return frame.astype({"word": pd.CategoricalDtype(levels)})


@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, with_shuffled_levels, lambda rows: pl.DataFrame(rows, infer_schema_length=None), list],
    ids=["pandas", "categorical", "polars", "dicts"],
)
def test_dtypes_may_differ_between_batches(container):
    rng, rows = np.random.default_rng(0), []
    for i in range(700):
        count = None if i % 50 == 0 else int(rng.integers(9)) if i < 300 else rng.integers(18).item() / 2
        flag, word = None if i % 40 == 0 else bool(rng.integers(2)), None if i < 9 else "srqp"[rng.integers(4)]
        rows.append({"count": count, "flag": flag, "word": word})
    y = np.array([(row["count"] or 0) > 4 if row["flag"] else row["word"] in ("p", "r") for row in rows])
    fitted, ends = ID4Classifier(), np.cumsum(rng.choice([1, 1, 1, 3, 20], 300))
    for batch in filter(len, np.split(np.arange(700), ends)):
        fitted.partial_fit(container([rows[i] for i in batch]), pd.Series(y[batch], batch))
    assert set(fitted.model_.trees[0].feature) == {0, 1, 2}
    assert_same(fitted, ID4Classifier().fit(rows, y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, bool])
def test_an_array_row_by_row_with_weights_and_without(dtype):
    rng = np.random.default_rng(0)
    X = (3 * rng.normal(size=(600, 3))).round(1).clip(0).astype(dtype)
    y = (X[:, 0] > 0) * (1 + (X[:, 1] > 0))
    for weights in (None, rng.integers(0, 4, 600)):
        fitted = ID4Classifier()
        for i in range(600):
            fitted.partial_fit(X[i : i + 1], y[i : i + 1], [0, 1, 2], None if weights is None else weights[i : i + 1])
        assert_same(fitted, ID4Classifier().fit(X, y, weights))
    assert_same(fitted, ID4Classifier().fit(X[weights > 0], y[weights > 0], weights[weights > 0]))


def test_the_names_of_categories_and_classes_do_not_change_the_tree():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.integers(0, 3, (3000, 2)), 2, axis=1)  # each column twice, so every test has a tie
    y = (X[:, 0] + (X[:, 2] > 0)) % 3
    a, b = (ID4Classifier(categorical_features=range(4)).fit(sign * X, sign * y) for sign in (1, -1))
    assert set(a.model_.trees[0].feature) == set(b.model_.trees[0].feature) == {0, 2}
    np.testing.assert_array_equal(a.predict_proba(X), b.predict_proba(-X)[:, ::-1])


@pytest.mark.parametrize("size", [1, 4, 100])
@pytest.mark.parametrize(
    ("values", "first_refused"),
    [
        (["a", "1.5", "2020-01-01", "7"] * 5, None),
        (["1", "2", "?"] * 5, None),
        (["1.5", "2"], 0),
        ([None, "2020-01-01"], 1),
        ([str(i) for i in range(20)], 10),
        ([1.5, 2, None, 3, 4, "?"], 5),
    ],
)
def test_text_is_refused_at_the_same_row_in_any_batches(values, first_refused, size):
    fitted, refused = ID4Classifier(), None
    for start in range(0, len(values), size):
        batch = values[start : start + size]
        try:
            fitted.partial_fit({"price": batch}, [0] * len(batch))
        except ValueError as error:
            refused = start, "'price'" in str(error)
            break
    assert refused == (None if first_refused is None else (first_refused // size * size, True))


NEW = ROWS[0] | {"late text": "new"}


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([NEW, NEW | {"late number": "?"}], ["new", "new"], {}, "'late number'"),
        ([ROWS[0] | {"late number": "?"}], Y[:1], {}, "'late number'"),
        ([ROWS[0] | {"day": 3}], Y[:1], {}, "'day'"),
        ([{"size": 1.0}], Y[:1], {}, "lacks columns"),
        ([NEW], [3], {}, "mixes text"),
        ([NEW], [None], {}, "y is missing"),
        ([NEW], Y[:2], {}, "inconsistent"),
        ([NEW], Y[:1], {"classes": [1]}, "mixes text"),
        ([NEW], Y[:1], {"sample_weight": [-1]}, "negative"),
        ([NEW], Y[:1], {"sample_weight": [1e300]}, "too large"),
        ([], [], {}, "no rows"),
    ],
)
def test_a_refused_batch_leaves_no_trace(X, y, options, message):
    fitted = learner().fit(ROWS[:300], Y[:300])
    with pytest.raises(ValueError, match=message):
        fitted.partial_fit(X, y, **options)
    assert_same(fitted.partial_fit(ROWS[300:], Y[300:]), learner().fit(ROWS, Y))


def test_after_an_interrupt_the_rest_of_the_batch_can_follow():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300_000, 4))
    y = X.sum(axis=1) > 0
    fitted = ID4Classifier().fit(X[:10], y[:10])

    def interrupt_once_it_learns():
        while fitted.n_samples_seen_ == 10:
            pass
        _thread.interrupt_main()

    thread = threading.Thread(target=interrupt_once_it_learns, daemon=True)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        fitted.partial_fit(X[10:], y[10:])
        thread.join()
    done = fitted.n_samples_seen_
    assert_same(fitted, ID4Classifier().fit(X[:done], y[:done]))
    rest = np.arange(done, done + 5000) % len(y)
    both = np.r_[:done, rest]
    assert_same(fitted.partial_fit(X[rest], y[rest]), ID4Classifier().fit(X[both], y[both]))


def test_classes_stay_sorted_and_may_be_named_early():
    fitted = ID4Classifier().partial_fit([[0]], ["m"], classes=["z", "m"])
    assert fitted.predict_proba([[0]]).tolist() == [[1, 0]]
    assert fitted.partial_fit([[0]], ["a"]).classes_.tolist() == ["a", "m", "z"]
    assert fitted.predict_one([0]) == "a"
    assert fitted.fit([[0, 1]], [5]).classes_.tolist() == [5]


def test_rows_of_weight_zero_alone_leave_it_unfitted():
    with pytest.raises(NotFittedError):
        ID4Classifier().partial_fit([[0]], [1], sample_weight=[0]).predict([[0]])


@pytest.mark.parametrize(
    "setting", [{"significance": 0}, {"margin": -1}, {"window": 5}, {"max_nodes": 0}, {"max_categories": 1.5}]
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ID4Classifier(**setting).partial_fit([[0]], [1])


@pytest.fixture(scope="module")
def case():
    fitted = learner().fit(ROWS, Y)
    return fitted, zoo.hard_rows(fitted.model_, ROWS[::10], np.random.default_rng(0))


def test_one_row_gets_the_models_answer_without_a_model(case):
    fitted, rows = case
    fresh = learner().fit(ROWS, Y)
    assert [fresh.predict_one(row) for row in rows] == fitted.predict(rows).tolist()
    np.testing.assert_array_equal([fresh.predict_proba_one(row) for row in rows], fitted.predict_proba(rows))
    for row in ROWS[-20:]:
        np.testing.assert_array_equal(fresh.predict([row]), fitted.predict([row]), strict=True)
        np.testing.assert_array_equal(fresh.predict_proba([row]), fitted.predict_proba([row]), strict=True)
    assert fresh._stream.model is None


def test_a_double_gets_the_answer_of_the_float32_that_it_rounds_to():
    X = np.float32([[0.7], [np.nextafter(np.float32(0.7), 1)]] * 20)
    fitted, near = ID4Classifier().fit(X, [0, 1] * 20), np.linspace(0.7 - 1e-7, 0.7 + 1e-7, 41)
    expected = (near.astype(np.float32) > X[0, 0]).tolist()
    assert [fitted.predict_one([x]) for x in near] == fitted.predict(near[:, None]).tolist() == expected


def test_a_model_and_a_pruned_copy_do_not_change_as_it_learns_on():
    fitted = learner().fit(ROWS[:700], Y[:700])
    model, pruned = fitted.model_, fitted.prune(ROWS[700:720], Y[700:720])
    texts = model.to_text(), pruned.to_text()
    assert pruned.get_n_leaves() < fitted.get_n_leaves()
    assert_same(fitted.partial_fit(ROWS[700:], Y[700:]), learner().fit(ROWS, Y))
    assert (model.to_text(), pruned.to_text()) == texts


def test_it_saves_and_reads_like_any_tree(case, tmp_path):
    fitted, rows = case
    fitted.save(tmp_path / "tree")
    loaded = cdtree.load(tmp_path / "tree")
    np.testing.assert_array_equal(loaded.predict_proba(rows), fitted.predict_proba(rows))
    assert (loaded.to_text(), loaded.to_dot()) == (fitted.to_text(), fitted.to_dot())
    assert len(fitted.rules()) >= fitted.get_n_leaves()
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    tree = fitted.model_.trees[0]
    assert tree.weight[tree.n_children == 0].sum() == pytest.approx(len(Y))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_gives_its_answers(case, dialect):
    database = Database(dialect)
    try:
        database.check(*case)
    finally:
        database.connection.close()


@needs_compiler
def test_c_gives_its_answers(case, tmp_path):
    assert_same_answers(*case, *run_c(*case, tmp_path))


def test_onnx_gives_its_answers(case):
    from onnx_runtime import make_feed, open_session  # skips if there is no runtime

    session = open_session(case[0])
    assert_same_answers(*case, *session.run(None, make_feed(session, *case)))
