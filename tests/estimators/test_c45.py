"""C4.5 and ID3 follow their published rules."""

import numpy as np
import pandas as pd
import pytest

import reference
import reference_c45
from cdtree import C45Classifier, ID3Classifier, split_scores
from golf import GOLF

pytestmark = pytest.mark.filterwarnings("ignore:The tree is a single leaf")


def random_case(rng, n_rows, **options):
    """A table that may declare levels and classes which no row has."""
    n_classes = int(rng.integers(2, 5))
    X, y, weights, categorical = reference.random_table(rng, n_rows, n_classes, **options)
    if rng.random() < 0.5:
        categorical = [*categorical, X.shape[1], X.shape[1] + 1]
        X = np.column_stack([X, *(np.where(rng.random(n_rows) < 0.3, y, rng.integers(0, 4, n_rows)) for _ in "ab")])
    weights = np.ones(n_rows) if weights is None else weights * rng.choice([0.125, 1, 1, 8])
    n_levels = {j: int(np.nan_to_num(X[:, j]).max() + rng.choice([1, 1, 3, 12])) for j in categorical}
    return X, y, weights, n_levels, n_classes + int(rng.choice([0, 0, 2]))


def assert_matches(estimator, slow, rows):
    labels = pd.Categorical.from_codes(slow.y, list("abcdef")[: slow.n_classes])
    estimator.fit(reference.as_frame(slow.X, slow.n_levels), labels, slow.weights)
    root, frame = slow.fit(), reference.as_frame(rows, slow.n_levels)
    assert estimator.get_n_leaves() == sum(leaf.weight > 0 for leaf in root.leaves())
    ends = [slow.ends(root, row) for row in rows]
    expected = np.array([sum(share * value for share, _, value in parts) for parts in ends])[:, np.unique(slow.y)]
    np.testing.assert_allclose(estimator.predict_proba(frame), expected, atol=1e-9)
    likeliest = np.argmax(expected > expected.max(axis=1, keepdims=True) - 1e-12, axis=1)
    np.testing.assert_array_equal(estimator.predict(frame), estimator.classes_[likeliest])

    tree = estimator.model_.trees[0]
    for node, parts in zip(estimator.apply(frame), ends, strict=True):
        most = max(share for share, _, _ in parts)
        found = np.append(tree.value[node], tree.weight[node] / tree.weight[0])
        assert any(
            np.abs(found - np.append(value[np.unique(slow.y)], leaf.weight / root.weight)).max() < 1e-9
            for share, leaf, value in parts
            if share > most - 1e-9
        )


@pytest.mark.parametrize("seed", range(80))
def test_c45_matches_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, 500 if seed % 20 == 0 else int(rng.integers(8, 130)))
    settings = {
        "criterion": "entropy" if seed % 7 == 6 else "gain_ratio",
        "pruning": None if seed % 3 == 1 else "pessimistic",
        "confidence": rng.choice([0.05, 0.25, 0.5]),
        "min_cases": rng.choice([1, 2, 2, 5, 30 if len(case[0]) > 200 else 2.5]),
        "subtree_raising": rng.random() < 0.8,
        "max_depth": 3 if rng.random() < 0.1 else None,
    }
    assert_matches(C45Classifier(**settings), reference_c45.C45(*case, **settings), reference.new_rows(rng, case[0]))


@pytest.mark.parametrize("seed", range(30))
def test_id3_matches_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    missing_cells, pruning = seed % 2 == 1, "pessimistic" if seed % 3 == 2 else None
    case = random_case(rng, 300 if seed % 30 == 0 else int(rng.integers(8, 50)), missing_cells=missing_cells)
    X, n_levels = case[0], case[3]
    if pruning:  # raising sends rows to new tests, where a value on a midpoint could round either way
        X[:, [j not in n_levels for j in range(X.shape[1])]] *= 1000
        X[:] = X.round()
    rows = reference.new_rows(rng, X) if missing_cells else rng.permuted(X, axis=0)
    rows += [0 if j in n_levels else 0.003 for j in range(X.shape[1])]
    estimator = ID3Classifier(pruning=pruning, missing="fractional" if missing_cells else "mode")
    assert_matches(estimator, reference_c45.ID3(*case, pruning=pruning), rows)


