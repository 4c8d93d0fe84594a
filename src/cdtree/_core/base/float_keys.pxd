"""Unsigned integers that are in the same order as the floats that they stand for. -0.0 is 0.0."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    const uint32_t MISSING_KEY "0xFFFFFFFFu"


cdef inline uint32_t short_key(float value) noexcept nogil:
    """NaN is MISSING_KEY, above all numbers."""
    cdef uint32_t bits
    value += <float>0
    memcpy(&bits, &value, 4)
    bits ^= <uint32_t>(<int32_t>bits >> 31) | 0x80000000U
    return bits | -<uint32_t>(value != value)


cdef inline uint64_t long_key(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, 8)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | 0x8000000000000000ULL)
