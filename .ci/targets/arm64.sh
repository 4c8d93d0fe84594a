# shellcheck shell=bash disable=SC2034,SC2154
# Linux on arm64: cross-compiled by gcc, and run by QEMU on Debian's own arm64 Python. Its times mean nothing.

root=$scratch/root
packages=$scratch/packages

# Unpacks arm64's Python and libraries in $root. apt is given a state of its own, so the machine's is left alone.
unpack_python() {
    local state=$scratch/apt archive
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    local apt=(
        apt-get --quiet --yes -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=1
    )
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for archive in "$state"/archives/*.deb; do dpkg --extract "$archive" "$root"; done
    rm -r "$state"
}

prepare() {
    apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    [[ -e $root/usr/bin/python3 && ! -e $scratch/apt ]] || unpack_python

    # Python takes this script for its own executable, so the processes that tests start are emulated too.
    cat >"$root/usr/bin/python" <<END
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -0 "\$0" "$root/usr/bin/python3" "\$@"
END
    chmod +x "$root/usr/bin/python"
    version=$(target_python -c 'import sysconfig; print(sysconfig.get_python_version())')

    local wanted
    wanted=$(requirements example plot && echo pandas && echo polars && echo pyarrow && echo pytest)
    if [[ $wanted != "$(cat "$packages/wanted" 2>/dev/null)" ]]; then
        rm -rf "$packages"
        "$native_python" -m pip install --quiet --target "$packages" --python-version "$version" --only-binary :all: \
            --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --requirement <(echo "$wanted")
        echo "$wanted" >"$packages/wanted"
    fi
}

compile() {
    build_extensions CC="ccache aarch64-linux-gnu-gcc" LDSHARED="aarch64-linux-gnu-gcc -shared" \
        CFLAGS="-DNDEBUG -I$root/usr/include/python$version -I$packages/numpy/_core/include -idirafter $root/usr/include" \
        _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=".cpython-${version/./}-aarch64-linux-gnu.so"
}

target_python() { PYTHONPATH=$copy:$packages "$root/usr/bin/python" "$@"; }

# Emulation is slow, so these are the quicker tests of each kernel. SHAP's are left to the fuzzer and the answers.
pytest_arguments=(
    tests/fit/test_{counting,partition,pruning,splits}.py
    tests/predict/test_{prediction,shallow_trees}.py
    tests/estimators/test_boosting.py
    tests/file/test_pickles.py
    tests/tables/test_tables_shortcuts.py
    'tests/fuzz/test_fuzz.py::test_random_fits_agree_with_the_slow_references[0]'
    -k 'not (ctrl_c or avx2 or uneven_weights or onnx or plot)'
)
