"""Fitted estimators of every kind, each with rows that are meant to trip whatever has to give the same answers."""

import datetime as dt
import functools
import math

import numpy as np
import pandas as pd
from sklearn.base import clone

from cdtree import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    Model,
    RandomForestClassifier,
    RandomForestRegressor,
)
from cdtree._fit.pruning import subtree
from cdtree._tree.output_rule import OutputRule

AWKWARD = [
    "it's",
    'say "hi"',
    "a,b",
    "<b>&amp;",
    "*/ x /*",
    "-- no",
    "two\nlines",
    "é中😀",
    "back\\slash??/",
    "%s {0} ?",
    "",
]
EPOCH = dt.datetime(1970, 1, 1)
FULL = {"missing": "surrogate", "pruning": None, "min_samples_leaf": 2, "category_penalty": 0}


def make_rows(rng, n_rows, missing_cells):
    """A list of dicts with a column of each kind, and a number that depends on all of them."""
    size, count, day, clock = rng.normal(size=n_rows), *rng.integers(0, 30, (3, n_rows)).tolist()
    word, code, flag = rng.integers(0, len(AWKWARD), n_rows), rng.integers(0, 4, n_rows), rng.random(n_rows) < 0.4
    noise = rng.normal(size=(4, n_rows))
    columns = {
        "size": size.tolist(),
        'single "32"': list((size + noise[0]).round(1).astype(np.float32)),
        "select": count,
        "it's */ --\n<é&>": [AWKWARD[i] for i in word],
        "Code": (10 * code).tolist(),
        "flag": flag.tolist(),
        "day": [dt.date(2020, 2, 15) + dt.timedelta(i) for i in day],
        "seen at": [dt.datetime(1969, 12, 31, 23) + dt.timedelta(minutes=9 * x) for x in noise[1] + count],
        "utc": [dt.datetime(2024, 3, 1, tzinfo=dt.UTC) + dt.timedelta(hours=x) for x in noise[2] + day],
        "clock": [dt.time(i // 2, 30 * (i % 2), i) for i in clock],
        "wait": [dt.timedelta(seconds=100 * x) for x in noise[3] + size],
    }
    signal = size + (word % 3 - 1) + (code == 2) + flag + (np.add(count, day) + clock - 44) / 15 + noise.mean(axis=0)
    rows = [
        {name: None if rng.random() < missing_cells else values[i] for name, values in columns.items()}
        for i in range(n_rows)
    ]
    return rows, signal


def decode(feature, number):
    """The raw value that is encoded as this number, or as near as the column's kind allows."""
    if feature.kind in ("float64", "float32", "integer"):
        return number
    span = dt.timedelta(microseconds=math.floor(number))
    moment = EPOCH + span
    return {
        "date": moment.date(),
        "datetime": moment,
        "datetime_utc": moment.replace(tzinfo=dt.UTC),
        "time": moment.time(),
        "duration": span,
    }[feature.kind]


def hard_rows(model, rows, rng):
    """The rows; then copies with more missing values and unseen categories; then copies on and beside each
    threshold."""
    features, tree = model.schema.features, model.trees[0]
    hard = list(rows)
    for row in rows:
        hard.append({name: None if rng.random() < 0.4 else value for name, value in row.items()})
        unseen = {
            f.name: "new" if isinstance(f.levels[0], str) else 7 for f in features if f.kind in ("category", "ordered")
        }
        hard.append(row | {name: value for name, value in unseen.items() if rng.random() < 0.6})
    hard.append(dict.fromkeys(rows[0]))
    tests = np.flatnonzero((np.diff(tree.level_start) == 0) & np.isfinite(tree.threshold))
    for test in rng.permutation([test for test in tests if not features[tree.feature[test]].levels])[:150]:
        feature, at = features[tree.feature[test]], float(tree.threshold[test])
        near = [math.nextafter(at, -math.inf), at, math.nextafter(at, math.inf)]
        if feature.kind not in ("float64", "float32"):
            near = [math.floor(at) + step for step in (-1, 0, 1)]
        hard += [rows[rng.integers(len(rows))] | {feature.name: decode(feature, x)} for x in near for _ in range(3)]
    return hard


def three_words(signal):
    return np.array(["it's low", 'mid "*/', "high\n<é>"])[np.digitize(signal, [-0.5, 1.5])]


RECIPES = {
    "learn": (DecisionTreeClassifier(), three_words),
    "learn-regression": (DecisionTreeRegressor(max_depth=7), np.asarray),
    "mode": (DecisionTreeClassifier(missing="mode", max_depth=6), lambda signal: signal > 0),
    "id3": (ID3Classifier(), lambda signal: np.digitize(signal, [-1, 0, 1]) * 5 - 5),
    "id3-fractional": (ID3Classifier(missing="fractional", max_depth=4), three_words),
    "c45": (C45Classifier(), three_words),
    "c45-unpruned": (C45Classifier(pruning=None), lambda signal: (signal > 0.5).astype(float)),
    "surrogate": (CARTClassifier(**FULL), three_words),
    "surrogate-regression": (CARTRegressor(**FULL, max_depth=7), np.asarray),
    "no-surrogates": (CARTRegressor(**FULL, max_surrogates=0), np.asarray),
    "costs": (
        CARTClassifier(**FULL, costs=[[0, 1, 4], [1, 0, 1], [9, 2, 0]], priors=[2, 1, 1], max_depth=3),
        three_words,
    ),
    "leaf": (C45Classifier(), lambda signal: ["only"] * len(signal)),
    "leaf-regression": (CARTRegressor(), lambda signal: np.full(len(signal), 1234.567)),
    "median": (DecisionTreeRegressor(criterion="absolute_error", max_depth=5), np.asarray),
    "poisson": (DecisionTreeRegressor(criterion="poisson", max_depth=5), np.exp),
}
NAMES = [*RECIPES, "deep", "ordered", "ranked"]


def cut_by_codes(name, rows, signal):
    """A tree with thresholds on columns of categories."""
    if name == "ranked":
        options = {"max_depth": 6, "max_unranked_levels": 2, "categorical_features": ["Code"], "random_state": 0}
        return RandomForestRegressor(1, bootstrap=False, **options).fit(rows, signal)[0]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    for name, levels in {"it's */ --\n<é&>": [*AWKWARD, "never seen"], "Code": [30, 0, 10, 20]}.items():
        columns[name] = pd.Categorical(columns[name], levels, ordered=True)
    return DecisionTreeClassifier(max_depth=7).fit(columns, three_words(signal))


@functools.cache
def case(name):
    """A fitted estimator, which must not be changed, and its hard rows as a list of dicts."""
    rng = np.random.default_rng(NAMES.index(name))
    if name == "deep":
        rows = [{"x": float(i)} for i in range(1500)]
        fitted = DecisionTreeClassifier().fit(rows, np.arange(len(rows)) % 2)
        return fitted, hard_rows(fitted.model_, rows[::20], rng)
    rows, signal = make_rows(rng, 400, 0.1)
    if name in ("ordered", "ranked"):
        fitted = cut_by_codes(name, rows, signal)
        return fitted, hard_rows(fitted.model_, rows[:100], rng)
    estimator, make_target = RECIPES[name]
    fitted = estimator.set_params(categorical_features=["Code"]).fit(rows, make_target(signal))
    return fitted, hard_rows(fitted.model_, rows[:100] + make_rows(rng, 50, 0)[0], rng)


FORESTS = ["learn", "learn-regression", "mode", "id3", "c45", "surrogate-regression", "costs", "leaf-regression"]


@functools.cache
def forest(name):
    """A `Model` of four of a recipe's trees, the second of them a single leaf, and its hard rows."""
    rng = np.random.default_rng(NAMES.index(name))
    estimator, make_target = RECIPES[name]
    rows, signal = make_rows(rng, 200, 0.1)
    estimator = clone(estimator).set_params(categorical_features=["Code"])
    models = [estimator.fit(rows, make_target(rng.normal(signal))).model_ for _ in range(4)]
    trees = [model.trees[0] for model in models]
    trees[1] = subtree(trees[1], np.zeros(len(trees[1].weight), bool))
    model = Model(models[0].schema, tuple(trees), models[0].classes_, models[0].costs)
    return model, hard_rows(model, rows[:60], rng)


# Each has its link, its number of scores, the recipe of its trees, and which of a tree's values it keeps.
SUMS = {
    "identity": ("identity", 1, "learn-regression", slice(None)),
    "exp": ("exp", 1, "learn-regression", slice(None)),
    "logistic": ("logistic", 1, "learn-regression", slice(None)),
    "softmax": ("softmax", 3, "learn-regression", slice(None)),
    "blending": ("softmax", 3, "c45", slice(None)),
    "blending-logistic": ("logistic", 1, "c45", slice(1)),
    "blending-by-class": ("softmax", 3, "c45", slice(1)),
    "surrogate": ("softmax", 3, "costs", slice(None)),
    "surrogate-by-class": ("softmax", 3, "surrogate-regression", slice(None)),
    "codes": ("logistic", 1, "ranked", slice(None)),
    "leaves": ("softmax", 3, "leaf-regression", slice(None)),
    "one-tree": ("logistic", 1, "median", slice(None)),
    "one-leaf": ("exp", 1, "leaf-regression", slice(None)),
}


@functools.cache
def summed(name):
    """A `Model` that adds up its trees, as a boosted one does, and its hard rows."""
    link, n_scores, recipe, kept = SUMS[name]
    model, rows = forest(recipe) if recipe in FORESTS else case(recipe)
    model = getattr(model, "model_", model)
    rng = np.random.default_rng(0)
    trees = [
        tree._replace(value=tree.value[:, kept] / np.abs(tree.value).max() * rng.normal(), observed=None)
        for tree in (model.trees * 9)[: 1 if name.startswith("one") else 9]
    ]
    classes = {"logistic": np.array(["no", "yes"]), "softmax": np.array([-5, 0, 5])}.get(link)
    rule = OutputRule("sum", tuple(rng.normal(0, 0.1, n_scores).tolist()), link)
    return Model(model.schema, trees, classes, rule=rule), rows


@functools.cache
def random_forest(is_classifier):
    """A fitted forest, its hard rows and their targets. Its six trees' votes often tie."""
    rng = np.random.default_rng(0)
    rows, signal = make_rows(rng, 300, 0.1)
    kind, y = (RandomForestClassifier, three_words(signal)) if is_classifier else (RandomForestRegressor, signal)
    fitted = kind(6, categorical_features=["Code"], random_state=0).fit(rows, y)
    rows = hard_rows(fitted.model_, rows[:100], rng)
    return fitted, rows, np.resize(y, len(rows))


def with_two_outputs(model):
    """The model with a second output: whether the class is the first, or -1000 times the value."""
    if model.classes_ is None:
        classes, values = None, [tree.value * [1, -1000] for tree in model.trees]
    else:
        classes = [model.classes_, np.array([False, True])]
        values = [np.column_stack([t.value, t.value[:, 1:].sum(axis=1), t.value[:, 0]]) for t in model.trees]
    trees = tuple(tree._replace(value=value, observed=None) for tree, value in zip(model.trees, values, strict=True))
    return Model(model.schema, trees, classes)
