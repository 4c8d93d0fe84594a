"""Buckets for residuals, so that a quantile can be read from counts that add up across threads and machines.

A residual is in units of about the targets' spread. Each doubling of its size from 2**-20 on has 16 buckets.
"""

from libc.math cimport fabs, ldexp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from cdtree._core.boost.types cimport N_BUCKETS

cdef enum:
    LEAST_EXPONENT = -20


cdef inline Py_ssize_t bucket_of(double residual) noexcept nogil:
    cdef int64_t bits
    cdef double size = fabs(residual)
    memcpy(&bits, &size, 8)
    cdef Py_ssize_t step = min(max((bits >> 48) - 16 * (1023 + LEAST_EXPONENT) + 1, 0), N_BUCKETS // 2 - 1)
    return N_BUCKETS // 2 + (step if residual >= 0 else -step)


cdef inline double size_at(double step) noexcept nogil:
    cdef int doublings = <int>(step / 16)
    return ldexp(1 + (step - 16 * doublings) / 16, LEAST_EXPONENT + doublings)


cdef inline double quantile_of(const double* buckets, double share) noexcept nogil:
    """Within a bucket, the residuals are taken to be spread evenly."""
    cdef Py_ssize_t b, middle = N_BUCKETS // 2
    cdef double wanted = 0
    for b in range(N_BUCKETS):
        wanted += buckets[b]
    wanted *= share
    for b in range(N_BUCKETS):
        if buckets[b] > 0 and wanted <= buckets[b]:
            if b == middle:
                break
            share = wanted / buckets[b]
            return size_at(b - middle - 1 + share) if b > middle else -size_at(middle - b - share)
        wanted -= buckets[b]
    return 0
