"""A Dask DataFrame is scored lazily, on a cluster of processes, with the local answers."""

import numpy as np
import pandas as pd
import pytest

from cdtree import C45Classifier, DecisionTreeClassifier, Model, RandomForestRegressor
from cdtree._tree.output_rule import OutputRule
from cluster import local_cluster

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with local_cluster(set_as_default=False) as client:
        yield client


def tables():
    """A frame with text and missing values, a target, and some of its rows as partitions, of which one is empty."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=200), "town": rng.choice(["a", "b", "é"], 200)}, np.arange(200) * 2)
    y = X["size"] + (X["town"] == "b")
    X = X.mask(rng.random(X.shape) < 0.1)
    lazy = dd.from_pandas(X.assign(keep=(X.index < 100) | (X.index >= 200)), npartitions=4)
    return X, y, lazy[lazy["keep"]]


ESTIMATORS = {
    "blends": (C45Classifier(), lambda y: np.where(y > 0, "high", "low")),
    "forest": (RandomForestRegressor(5, random_state=0), np.asarray),
    "outputs": (DecisionTreeClassifier(), lambda y: np.column_stack([y > 0, y > 1]).astype(int)),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_partitions_get_the_local_answers_and_the_promised_types(client, name):
    (X, y, lazy), (estimator, target) = tables(), ESTIMATORS[name]
    model, rows = estimator.fit(X, target(y)).model_, client.compute(lazy).result()
    assert 0 in client.compute(lazy.map_partitions(len)).result().tolist()
    for call in ["predict", "apply"] + ["predict_proba"] * (name != "forest"):
        answer, expected = getattr(model, call)(lazy), getattr(model, call)(rows)
        found = client.compute(answer).result()
        np.testing.assert_array_equal(found.to_numpy(), np.hstack(expected) if isinstance(expected, list) else expected)
        pd.testing.assert_index_equal(found.index, rows.index)
        pd.testing.assert_frame_equal(pd.DataFrame(found.iloc[:0]), pd.DataFrame(answer._meta))
        assert answer.divisions == lazy.divisions


def test_the_model_is_in_the_graph_once_and_an_absent_column_is_reported_at_once():
    X, y, lazy = tables()
    fitted = C45Classifier().fit(X, y > 0)
    assert sum("cdtree-model" in str(key) for key in fitted.predict(lazy).optimize().dask) == 1
    with pytest.raises(ValueError, match="lacks.*'town'"):
        fitted.predict(lazy[["size"]])


@pytest.mark.parametrize(("link", "offset"), [("logistic", (0.5,)), ("softmax", (0.5, 0.0))])
def test_partitions_get_a_summed_models_scores(client, link, offset):
    X, y, lazy = tables()
    forest = RandomForestRegressor(4, random_state=0).fit(X, y).model_
    model = Model(forest.schema, forest.trees, np.array(["no", "yes"]), rule=OutputRule("sum", offset, link))
    found = client.compute(model.decision_function(lazy)).result()
    np.testing.assert_array_equal(found.to_numpy(), model.decision_function(client.compute(lazy).result()), strict=True)
