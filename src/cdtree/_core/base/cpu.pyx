"""Chooses between portable code and AVX2, which give the same bits.

Loops that gain from wider vectors are written once, in a module named `kernels`. setup.py compiles it a second time,
for AVX2, as `kernels_avx2`. Nothing may cimport that twin, since importing it can crash an older processor.
"""

import os
from importlib import import_module

cdef extern from "base/simd.h" nogil:
    bint cdtree_has_avx2()

cdef bint has_avx2 = cdtree_has_avx2() and not os.environ.get("CDTREE_DISABLE_AVX2")
USES_AVX2 = has_avx2


cdef bint uses_avx2() noexcept nogil:
    return has_avx2


cdef const void* load_kernels(str name) except NULL:
    return <const void*><size_t>import_module(name + "_avx2" * has_avx2).KERNELS
