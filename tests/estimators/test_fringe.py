"""FringeFeatures: what it constructs, what it is called, and the table that comes back."""

import copy
import itertools
import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from cdtree import DecisionTreeClassifier, FringeFeatures
from cdtree._fit.fringe.terms import Comparison


def concept(n_terms, seed, n_rows):
    rng = np.random.default_rng([n_terms, seed])
    terms = [(rng.choice(30, 3, replace=False), rng.random(3) < 0.5) for _ in range(n_terms)]
    X = rng.random((n_rows, 30)) < 0.5
    return X, np.any([(X[:, columns] == signs).all(axis=1) for columns, signs in terms], axis=0)


@pytest.fixture(scope="module")
def pairs():
    """Every row of six Boolean columns, eight times, and (a AND b) OR (c AND NOT d) OR (e AND f)."""
    X = pd.DataFrame(list(itertools.product([False, True], repeat=6)) * 8, columns=list("abcdef"))
    return X, (X.a & X.b | X.c & ~X.d | X.e & X.f).to_numpy()


def mixed(seed, n_rows, missing_cells=0.1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows).astype(float),
            "city": rng.choice(["Oslo", "Rome", "Lima", "Kyiv", "Pune"], n_rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 40, n_rows), "D"),
            "score": rng.random(n_rows, np.float32),
            "member": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "plan": pd.Categorical(rng.choice(["a", "b", "c"], n_rows)),
        }
    )
    X = X.mask(rng.random(X.shape) < missing_cells)
    gold = ~(X.age <= 50) & X.city.isin(["Oslo", "Lima"]) | (X.joined > "2020-01-20") & (X.score < 0.4)
    return X, np.where(gold, "gold", np.where(X.member.fillna(False) & (X.plan == "b"), "silver", "none"))


@parametrize_with_checks([FringeFeatures()])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_terms", range(4, 9))
@pytest.mark.parametrize("seed", range(3))
def test_construction_halves_the_leaves_and_lowers_the_error(n_terms, seed):
    X, y = concept(n_terms, seed, 13_000)
    before = DecisionTreeClassifier().fit(X[:3000], y[:3000])
    after = make_pipeline(FringeFeatures(), DecisionTreeClassifier()).fit(X[:3000], y[:3000])
    assert 2 * after[-1].get_n_leaves() <= before.get_n_leaves()
    scores = before.score(X[3000:], y[3000:]), after.score(X[3000:], y[3000:])
    assert scores[1] > scores[0] or scores == (1, 1)


def test_noisy_labels_still_give_a_better_tree_and_random_ones_no_columns():
    X, y = concept(6, 0, 8000)
    draws = np.random.default_rng(0).random(3000)
    fringe = FringeFeatures().fit(X[:3000], y[:3000] ^ (draws < 0.1))
    assert (fringe.model_.predict(fringe.transform(X[3000:])) == y[3000:]).mean() > 0.98
    assert FringeFeatures().fit(X[:3000], draws < 0.5).definitions_ == {}


@pytest.mark.parametrize("seed", range(5))
def test_each_column_is_what_its_name_says_and_is_used_and_distinct(seed):
    X, y = concept(8, seed, 6000)
    fringe = FringeFeatures().fit(X[:3000], y[:3000])
    added = fringe.transform(X)[:, 30:]
    assert added.shape[1] > 1
    for name, values in zip(fringe.definitions_, added.T, strict=True):
        code = compile(name.replace("NOT ", "~").replace("AND", "&"), "name", "eval")
        assert (eval(code, {f"x{j}": X[:, j] for j in range(30)}) == values).all()
    assert len({(values ^ values[0]).tobytes() for values in added.T}) == added.shape[1]
    assert (fringe.model_.feature_importances_[30:] > 0).all()


def test_an_attribute_can_be_built_on_one_that_is_dropped():
    X = np.random.default_rng(0).random((4000, 12)) < 0.5
    c = X.T
    y = c[0] & (c[1] | c[2]) | c[3] & (c[4] | c[5]) | c[6] & (c[7] | c[8])
    fringe = FringeFeatures().fit(X[:2000], y[:2000])
    inner = [name.partition("NOT (")[2][:-1] for name in fringe.definitions_ if "NOT (" in name]
    assert set(inner) - set(fringe.definitions_)
    assert (fringe.model_.predict(fringe.transform(X)) == y).all()


