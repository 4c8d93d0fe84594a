import numpy as np
import pytest

import zoo
from cdtree import (
    AdaBoostClassifier,
    CARTRegressor,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    ID3Classifier,
    Model,
    RandomForestClassifier,
)
from cdtree._tree.output_rule import OutputRule
from databases import DIALECTS, connect


@pytest.fixture(params=[*DIALECTS, "mysql", "spark"])
def database(request):
    return connect(request.param)


def repeated(n_trees, n_leaves=3):
    rows = [{"x": float(i)} for i in range(n_leaves)]
    model = DecisionTreeRegressor().fit(rows, np.arange(n_leaves)).model_
    rng, (tree,) = np.random.default_rng(0), model.trees
    trees = [tree._replace(value=rng.normal(size=tree.value.shape)) for _ in range(n_trees)]
    return Model(model.schema, trees, None, rule=OutputRule("sum", (0.1,))), [*rows, {"x": None}]


@pytest.mark.parametrize("name", ["mode", "id3", "c45", "surrogate-regression", "costs", "leaf-regression"])
def test_forests_give_the_librarys_answers(database, name):
    model, rows = zoo.forest(name)
    database.check(model, rows[::3])


@pytest.mark.parametrize("name", ["exp", "logistic", "softmax", "blending-by-class", "leaves", "one-tree"])
def test_sums_give_the_librarys_answers(database, name):
    model, rows = zoo.summed(name)
    database.check(model, rows[::5])


def test_the_most_trees_are_added_in_their_order(database):
    database.check(*repeated(1000))


def test_scores_far_apart_do_not_underflow(database):
    model, rows = repeated(1)
    trees = [tree._replace(value=tree.value * 1e4) for tree in model.trees]
    database.check(Model(model.schema, trees, np.array([0.1, 1 / 3]), rule=OutputRule("sum", (0.0,), "logistic")), rows)


@pytest.mark.parametrize(
    ("size", "dialect", "message"),
    [((1001, 2), "sqlite", "1,001 trees"), ((501, 100), "duckdb", "50,100 values"), ((250, 100), "bigquery", "bytes")],
)
def test_larger_models_are_refused(size, dialect, message):
    with pytest.raises(ValueError, match=f"too large.*{message}"):
        repeated(*size)[0].to_sql("rows", dialect)


def test_an_ensemble_has_no_one_node():
    with pytest.raises(ValueError, match="node_column"):
        repeated(2)[0].to_sql("rows", node_column="node")


@pytest.mark.parametrize("estimator", [CARTRegressor(**zoo.FULL), ID3Classifier(missing="fractional")])
def test_bushy_trees_do_not_overflow_sqlites_parser(estimator):
    bits = np.arange(2**8)[:, None] >> np.arange(8) & 1
    rows = [{f"{copy} {i}": bit / 3 for i, bit in enumerate(row) for copy in "ab"} for row in bits.tolist()]
    y = np.arange(len(rows)) if isinstance(estimator, CARTRegressor) else bits.sum(axis=1) % 2
    model = estimator.fit(rows * 20, np.tile(y, 20)).model_
    assert model.trees[0].n_leaves == len(rows)
    connect("sqlite").check(Model(model.schema, model.trees * 2, model.classes_), [*rows[::9], dict.fromkeys(rows[0])])


def test_costs_decide_for_a_tree_that_blends(database):
    fitted, rows = zoo.case("c45")
    model = fitted.model_
    costly = model._holding(model._data.replace(costs=np.array([[0.0, 1, 4], [1, 0, 1], [9, 2, 0]])))
    assert (costly.predict(rows[::3]) != model.predict(rows[::3])).any()
    database.check(costly, rows[::3])


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier])
def test_fitted_ensembles_give_the_librarys_answers(database, kind):
    rng = np.random.default_rng(0)
    rows, signal = zoo.make_rows(rng, 200, 0.1)
    fitted = kind(n_estimators=4, random_state=0).fit(rows, zoo.three_words(signal))
    database.check(fitted, zoo.hard_rows(fitted.model_, rows[:30], rng))
