"""A value means the same in every container, in every spelling of its type, and alone or in a batch."""

import collections
import datetime as dt
import decimal
import enum
import pickle
import sqlite3
import unicodedata

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cdtree
from cdtree import C45Classifier, CARTClassifier, DecisionTreeClassifier, ID4Classifier, RandomForestClassifier

pytestmark = pytest.mark.filterwarnings("ignore:No value in column")

ESTIMATORS = [
    DecisionTreeClassifier(),
    C45Classifier(pruning=None),
    CARTClassifier(pruning=None),
    RandomForestClassifier(3, random_state=0),
    ID4Classifier(significance=0.9),
]
MONTHS = [dt.date(2022, month, 1) for month in range(1, 7)]
# For each column: its values in training, the other ways to write one, and a value that cannot belong.
COLUMNS = {
    "size": ([0.5, 1.25, 2.0, 7.0], [np.float32, np.float64, decimal.Decimal], "large"),
    "count": ([0, 1, 2, 3], [float, np.int8], "many"),
    "windy": ([False, True], [str, int, float, np.bool_, lambda v: str(v).upper(), lambda v: str(int(v))], "maybe"),
    "paid": (["no", "yes"], [lambda v: v == "yes", lambda v: int(v == "yes"), str.upper], 7),
    "grade": ([1, 2, 30], [str, float, lambda v: f"{v}.0", lambda v: f" 0{v}"], "top"),
    "zip": (["02139", "10001", "00501"], [int, float, str.encode], dt.date(2020, 1, 1)),
    "town": (["Dream", "Zürich", "New York"], [str.lower, "{} ".format, lambda v: unicodedata.normalize("NFD", v)], 0),
    "month": (MONTHS, [str, np.datetime64, pd.Timestamp, lambda v: pd.Period(v, "M"), lambda v: str(v)[:7]], "soon"),
    "wait": ([dt.timedelta(days=1), dt.timedelta(seconds=90)], [np.timedelta64, pd.Timedelta], "long"),
}


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def named_tuples(columns):
    row = collections.namedtuple("Row", columns)
    return [row(**record) for record in records(columns)]


def objects(columns):
    return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()})


def arrow(columns):
    return pa.table({name: pa.array(pd.Series(values), from_pandas=True) for name, values in columns.items()})


def polars(columns):
    has_periods = any(isinstance(value, pd.Period) for value in columns.get("month", ()))
    return pl.from_arrow(
        arrow(columns | ({"month": objects(columns)["month"].map(str, "ignore")} if has_periods else {}))
    )


CONTAINERS = [
    dict,
    records,
    named_tuples,
    objects,
    pd.DataFrame,
    arrow,
    polars,
    lambda columns: pd.DataFrame(columns).astype("category"),
    lambda columns: pd.DataFrame(columns).convert_dtypes(),
    lambda columns: [row for _, row in objects(columns).iterrows()],
    lambda columns: [dict(sorted(row.items(), reverse=i % 2)) for i, row in enumerate(records(columns))],
    lambda columns: objects(columns).to_records(index=False),
    lambda columns: dask.dataframe.from_pandas(objects(columns), 2),
]


def draw(rng, n_rows):
    columns = {
        name: [values[i] for i in rng.integers(len(values), size=n_rows)] for name, (values, *_) in COLUMNS.items()
    }
    score = sum(np.array([COLUMNS[name][0].index(v) % 2 for v in values]) for name, values in columns.items())
    return {name: [None if rng.random() < 0.1 else v for v in values] for name, values in columns.items()}, score > 4


def ask(fitted, X):
    found = fitted.predict_proba(X)
    return found.compute().to_numpy() if hasattr(found, "compute") else found


@pytest.mark.parametrize("seed", range(15))
def test_every_container_and_spelling_gives_one_answer_or_one_refusal(seed):
    rng = np.random.default_rng(seed)
    fitted = ESTIMATORS[seed % len(ESTIMATORS)].set_params(categorical_features=["grade"]).fit(*draw(rng, 3000))
    clean = draw(rng, 12)[0]
    expected = fitted.predict_proba(clean)
    assert len(np.unique(expected)) > 1
    for container in CONTAINERS:
        spelt = {}
        for name in rng.permutation(list(clean)).tolist():
            if name in fitted.required_columns or rng.random() < 0.5:
                spell = rng.choice([lambda value: value, *COLUMNS[name][1]])
                spelt[name] = [None if value is None else spell(value) for value in clean[name]]
        X = container(spelt)
        np.testing.assert_array_equal(ask(fitted, X), expected)
        if isinstance(X, list):
            np.testing.assert_array_equal([fitted.predict_proba_one(row) for row in X], expected)
            np.testing.assert_array_equal([fitted.explain(row).probabilities for row in X], expected)

        name = str(rng.choice(fitted.required_columns))
        X = container(spelt | {name: [COLUMNS[name][2]] * 12})
        if not (hasattr(X, "compute") and name in ("paid", "zip", "town")):  # Dask has made new text of these
            with pytest.raises(ValueError, match=f"'{name}'"):
                ask(fitted, X)
        if isinstance(X, list):
            with pytest.raises(ValueError, match=f"'{name}'"):
                fitted.predict_one(X[0])


