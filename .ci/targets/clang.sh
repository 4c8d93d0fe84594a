# shellcheck shell=bash disable=SC2034,SC2154
# clang on x86-64 Linux, with the native Python. It is also the compiler of macOS.

prepare() { apt_install clang; }

# The headers alone need no system's libraries, so they are also compiled for platforms that cannot be run here.
compile_headers() {
    local triple
    echo 'void *memcpy(void *, const void *, __SIZE_TYPE__);' >"$scratch/string.h"
    printf '#include "%s"\n' "$PWD"/src/cdtree/_core/base/*.h >"$scratch/headers.c"
    echo 'void *used[] = {cdtree_has_avx2, cdtree_partition, cdtree_splat};' >>"$scratch/headers.c"
    for triple in {x86_64,aarch64}-{pc-windows-msvc,apple-macos11} riscv64-linux-gnu; do
        clang --target="$triple" -ffreestanding -I "$scratch" -Werror -S -o /dev/null "$scratch/headers.c"
    done
}

compile() {
    compile_headers
    build_extensions CC="ccache clang" LDSHARED="clang -shared"
}

target_python() { "$native_python" "$@"; }

# The tests of the kernels. The rest of the suite is Python, which no compiler changes.
pytest_arguments=(
    tests/fit/test_{counting,partition,pruning,splits}.py
    tests/predict/test_{one_row,prediction,shallow_trees}.py
    tests/estimators/test_{boosting,id4}.py
    tests/explain/test_shap_values.py
    tests/file/test_pickles.py
    tests/tables/test_tables_shortcuts.py
    'tests/fuzz/test_fuzz.py::test_random_fits_agree_with_the_slow_references[0]'
)
