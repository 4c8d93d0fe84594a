"""SHAP's TreeExplainer, through `to_shap`."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import shap

import zoo
from cdtree import (
    C45Classifier,
    CARTClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from manual import blocks
from twins import NAMES, twins


def mixed_table(seed, n_rows=300, missing_cells=0.15):
    rng = np.random.default_rng(seed)
    word, code, size = rng.integers(0, 7, n_rows), rng.integers(0, 4, n_rows), rng.normal(size=n_rows)
    columns = {
        "word": np.array(list("abcdefg"))[word],
        "code": pd.Categorical(10 * code, [30, 0, 20, 10]),
        "size": size,
    }
    X = pd.DataFrame(columns)
    return X.mask(rng.random(X.shape) < missing_cells), word % 3 + code % 2 * size + 0.3 * rng.normal(size=n_rows)


def assert_adds_up(fitted, X, background=None, **options):
    explainer = shap.TreeExplainer(fitted.to_shap(**options), background)
    totals = explainer.shap_values(fitted.shap_input(X)).sum(axis=1) + explainer.expected_value
    expected = fitted.predict_proba(X) if hasattr(fitted, "classes_") else fitted.predict(X)
    expected = np.hstack(expected) if isinstance(expected, list) else expected
    np.testing.assert_allclose(totals, expected.reshape(totals.shape), atol=1e-9 if background is None else 1e-5)


def shapley_values(fitted, row):
    """By the definition. Without a column, its tests blend their children by training weight."""
    tree = fitted.model_.trees[0]

    def expectation(known, node=0):
        if not tree.n_children[node]:
            return tree.value[node]
        children = tree.first_child[node] + np.arange(tree.n_children[node])
        test = tree.test_start[node]
        if tree.feature[test] not in known:
            return sum(tree.weight[c] / tree.weight[node] * expectation(known, c) for c in children)
        x, listed = row[tree.feature[test]], slice(*tree.level_start[test : test + 2])
        branches = dict(zip(tree.levels[listed], tree.branches[listed], strict=True))
        branch = -1 if np.isnan(x) else branches.get(x, tree.otherwise[test]) if branches else x > tree.threshold[test]
        return expectation(known, children[tree.fallback[node] if branch < 0 else int(branch)])

    values = np.zeros((len(row), tree.value.shape[1]))
    for order in itertools.permutations(range(len(row))):
        for i, column in enumerate(order):
            values[column] += expectation(order[: i + 1]) - expectation(order[:i])
    return values / math.factorial(len(row))


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_values_are_those_of_the_same_tree_in_scikit_learn(name, background):
    ours, theirs, X = twins(name, 0.2)
    data = X[-50:] if background else None
    ours, theirs = (shap.TreeExplainer(model, data)(X[:50]) for model in (ours.to_shap(), theirs))
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-9)
    np.testing.assert_allclose(ours.base_values, theirs.base_values)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(max_depth=5), ID3Classifier()])
def test_category_tests_get_the_shapley_values_of_the_definition(estimator, seed):
    X, y = mixed_table(seed)
    fitted = estimator.fit(X, y > 1)
    X = mixed_table(seed + 9, 8)[0]
    expected = [shapley_values(fitted, row) for row in np.column_stack(fitted.model_._predictor.reader.read(X))]
    values = shap.TreeExplainer(fitted.to_shap()).shap_values(fitted.shap_input(X))
    np.testing.assert_allclose(values, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["learn-regression", "mode", "id3", "leaf", "leaf-regression"])
def test_the_values_add_up_for_every_kind_of_column_with_missing_values_and_unseen_categories(name):
    fitted, rows = zoo.case(name)
    assert_adds_up(fitted, rows[::5])


def test_the_values_add_up_against_background_rows_with_categories():
    X, y = mixed_table(0)
    fitted = DecisionTreeRegressor(max_depth=5).fit(X, y)
    assert_adds_up(fitted, X[:40], fitted.shap_input(X[-40:]))


@pytest.mark.parametrize("name", NAMES)
def test_the_values_add_up_for_several_outputs(name):
    fitted, _, X = twins(name, 0.2, n_outputs=2)
    assert_adds_up(fitted, X[:40])


@pytest.mark.parametrize("make", [RandomForestClassifier, RandomForestRegressor])
def test_the_values_add_up_for_a_forest_with_categories_and_missing_values(make):
    X, y = mixed_table(3)
    assert_adds_up(make(8, max_depth=6, random_state=0).fit(X, y.round()), mixed_table(4, 40)[0])


def test_a_sparse_matrix_becomes_the_same_numbers():
    X = scipy.sparse.random_array((50, 6), density=0.3, random_state=0)
    fitted = DecisionTreeRegressor().fit(X, np.arange(50))
    np.testing.assert_array_equal(fitted.shap_input(X), X.toarray())


def test_categories_that_are_numbers_need_no_encoding():
    X, y = mixed_table(1)
    X = X[["code", "size"]]
    fitted = DecisionTreeRegressor(max_depth=4).fit(X, y)
    np.testing.assert_array_equal(fitted.shap_input(X[["size", "code"]]), X.astype(float))


@pytest.mark.parametrize(("estimator", "columns"), [(C45Classifier(), slice(None)), (CARTClassifier(), slice(1, 3))])
def test_surrogates_and_blends_are_refused_unless_the_rows_are_complete(estimator, columns):
    X, y = mixed_table(2, missing_cells=0)
    X = X.iloc[:, columns].assign(twin=X["size"].round())
    fitted = estimator.set_params(max_depth=2, pruning=None).fit(X, y > 1)
    with pytest.raises(ValueError, match="assume_complete=True"):
        fitted.to_shap()
    assert_adds_up(fitted, X, assume_complete=True)


def test_a_known_category_that_surrogates_must_direct_is_refused():
    with pytest.raises(ValueError, match="a child for each category"):
        zoo.case("surrogate")[0].to_shap(assume_complete=True)


def test_category_tests_that_need_too_many_thresholds_are_refused():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 200, (2000, 3))
    fitted = DecisionTreeRegressor(categorical_features=[0, 1, 2]).fit(X, rng.normal(size=2000))
    with pytest.raises(ValueError, match="Limit max_depth"):
        fitted.to_shap()


def test_the_docs_example_runs(capsys):
    names = {}
    exec("".join(blocks("docs/guide/scikit-learn.md", "python")), names)
    assert "petal length (cm) <= 2.45" in capsys.readouterr().out
    assert names["values"].shape == (150, 4, 3)


def test_shaps_refusal_of_the_estimator_itself_names_the_call_to_use():
    with pytest.raises(TypeError, match=r"to_shap\(\)"):
        shap.TreeExplainer(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
