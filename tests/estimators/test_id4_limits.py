"""A stream's memory is bounded in bytes, it drops nothing silently, and no sequence of calls breaks it."""

import copy
import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cdtree import ID4Classifier


def codes(n_rows, n_columns, n_levels, seed=0):
    return np.random.default_rng(seed).integers(n_levels, size=(n_rows, n_columns))


def learner(n_columns, **settings):
    return ID4Classifier(categorical_features=list(range(n_columns)), **settings)


def n_bytes(fitted):
    return fitted._stream.learner.nodes.n_bytes


def test_a_thousand_categories_are_learnt():
    X = codes(200_000, 3, 1000)
    new = codes(5000, 3, 1000, 1)
    assert learner(3).fit(X, X[:, 1] % 7).score(new, new[:, 1] % 7) > 0.99


def test_memory_follows_the_counts_seen():
    X = codes(20_000, 20, 200)
    fitted = learner(20).fit(X, X[:, 0] % 50)
    assert fitted.score(X, X[:, 0] % 50) > 0.99
    assert n_bytes(fitted) < 60e6


@pytest.mark.parametrize("n_levels", [4, 60])
def test_the_budget_holds_warns_once_and_does_not_depend_on_the_batches(n_levels):
    X = codes(30_000, 6, n_levels)
    y = (X[:, 0] * 4 + X[:, 1] + X[:, 2] % 2 * 20) % (4 + np.arange(len(X)) // 10_000 * 20)  # later rows bring classes
    fitted = learner(6, max_bytes=300_000)
    with pytest.warns(UserWarning, match="reached max_bytes=300,000") as caught:
        for start in range(0, len(X), 700):
            fitted = pickle.loads(pickle.dumps(fitted.partial_fit(X[start : start + 700], y[start : start + 700])))
            assert n_bytes(fitted) <= 300_000 * 3 / 4
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="reached max_bytes"):
        assert learner(6, max_bytes=300_000).fit(X, y).to_dict() == fitted.to_dict()


def test_categories_and_classes_count_towards_the_budget():
    with pytest.warns(UserWarning, match="'id' has more than the .* categories that max_bytes allows"):
        fitted = ID4Classifier(max_bytes=100_000).fit({"id": [f"row {i}" for i in range(999)]}, np.arange(999) % 2)
    assert sum(map(sys.getsizeof, fitted.model_.schema.features[0].levels)) < 25_000
    with pytest.raises(ValueError, match="classes need max_bytes"):
        fitted.partial_fit({"id": ["row 1"] * 999}, np.arange(999))
    assert fitted.n_samples_seen_ == 999


def through_buffers(fitted):
    buffers = []
    data = pickle.dumps(fitted, 5, buffer_callback=buffers.append)
    return lambda: pickle.loads(data, buffers=buffers)


@pytest.mark.parametrize("keep", [through_buffers, lambda fitted: (lambda old: lambda: old)(copy.copy(fitted))])
def test_a_copy_is_not_changed_by_what_the_original_learns(keep):
    few, many = codes(500, 2, 3), codes(20_000, 2, 90)
    fitted = learner(2).partial_fit(few, few[:, 0])
    kept = keep(fitted)
    fitted.partial_fit(many, many[:, 1] % 30)
    del fitted
    gc.collect()
    assert kept().predict(few).tolist() == few[:, 0].tolist()
    assert kept().partial_fit(few, few[:, 0]).to_dict() == learner(2).fit(np.r_[few, few], [*few[:, 0]] * 2).to_dict()


def test_threads_may_learn_and_predict_at_once():
    fitted = learner(2).partial_fit([[0, 0]], [0])

    def work(seed):
        for n_levels in range(2, 60):
            X = codes(100, 2, n_levels, seed)
            fitted.partial_fit(X, X[:, 0] % 20)
            assert fitted.predict_proba_one(X[0]).sum() == pytest.approx(1)
            assert len(fitted.predict(X)) == len(X)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert fitted.n_samples_seen_ == 1 + 4 * 58 * 100


@pytest.mark.parametrize("size", [1, 3])
def test_a_new_key_is_refused(size):
    fitted = ID4Classifier().partial_fit([{"a": 1.0}], [0])
    with pytest.raises(ValueError, match=r"did not start with: \['b'\]"):
        fitted.partial_fit([{"a": 1.0, "b": 2.0}] * size, [0] * size)


def test_numbers_after_text_are_refused_in_any_batches():
    for batches in ([["unknown", 3]], [["unknown"], [3]]):
        fitted = ID4Classifier()
        with pytest.raises(ValueError, match="'age' began with 'unknown'"):
            for batch in batches:
                fitted.partial_fit({"age": batch}, [0] * len(batch))


def test_a_known_value_in_another_type_is_learnt_as_that_value():
    fitted = ID4Classifier(categorical_features=["grade"]).partial_fit({"windy": [True], "grade": [2]}, [0])
    fitted.partial_fit({"windy": ["TRUE", "false"], "grade": ["2", 2.0]}, [0, 1])
    assert [feature.levels for feature in fitted.model_.schema.features] == [(False, True), (2,)]
