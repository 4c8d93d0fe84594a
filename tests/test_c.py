"""The C export, compiled and run. The cases and the way raw values are passed also serve the ONNX tests."""

import ctypes
import datetime as dt
import functools
import math
import shutil
import subprocess

import numpy as np
import pytest

import zoo
from cdtree import C45Classifier, CARTClassifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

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
    for name, _, levels in fitted._model.schema.features:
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
        ["cc", "-std=c99", *STRICT, "-O2", "-shared", "-fPIC", "model.c", "-o", "m.so"], cwd=folder, check=True
    )
    library = ctypes.CDLL(str(folder / "m.so"))
    columns, classes = raw_columns(fitted, rows), fitted.model_.classes_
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


@needs_compiler
@pytest.mark.parametrize("name", CASES)
def test_compiled_code_gives_the_models_answers(name, tmp_path):
    fitted, rows = CASES[name]()
    assert_same_answers(fitted, rows, *run_c(fitted, rows, tmp_path))


@pytest.mark.parametrize(("compiler", "standard"), [("cc", "-std=c99"), ("c++", "-std=c++17")])
@pytest.mark.parametrize("included", [False, True])
def test_two_models_share_one_program(compiler, standard, included, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    (tmp_path / "a.c").write_text(categories(["cat", "dog"], [], ["meow", "woof"])[0].to_c("a"))
    (tmp_path / "b.c").write_text(one_column(DecisionTreeRegressor(), [1.0, 2.0], [], [0.5, 1.5])[0].to_c("b"))
    declarations = """
        #ifdef __cplusplus
        extern "C" {
        #endif
        int a_predict(const double *, const char *const *, const size_t *, double *);
        const char *a_label(int, size_t *);
        double b_predict(const double *, const char *const *, const size_t *);
        #ifdef __cplusplus
        }
        #endif"""
    main = """
        int main(void) {
            const char *texts[] = {"dog"};
            double numbers[] = {2};
            printf("%s %g", a_label(a_predict(NULL, texts, NULL, NULL), NULL), b_predict(numbers, NULL, NULL));
            return a_label(2, NULL) != NULL;
        }\n"""
    models = '#include "a.c"\n#include "b.c"' if included else declarations
    (tmp_path / "main.c").write_text("#include <stdio.h>\n" + models + main)
    files = ["-x", "c" if compiler == "cc" else "c++", "main.c", *([] if included else ["a.c", "b.c"])]
    subprocess.run([compiler, standard, *STRICT, *files, "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"]) == b"woof 1.5"


@pytest.mark.parametrize("prefix", ["", "1a", "_a", "a b", "a\n", "é", "a*/", None])
def test_a_prefix_that_is_no_identifier_is_refused(prefix):
    with pytest.raises(ValueError, match="prefix"):
        zoo.case("leaf")[0].to_c(prefix)


def test_the_header_lists_columns_and_classes():
    header = zoo.case("c45")[0].to_c().split("*/")[0]
    assert 'numbers[9]  "clock": microseconds since midnight' in header
    assert "texts[3]" in header
    assert '1  "it\'s low"' in header