def test_thresholds_subsets_dates_and_missing_values_are_routed_as_in_training():
    X, y = mixed(0, 3000)
    fringe = FringeFeatures().fit(X, y)
    names = " ".join(fringe.definitions_)
    for words in ("(age > 50.5 or missing)", "city in {Lima, Oslo}", "joined > 2020-01-20"):
        assert words in names
    tree = fringe.model_.trees[0]
    reached = np.bincount(fringe.model_.apply(fringe.transform(X)), minlength=len(tree.n_rows))
    assert (reached == tree.n_rows)[tree.n_children == 0].all()
    fresh, labels = mixed(1, 3000)
    assert (fringe.model_.predict(fringe.transform(fresh)) == labels).mean() > 0.99


@pytest.mark.parametrize("missing_cells", [0, 0.1])
@pytest.mark.filterwarnings("ignore:No value in column")
def test_an_unseen_category_counts_as_a_missing_value(missing_cells):
    X, y = mixed(0, 3000, missing_cells)
    fringe = FringeFeatures().fit(X, y)
    assert any("city" in name for name in fringe.definitions_)
    unseen, absent = (fringe.transform(X.assign(city=city)).iloc[:, 6:] for city in ("Quito", None))
    pd.testing.assert_frame_equal(unseen, absent)


@pytest.mark.parametrize("n_rows", [0, 1, 13, 64])
def test_packed_bits_give_the_values_of_plain_booleans(n_rows):
    X, y = concept(6, 0, 1000)
    fringe = FringeFeatures().fit(X, y)

    def holds(term, row):
        if isinstance(term, Comparison):
            return term.holds(row[[term.column]].astype(float))[0]
        return all(holds(part, row) == wanted for part, wanted in term.parts)

    assert len(fringe.definitions_) > 1
    expected = [[holds(attribute, row) for attribute in fringe._attributes] for row in X[:n_rows]]
    assert fringe.transform(X[:n_rows])[:, 30:].tolist() == expected


