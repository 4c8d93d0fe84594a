"""The outline and the text show a tree in the user's words, and say what they leave out."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import zoo
from cdtree import (
    C45Classifier,
    CARTClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    SmallTreeRegressor,
)
from cdtree._explain.outline import outline
from cdtree._explain.text import to_text
from cdtree._explain.wording import format_number, format_share, one_of, quote
from golf import GOLF


def test_golf_reads_as_in_the_book():
    assert C45Classifier().fit(GOLF.drop(columns="play"), GOLF.play).to_text().splitlines() == [
        "outlook = overcast: yes (n=4; 100%)",
        "outlook = rain",
        "|   wind = strong: no (n=2; 100%)",
        "|   wind = weak: yes (n=3; 100%)",
        "outlook = sunny",
        "|   humidity = high: no (n=3; 100%)",
        "|   humidity = normal: yes (n=2; 100%)",
        "",
        "A missing value takes every branch, in proportion to their training rows.",
    ]


def test_a_leaf_shows_its_count_and_shares_and_a_branch_says_that_missing_values_take_it():
    fitted = DecisionTreeClassifier(max_depth=1).fit({"x": [1, 1, 1, None, 2, 2]}, list("abbbaa"))
    assert fitted.to_text() == "x <= 1.5 or missing: b (n=4; b 3 (75%), a 1 (25%))\nx > 1.5: a (n=2; 100%)"


def test_surrogates_are_a_mark_and_a_footnote():
    X = {"a": [1, 2, 3, 4, 5, None], "b": [1, 2, 3, 4, 5, None]}
    fitted = CARTClassifier(**zoo.FULL, min_samples_split=2).fit(X, list("nnyyyy"))
    low, high, _, footnote = fitted.to_text().splitlines()
    assert "*" not in low and "2.5 *: y" in high and "surrogate" in footnote
    assert outline(fitted._data, None, None, None).items[0].missing_note.startswith("if missing: by b; else take >")


@pytest.mark.parametrize("name", zoo.NAMES)
@pytest.mark.parametrize("max_leaves", [1, 2, 5, 30, None])
def test_a_shortened_outline_keeps_to_its_limit_and_accounts_for_every_row_and_leaf(name, max_leaves):
    fitted = zoo.case(name)[0]
    items, _, note = outline(fitted._data, None, max_leaves, 3)
    ends = [item for item in items if item.column is None and item.weight]
    assert len(ends) == min(max_leaves or np.inf, fitted.get_n_leaves())
    assert sum(item.hidden_leaves or 1 for item in ends) == fitted.get_n_leaves()
    assert sum(item.weight for item in ends) == pytest.approx(items[0].weight)
    values = [item.shares or (item.value,) for item in ends]
    mean = np.average(values, axis=0, weights=[item.weight for item in ends])
    if name not in ("costs", "median"):  # priors rescale the shares, and medians do not average
        assert mean == pytest.approx(fitted.model_.trees[0].value[0])
    assert all(items[item.parent].depth == item.depth - 1 and item.branch for item in items[1:])
    assert ("Shortened" in note) == (len(ends) < fitted.get_n_leaves())
    lines = fitted.to_text(max_leaves=max_leaves).partition("\n\n")[0].splitlines()
    assert len(lines) == max(1, len(items) - 1)


def test_the_heaviest_node_is_opened_first():
    x = [0, 1, 10, 10, 10, 11, 11, 11]
    fitted = DecisionTreeRegressor().fit({"x": x}, x)
    assert fitted.to_text(max_leaves=3).splitlines() == [
        "x <= 5.5: 0.5 (n=2) ... 2 leaves",
        "x > 5.5",
        "|   x <= 10.5: 10 (n=3)",
        "|   x > 10.5: 11 (n=3)",
        "",
        "A missing value takes the branch with the most rows.",
        "Shortened to max_leaves=3: 2 of 4 leaves are not shown.",
    ]
    assert "|" not in fitted.to_text(max_depth=1)


def test_branches_and_categories_that_do_not_fit_are_summed_up():
    fitted = ID3Classifier().fit({"c": list("aaabbcdefg")}, list("yyynnyyyyn"))
    assert fitted.to_text(max_leaves=3, max_levels=2).splitlines()[2] == (
        "c in {c, d, ... 3 more}: y (n=5; y 4 (80%), n 1 (20%)) ... 5 leaves"
    )


@pytest.mark.parametrize("name", ["max_depth", "max_leaves", "max_levels"])
@pytest.mark.parametrize("value", [-1, 2.5, "3", True])
def test_a_bad_limit_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        zoo.case("leaf")[0].to_text(**{name: value})


def test_only_ambiguous_text_is_quoted():
    for text in ["", " a", "a ", "a,b", "{a}", "a\nb", "a\x1b", "a\u2028b", "missing", "'a'", "a AND b", "a <= 1"]:
        assert quote(text) == repr(text)
    for text in ["New York", "it's", "é中", "<=50K", "petal width (cm)"]:
        assert quote(text) == text


def test_shares_do_not_round_to_all_or_nothing():
    assert list(map(format_share, [0, 0.001, 0.5, 0.999, 1])) == ["0%", "0.1%", "50%", "99.9%", "100%"]


def test_means_on_a_large_offset_print_apart():
    text = DecisionTreeRegressor().fit(pd.DataFrame({"x": [0, 1]}), [1e9, 1e9 + 0.5]).to_text()
    assert ": 1000000000 " in text and ": 1000000000.5 " in text


def test_a_very_deep_tree_is_read_in_space_linear_in_its_depth():
    fitted = DecisionTreeClassifier().fit({"x": np.arange(10_000)}, np.arange(10_000) % 2)
    assert max(map(len, fitted.to_text(max_leaves=None).splitlines())) < 250
    assert [len(rule.conditions) for rule in fitted.rules()] == [1] * 10_000
    assert len(fitted.to_dict()["nodes"]) == 19_999
    assert max(len(fitted.explain([x]).steps) for x in (0, 9_999)) == 9_999


def test_only_columns_that_had_missing_values_mention_them_unless_that_is_unknown():
    fitted = DecisionTreeClassifier().fit({"a": [0, 0, 0, 0, 1, 1, 1], "b": [0, 1, 1, None, 0, 1, 1]}, list("pqqqrrr"))
    lines = fitted.to_text().splitlines()
    assert [line.lstrip("| ")[0] for line in lines if "or missing" in line] == ["b"]
    assert lines[-1] == "In a column that had none in training, a missing value takes the branch with the most rows."
    assert fitted.predict({"a": [None], "b": [0]}) == ["p"]
    assert to_text(fitted._data.replace(had_missing=None), None, None, None).count("or missing") == 2


@pytest.mark.parametrize("estimator", [CARTClassifier(**zoo.FULL, min_samples_split=2), DecisionTreeClassifier()])
def test_a_threshold_between_short_decimals_is_short(estimator):
    x = np.unique(np.random.default_rng(0).integers(-5000, 5000, 300)) / 10
    for low, high in [*pairwise(x), *((-size, round(size + 0.1, 1)) for size in x[-50:])]:
        bound = estimator.fit({"x": [low, high] * 10}, [0, 1] * 10).to_text().split()[2].rstrip(":")
        assert float(bound) == round((low + high) / 2, 2)


def test_lists_that_differ_never_look_alike_when_cut_short():
    cut, lists = {}, ["abcd", "abce", "abde", "abef", "abcd"]
    shown = [one_of(list(levels), 2, cut=cut) for levels in lists]
    assert shown[:2] == ["in {a, b, ... 2 more}", "in {a, b, e, ... 1 more}"]
    assert len(set(shown)) == 4 and shown[4] == shown[0]


def test_ordinary_numbers_have_no_exponent():
    assert list(map(format_number, [39080.4, 0.00001234, 1200, 0, -2.5])) == [
        "39080",
        "0.00001234",
        "1200",
        "0",
        "-2.5",
    ]
    assert "<= 2000000:" in DecisionTreeRegressor().fit(np.float32([[1e6], [3e6]]), [0, 1]).to_text()


def towns(n_towns):
    """Each town has a value of its own, and the first two stand far apart."""
    codes = np.arange(40 * n_towns) % n_towns
    return {"town": [f"t{code:02}" for code in codes]}, codes - 100.0 * (codes < 2)


@pytest.mark.parametrize("n_towns", [8, 30])
def test_a_branch_lists_only_the_categories_that_can_reach_it(n_towns):
    X, y = towns(n_towns)
    fitted = SmallTreeRegressor(max_leaf_nodes=6).fit(X, y)
    nodes = fitted.apply(X)
    leaves = [item for item in outline(fitted._data, None, None, None).items if item.column is None]
    assert len(leaves) > 3
    for leaf in leaves:
        assert set(re.findall(r"t\d+", leaf.branch)) == set(np.array(X["town"])[nodes == leaf.node])
    assert "t00" not in fitted.explain(["t04"]).steps[-1].text


def test_a_long_list_is_named_by_the_few_categories_that_it_lacks():
    X, y = towns(30)
    fitted = SmallTreeRegressor(max_leaf_nodes=2).fit(X, y)
    assert re.search(r"town not in \{t0[01], t0[01]\}", fitted.to_text())
    rule = fitted.rules()[1]
    assert re.match(r"IF town not in \{t0[01], t0[01]\} THEN", str(rule))
    assert [rule.matches([town]) for town in ("t00", "t02", "new", None)] == [False, True, False, False]


def test_a_test_that_no_missing_value_can_reach_does_not_mention_them():
    fitted = DecisionTreeClassifier().fit({"x": [None, None, 1, 1, 1, 2, 2, 3]}, list("aaaaabbc"))
    assert [line.split(":")[0] for line in fitted.to_text().splitlines()] == [
        "x <= 1.5 or missing",
        "x > 1.5",
        "|   x <= 2.5",
        "|   x > 2.5",
    ]


@pytest.mark.parametrize(("labels", "n_mentions"), [("a" * 20 + "b" * 20 + "z", 3), ("a" * 20 + "b" * 20 + "yz", 1)])
def test_the_smallest_class_is_in_every_leaf_only_if_it_alone_is_rare(labels, n_mentions):
    fitted = DecisionTreeClassifier().fit({"x": list(map(ord, labels))}, list(labels))
    leaves = [line.split(": ", 1)[1] for line in fitted.to_text().splitlines() if "(n=" in line]
    assert sum(labels[40] in leaf for leaf in leaves) == n_mentions


def test_a_class_that_is_a_number_is_kept_apart_from_its_share():
    fitted = DecisionTreeClassifier().fit([[0]] * 4, [0, 0, 0, 1])
    assert repr(fitted.explain([0])).startswith("Prediction: 0 (0: 75%, 1: 25%)")


def test_a_tree_that_fills_missing_values_mentions_them_only_where_training_had_some():
    fitted = ID3Classifier().fit({"a": list("uuuvvww"), "b": ["x", None, "y", "x", "y", "x", "y"]}, list("ppqrrss"))
    assert [line.lstrip("| ")[0] for line in fitted.to_text().splitlines() if "or missing" in line] == ["b"]