def fit_on(values, **options):
    """A tree that answers with each value's position."""
    return DecisionTreeClassifier(**options).fit({"x": values * 3}, list(range(len(values))) * 3)


def both_ways(fitted, value):
    answer = fitted.predict_one({"x": value})
    assert fitted.predict([{"x": value}]).tolist() == [answer]
    return answer


@pytest.mark.parametrize(
    ("levels", "asked"),
    [
        (["FALSE", "TRUE"], True),
        (["0", "1"], "true"),
        (["N", "Y", "unknown"], True),
        (["K1A", "02139"], 2139),
        (["K1A", "02139"], "2139.0"),
        (["a", "\ufeffb"], "B"),
        ([np.float32(0.1), np.float32(0.7)], 0.7),
        ([0.1, 0.7], np.float32(0.7)),
        ([dt.date(2020, 1, 1), dt.date(2020, 1, 2)], "2020-01-02 00:00:00"),
    ],
)
def test_the_one_level_that_a_value_spells_is_that_level(levels, asked):
    assert both_ways(fit_on(levels, categorical_features=["x"]), asked) == 1


@pytest.mark.parametrize(("levels", "asked"), [(["1.1", "1.2"], "1.20"), (["02139", "K1A"], 5), ([1, 2], "3")])
def test_a_new_category_is_missing(levels, asked):
    fitted = fit_on(levels, categorical_features=["x"])
    assert both_ways(fitted, asked) == both_ways(fitted, None) == 0


@pytest.mark.parametrize(
    ("levels", "asked", "message"),
    [
        (["01", "001"], 1, "any of the categories '001', '01'"),
        (["Dream", "dream "], "DREAM", "any of the categories"),
        (["a", "b"], 0, "'x' holds 0.*training saw 'a', 'b'"),
        (["F", "M"], False, "training saw 'F', 'M'"),
        ([False, True], "maybe", "'x' holds 'maybe'.*training saw False, True"),
        ([False, True], 2, "'x' holds 2"),
    ],
)
def test_a_value_that_fits_several_levels_or_cannot_belong_is_refused(levels, asked, message):
    fitted = fit_on(levels, categorical_features=["x"])
    for call in (fitted.predict_one, lambda row: fitted.predict([row])):
        with pytest.raises(ValueError, match=message):
            call({"x": asked})


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), ID4Classifier()])
def test_the_two_forms_of_an_accent_are_one_level_in_training(estimator):
    towns = ["Zürich", unicodedata.normalize("NFD", "Zürich"), "Bern"] * 30
    fitted = estimator.fit({"town": towns}, [1, 1, 0] * 30)
    assert len(fitted.model_.schema.features[0].levels) == 2
    assert fitted.predict({"town": towns[:3]}).tolist() == [1, 1, 0]


@pytest.mark.parametrize("labels", [["age", "income"], [1, 0], [10, 20], [0, 1], ["age in years", "income"]])
def test_a_row_and_a_batch_agree_whatever_the_labels(labels):
    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=labels)
    y = (X.iloc[:, 0] > X.iloc[:, 1]).tolist()
    fitted, turned = DecisionTreeClassifier().fit(X, y), X.iloc[:, ::-1]
    for rows in (
        [row for _, row in turned.iterrows()],
        turned.to_dict("records"),
        X.to_numpy().tolist(),
        list(X.itertuples(index=False)),
    ):
        assert fitted.predict(rows).tolist() == list(map(fitted.predict_one, rows)) == y


def test_rows_from_a_database_and_named_tuples_in_training_carry_their_names():
    row = collections.namedtuple("Row", "age income")
    fitted = DecisionTreeClassifier().fit([row(1, 5), row(9, 5)], ["young", "old"])
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    assert fitted.predict(connection.execute("SELECT 1 AS income, 9 AS age").fetchall()).tolist() == ["old"]
    connection.close()


def test_the_order_of_a_dicts_keys_is_never_taken_for_the_columns():
    fitted = DecisionTreeClassifier().fit(np.eye(2), [0, 1])
    for call in (fitted.predict_one, lambda row: fitted.predict([row])):
        with pytest.raises(ValueError, match="lacks columns"):
            call({"b": 0.0, "a": 1.0})


