"""MySQL's queries run on MariaDB, and Spark's on Spark. The other warehouses' are only parsed."""

import datetime as dt
import math

import numpy as np
import pytest
import sqlglot
from sqlglot import exp

import zoo
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, Model
from databases import connect

TEXTS = [*zoo.AWKWARD, "a", "A", "á", "end\\", "\\'; --", "${x}", "$$", "`]", "tab\t\r", "null", "1", "1.0"]


@pytest.fixture(params=["mysql", "spark"])
def database(request):
    return connect(request.param)


def memorize(values, **settings):
    rows = [{"x": value} for value in values]
    return DecisionTreeRegressor(**settings).fit(rows, np.arange(len(rows)) / 7), [*rows, {"x": None}]


@pytest.mark.parametrize("name", zoo.NAMES)
def test_every_kind_of_model_gives_the_librarys_answers(database, name):
    blends = name.startswith(("c45", "id3-fractional"))
    database.check(*zoo.case(name), node_column=None if blends else "node")


def test_thresholds_separate_neighbouring_doubles_of_every_size(database):
    values = np.random.default_rng(0).normal(size=300) * 10.0 ** np.r_[np.linspace(-320, 307, 200), np.zeros(100)]
    values = np.r_[values, values[200:].round(3), 0.0]
    special = [math.inf, -math.inf, math.nan] if database.dialect == "spark" else []
    database.check(*memorize([*values, *np.nextafter(values, np.inf), *special]))


@pytest.mark.parametrize("zone", [None, dt.UTC])
def test_times_count_to_the_microsecond(database, zone):
    start = dt.datetime(2024, 2, 29, 23, 59, 59, 999_990, zone)
    database.check(*memorize([start + dt.timedelta(microseconds=i) for i in range(20)]))


@pytest.mark.parametrize(
    ("levels", "column"),
    [([0.1, 2.0, 1e-300], "float8"), ([2**60, 2**60 + 1], "bigint"), ([dt.date(2020, 1, 1), dt.date.max], "date")],
)
def test_numbers_and_dates_can_be_categories(database, levels, column):
    database.check(*memorize(levels, categorical_features=["x"]), {"x": column})


@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES,ANSI"])
def test_awkward_text_stays_text(database, mode):
    name, texts = "a`b\\ \n'c", [*TEXTS, "a "]
    rows = [{name: text} for text in texts]
    fitted = ID3Classifier(categorical_features=[name]).fit(rows, texts)
    database.create("rows", {name: "text"}, rows)
    if database.dialect == "mysql":
        database.execute(f"SET sql_mode = '{mode}'")
    _, (cells, answers, *_) = database.query(fitted.to_sql("rows", database.dialect))
    assert sorted(cells) == sorted(texts)
    assert cells == answers


@pytest.mark.parametrize("dialect", ["spark", "snowflake", "bigquery", "tsql"])
def test_queries_parse_with_their_names_and_text_whole(dialect):
    name = 'it\'s "a" ]; --'
    sql = ID3Classifier(categorical_features=[name]).fit({name: TEXTS}, TEXTS).to_sql(("a b", name), dialect)
    (parsed,) = sqlglot.parse(sql.replace("\\u0024", "$"), dialect)
    assert {node.name for node in parsed.find_all(exp.Literal, exp.National)} >= set(TEXTS)
    assert name in {table.name for table in parsed.find_all(exp.Table)} & {c.name for c in parsed.find_all(exp.Column)}
    for model in (zoo.case("mode")[0], zoo.case("c45")[0], zoo.forest("costs")[0], zoo.summed("one-tree")[0]):
        model = getattr(model, "model_", model)
        features = tuple(f._replace(name=f.name.replace("\n", "")) for f in model.schema.features)  # for BigQuery
        model = Model(
            model.schema._replace(features=features), model.trees, model.classes_, model.costs, rule=model._data.rule
        )
        assert isinstance(sqlglot.parse_one(model.to_sql("rows", dialect), dialect), exp.Select)


@pytest.mark.parametrize(
    ("dialect", "columns", "message"),
    [
        ("tsql", {"x": ["a", "a "]}, "trailing spaces"),
        ("spark", {"${x}": [0, 1]}, "cannot hold the name"),
        ("bigquery", {"a`b": [0, 1]}, "cannot hold the name"),
        ("mysql", {"x": [b"a", b"b"]}, "bytes"),
        ("snowflake", {"x": [dt.time(1), dt.time(2)]}, "times as its categories"),
    ],
)
def test_what_a_warehouse_cannot_hold_is_refused(dialect, columns, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(categorical_features=list(columns)).fit(columns, [0, 1]).to_sql("rows", dialect)
