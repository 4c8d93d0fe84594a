# Free-threaded Python 3.14 on x86-64 Linux, from conda-forge. Needs micromamba.
# A package that turns the GIL back on gives a warning as it is imported, which fails the tests.
# shellcheck shell=bash disable=SC2034,SC2154
free_threaded=$scratch/python/bin/python

prepare() {
    if [[ ! -x $free_threaded ]]; then
        micromamba create --quiet --yes --prefix "$scratch/python" --channel conda-forge python-freethreading=3.14 pip
    fi
    requirements build | "$free_threaded" -m pip install --quiet --only-binary :all: \
        --requirement /dev/stdin pandas pyarrow pytest
}

# CFLAGS replaces that Python's own flags, whose link-time optimisation would compile everything twice.
compile() { native_python=$free_threaded build_extensions CC="ccache gcc" CFLAGS=-DNDEBUG; }
target_python() { "$free_threaded" "$@"; }

# The tests of threads and of single rows. Many others import polars, DuckDB or psycopg, which have no release for it.
pytest_arguments=(
    tests/product/test_shared_between_threads.py tests/fit/test_threads.py tests/predict/test_model_threads.py
    tests/predict/test_one_row.py tests/estimators/test_id4_limits.py
)
