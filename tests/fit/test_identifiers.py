"""A column that names each row is pointed out when a model leans on it."""

import numpy as np
import pytest

import cdtree

rng = np.random.default_rng(0)
SIZE = rng.normal(size=200)
X = {"size": SIZE, "customer": [f"c{i}" for i in range(200)]}
Y = SIZE + rng.normal(size=200) > 0


@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "DecisionTreeRegressor", "RandomForestRegressor", "ID3Classifier"]
)
def test_a_model_that_relies_on_an_identifier_names_it(name):
    with pytest.warns(UserWarning, match="'customer', which has 200 categories in 200 rows"):
        getattr(cdtree, name)(**({} if name == "ID3Classifier" else {"category_penalty": 0})).fit(X, Y)


@pytest.mark.filterwarnings("error")
def test_an_unused_identifier_and_well_filled_categories_give_no_warning():
    assert cdtree.CARTClassifier().fit(X, Y).to_text().startswith("size")
    shops = {"shop": [f"s{i % 60}" for i in range(200)]}
    assert cdtree.DecisionTreeClassifier(category_penalty=0).fit(shops, Y).feature_importances_[0] == 1
