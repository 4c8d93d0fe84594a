"""The C export, compiled and run. The cases and the way raw values are passed also serve the ONNX tests."""

import shutil
import subprocess

import numpy as np
import pytest

import zoo
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor, Model
from exports import (
    CASES,
    ENSEMBLES,
    STRICT,
    assert_same_answers,
    categories,
    ensemble,
    needs_compiler,
    one_column,
    run_c,
)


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


@needs_compiler
@pytest.mark.parametrize(
    ("make", "name"),
    [
        (make, name)
        for make, names in [(zoo.forest, zoo.FORESTS), (zoo.summed, zoo.SUMS), (ensemble, ENSEMBLES)]
        for name in names
    ]
    + [(zoo.random_forest, True), (zoo.random_forest, False)],
)
def test_a_compiled_ensemble_gives_the_models_answers(make, name, tmp_path):
    fitted, rows, *_ = make(name)
    assert_same_answers(fitted, rows, *run_c(fitted, rows, tmp_path))


@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
@pytest.mark.parametrize("name", ["exp", "logistic", "blending"])
def test_a_boosted_model_is_also_cpp(name):
    command = ["c++", "-std=c++17", *STRICT, "-fsyntax-only", "-x", "c++", "-"]
    assert subprocess.run(command, input=zoo.summed(name)[0].to_c(), text=True, check=False).returncode == 0


@needs_compiler
@pytest.mark.parametrize("min_samples_leaf", [1, 4])
def test_the_file_does_not_grow_with_leaves_times_classes(min_samples_leaf, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    fitted = DecisionTreeClassifier(min_samples_leaf=min_samples_leaf).fit(X, rng.integers(0, 200, len(X)))
    assert len(fitted.to_c()) < 100 * len(X)
    assert_same_answers(fitted, X[:300], *run_c(fitted, X[:300], tmp_path))


def test_an_ensemble_past_the_limit_is_refused():
    model = zoo.case("deep")[0].model_
    with pytest.raises(ValueError, match="limited to 4,000,000 .* 1,400 trees"):
        Model(model.schema, model.trees * 1400, model.classes_).to_c()