def test_only_the_required_columns_need_be_present():
    X = pd.DataFrame({"note": ["a"] * 4, "size": [1, 2, 3, 4.5], "day": [dt.date(2020, 1, 1)] * 4})
    fitted = DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    for model in (fitted, pickle.loads(pickle.dumps(fitted.model_))):
        assert model.required_columns == ["size"]
        assert model.predict(X[["size"]]).tolist() == [0, 0, 1, 1]
        assert model.predict_one({"size": 4}) == model.explain({"size": 4}).prediction == 1
        assert [rule.matches({"size": 4}) for rule in model.rules()] == [False, True]
        with pytest.raises(ValueError, match=r"lacks columns.*\['size'\]"):
            model.predict(X[["note"]])
    unnamed = DecisionTreeClassifier().fit([[0, 0, 0], [0, 0, 1]], [0, 1])
    assert unnamed.predict(pd.DataFrame({2: [1]})) == unnamed.predict({"x2": [1]}) == unnamed.predict_one({2: 1}) == 1
    with pytest.raises(ValueError, match="X has 2 features"):
        unnamed.predict(pd.DataFrame([[0, 1]]))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), ID4Classifier()])
@pytest.mark.parametrize("container", [pd.DataFrame, objects, arrow])
def test_periods_are_ordered(estimator, container):
    months = list(pd.period_range("2022-01", periods=8, freq="M")) * 10
    fitted = estimator.fit(container({"month": months}), [month.month > 6 for month in months])
    assert fitted.predict(container({"month": [pd.Period("2021-03"), pd.Period("2030-01")]})).tolist() == [False, True]


def test_predictions_equal_their_labels_or_the_labels_are_refused():
    X = [[0], [1]]
    for y in (list(enum.StrEnum("Text", "a b")), list(enum.IntEnum("Whole", "a b")), [b"a", b"\xff"]):
        assert (DecisionTreeClassifier().fit(X, y).predict(X) == pd.Series(y)).all()
    for y in (list(enum.Enum("Plain", "a b")), pd.cut([1, 2], 2)):
        with pytest.raises(ValueError, match="Unknown label type.*Convert y to text"):
            DecisionTreeClassifier().fit(X, y)


DAYS = pd.date_range("2021-01-05", periods=40, freq="23D")


@pytest.mark.parametrize(
    ("cells", "what"),
    [
        *(
            ([form.format(n, 37 * n % 1000) for n in range(1, 40)], "numbers")
            for form in [
                "{}\u00a0{:03}",
                "{}\u202f{:03},5",
                "\u2212{}.{}",
                "{}\u2019{:03}",
                "₹{},20,{:03}",
                "({}.{})",
                "R$ {},{}",
                "USD {}.{:03}",
                "{}.{} m²",
                "\uff11{}.{}",
            ]
        ),
        *(
            (list(DAYS.strftime(form)), "dates")
            for form in ["%Y-%m", "%d.%m.%y", "%m/%y", "%b-%y", "%B %Y", "%Y年%m月%d日", "%G-W%V", "%a, %d %b %Y 09:00"]
        ),
        (list(pd.period_range("2015Q1", periods=20, freq="Q").astype(str)), "dates"),
    ],
)
def test_numbers_and_dates_as_text_are_refused_however_they_are_written(cells, what):
    with pytest.raises(ValueError, match=f"'x' holds {what}"):
        DecisionTreeClassifier().fit({"x": cells * 3}, [0, 1, 1] * len(cells))


@pytest.mark.parametrize(
    "form", ["{}-{}", "store {}", "A{}", "1.{}.0", "555-01{}", "0{}1", "10.0.{}.{}", "E{}.9", "{}+"]
)
def test_ranges_and_codes_are_categories(form):
    cells = [form.format(n, n + 4) for n in range(10, 90, 5)]
    assert fit_on(cells).predict({"x": cells}).tolist() == list(range(len(cells)))


def test_a_file_read_with_the_wrong_separator_is_explained():
    whole = pd.DataFrame({"size;town;price": ["1;a;2", "2;b;3"]})
    with pytest.raises(ValueError, match="read as one column.*sep=';'"):
        cdtree.DecisionTreeRegressor().fit(whole.iloc[:, :-1], whole.iloc[:, -1])
    for call in (fit_on(["a", "b"]).predict, lambda X: DecisionTreeClassifier().fit(X, [0, 1])):
        with pytest.raises(ValueError, match="sep=';'"):
            call(whole)


def test_arrow_chunks_with_their_own_categories_give_the_model_of_one_chunk():
    parts = [pd.DataFrame({"x": pd.Categorical([f"{letter}{i}" for i in range(100)] * 3)}) for letter in "ab"]
    joined, y = pa.concat_tables(map(pa.Table.from_pandas, parts)), np.arange(600) % 4
    expected = DecisionTreeClassifier().fit({"x": joined["x"].to_pylist()}, y)
    assert DecisionTreeClassifier().fit(joined, y).to_dict() == expected.to_dict()


@pytest.mark.parametrize(("zone", "asked"), [(None, "2024-01-01T00:00:00Z"), (dt.UTC, "2024-01-01T00:00:00")])
def test_a_time_zone_on_one_side_alone_is_named(zone, asked):
    with pytest.raises(ValueError, match="which has (a|no) time zone"):
        fit_on([dt.datetime(2024, 1, day, tzinfo=zone) for day in (1, 9)]).predict_one([asked])