@pytest.mark.parametrize("missing", ["fractional", "mode"])
@pytest.mark.parametrize("seed", range(10))
def test_weight_k_equals_k_copies(seed, missing):
    rng = np.random.default_rng(seed)
    X, y, _, categorical = reference.random_table(rng, 150, 3)
    copies = rng.integers(0, 5, len(y))
    weighted = C45Classifier(categorical_features=categorical, missing=missing).fit(X, y, copies)
    repeated = C45Classifier(categorical_features=categorical, missing=missing)
    reference.assert_same_tree(weighted, repeated.fit(X.repeat(copies, axis=0), y.repeat(copies)), exact=False)


@pytest.mark.parametrize("make", [ID3Classifier, C45Classifier])
def test_a_split_without_gain_is_made_when_it_leads_somewhere(make):
    X, y = pd.DataFrame({"a": list("nnyy") * 5, "b": list("nyny") * 5}), [0, 1, 1, 0] * 5
    assert make().fit(X, y).predict(X).tolist() == y


def test_an_undeclared_level_is_blended_like_a_missing_value():
    fitted = C45Classifier().fit(GOLF.drop(columns="play"), GOLF.play)
    unseen = fitted.predict_proba(GOLF[:1].assign(outlook="foggy"))
    np.testing.assert_allclose(unseen, [[5 / 14, 9 / 14]])


def test_an_identifier_that_leaves_one_leaf_is_named():
    X = pd.DataFrame({"customer": [f"c{i // 2}" for i in range(200)]})
    with pytest.warns(UserWarning, match="'customer'"):
        fitted = C45Classifier().fit(X, np.isin(np.arange(200) % 20, [0, 1, 2, 4, 6]))
    assert fitted.get_n_leaves() == 1


@pytest.mark.parametrize(
    ("days", "gains"),
    [
        (GOLF, {"outlook": 0.247, "humidity": 0.152, "wind": 0.048, "temperature": 0.029}),
        (GOLF[GOLF.outlook == "sunny"], {"outlook": 0, "humidity": 0.971, "wind": 0.020, "temperature": 0.571}),
    ],
)
def test_golf_has_the_textbooks_gains(days, gains):
    scores = split_scores(days.drop(columns="play"), days.play)
    assert {name: round(score.gain, 3) for name, score in scores.items()} == gains


@pytest.mark.parametrize("make", [ID3Classifier, C45Classifier])
def test_golf_has_the_textbooks_tree(make):
    fitted = make().fit(GOLF.drop(columns="play"), GOLF.play)
    tree = fitted.model_.trees[0]
    outlooks = fitted.model_.schema.features[0].levels
    below = {
        outlooks[level]: GOLF.columns[tree.feature[tree.test_start[1 + branch]]]
        for level, branch in zip(tree.levels[:3], tree.branches[:3], strict=True)
        if tree.n_children[1 + branch]
    }
    assert GOLF.columns[tree.feature[0]] == "outlook"
    assert below == {"sunny": "humidity", "rain": "wind"}
    assert (fitted.get_n_leaves(), fitted.score(GOLF, GOLF.play)) == (5, 1)


@pytest.mark.parametrize("seed", range(20))
def test_split_scores_follow_the_formulas(seed):
    rng = np.random.default_rng(seed)
    X, y, w, n_levels, n_classes = random_case(rng, int(rng.integers(5, 200)))
    slow = reference_c45.C45(X, y, w, n_levels, n_classes)
    scores = split_scores(reference.as_frame(X, n_levels), y, w)
    assert list(scores) == [f"x{j}" for j in range(X.shape[1])]

    def gini(rows):
        return reference.impurity("gini", y[rows], w[rows]) / w.sum()

    for j, (x, score) in enumerate(zip(X.T, scores.values(), strict=True)):
        cuts = [None] if j in n_levels else slow.midpoints(j, w)
        entropies = [slow.score(j, cut, w)[:2] for cut in cuts]
        gain, split = max(entropies, key=lambda each: round(each[0], 11), default=(0, 0))
        decrease = max((gini(~np.isnan(x)) - sum(map(gini, slow.branches(j, cut, x))) for cut in cuts), default=0)
        expected = {"gain": gain, "gain_ratio": gain / split if split else 0, "gini_decrease": decrease}
        assert dict(score) == pytest.approx(expected, abs=1e-9)
