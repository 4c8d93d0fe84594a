"""No call pulls a Dask table into memory."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import cdtree
from every_estimator import ESTIMATORS

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

X = pd.DataFrame({"a": np.arange(60) % 5, "b": np.arange(60) % 7})
y = (X.a > 2).astype(int)
WHOLE = X, y, y + 1.0
OTHERS = [x for x in ESTIMATORS if not type(x).__name__.startswith("DecisionTree")]


def assert_refuses(call, *whole):
    def never(*arguments, **options):
        pytest.fail("A Dask collection was computed.")

    for k, given in enumerate(whole):
        frame = dd.from_pandas(given, 2)
        for lazy in frame, frame.to_dask_array(lengths=True):
            with dask.config.set(scheduler=never), pytest.raises(TypeError, match=r"Dask collection.*\.compute\(\)"):
                call(*whole[:k], lazy, *whole[k + 1 :])


@pytest.mark.parametrize("estimator", OTHERS, ids=lambda x: type(x).__name__)
def test_fit(estimator):
    if type(estimator).__name__.startswith("GradientBoosting"):
        assert_refuses(lambda y, w: clone(estimator).fit(X, y, w), *WHOLE[1:])
        assert_refuses(lambda a, b: clone(estimator).fit(X, y, X_val=a, y_val=b), X, y)
    else:
        assert_refuses(clone(estimator).fit, *WHOLE)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda x: type(x).__name__)
def test_a_fitted_estimator_predicts_lazily_and_refuses_the_rest(estimator):
    fitted = clone(estimator).fit(X, y)
    found = fitted.predict(dd.from_pandas(X, 2)).compute(scheduler="sync")
    np.testing.assert_array_equal(found, fitted.predict(X))
    assert_refuses(fitted.score, *WHOLE)
    assert_refuses(lambda *given: cdtree.evaluate(fitted, *given), *WHOLE)
    for name in "prune", "partial_fit":
        if hasattr(fitted, name):
            assert_refuses(getattr(fitted, name), X, y)


def test_other_calls():
    assert_refuses(cdtree.ID4Classifier().partial_fit, X, y)
    assert_refuses(cdtree.FringeFeatures().fit, X, y)
    assert_refuses(cdtree.FringeFeatures().fit(X, y).transform, X)
    assert_refuses(cdtree.split_scores, X, y)


def test_a_fit_needs_a_client():
    with pytest.raises(ValueError, match=r"create a dask\.distributed\.Client"):
        cdtree.GradientBoostingClassifier().fit(dd.from_pandas(X, 2), dd.from_pandas(y, 2))
