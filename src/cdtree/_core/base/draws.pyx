"""Random draws that must match NumPy's. The stateless ones are inlined from draws.pxd."""

from libc.stdint cimport int32_t, uint32_t

from cdtree._core.base.radix cimport bit_length


def count_draws(const uint32_t[::1] words, Py_ssize_t n_wanted, int32_t[::1] counts):
    """Count up to `n_wanted` of the rows that `RandomState.randint` would make of these words, and return how many.

    It keeps the low bits of a word, and rejects any number past the last row; here without a branch. The last of the
    counts, after the rows', gets the rejected ones.
    """
    cdef uint32_t row, n_rows = <uint32_t>counts.shape[0] - 1, mask = (1U << bit_length(n_rows - 1)) - 1
    cdef Py_ssize_t i = 0, n_drawn = 0
    with nogil:
        while i < words.shape[0] and n_drawn < n_wanted:
            row = words[i] & mask
            n_drawn += row < n_rows
            counts[row + ((n_rows - row) & -<uint32_t>(row > n_rows))] += 1
            i += 1
    return n_drawn
