"""Builds the Cython extensions. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("src/cdtree/_core")

# A CFLAGS variable replaces Python's own flags, so optimisation is asked for here.
# Fused multiply-add rounds differently, and could change which of two splits wins.
MSVC_FLAGS = ["/O2", "/fp:precise"]
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-wrapv", "-fno-trapping-math"]

# For `.ci/sanitize`. A double that does not fit its integer is undefined too, but gcc checks that only when asked.
SANITIZE = bool(os.environ.get("CDTREE_SANITIZE"))
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"] if SANITIZE else []
if SANITIZE:
    GCC_FLAGS += ["-O1", "-g1", "-fno-omit-frame-pointer", *SANITIZERS]


class BuildWithFlags(build_ext):
    """Chooses flags once the compiler and the target are known. Every compiler but Microsoft's takes gcc's."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        flags = MSVC_FLAGS if is_msvc else GCC_FLAGS
        avx2 = ["/arch:AVX2"] if is_msvc else ["-mavx2", "-mbmi", "-mpopcnt"]
        is_x86 = self.plat_name.endswith(("x86_64", "amd64"))
        for extension in self.extensions:
            # A module named *_avx2 is imported only on a processor that has AVX2; see base/cpu.pyx.
            extension.extra_compile_args = flags + avx2 if is_x86 and extension.name.endswith("_avx2") else flags
        super().build_extensions()


extensions = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[CORE.as_posix(), np.get_include()],
        depends=[header.as_posix() for header in CORE.rglob("*.h")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_23_API_VERSION")],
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
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildWithFlags},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
