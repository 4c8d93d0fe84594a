"""Random draws without state: each is a hash of a seed and a number, so no order of work can change it."""

from libc.stdint cimport uint64_t


cdef inline uint64_t mix(uint64_t seed, uint64_t number) noexcept nogil:
    """The `number`-th output of SplitMix64 (Steele, Lea and Flood, 2014)."""
    seed += (number + 1) * 0x9E3779B97F4A7C15ULL
    seed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9ULL
    seed = (seed ^ seed >> 27) * 0x94D049BB133111EBULL
    return seed ^ seed >> 31


cdef inline double draw_share(uint64_t seed, uint64_t number) noexcept nogil:
    """Uniform in [0, 1)."""
    return <Py_ssize_t>(mix(seed, number) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t draw_below(uint64_t seed, uint64_t number, Py_ssize_t limit) noexcept nogil:
    """A whole number from 0 to `limit` - 1, which is below 2**32."""
    return (mix(seed, number) >> 32) * <uint64_t>limit >> 32


# A node's seed is mixed with a column's number for that column's random test, and with these for the rest.
cdef inline uint64_t child_seed(uint64_t seed, int side) noexcept nogil:
    return mix(seed, (1ULL << 40) + side)


cdef inline uint64_t order_seed(uint64_t seed) noexcept nogil:
    return mix(seed, 1ULL << 41)
