"""A query agrees with `predict` on the values that the engine's driver gives Python."""

import datetime as dt
import unicodedata

import numpy as np
import pytest
from sklearn.datasets import load_iris

from cdtree import C45Classifier, DecisionTreeClassifier
from databases import DIALECTS, Database


def table_of(dialect, sql_type, literals):
    database = Database(dialect)
    database.execute(f"CREATE TEMP TABLE t (x {sql_type})")
    database.execute("INSERT INTO t VALUES " + ", ".join(f"({literal})" for literal in literals))
    return database, [row[0] for row in database.execute("SELECT x FROM t").fetchall()]


def assert_agree(database, fitted):
    values, answers = zip(
        *(row[:2] for row in database.execute(fitted.to_sql("t", database.dialect)).fetchall()), strict=True
    )
    assert list(answers) == fitted.predict({"x": values}).tolist()
    assert len(set(answers)) > 1


@pytest.mark.parametrize(
    ("dialect", "sql_type", "literals"),
    [
        ("postgresql", "char(8)", ["'a'", "'bb'", "'ccccdddd'"]),
        ("postgresql", "bytea", ["'a'", "decode('ff00', 'hex')", "decode('c3a9', 'hex')"]),
        ("duckdb", "blob", ["'a'", r"'\xFF\x00'", r"'\xC3\xA9'", r"'\x27'"]),
        ("sqlite", "blob", ["X'61'", "X'ff00'", "X'c3a9'"]),
        *((dialect, "real", ["0.1", "0.7", "5.1"]) for dialect in DIALECTS),
        *(
            (dialect, "interval", ["'1 year'", "'365 days 1 hour'", "'359 days'", "'13 months'"])
            for dialect in DIALECTS[1:]
        ),
    ],
)
@pytest.mark.parametrize("categorical", [[], ["x"]])
def test_each_value_gets_its_own_answer(dialect, sql_type, literals, categorical):
    database, values = table_of(dialect, sql_type, literals)
    fitted = C45Classifier(categorical_features=categorical).fit({"x": values * 9}, list(range(len(values))) * 9)
    assert_agree(database, fitted)


def test_iris_in_single_precision():
    X, y = load_iris(return_X_y=True)
    assert_agree(table_of("postgresql", "real", X[:, 3])[0], C45Classifier().fit({"x": X[:, 3]}, y))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_both_forms_of_an_accent_and_both_precisions_of_a_category(dialect):
    towns = ["Bern", "Bern", "Zürich", unicodedata.normalize("NFD", "Zürich")]
    fitted = DecisionTreeClassifier().fit({"x": towns}, [0, 0, 1, 1])
    assert_agree(table_of(dialect, "text", [f"'{town}'" for town in towns])[0], fitted)
    fitted = DecisionTreeClassifier(categorical_features=["x"]).fit({"x": np.float32([0.1, 0.7])}, [0, 1])
    assert_agree(table_of(dialect, "float8", [0.1, 0.7])[0], fitted)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("zone", [None, dt.UTC])
def test_a_time_zone_on_one_side_alone_is_refused(dialect, zone):
    fitted = DecisionTreeClassifier().fit({"x": [dt.datetime(2024, 1, day, tzinfo=zone) for day in (1, 9)]}, [0, 1])
    database = Database(dialect)
    database.execute(f"CREATE TEMP TABLE t (x {'timestamp' if zone else 'timestamptz'})")
    database.execute(f"INSERT INTO t VALUES ('2024-01-05 10:00:00{'' if zone else '+02:00'}')")
    with pytest.raises(Exception, match="Column x should hold.*a zone"):
        database.query(fitted.to_sql("t", dialect))
