"""Builds the Cython extensions. Everything else about the package is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/cdtree/_core")

# A CFLAGS variable replaces Python's own flags, so optimisation is asked for here.
# Fused multiply-add rounds differently, and could change which of two splits wins.
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off", "-fno-wrapv"]

# For `.ci/sanitize`. A double that does not fit its integer is undefined too, but gcc checks that only when asked.
SANITIZE = bool(os.environ.get("CDTREE_SANITIZE"))
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"] if SANITIZE else []
if SANITIZE:
    FLAGS += ["-O1", "-g1", "-fno-omit-frame-pointer", *SANITIZERS]

extensions = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[CORE.as_posix(), np.get_include()],
        depends=[header.as_posix() for header in CORE.rglob("*.h")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_23_API_VERSION")],
        extra_compile_args=FLAGS,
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
