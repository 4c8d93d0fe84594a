"""Builds the Cython extensions. Everything else about the package is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/cdtree/_core")

# A CFLAGS variable replaces Python's own flags, so optimisation is asked for here.
# Fused multiply-add rounds differently, and could change which of two splits wins.
FLAGS = (
    ["/O2", "/fp:precise"]
    if sys.platform == "win32"
    else ["-O3", "-g0", "-ffp-contract=off", "-fno-wrapv", "-fno-trapping-math"]
)

# For `.ci/sanitize`. A double that does not fit its integer is undefined too, but gcc checks that only when asked.
SANITIZE = bool(os.environ.get("CDTREE_SANITIZE"))
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"] if SANITIZE else []
if SANITIZE:
    FLAGS += ["-O1", "-g1", "-fno-omit-frame-pointer", *SANITIZERS]

# A module named *_avx2 is imported only on a processor that has AVX2; see base/cpu.pyx.
IS_X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
AVX2 = [] if not IS_X86 else ["/arch:AVX2"] if sys.platform == "win32" else ["-mavx2", "-mbmi", "-mpopcnt"]

extensions = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[CORE.as_posix(), np.get_include()],
        depends=[header.as_posix() for header in CORE.rglob("*.h")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_23_API_VERSION")],
        extra_compile_args=FLAGS + AVX2 * source.stem.endswith("_avx2"),
        extra_link_args=SANITIZERS,
    )
    for source in sorted(CORE.rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        include_path=["src"],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": SANITIZE,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
