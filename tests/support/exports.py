"""Models that are hard to export, and the means to run an export."""

import ctypes
import datetime as dt
import functools
import math
import shutil
import subprocess

import numpy as np
import pytest

import zoo
from cdtree import (
    AdaBoostClassifier,
    C45Classifier,
    CARTClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    RandomForestClassifier,
)

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")


def one_column(estimator, values, others, labels=None):
    rows = [{"x": value} for value in values]
    fitted = estimator.fit(rows * 2, (labels or list(range(len(rows)))) * 2)
    return fitted, rows + [{"x": value} for value in [None, *others]]


def categories(values, others, labels=None):
    return one_column(ID3Classifier(categorical_features=["x"], missing="fractional"), values, others, labels)


def matrix(estimator):
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (9000, 4)).astype(float)
    y = np.digitize(X.sum(axis=1) + rng.normal(size=len(X)), [-1, 1])
    X[rng.random(X.shape) < 0.2] = X[:, 1] = np.nan
    X[300:][rng.random((8700, 4)) < 0.1] = -0.0
    return estimator.fit(X[:300], y[:300]), X


def awkward_names():
    names = ["", "_", "label", "probabilities", "#0", "X", "@ $API", "??/", "a\0b", "/*/", "end\\", "n" * 5000]
    X = np.random.default_rng(0).normal(size=(200, len(names)))
    rows = [dict(zip(names, row, strict=True)) | {"void": None} for row in X.tolist()]
    return DecisionTreeClassifier().fit(rows, X.sum(axis=1) > 0), rows


EXTREMES = [-math.inf, -1.7e308, -5e-324, 0.0, 5e-324, 1.0, math.nextafter(1, 2), 1e308, 1.7e308, math.inf]
TEXTS = ["", "a", "a\0", "a\0b", "??/", "*/", "<missing>", "@", "é", "w" * 70_000]
CASES = {name: functools.partial(zoo.case, name) for name in zoo.NAMES} | {
    "extremes": lambda: one_column(DecisionTreeRegressor(), EXTREMES, [-0.0, 2.0]),
    "extremes-blend": lambda: one_column(ID3Classifier(missing="fractional"), EXTREMES, [-0.0, 2.0]),
    "is-missing": lambda: one_column(DecisionTreeClassifier(), [1.0, 2.0, None], EXTREMES, [0, 0, 1]),
    "texts": lambda: categories(TEXTS, ["a\0c", "b"], [text + "." for text in TEXTS]),
    "number-categories": lambda: categories([-1.5, 0.0, 3.0, math.inf], [-0.0, 1.0, -math.inf]),
    "long-integers": lambda: categories([2**60, 2**60 + 1, 5], [2**60 + 2]),
    "mixed-categories": lambda: categories([1, 2.5, "a"], [3, "b"]),
    "many-categories": lambda: categories([f"c{i}" for i in range(3000)], ["c"], [0, 1, 2] * 1000),
    "names": awkward_names,
    "matrix": lambda: matrix(DecisionTreeClassifier()),
    "matrix-categories": lambda: matrix(CARTClassifier(categorical_features=[2], pruning=None)),
    "matrix-blend": lambda: matrix(C45Classifier(pruning=None)),
}


ENSEMBLES = {
    "forest": (RandomForestClassifier(7, min_samples_leaf=3, random_state=0), zoo.three_words),
    "boosted-binary": (GradientBoostingClassifier(n_estimators=12), lambda signal: signal > 0),
    "boosted-classes": (GradientBoostingClassifier(n_estimators=12), zoo.three_words),
    "boosted-regression": (GradientBoostingRegressor(n_estimators=12), np.asarray),
    "boosted-poisson": (GradientBoostingRegressor(loss="poisson", n_estimators=12), np.exp),
    "adaboost-binary": (AdaBoostClassifier(n_estimators=12, random_state=0), lambda signal: signal > 0),
    "adaboost-classes": (AdaBoostClassifier(n_estimators=12, random_state=0), zoo.three_words),
}


@functools.cache
def ensemble(name):
    """A fitted ensemble, which must not be changed, and its hard rows."""
    rng = np.random.default_rng(0)
    rows, signal = zoo.make_rows(rng, 400, 0.1)
    estimator, make_target = ENSEMBLES[name]
    fitted = estimator.fit(rows, make_target(signal))
    return fitted, zoo.hard_rows(fitted.model_, rows[:100], rng)


def as_number(value):
    if isinstance(value, dt.time):
        value = dt.datetime.combine(zoo.EPOCH, value)
    if type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    if isinstance(value, dt.datetime):
        value = value.replace(tzinfo=None) - zoo.EPOCH
    if isinstance(value, dt.timedelta):
        value //= dt.timedelta(microseconds=1)
    return math.nan if value is None else float(value)


def raw_columns(fitted, rows):
    """Each column as the docs say to pass it: a list of text and None, or an array of doubles."""
    if isinstance(rows, np.ndarray):
        return list(rows.T)
    columns = []
    for name, _, levels in fitted._data.schema.features:
        values = [row[name] for row in rows]
        if any(type(level) is str or (type(level) is int and abs(level) > 2**53) for level in levels):
            columns.append([None if value is None else str(value) for value in values])
        else:
            columns.append(np.array([as_number(value) for value in values]))
    return columns


def assert_same_answers(fitted, rows, answers, probabilities=None):
    if probabilities is None:
        np.testing.assert_allclose(answers, fitted.predict(rows), rtol=1e-12, atol=0)
    else:
        assert list(answers) == fitted.predict(rows).tolist()
        np.testing.assert_allclose(probabilities, fitted.predict_proba(rows), rtol=0, atol=1e-12)


def run_c(fitted, rows, folder):
    (folder / "model.c").write_text(fitted.to_c(), "ascii")
    subprocess.run(
        ["cc", "-std=c99", *STRICT, "-O2", "-shared", "-fPIC", "model.c", "-o", "m.so", "-lm"], cwd=folder, check=True
    )
    library = ctypes.CDLL(str(folder / "m.so"))
    columns, classes = raw_columns(fitted, rows), fitted._data.classes
    answers, probabilities = [], []
    for cells in zip(*columns, strict=True):
        texts = [cell.encode() if isinstance(cell, str) else None for cell in cells]
        row = (
            (ctypes.c_double * len(cells))(*(cell if isinstance(cell, float) else 0 for cell in cells)),
            (ctypes.c_char_p * len(cells))(*texts),
            (ctypes.c_size_t * len(cells))(*(len(text or b"") for text in texts)),
        )
        if classes is None:
            library.cdtree_predict.restype = ctypes.c_double
            answers.append(library.cdtree_predict(*row))
            continue
        out, length = (ctypes.c_double * len(classes))(), ctypes.c_size_t()
        number = library.cdtree_predict(*row, out)
        library.cdtree_label.restype = ctypes.c_void_p
        label = library.cdtree_label(number, ctypes.byref(length))
        assert ctypes.string_at(label, length.value).decode() == str(classes[number])
        answers.append(classes[number])
        probabilities.append(list(out))
    return answers, probabilities or None
