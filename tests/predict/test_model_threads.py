"""A `Model` shares a large batch among threads if it is asked to."""

import numpy as np
import pytest

from cdtree import DecisionTreeClassifier, GradientBoostingClassifier
from cdtree._base.threads import Threads

X = np.random.default_rng(0).normal(size=(200_000, 3))
CALLS = ["predict", "predict_proba", "decision_function", "apply"]


@pytest.fixture(scope="module", params=[GradientBoostingClassifier(n_estimators=10), DecisionTreeClassifier()])
def model(request):
    return request.param.fit(X[:500], X[:500].sum(axis=1) > 0).model_


@pytest.mark.parametrize("call", CALLS)
def test_threads_are_used_only_on_request_and_change_nothing(model, call, monkeypatch):
    if call == "decision_function" and len(model.trees) == 1:
        pytest.skip("only a boosted model has scores")
    counts, run = [], Threads.run
    monkeypatch.setattr(Threads, "run", lambda self, *tasks: counts.append(self.count) or run(self, *tasks))
    alone = getattr(model, call)(X)
    assert not counts
    np.testing.assert_array_equal(getattr(model, call)(X, n_jobs=3), alone)
    assert set(counts) == {3}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("n_jobs", [0, 1.0, "2", True])
def test_a_bad_number_of_threads_is_refused(model, call, n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        getattr(model, call)(X[:2], n_jobs=n_jobs)
