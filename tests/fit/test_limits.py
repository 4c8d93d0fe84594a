"""Input past a limit is refused before it is read, and input within one does not explode."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import cdtree
import reference
from cdtree._base.threads import MAX_THREADS, count_threads
from cdtree._fit import limits

TREES = [cdtree.DecisionTreeClassifier, cdtree.DecisionTreeRegressor]
FORESTS = [cdtree.RandomForestClassifier, cdtree.RandomForestRegressor]
OTHERS = [
    cdtree.ID3Classifier,
    cdtree.C45Classifier,
    cdtree.CARTClassifier,
    cdtree.CARTRegressor,
    cdtree.FringeFeatures,
]


def zeros(*shape):
    """Takes no memory."""
    return np.broadcast_to(np.int8(0), shape)


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000_000


@pytest.mark.parametrize("make", [*TREES, *FORESTS, *OTHERS, cdtree.ID4Classifier])
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (zeros(2**30 + 1, 1), zeros(2**30 + 1), "X has 1,073,741,825 rows; the limit is 1,073,741,824"),
        ({"a": zeros(2**40)}, [0], "X has 1,099,511,627,776 rows"),
        (sparse.coo_array((2**40, 1)), [0], "X has 1,099,511,627,776 rows"),
        (zeros(2, 2**25 + 1), [0, 1], "X has 33,554,433 columns; the limit is 33,554,432"),
        (sparse.csr_array((2, 2**40)), [0, 1], "X has 1,099,511,627,776 columns"),
        (zeros(2, 1), zeros(2**40), "y has 1,099,511,627,776 rows"),
        (zeros(2, 1), zeros(2, 2**20 + 1), "y has 1,048,577 outputs; the limit is 1,048,576"),
    ],
    ids=range(7),
)
def test_too_large_a_shape_is_refused(make, X, y, message, little_memory):
    with pytest.raises(ValueError, match=message):
        make().fit(X, y)


@pytest.mark.parametrize("make", [TREES[0], FORESTS[0], *OTHERS[:3]])
def test_too_many_classes_are_refused(make, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASSES", 3)
    X = np.arange(40)[:, None]
    assert len(make().fit(X, X[:, 0] % 3).classes_) == 3
    with pytest.raises(ValueError, match="y has 4 classes; the limit is 3"):
        make().fit(X, X[:, 0] % 4)


@pytest.mark.parametrize("make", [TREES[0], FORESTS[0], cdtree.ID3Classifier])
def test_a_tree_with_a_leaf_for_each_of_very_many_classes_is_refused(make, little_memory):
    y = np.arange(100_000)
    with pytest.raises(ValueError, match="100,000 classes.*use a regressor"):
        make().fit(y[:, None], y)


@pytest.mark.parametrize(
    "estimator",
    [
        cdtree.DecisionTreeClassifier(),
        cdtree.ID3Classifier(pruning="reduced_error"),
        cdtree.CARTClassifier(pruning=None, risk="error"),
    ],
)
def test_very_many_classes_fit_in_a_small_tree(estimator, little_memory):
    y = np.concatenate([np.arange(70_000), np.full(70_000, -1)])
    X = y[:, None] < 0
    assert estimator.fit(X, y).prune(X, y).predict([[True]]) == [-1]


@pytest.mark.parametrize("make", FORESTS)
def test_a_billion_trees_are_refused(make, little_memory):
    with pytest.raises(ValueError, match="'n_estimators' parameter must be at most 10,000,000"):
        make(10**9).fit([[0], [1]], [0, 1])


def test_a_million_jobs_are_a_few_threads():
    assert count_threads(10**6) == max(MAX_THREADS, count_threads(-1))
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 100_000, 2)
    one, many = (TREES[0](max_depth=5, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 10**6))
    reference.assert_same_tree(one, many)


@pytest.mark.filterwarnings("ignore:The tree is a single leaf")
@pytest.mark.parametrize("make", [*TREES, *FORESTS, *OTHERS, cdtree.ID4Classifier])
def test_a_huge_count_for_any_parameter_is_used_or_refused_by_name(make, little_memory):
    X, y = np.arange(80).reshape(40, 2), np.arange(40) // 20
    for name in make().get_params().keys() - {"verbose"}:
        try:
            fitted = make(**{"n_estimators": 2} if make in FORESTS else {}).set_params(**{name: 10**30}).fit(X, y)
        except ValueError as error:
            assert name in str(error)
        else:
            assert fitted.n_features_in_ == 2
