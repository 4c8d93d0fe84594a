"""Every estimator inside scikit-learn's pipelines, searches, calibration and ensembles."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier, BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted

from cdtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from every_estimator import BOOSTERS, ESTIMATORS

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)


def task(estimator, as_numbers=False):
    """X_train, X_test, y_train and y_test, which one test on each column predicts well, and no single test does."""
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=400), rng.integers(0, 3, 400)
    y = (size > 0) + (colour == 2) + 0.1 * rng.normal(size=400)
    X = pd.DataFrame({"size": size, "colour": colour if as_numbers else np.array(["red", "green", "blue"])[colour]})
    return train_test_split(X, np.where(y > 0.5, "yes", "no") if is_classifier(estimator) else y, random_state=0)


@every_estimator
def test_it_is_fitted_only_after_fit(estimator):
    X, _, y, _ = task(estimator)
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(estimator))
    fitted = clone(estimator).fit(X, y)
    check_is_fitted(fitted, ["n_outputs_", "n_features_in_", "feature_names_in_"])


@every_estimator
def test_a_search_over_a_pipeline_finds_the_depth_that_a_table_needs(estimator):
    X, X_test, y, y_test = task(estimator)
    pipeline = make_pipeline(FunctionTransformer(), clone(estimator))
    (depth,) = (name for name in pipeline.get_params() if name.endswith(("__max_depth", "__max_conditions")))
    if estimator in BOOSTERS:  # many stumps would add up to the answer
        pipeline[-1].set_params(n_estimators=1, learning_rate=1)
        pipeline[-1].set_params(**{"max_features": None} if hasattr(estimator, "max_features") else {})
    search = GridSearchCV(pipeline, {depth: [1, 4]}, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {depth: 4}
    assert search.score(X_test, y_test) > 0.9


@every_estimator
def test_metadata_routing_brings_the_weights(estimator):
    X, X_test, y, _ = task(estimator, as_numbers=True)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(estimator).set_fit_request(sample_weight=True)
        assert routed.get_metadata_routing().fit.requests["sample_weight"] is True
        assert not hasattr(routed, "set_predict_request")
        assert not hasattr(routed, "set_predict_proba_request")
        pipeline = make_pipeline(FunctionTransformer(), routed).fit(X, y, sample_weight=weights)
    direct = clone(estimator).fit(X, y, weights)
    np.testing.assert_array_equal(pipeline[-1].apply(X_test), direct.apply(X_test))
    assert pipeline[-1].model_.trees[0].weight[0] == direct.model_.trees[0].weight[0]


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("estimator", list(filter(is_classifier, ESTIMATORS)), ids=lambda e: type(e).__name__)
def test_a_classifier_can_be_calibrated_on_a_table(estimator, method):
    X, X_test, y, y_test = task(estimator)
    calibrated = CalibratedClassifierCV(estimator, method=method, cv=3).fit(X, y)
    assert brier_score_loss(y_test == "yes", calibrated.predict_proba(X_test)[:, 1]) < 0.05


@pytest.mark.parametrize("kinds", [(BaggingRegressor, BaggingClassifier), (AdaBoostRegressor, AdaBoostClassifier)])
@every_estimator
def test_it_can_be_bagged_and_boosted(estimator, kinds):
    X, X_test, y, y_test = task(estimator, as_numbers=True)
    ensemble = kinds[is_classifier(estimator)](estimator, n_estimators=4, random_state=0)
    assert make_pipeline(StandardScaler(), ensemble).fit(X, y).score(X_test, y_test) > 0.85


def test_boosted_c45_beats_a_single_c45_tree():
    # AdaBoost's weights add up to 1. Taken as numbers of cases, they would not fill one branch of min_cases.
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    single = C45Classifier().fit(X, y)
    boosted = AdaBoostClassifier(C45Classifier(), n_estimators=15, random_state=0).fit(X, y)
    assert boosted.estimators_[0].get_n_leaves() == single.get_n_leaves()
    assert 1 - boosted.score(X_test, y_test) < (1 - single.score(X_test, y_test)) / 2


@pytest.mark.parametrize("make", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_check_input_is_taken_and_turns_no_check_off(make):
    X, X_test, y, _ = task(make())
    fitted = make().fit(X, y, check_input=False)
    np.testing.assert_array_equal(fitted.predict(X_test, check_input=False), make().fit(X, y).predict(X_test))
    for method in ["predict", "apply", "decision_path"] + ["predict_proba"] * is_classifier(fitted):
        with pytest.raises(ValueError, match="colour"):
            getattr(fitted, method)(X_test[["size"]], check_input=False)
