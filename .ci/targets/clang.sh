# shellcheck shell=bash disable=SC2034,SC2154
# clang on x86-64 Linux, with the native Python. It is also the compiler of macOS.

prepare() { apt_install clang; }
compile() { build_extensions CC="ccache clang" LDSHARED="clang -shared"; }
target_python() { "$native_python" "$@"; }
pytest_arguments=(tests/fit tests/predict)
