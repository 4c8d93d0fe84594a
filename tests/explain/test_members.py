"""`tree(i)` gives any tree of an ensemble as a model that can be printed and drawn."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest

import zoo
from exports import ENSEMBLES, ensemble

BOOSTED = [name for name in ENSEMBLES if name != "forest"]


def test_a_loaded_forests_trees_are_the_fitted_ones():
    fitted, rows = ensemble("forest")
    model = pickle.loads(pickle.dumps(fitted.model_))
    for i in (0, 3, -1):
        assert model.tree(i).to_text() == fitted.tree(i).to_text() == fitted.estimators_[i].to_text()
        np.testing.assert_array_equal(model.tree(i).predict(rows), fitted.estimators_[i].predict(rows))


@pytest.mark.parametrize("name", BOOSTED)
def test_boosted_trees_add_up_to_the_scores(name):
    fitted, rows = ensemble(name)
    plain = fitted.to_dict()
    scores = np.tile(plain["offset"], (len(rows), 1))
    for i, tree in enumerate(plain["trees"]):
        scores[:, tree["scores"]] += fitted.tree(i).predict(rows).reshape(len(rows), -1)
    np.testing.assert_array_equal(scores.squeeze(), fitted.model_.decision_function(rows))


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("boosted-binary", "the log-odds of True"),
        ("boosted-classes", "the score of it's low"),
        ("boosted-regression", "the prediction"),
        ("boosted-poisson", "the logarithm of the prediction"),
        ("adaboost-binary", "the log-odds of True"),
        ("adaboost-classes", "the scores of ["),
    ],
)
@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_boosted_tree_says_what_it_adds_to(name, score):
    fitted, rows = ensemble(name)
    tree = pickle.loads(pickle.dumps(fitted.tree(4))).tree(0)
    drawn = " ".join(text.get_text() for text in tree.plot().texts).replace("\n", " ")
    plt.close("all")
    for text in (tree.to_text(), str(tree.rules()), repr(tree.explain(rows[0])), json.dumps(tree.to_dict()), drawn):
        assert f"tree 4 of {type(fitted).__name__} (which adds to {score}" in text
        assert "impurity" not in text
    assert "which adds to" in tree.to_html()
    assert "which adds to" in tree.to_dot()
    assert tree.explain(rows[0]).steps[-1].child == tree.apply(rows[:1])[0]


def test_an_index_must_name_a_tree():
    model = zoo.forest("learn")[0]
    for index in (4, -5):
        with pytest.raises(IndexError, match="from 0 to 3"):
            model.tree(index)
    with pytest.raises(ValueError, match="index"):
        model.tree(1.0)
