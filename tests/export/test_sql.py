import datetime as dt
import math
import sqlite3

import numpy as np
import pytest

import zoo
from cdtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from databases import DIALECTS, Database

both_forms = pytest.mark.parametrize("missing", ["mode", "fractional"])


@pytest.fixture(params=DIALECTS)
def database(request):
    database = Database(request.param)
    yield database
    database.connection.close()


def as_rows(values, name="x"):
    return [{name: value} for value in values]


def memorize(values, **settings):
    """A tree with a leaf for each value."""
    return DecisionTreeRegressor(**settings).fit(as_rows(values), np.arange(len(values)) / 7)


@pytest.mark.parametrize("name", zoo.NAMES)
def test_every_kind_of_model_gives_the_librarys_answers(database, name):
    database.check(*zoo.case(name), node_column="the node")


def test_thresholds_separate_neighbouring_doubles_of_every_size(database):
    values = np.random.default_rng(0).normal(size=300) * 10.0 ** np.linspace(-320, 307, 300)
    values = [*values, *np.nextafter(values, np.inf), 0.0, 5e-324, 1.7e308, -math.inf, math.inf]
    database.check(memorize(values), as_rows([*values, -0.0, math.nan, None]))


def test_single_precision_columns_keep_their_side(database):
    values = list(np.arange(50, dtype=np.float32) / np.float32(10))
    values += list(np.nextafter(values, np.float32(9)))
    database.check(memorize(values), as_rows([*values, np.float32("nan")]), {"x": "float4"})


@pytest.mark.parametrize(
    "start",
    [
        dt.datetime(1969, 12, 31, 23, 59, 59, 999_990),
        dt.datetime(2024, 2, 29, 23, 59, 59, 999_990, dt.timezone(-dt.timedelta(hours=3.5))),
        dt.timedelta(days=-400, microseconds=-10),
    ],
    ids=["naive", "zoned", "duration"],
)
def test_times_count_to_the_microsecond(database, start):
    values = [start + dt.timedelta(microseconds=i) for i in range(20)]
    database.check(memorize(values), as_rows([*values, None]))


@pytest.mark.parametrize("database", ["duckdb", "postgresql"], indirect=True)
def test_infinite_dates_are_the_earliest_and_the_latest(database):
    fitted = DecisionTreeClassifier().fit(as_rows([dt.date(2020, 1, day) for day in (1, 2, 3)]), [0, 1, 2])
    database.execute("CREATE TEMP TABLE t AS SELECT '-infinity'::date AS x UNION ALL SELECT 'infinity'::date")
    _, columns = database.query(f"SELECT prediction FROM ({fitted.to_sql('t', database.dialect)}) AS p ORDER BY x")
    assert list(columns[0]) == [0, 2]


@both_forms
@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([dt.date(2020, 1, day) for day in range(1, 5)], "date"),
        ([dt.datetime(2020, 1, 1, 0, 0, 0, 250_000 * i) for i in range(4)], "timestamp"),
        ([dt.datetime(2020, 1, 1, hour, tzinfo=dt.UTC) for hour in range(4)], "timestamptz"),
        ([dt.time(6 * i, 0, 0, 100 * i) for i in range(4)], "time"),
        ([dt.timedelta(hours=20.5 * i - 30) for i in range(4)], "interval"),
        (["2020-01-01", "2020-01-02", "2020-01-03", "soon"], "text"),
    ],
)
def test_times_can_be_categories(database, values, column, missing):
    fitted = ID3Classifier(missing=missing, categorical_features=["x"]).fit(as_rows(values[:3]), [0, 1, 2])
    database.check(fitted, as_rows([*values, None]), {"x": column})


@pytest.mark.parametrize(
    ("levels", "unseen", "column"),
    [([0.1, 2.0, 1e-300, math.inf], math.nan, "float8"), ([2**60, 2**60 + 1, -3], 2**60 + 2, "bigint")],
)
def test_numbers_as_categories_match_exactly(database, levels, unseen, column):
    database.check(memorize(levels, categorical_features=["x"]), as_rows([*levels, unseen, None]), {"x": column})


