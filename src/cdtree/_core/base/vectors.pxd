"""Short vectors of doubles. A loop steps by `LANES`, and must give the same result for any number of them."""

from libc.stdint cimport uint64_t

cdef extern from "base/vectors.h" nogil:
    const int LANES "CDTREE_LANES"
    ctypedef double Doubles "cdtree_doubles"
    Doubles splat "cdtree_splat"(double x)
    Doubles load "cdtree_load"(const double* at)
    void store "cdtree_store"(double* at, Doubles x)
    # x in the lanes where the comparison holds, and 0 in the others.
    Doubles if_at_most "cdtree_if_at_most"(Doubles a, Doubles b, Doubles x)
    Doubles if_below "cdtree_if_below"(Doubles a, Doubles b, Doubles x)
    Doubles larger "cdtree_larger"(Doubles a, Doubles b)  # neither is NaN
    int lowest_bit "cdtree_lowest_bit"(uint64_t word)


cdef inline int count_bits(uint64_t word) noexcept nogil:
    word -= word >> 1 & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL)
    return <int>(((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56)
