# Windows on x86-64: MinGW builds the extensions, and Wine runs conda-forge's Python. Needs micromamba.
# This tries Windows' 32-bit `long`, file system rules and C runtime. It does not try Microsoft's compiler.
# shellcheck shell=bash disable=SC2034,SC2154
windows=$scratch/python
mingw=x86_64-w64-mingw32

# Microsoft's C runtime, which comes with that Python, is used in place of Wine's.
export WINEPREFIX=$scratch/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe=;ucrtbase=n,b"
unset PYTHONDONTWRITEBYTECODE # Compiling the packages anew would take most of each process's time.

prepare() {
    apt_install gcc-mingw-w64-x86-64-win32 wine wine64
    if [[ ! -d $windows ]]; then
        micromamba create --quiet --yes --prefix "$windows" --platform win-64 --channel conda-forge python=3.11
    fi
    # Unlike pip, uv reads a requirement's conditions for the target, and so installs what only Windows needs.
    python3 -m venv "$scratch/tools"
    "$scratch/tools/bin/pip" install --quiet --disable-pip-version-check uv
    requirements test | "$scratch/tools/bin/uv" pip install --quiet --requirements - --only-binary :all: \
        --target "$windows/Lib/site-packages" --python-platform x86_64-pc-windows-msvc --python-version 3.11

    # polars takes random bytes from a library that Wine 8 lacks. An older Windows function does the same job.
    echo "EXPORTS ProcessPrng = advapi32.SystemFunction036" >"$scratch/random.def"
    $mingw-gcc -shared "$scratch/random.def" -o "$windows/bcryptprimitives.dll"

    # MinGW has mathematical functions of its own. The extensions get those that Microsoft's compiler would give them.
    echo "LIBRARY ucrtbase.dll EXPORTS cbrt erfc exp log log1p log2 pow qsort" >"$scratch/runtime.def"
    $mingw-dlltool --input-def "$scratch/runtime.def" --output-lib "$scratch/runtime.a"
    winecfg -v win10
}

compile() {
    local libraries="$windows/python311.dll -Wl,--whole-archive,$scratch/runtime.a,--no-whole-archive"
    build_extensions CC="ccache $mingw-gcc" _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.pyd \
        CFLAGS="-DMS_WIN64 -DNDEBUG -I$windows/include -I$windows/Lib/site-packages/numpy/_core/include" \
        LDSHARED="$mingw-gcc -shared -static-libgcc $libraries"
}

# Z: is the root directory. Under Wine, Python cannot start if its output goes straight to a file.
target_python() { PYTHONPATH=Z:$copy wine "$windows/python.exe" "$@" 2>&1 </dev/null | cat; }

# A Dask cluster does not start under Wine: it waits for ever to synchronise its clock.
pytest_arguments=(
    tests/file tests/tables tests/fit tests/predict tests/estimators/test_{boosting,forest}.py
    --ignore tests/predict/test_predict_dask.py
)
