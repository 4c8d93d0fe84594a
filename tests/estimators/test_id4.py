"""What ID4 learns from a stream."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import reference_id4 as reference
from cdtree import C45Classifier, ID3Classifier, ID4Classifier
from golf import GOLF
from manual import blocks


def categories(rng, n_rows, n_columns=8, n_levels=3):
    return rng.integers(0, n_levels, (n_rows, n_columns))


def learner(n_columns=8, **settings):
    return ID4Classifier(categorical_features=range(n_columns), **settings)


def concept(X, a=0, b=1, c=2):
    return np.where(X[:, a] == 0, X[:, b] > 0, X[:, c] == 1)


def noisy(rng, y):
    return y ^ (rng.random(len(y)) < 0.05)


def root_column(fitted):
    return fitted.model_.trees[0].feature[0]


def test_it_matches_the_slow_version_through_every_kind_of_event():
    events = Counter()
    settings = [{}, {"window": 200}, {"max_nodes": 9}, {"window": None, "margin": 0}, {"max_depth": 2}]
    settings.append({"window": 100, "significance": 1, "max_depth": 3})
    for seed, options in enumerate(settings):
        rng, n = np.random.default_rng(seed), 2600
        X, late = categories(rng, n, 3), np.arange(n) >= 900
        # Multiples of a power of two have exact midpoints. The second column moves into one interval.
        x, narrow = rng.integers(0, 200, n) / 4, np.where(np.arange(n) < 300, rng.integers(0, 999, n), rng.random(n))
        narrow = np.round(narrow * 64) / 64 + 500 * (np.arange(n) >= 300)
        X[:, 0] += late & (rng.random(n) < 0.2)
        y = np.where(late, (X[:, 2] == 0) + 2 * (x > 30), noisy(rng, (X[:, 0] > 0) & (x > 10) | (X[:, 1] == 0)))
        y = np.where(np.arange(n) < 1800, y, rng.random(n) < 0.1)  # noise, under tests that are now idle
        cells = [["dcba"[v] for v in X[i]] + [float(x[i]), float(narrow[i])] for i in range(n)]
        rows = [[None if rng.random() < 0.04 * (seed % 3) else v for v in row] for row in cells]
        weights = rng.integers(1, 4, n) if seed % 2 else np.ones(n)
        slow = reference.ID4([reference.Categories] * 3 + [reference.Numbers] * 2, **options)
        fast = ID4Classifier(**options)
        for start in range(0, n, 200):
            part = slice(start, start + 200)
            for row, label, weight in zip(rows[part], y[part].tolist(), weights[part].tolist(), strict=True):
                slow.learn(row, label, weight)
            fast.partial_fit(rows[part], y[part], sample_weight=weights[part])
            assert len(fast.model_.trees[0].weight) == len(slow.root.family())
            np.testing.assert_allclose(fast.predict_proba(rows[::9]), [slow.shares(row) for row in rows[::9]])
        events += slow.events
    assert set(events) == {"alarm", "swap", "removal", "restart", "halving", "sampling"}


def hidden_exclusive_or(rng, n_rows):
    """Where the first column is 0, the class depends on two others, and on neither alone."""
    X = categories(rng, n_rows, 8, 2)
    return X, (X[:, 0] == 0) & (X[:, 5] != X[:, 6])


@pytest.mark.parametrize("max_nodes", [4, 10_000])
def test_it_matches_the_slow_version_through_trials(max_nodes):
    rng = np.random.default_rng(0)
    X, y = hidden_exclusive_or(rng, 6000)
    y, rows = noisy(rng, y), X.tolist()
    slow, fast = reference.ID4([reference.Categories] * 8, max_nodes=max_nodes), learner(max_nodes=max_nodes)
    for start in range(0, len(y), 200):
        part = slice(start, start + 200)
        for row, label in zip(rows[part], y[part].tolist(), strict=True):
            slow.learn(row, label, 1)
        fast.partial_fit(X[part], y[part])
        np.testing.assert_allclose(fast.predict_proba(X[:50]), [slow.shares(row) for row in rows[:50]])
    assert bool(slow.events["trial"]) == (max_nodes > 4)


@pytest.mark.parametrize("seed", range(5))
def test_a_leaf_that_errs_more_than_the_tree_finds_columns_that_matter_only_together(seed):
    rng = np.random.default_rng(seed)
    X, y = hidden_exclusive_or(rng, 30_000)
    assert learner().fit(X, noisy(rng, y)).score(X, y) == 1


@pytest.mark.parametrize("seed", range(5))
def test_golf_streamed_repeatedly_reaches_id3s_tree_and_keeps_it(seed):
    days = GOLF.sample(frac=1, random_state=seed) if seed else GOLF
    X, y = days.drop(columns="play"), days.play
    expected, fitted = ID3Classifier().fit(X, y).model_.trees[0], ID4Classifier()
    for n_passes in (200, 2000):
        fitted.partial_fit(pd.concat([X] * n_passes), pd.concat([y] * n_passes))
        assert fitted.get_n_leaves() == 5
        for field in ("first_child", "feature", "levels", "value"):
            np.testing.assert_allclose(getattr(fitted.model_.trees[0], field), getattr(expected, field), atol=0.01)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.99, 0.01], [0.1] * 10])
@pytest.mark.parametrize("n_levels", [2, 40, None])
def test_noise_grows_almost_nothing(shares, n_levels):
    rng, sizes = np.random.default_rng(0), []
    fitted = learner() if n_levels else ID4Classifier()
    for _ in range(20):
        X = categories(rng, 5000, 8, n_levels) if n_levels else rng.normal(size=(5000, 8))
        fitted.partial_fit(X, rng.choice(len(shares), 5000, p=shares))
        sizes.append(np.count_nonzero(fitted.model_.trees[0].n_children))
    assert max(sizes) <= 3
    assert np.median(sizes) == 0


def test_it_ends_near_batch_c45():
    rng = np.random.default_rng(0)
    X = categories(rng, 60_000)
    y = noisy(rng, concept(X) | ((X[:, 3] == 0) & (X[:, 4] == 2)))
    batch = C45Classifier(categorical_features=range(8)).fit(X[:50_000], y[:50_000]).score(X[50_000:], y[50_000:])
    assert learner().fit(X[:50_000], y[:50_000]).score(X[50_000:], y[50_000:]) > batch - 0.005 > 0.93


def test_unique_ids_are_not_tested_and_fill_no_more_than_max_categories():
    rng = np.random.default_rng(0)
    X = categories(rng, 20_000)
    X[:, 7] = np.arange(len(X))
    with pytest.warns(UserWarning, match="'x7' has more than the 256 categories that max_categories allows"):
        fitted = learner(max_categories=256).fit(X, noisy(rng, concept(X)))
    assert 7 not in fitted.model_.trees[0].feature
    assert fitted.model_.schema.features[7].levels == tuple(range(256))
    assert fitted.score(X, concept(X)) == 1


def test_two_equal_columns_do_not_keep_swapping():
    rng, fitted, roots = np.random.default_rng(0), learner(2), set()
    for _ in range(200):
        y = rng.random(500) < 0.5
        roots.add(root_column(fitted.partial_fit(y[:, None] ^ (rng.random((500, 2)) < 0.2), y)))
    assert len(roots) == 1


def test_a_column_that_overtakes_the_root_takes_its_place():
    rng = np.random.default_rng(0)
    X = categories(rng, 4000, 2)
    fitted = learner(2).fit(X, X[:, 0] == 0)
    assert root_column(fitted) == 0
    fitted.partial_fit(X, X[:, 1] == 0)
    assert fitted.model_.trees[0].feature.tolist() == [1]


@pytest.mark.parametrize("past", [5000, 300_000])
@pytest.mark.parametrize("change", [lambda X: concept(X, 5, 6, 7), lambda X: ~concept(X)], ids=["columns", "labels"])
def test_it_recovers_from_a_change_however_long_the_past(change, past):
    rng = np.random.default_rng(0)
    X, new = categories(rng, past), categories(rng, 2000)
    fitted = learner().fit(X, noisy(rng, concept(X)))
    assert fitted.score(X, change(X)) < 0.6
    assert fitted.partial_fit(new, noisy(rng, change(new))).score(X, change(X)) > 0.99


def test_a_change_too_small_for_an_alarm_fades_in_and_without_a_window_does_not():
    rng, X = np.random.default_rng(0), np.zeros((100_000, 1))
    before, after = rng.random(100_000) < 0.53, rng.random(20_000) < 0.47
    for window, answer in [(5000, False), (None, True)]:
        assert ID4Classifier(window=window).fit(X, before).partial_fit(X[:20_000], after).predict_one([0]) is answer


@pytest.mark.parametrize("max_nodes", [1, 2, 50])
def test_memory_stops_at_the_cap_on_nodes_while_concepts_come_and_go(max_nodes):
    rng, fitted, sizes = np.random.default_rng(0), learner(max_nodes=max_nodes), []
    for _ in range(20):
        X = categories(rng, 10_000)
        columns = rng.permutation(8)[:5]
        sizes.append(len(pickle.dumps(fitted.partial_fit(X, X[:, columns].sum(axis=1) > 5))))
        assert len(fitted.model_.trees[0].weight) <= max_nodes
    assert max(sizes) < sizes[0] + 50
    assert max_nodes < 50 or fitted.score(X, X[:, columns].sum(axis=1) > 5) > 0.7


SHAPES = {
    "skewed": lambda u: np.exp(60 * u),
    "tiny": lambda u: 1e-300 * u,
    "offset": lambda u: 1.7e9 + u,
    "outliers": lambda u: np.where(u > 0.98, 1.7e308, np.where(u < 0.02, -1.7e308, u)),
    "infinities": lambda u: np.where(u > 0.9, np.inf, np.where(u < 0.1, -np.inf, u)),
    "mostly zero": lambda u: np.maximum(u - 0.55, 0),
    "dates": lambda u: np.datetime64("2020-01-01") + (3000 * u).astype("m8[D]"),
}


@pytest.mark.parametrize("order", ["shuffled", "rising", "falling"])
@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_find_a_band_in_any_order_and_on_any_scale(shape, order):
    u = np.random.default_rng(0).random(20_000)
    u = {"shuffled": u, "rising": np.sort(u), "falling": np.sort(u)[::-1]}[order]
    X, y = {"x": SHAPES[shape](u)}, (u > 0.6) & (u < 0.8)
    fitted = ID4Classifier(window=20_000 if order == "shuffled" else None).fit(X, y)
    assert fitted.score(X, y) > 0.98
    assert fitted.get_n_leaves() < 20


def test_a_timestamp_does_not_distract_from_the_concept():
    rng = np.random.default_rng(0)
    X = categories(rng, 50_000)
    table = {f"c{j}": X[:, j] for j in range(3)} | {
        "at": np.datetime64("2024", "s") + np.arange(len(X)).astype("m8[s]")
    }
    fitted = ID4Classifier().fit(table, noisy(rng, concept(X)))
    assert fitted.score(table | {"at": table["at"] + np.timedelta64(len(X), "s")}, concept(X)) == 1
    assert fitted.get_n_leaves() < 12


def test_values_that_move_into_one_interval_are_still_told_apart():
    rng = np.random.default_rng(0)
    fitted = ID4Classifier().fit(rng.uniform(-1e6, 1e6, (2000, 1)), rng.random(2000) < 0.5)
    X = rng.random((10_000, 1))
    assert fitted.partial_fit(X, X[:, 0] > 0.5).score(X, X[:, 0] > 0.5) > 0.98


@pytest.mark.parametrize("known", [[1.5, 2.5], ["a", "b"]])
def test_a_missing_value_can_be_what_tells_the_class(known):
    rows = [[known[0]], [known[1]], [None]]
    fitted = ID4Classifier().fit(rows * 50, [0, 0, 1] * 50)
    assert fitted.predict(rows).tolist() == [0, 0, 1]
    assert "is missing" in fitted.to_text()


def test_an_unseen_category_gets_its_nodes_answer_until_it_has_a_branch():
    fitted = ID4Classifier().fit([["a"], ["b"], ["b"]] * 50, [0, 1, 1] * 50)
    np.testing.assert_allclose(fitted.predict_proba([["c"], [None]]), [[1 / 3, 2 / 3]] * 2)
    assert fitted.partial_fit([["c"]], [-1]).predict([["a"], ["b"], ["c"]]).tolist() == [0, 1, -1]


def test_the_manuals_example_runs():
    (example,) = blocks("docs/guide/streams.md", "python")
    names = {}
    exec(example, names)
    assert names["tree"].get_n_leaves() == 2
