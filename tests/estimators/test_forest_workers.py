"""Threads, processes and a Dask cluster grow the same forest, and a fit can be interrupted or forked."""

import os
import sys

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from cdtree import RandomForestClassifier
from cluster import local_cluster
from forests import assert_same_forest, both_forests, numbers, shop
from processes import posix_only, run_python


@both_forests
def test_threads_give_the_same_forest(make):
    X, y = numbers(make, 5000)
    batch = numbers(make, 100_000, seed=1)[0]
    one = make(7, n_jobs=1, random_state=0).fit(X, y)
    for n_jobs in (2, 9):
        forest = make(7, n_jobs=n_jobs, random_state=0).fit(X, y)
        assert_same_forest(forest, one)
        np.testing.assert_array_equal(forest.predict(batch), one.predict(batch))
        np.testing.assert_array_equal(forest.apply(batch), one.apply(batch))


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading", "sequential"])
def test_a_joblib_backend_gives_the_same_forest(backend):
    X, y = numbers(RandomForestClassifier, 2000)
    forest = RandomForestClassifier(5, class_weight="balanced_subsample", random_state=0)
    # At this limit, processes get the table as a read-only memory map.
    with joblib.parallel_config(backend=backend, n_jobs=2, max_nbytes=100):
        spread = clone(forest).fit(X, y)
    assert_same_forest(spread, forest.fit(X, y))


@pytest.fixture(scope="module")
def client():
    with local_cluster(threads_per_worker=2) as client:
        client.amm.stop()  # on a timer, it may drop a copy of the table just before the tasks arrive
        yield client


def test_dask_workers_get_and_sort_the_table_once_and_share_the_trees(client):
    def start_counting():
        from cdtree._fit.forest import growing

        def counted(name, function):
            def call(*arguments):
                growing.calls.append(name)
                return function(*arguments)

            return call

        growing.calls = []
        growing.ForestGrower.__init__ = counted("arrival", growing.ForestGrower.__init__)
        growing.sort_columns = counted("sort", growing.sort_columns)
        growing.grow_pruned = counted("tree", growing.grow_pruned)
        return os.getpid()

    assert len({os.getpid(), *client.run(start_counting).values()}) == 3
    X, y = shop(20_000)
    forest = RandomForestClassifier(40, oob_score=True, random_state=0)
    with joblib.parallel_config(backend="dask"):
        spread = clone(forest).fit(X, y)
    assert_same_forest(spread, forest.fit(X, y))
    assert spread.oob_score_ == forest.oob_score_

    workers = client.run(lambda: sys.modules["cdtree._fit.forest.growing"].calls).values()
    assert [(calls.count("arrival"), calls.count("sort")) for calls in workers] == [(1, 1), (1, 1)]
    trees = [calls.count("tree") for calls in workers]
    assert sum(trees) == 40 and min(trees) > 0


@pytest.mark.parametrize("n_trees", [1, 3])
def test_a_forest_scores_a_dask_frame(client, n_trees):
    X, y = shop()
    forest = RandomForestClassifier(n_trees, random_state=0).fit(X, y)
    frame = pytest.importorskip("dask.dataframe").from_pandas(X, npartitions=3)
    for call in (forest.predict, forest.predict_proba, forest.apply):
        np.testing.assert_array_equal(call(frame).compute().to_numpy(), call(X))


def test_a_forest_fits_inside_a_dask_task(client):
    X, y = numbers(RandomForestClassifier)
    forest = RandomForestClassifier(6, random_state=0)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(forest, X, y, cv=3, n_jobs=-1, error_score="raise")
    np.testing.assert_array_equal(scores, cross_val_score(forest, X, y, cv=3))


@posix_only
def test_a_forked_child_can_fit_and_predict():
    code = """
        import os, numpy as np, cdtree
        X = np.random.default_rng(0).random((20_000, 4))
        def score():
            forest = cdtree.RandomForestClassifier(8, n_jobs=2, random_state=0)
            return forest.fit(X, X[:, 0] > X[:, 1]).score(X, X[:, 0] > X[:, 1])
        expected = score()
        if not os.fork():
            os._exit(7 if score() == expected else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code).strip() == b"7"


@posix_only
@pytest.mark.parametrize("n_rows", [1000, 1_000_000])
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_state(n_rows):
    """Left alone, either fit would take many minutes: by the number of its trees, or by their size."""
    code = f"""
        import os, signal, threading, numpy as np, cdtree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        forest = cdtree.RandomForestClassifier(2, bootstrap=False, n_jobs=2).fit([[0], [1]], ["a", "b"])
        x = np.arange({n_rows})
        timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            forest.set_params(n_estimators=200_000).fit(x[:, None], x % 2)
        except KeyboardInterrupt:
            timer.join()
            print(*forest.predict([[0], [1]]), len(forest), threading.active_count())
    """
    assert run_python(code).strip() == b"a b 2 1"