def test_a_pandas_frame_keeps_its_repeated_index_and_is_not_changed_through_the_result(pairs):
    X, y = pairs
    fringe = FringeFeatures().fit(X, y)
    given = X.set_axis(np.arange(len(X))[::-1] // 2).rename_axis(index="row", columns="column")
    result = fringe.transform(given)
    expected = given.assign(**{name: fringe.transform(X.to_dict("list"))[name] for name in fringe.definitions_})
    pd.testing.assert_frame_equal(result, expected)
    result.iloc[0, 0] = True
    assert not given.iloc[0, 0]


def test_transform_needs_little_more_memory_than_its_new_columns():
    X, y = concept(8, 0, 100_000)
    columns = {f"c{j}": column for j, column in enumerate(X.T)}
    fringe = FringeFeatures().fit(pd.DataFrame(columns)[:1000], y[:1000])
    tracemalloc.start()
    fringe.transform(columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (len(fringe.definitions_) + 24) * len(y)  # 24 bytes a row: the tests' bits, and a column in hand


def test_weights_count_as_repeated_rows():
    X, y = concept(5, 0, 1500)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = FringeFeatures().fit(X, y ^ (weights == 0), weights)
    assert weighted.definitions_
    assert weighted.definitions_ == FringeFeatures().fit(X.repeat(weights, axis=0), y.repeat(weights)).definitions_


KINDS = {
    "pandas": lambda X: X.astype({"a": "category", "b": "Int8", "c": "float32"}).set_axis([7, 3] * (len(X) // 2)),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "dict of lists": lambda X: X.to_dict("list"),
    "dict of arrays": lambda X: {name: X[name].to_numpy() for name in X},
    "list of dicts": lambda X: X.to_dict("records"),
    "structured": lambda X: np.asarray(X.to_records(index=False)),
    "list of lists": lambda X: X.to_numpy().tolist(),
    "bool": lambda X: X.to_numpy(),
    "int8": lambda X: X.to_numpy(np.int8),
    "float32": lambda X: X.to_numpy(np.float32),
    "text": lambda X: np.where(X, "y", "n"),
    "masked": lambda X: np.ma.array(X.to_numpy(float), mask=np.arange(X.size).reshape(X.shape) == 5),
}


def as_frame(table):
    return table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_comes_back_in_its_kind_with_its_columns_untouched(pairs, kind):
    X, y = KINDS[kind](pairs[0]), pairs[1]
    original = as_frame(copy.deepcopy(X))
    fringe = pickle.loads(pickle.dumps(FringeFeatures().fit(X, y)))
    result = fringe.transform(X)
    assert isinstance(result, type(X))
    pd.testing.assert_frame_equal(as_frame(X), original)
    frame = as_frame(result)
    pd.testing.assert_frame_equal(frame.iloc[:, :6], original, check_dtype=kind != "text")
    assert frame.shape[1] == len(fringe.get_feature_names_out()) > 6
    assert (fringe.model_.predict(result) == y).all()


@pytest.mark.parametrize("kind", KINDS)
def test_with_nothing_to_add_the_table_comes_back_as_it_is(pairs, kind):
    X = KINDS[kind](pairs[0])
    result = FringeFeatures().fit_transform(X, pairs[0].a)
    assert isinstance(result, type(X))
    pd.testing.assert_frame_equal(as_frame(result), as_frame(X))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("library", [pd, pl])
def test_set_output_gives_a_named_frame(pairs, kind, library):
    X = KINDS[kind](pairs[0])
    fringe = FringeFeatures().set_output(transform=library.__name__)
    result = fringe.fit_transform(X, pairs[1])
    assert isinstance(result, library.DataFrame)
    assert list(result.columns) == list(fringe.get_feature_names_out())
    assert (fringe.model_.predict(result) == pairs[1]).all()


def test_columns_are_matched_by_name(pairs):
    X, y = pairs
    fringe = FringeFeatures().fit(X, y)
    expected = fringe.transform(X)
    shuffled = X[list("fedcba")].assign(id=1)
    pd.testing.assert_frame_equal(fringe.transform(shuffled), shuffled.join(expected.iloc[:, 6:]))
    assert fringe.transform(X[:0]).shape == (0, expected.shape[1])
    with pytest.raises(ValueError, match=r"lacks columns.*'a'"):
        fringe.transform(X.drop(columns="a"))
    with pytest.raises(ValueError, match="already has columns"):
        fringe.transform(expected)
    pd.testing.assert_frame_equal(fringe.set_output(transform="pandas").transform(shuffled), expected)


def test_names_are_short_unique_and_new(pairs):
    X, y = pairs
    taken = list(FringeFeatures().fit(X, y).definitions_)
    assert sorted(taken) == ["a AND b", "c AND NOT d", "e AND f"]
    for table in (X.assign(**dict.fromkeys(taken, 0)), X.add_prefix("long" * 40)):
        fringe = FringeFeatures().fit(table, y)
        assert len(fringe.definitions_) == len(taken)
        assert max(map(len, fringe.definitions_)) <= 100
        assert fringe.transform(table).columns.is_unique


def test_given_names_replace_the_default_ones(pairs):
    X, y = pairs
    given = FringeFeatures().fit(X.to_numpy(), y).get_feature_names_out(X.columns)
    assert list(given) == list(FringeFeatures().fit(X, y).get_feature_names_out())


def test_it_can_be_tuned_in_a_pipeline_with_a_frame_of_default_labels(pairs):
    X = pd.DataFrame(pairs[0].to_numpy())
    pipeline = make_pipeline(FringeFeatures(), LogisticRegression())
    search = GridSearchCV(pipeline, {"fringefeatures__penalty": [1e6, 1]}, cv=2, error_score="raise").fit(X, pairs[1])
    assert search.best_params_ == {"fringefeatures__penalty": 1}
    assert search.best_score_ == 1


def test_the_limits_hold():
    X, y = concept(8, 0, 3000)
    assert FringeFeatures(max_iter=2).fit(X, y).n_iter_ == 3
    assert 0 < len(FringeFeatures(max_new_features=3).fit(X, y).definitions_) <= 3
    assert {name.count("x") for name in FringeFeatures(max_conditions=2).fit(X, y).definitions_} == {2}


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_iter", 0), ("n_iter_no_change", 1.5), ("max_new_features", 0), ("max_conditions", 101), ("penalty", -1)],
)
def test_a_bad_parameter_is_named(pairs, name, value):
    with pytest.raises(ValueError, match=name):
        FringeFeatures(**{name: value}).fit(*pairs)


def test_the_manuals_example_prints_what_it_shows(capsys):
    page = (Path(__file__).parents[2] / "docs/guide/fringe.md").read_text("utf-8")
    source, shown = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:2]
    exec(source, {})
    assert capsys.readouterr().out == shown
