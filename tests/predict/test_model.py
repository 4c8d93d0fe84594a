"""A model's trees cannot be changed unchecked, and its output rule says how they combine."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import cdtree
from cdtree._tree.output_rule import OutputRule

X = np.random.default_rng(0).normal(size=(700, 3))
FOREST = cdtree.RandomForestRegressor(6, max_depth=4, random_state=0).fit(X, X[:, 0] * X[:, 1]).model_


def test_a_fitted_trees_arrays_are_read_only():
    for array in FOREST.trees[0][:-1]:
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 10**9


@pytest.mark.parametrize("name", ["first_child", "n_children", "fallback", "test_start", "feature", "otherwise"])
@pytest.mark.parametrize("damage", [lambda array: array + 10**9, lambda array: array[:-1]])
def test_a_tree_from_outside_is_checked(name, damage):
    tree = FOREST.trees[0]
    with pytest.raises(ValueError, match="not a valid model"):
        cdtree.Model(FOREST.schema, [tree._replace(**{name: damage(getattr(tree, name))})], None)


@pytest.mark.parametrize("name", ["weight", "gain", "impurity", "value", "observed"])
@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_number_out_of_range_is_refused(name, is_classifier):
    model = FOREST
    if is_classifier:
        model = cdtree.DecisionTreeClassifier(max_depth=2, class_weight="balanced").fit(X, X[:, 0] > 1).model_
    tree = model.trees[0]._replace(observed=np.ones_like(model.trees[0].value))
    cdtree.Model(model.schema, [tree], model.classes_)
    for number in [np.nan, -np.inf] + [np.inf] * (name != "impurity") + [-1] * (name != "value" or is_classifier):
        array = getattr(tree, name).copy()
        array.flat[-1] = number
        with pytest.raises(ValueError, match="not a valid model"):
            cdtree.Model(model.schema, [tree._replace(**{name: array})], model.classes_)


def test_a_model_keeps_its_own_copy_of_a_tree_from_outside():
    children = FOREST.trees[0].first_child.copy()
    model = cdtree.Model(FOREST.schema, [FOREST.trees[0]._replace(first_child=children)], None)
    children[0] = 10**9
    assert model.predict(X).tolist() == FOREST.trees[0].value[FOREST.apply(X)[:, 0], 0].tolist()


@pytest.mark.parametrize(
    ("link", "offset", "classes", "function"),
    [
        ("identity", (0.5,), None, lambda scores: scores[:, 0]),
        ("exp", (0.5,), None, lambda scores: np.exp(scores[:, 0])),
        ("logistic", (-1.0,), np.arange(2), lambda scores: expit(scores * [-1, 1])),
        ("softmax", (0.0, 1.0, -1.0), np.arange(3), lambda scores: softmax(scores, axis=1)),
    ],
)
def test_a_sum_of_trees_goes_through_its_link(link, offset, classes, function):
    model = cdtree.Model(FOREST.schema, FOREST.trees, classes, rule=OutputRule("sum", offset, link))
    scores = np.tile(offset, (len(X), 1))
    for t, (tree, leaves) in enumerate(zip(FOREST.trees, FOREST.apply(X).T, strict=True)):
        scores[:, t % len(offset)] += tree.value[leaves, 0]
    many, one = (
        (model.predict, model.predict_one) if classes is None else (model.predict_proba, model.predict_proba_one)
    )
    np.testing.assert_allclose(many(X), function(scores), rtol=1e-13)
    np.testing.assert_array_equal([one(row) for row in X], many(X))
