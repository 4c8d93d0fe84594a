"""Threads and instruction sets change nothing, and a fit can be interrupted or forked."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

import reference
from cdtree import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from cdtree._base.threads import count_threads
from processes import posix_only, run_python


def large_cases():
    for seed, (make, n_classes) in enumerate([(DecisionTreeClassifier, 2), (DecisionTreeRegressor, 0)] * 2):
        X, y, weights, categorical = reference.random_table(np.random.default_rng(seed), 110_000, n_classes)
        yield make(categorical_features=categorical, n_jobs=1), (X, y, weights)
    others = [
        (ID3Classifier(max_depth=8), 3),
        (C45Classifier(), 2),
        (C45Classifier(pruning="reduced_error"), 3),
        (CARTClassifier(pruning="cv", cv=3), 2),
        (CARTClassifier(pruning=None, criterion="entropy", priors=[1, 2, 3]), 3),
        (CARTRegressor(pruning="cv", cv=3), 0),
    ]
    for seed, (estimator, n_classes) in enumerate(others):
        rng = np.random.default_rng(seed)
        X, y, weights, categorical = reference.random_table(rng, 30_000, n_classes)
        X = np.column_stack([X, rng.normal(size=(len(y), 7)) + y[:, None] / 4])
        yield estimator.set_params(categorical_features=categorical, n_jobs=1), (X, y, weights)


def test_threads_give_the_same_tree():
    for estimator, data in large_cases():
        one = pickle.loads(pickle.dumps(estimator.fit(*data)))
        for n_jobs in (2, 5):
            reference.assert_same_tree(estimator.set_params(n_jobs=n_jobs).fit(*data), one)


def test_the_portable_path_gives_the_same_tree():
    cases = [*large_cases(), (DecisionTreeClassifier(), load_iris(return_X_y=True))]
    code = """
        import pickle, sys
        from cdtree._core.base.cpu import USES_AVX2
        assert not USES_AVX2
        pickle.dump([each.fit(*data) for each, data in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
    """
    portable = pickle.loads(run_python(code, pickle.dumps(cases), CDTREE_DISABLE_AVX2="1"))
    for (estimator, data), expected in zip(cases, portable, strict=True):
        reference.assert_same_tree(estimator.fit(*data), expected)


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        ID3Classifier(),
        C45Classifier(),
        CARTClassifier(pruning=None),
        CARTRegressor(pruning=None),
    ],
)
def test_the_order_of_the_rows_does_not_matter(estimator):
    X, y = load_iris(return_X_y=True)
    first = clone(estimator).fit(X, y)
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(y))
        reference.assert_same_tree(estimator.fit(X[order], y[order]), first, exact=False)


def test_the_default_thread_count_obeys_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (count_threads(None), count_threads(3)) == (1, 3)


@posix_only
def test_a_forked_child_can_fit_and_predict():
    code = """
        import os, numpy as np, cdtree
        X = np.random.default_rng(0).random((50_000, 4))
        def score():
            return cdtree.DecisionTreeClassifier(n_jobs=2).fit(X, X[:, 0] > X[:, 1]).score(X, X[:, 0] > X[:, 1])
        score()
        if not os.fork():
            os._exit(7 if score() == 1 else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code).strip() == b"7"


@posix_only
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_state():
    """Left alone, this fit would take hours: its tree is a million levels deep."""
    code = """
        import os, signal, threading, numpy as np, cdtree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tree = cdtree.DecisionTreeClassifier(n_jobs=1).fit([[0], [1]], ["a", "b"])
        x = np.arange(1_000_000)
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        try:
            tree.fit(np.tile(x, (10, 1)).T.astype(np.float32), x % 2)
        except KeyboardInterrupt:
            timer.join()
            print(*tree.predict([[0], [1]]), threading.active_count())
    """
    assert run_python(code).strip() == b"a b 1"
