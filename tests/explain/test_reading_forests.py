"""What a forest tells about itself, and which calls it leaves to its trees."""

import numpy as np
import pytest
from sklearn.base import clone

import cdtree
import zoo


def trees_of(model):
    return [cdtree.Model(model.schema, (tree,), model.classes_) for tree in model.trees]


@pytest.mark.parametrize("name", zoo.FORESTS)
def test_a_forests_contributions_are_the_mean_of_its_trees_and_add_up(name):
    model, rows = zoo.forest(name)
    trees = trees_of(model)
    for row in rows[::100]:
        explanation, parts = model.explain(row), [tree.explain(row).contributions for tree in trees]
        assert explanation.contributions.keys() == {column for part in parts for column in part}
        for column, effect in explanation.contributions.items():
            np.testing.assert_allclose(effect, sum(part.get(column, 0) for part in parts) / 4, atol=1e-12)
        total = model.predict_one(row) if model.classes_ is None else model.predict_proba_one(row)
        np.testing.assert_allclose(explanation.baseline + sum(explanation.contributions.values()), total, atol=1e-12)
        assert "averaged over 4 trees" in str(explanation)


def test_importances_are_the_mean_over_the_trees_that_split():
    model, _ = zoo.forest("learn-regression")
    shares = [tree.feature_importances_ for tree in trees_of(model) if tree.get_depth()]
    assert len(shares) == 3
    np.testing.assert_allclose(model.feature_importances_, np.mean(shares, axis=0))
    assert not zoo.forest("leaf-regression")[0].feature_importances_.any()


def test_a_forest_can_be_evaluated():
    classifier, rows, y = zoo.random_forest(True)
    assert cdtree.evaluate(classifier, rows, y).accuracy == classifier.score(rows, y)
    regressor, rows, y = zoo.random_forest(False)
    assert cdtree.evaluate(regressor, rows, y).r2 == regressor.score(rows, y)


@pytest.mark.parametrize("is_classifier", [True, False])
def test_a_notebook_can_display_a_forest_and_its_trees(is_classifier):
    fitted = zoo.random_forest(is_classifier)[0]
    for estimator in (clone(fitted), fitted, fitted.estimators_[0]):
        assert type(estimator).__name__ in estimator._repr_mimebundle_()["text/html"]
    assert "<iframe" in fitted.estimators_[0].to_html()._repr_html_()


@pytest.mark.parametrize("call", ["to_text", "rules", "to_dict", "plot", "to_dot", "to_html"])
def test_a_call_for_one_tree_points_to_the_forests_trees(call):
    with pytest.raises(ValueError, match=rf"this forest has 4.*tree\(i\)\.{call}"):
        getattr(zoo.forest("learn")[0], call)()