@both_forms
@pytest.mark.parametrize("kind", ["enum", "caseless"])
def test_categories_are_compared_as_plain_text(database, kind, missing):
    column = "text COLLATE NOCASE"
    if kind == "enum" and database.dialect != "sqlite":
        database.execute(f"CREATE TYPE {(column := 'letter')} AS ENUM ('b', 'A', 'a', 'z')")
    elif database.dialect == "postgresql":
        database.execute("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    fitted = ID3Classifier(missing=missing, categorical_features=["x"]).fit(as_rows("aAbc"), [0, 1, 2, 3])
    database.check(fitted, as_rows([*"aAbzAa", None]), {"x": column})


@both_forms
@pytest.mark.parametrize("table", ["cdtree_answers", "CDTREE_cells", "t", 'a "b".c; --'])
def test_the_tables_names_cannot_clash_with_the_querys(database, table, missing):
    names = "x0 x1 t x a s j w e id node share source label v0 value true prediction probability_0".split()  # noqa: SIM905
    rng = np.random.default_rng(0)
    rows = [{name: rng.normal() if rng.random() < 0.8 else None for name in names} for _ in range(80)]
    fitted = ID3Classifier(missing=missing).fit(rows, rng.integers(0, 2, len(rows)))
    assert database.check(fitted, rows, table=table) == ["prediction", "probability_0", "probability_1"]


@both_forms
def test_duplicate_rows_each_get_an_answer(database, missing):
    fitted = ID3Classifier(missing=missing).fit(as_rows("aab"), [0, 0, 1])
    database.create("rows", {"x": "text"}, as_rows([None, None, "b", "b", "b"]))
    schema = "pg_temp" if database.dialect == "postgresql" else "temp"
    _, columns = database.query(fitted.to_sql((schema, "rows"), database.dialect))
    assert sorted(columns[1]) == [0, 0, 1, 1, 1]


@both_forms
def test_an_absent_column_is_an_error(database, missing):
    database.create("rows", {"other": "text"}, as_rows("a", "other"))
    sql = ID3Classifier(missing=missing).fit(as_rows("ab", "x0"), [0, 1]).to_sql("rows", database.dialect)
    with pytest.raises(Exception, match="x0"):
        database.query(sql)


def test_a_column_of_missing_values_and_a_long_name_do_no_harm(database):
    rows = [{"empty": None, "é" * 40: i} for i in range(6)]
    database.check(DecisionTreeClassifier().fit(rows, np.arange(6) % 2), rows)


@pytest.mark.parametrize(
    ("labels", "suffixes"), [(["it's", "no"], ["it's", "no"]), (["A", "a"], "01"), (["a" * 60, "b"], "01")]
)
def test_probabilities_are_named_by_class_or_else_by_position(database, labels, suffixes):
    names = database.check(DecisionTreeClassifier().fit(as_rows([0, 1]), labels), as_rows([0, 1]))
    assert names == ["prediction", *(f"probability_{suffix}" for suffix in suffixes)]


def test_a_blend_of_many_classes_ties_to_the_first(database):
    levels = [f"level {i}" for i in range(130)]
    database.check(ID3Classifier(missing="fractional").fit(as_rows(levels * 3), levels * 3), as_rows([*levels, None]))


@both_forms
def test_a_bushy_tree_does_not_overflow_the_parser(database, missing):
    bits = (np.arange(2**10)[:, None] >> np.arange(10) & 1).tolist()
    rows = [{f"bit {i}": bit + 0.1 for i, bit in enumerate(row)} for row in bits]
    fitted = ID3Classifier(missing=missing).fit(rows, np.sum(bits, axis=1) % 2)
    assert fitted.get_n_leaves() == len(rows)
    database.check(fitted, [*rows, rows[5] | {"bit 0": None, "bit 7": None}])


def test_a_deep_tree_blends(database):
    fitted = ID3Classifier(missing="fractional").fit(as_rows(range(200)), np.arange(200) % 2)
    assert fitted.get_depth() > 150
    database.check(fitted, as_rows([0, 1, 100, 199, None]))


@pytest.mark.parametrize("values", [[1.5, 2.5], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]])
def test_sqlite_names_a_cell_that_it_cannot_read(values):
    database = Database("sqlite")
    database.create("rows", {"x": "real"}, as_rows(["?"]))
    with pytest.raises(sqlite3.OperationalError, match=r"Column x should hold .*\?"):
        database.query(memorize(values).to_sql("rows"))
    database.connection.close()


@pytest.mark.parametrize(
    ("dialect", "columns", "message"),
    [
        ("sqlite", {"a": [0, 1], "A": [0, 0]}, "cannot tell the columns 'a' and 'A' apart"),
        ("duckdb", {"a": [0, 1], "A": [0, 0]}, "cannot tell the columns 'a' and 'A' apart"),
        ("postgresql", {"a" * 63: [0, 1], "a" * 64: [0, 0]}, "cannot tell the columns"),
        ("postgresql", {f"c{i}": [0, 1] for i in range(1700)}, "allows 1664 columns"),
        ("sqlite", {"a": ["b\0c", "d"]}, "NUL"),
        ("oracle", {"a": [0, 1]}, "dialect must be one of"),
    ],
)
def test_what_an_engine_cannot_hold_is_refused(dialect, columns, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(columns, [0, 1]).to_sql("rows", dialect)


def test_a_table_must_be_named_by_text():
    with pytest.raises(TypeError, match="table must be a name"):
        C45Classifier().fit([[0], [1]], [0, 1]).to_sql(None)


def test_a_tree_reads_in_the_users_words():
    columns = {"grade": ["A1", "B2", "C5", "D1"] * 2, "int_rate": [13.0] * 4 + [14.0] * 4}
    fitted = DecisionTreeClassifier(missing="mode").fit(columns, ["paid"] * 6 + ["lost"] * 2)
    for dialect in ["sqlite", "duckdb", "postgresql"]:
        lines = [line.strip() for line in fitted.to_sql("loans", dialect).splitlines()]
        assert """WHEN ("grade" IN ('A1', 'B2') OR "grade" IS NULL) THEN 'paid'""" in lines
        assert """WHEN "int_rate" > 13.5 THEN 'lost'""" in lines


@pytest.mark.parametrize(("name", "error"), [("Prediction", ValueError), ("", ValueError), (1, TypeError)])
def test_the_node_column_needs_a_new_name(name, error):
    with pytest.raises(error, match="node_column|needs a name"):
        memorize([0, 1]).to_sql("rows", node_column=name)


def test_duckdb_gives_a_trees_answers_in_the_tables_order():
    rng = np.random.default_rng(0)
    rows = as_rows(rng.random(3000))
    fitted = DecisionTreeClassifier(max_leaf_nodes=60).fit(rows, rng.integers(3, size=len(rows)))
    database = Database("duckdb")
    database.check(fitted, rows)
    _, (numbers, *_) = database.query(fitted.to_sql("rows", "duckdb"))
    assert numbers == list(range(len(rows)))
