"""The C export, compiled and run. The cases and the way raw values are passed also serve the ONNX tests."""

import shutil
import subprocess

import pytest

import zoo
from cdtree import DecisionTreeRegressor
from exports import (
    CASES,
    STRICT,
    assert_same_answers,
    categories,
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
