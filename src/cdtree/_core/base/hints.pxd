"""Hints to the compiler and the processor. None changes a result."""

cdef extern from *:
    bint likely(bint) noexcept nogil
    bint unlikely(bint) noexcept nogil

cdef extern from "base/simd.h":
    void prefetch "CDTREE_PREFETCH"(const void*) noexcept nogil


cdef inline bint isnan(double value) noexcept nogil:
    """Microsoft's math.h would call the library."""
    return value != value
