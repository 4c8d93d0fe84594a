"""Entries: the 32-bit items of a sorted column.

From the high bits down, an entry holds a row's label, a tag, and the row's number.

- The label lets a scan count classes while reading memory in order. It is left out if it does not fit.
- The tag is the rank of the row's value among the column's distinct values, wrapped to the bits that remain.
  Different tags mean different values, so a scan seldom has to look a value up.
- The tag of all ones means missing. Missing entries come last, so a list whose *first* entry is missing has
  nothing to offer. A constant column is retired from a subtree by overwriting its first entry with RETIRED.
"""

from libc.stdint cimport int32_t, uint32_t

from cdtree._core.base.hints cimport unlikely
from cdtree._core.base.table cimport Column, cell
from cdtree._core.search.midpoints cimport Scale

ctypedef uint32_t Entry

cdef extern from *:
    const Entry RETIRED "0xFFFFFFFFu"

cdef enum:
    SHORT_LIST = 96


cdef struct Layout:
    uint32_t row_mask
    uint32_t tag_mask
    int label_shift  # 0 if entries carry no label


cdef struct SortedColumn:
    Column values
    const int32_t* stored  # unless NULL, the column is sparse, and `values` are those of these rising rows
    Layout layout
    int32_t list  # which of a node's lists is the column's, or -1 if none is kept
    int32_t slot  # its place among the counted columns, or -1
    int32_t n_stored
    Entry zero  # sparse: some entry of value 0, if there is one
    int32_t n_levels  # declared levels; 0 for a numeric column
    int32_t n_distinct
    bint is_categorical
    Scale scale
    bint has_missing
    bint has_ties
    bint tags_wrap  # equal tags do not prove equal values
    bint keys_round  # the 32-bit sort keys do not hold the values exactly


cdef inline double value_of(const SortedColumn* column, Entry entry) noexcept nogil:
    if unlikely(column.stored != NULL):
        return stored_value(column, entry & column.layout.row_mask)
    return cell(&column.values, entry & column.layout.row_mask)


cdef inline double stored_value(const SortedColumn* column, int32_t row) noexcept nogil:
    cdef int32_t half, at = 0, n = column.n_stored
    while n > 1:
        half = n >> 1
        at += half & -<int32_t>(column.stored[at + half] <= row)
        n -= half
    return cell(&column.values, at) if n and column.stored[at] == row else 0


cdef inline bint is_missing(const SortedColumn* column, Entry entry) noexcept nogil:
    return entry & column.layout.tag_mask == column.layout.tag_mask


cdef inline bint differ(const SortedColumn* column, Entry a, Entry b) noexcept nogil:
    """Whether two different rows have different values. `a` is not missing."""
    if (a ^ b) & column.layout.tag_mask:
        return True
    return column.tags_wrap and (not column.has_ties or value_of(column, a) != value_of(column, b))


cdef inline bint is_spent(const SortedColumn* column, const Entry* entries, Py_ssize_t n) noexcept nogil:
    """Whether the rows, two or more, are all alike in this column."""
    return is_missing(column, entries[0]) or not differ(column, entries[0], entries[n - 1])


cdef inline Py_ssize_t count_known(const SortedColumn* column, const Entry* entries, Py_ssize_t n) noexcept nogil:
    """The number of entries before the missing ones. The first entry is not missing."""
    cdef Py_ssize_t known = 0, half
    if not column.has_missing or not is_missing(column, entries[n - 1]):
        return n
    while n > 1:
        half = n >> 1
        known += half & (<Py_ssize_t>is_missing(column, entries[known + half]) - 1)
        n -= half
    return known + 1


cdef inline Py_ssize_t run_end(
    const SortedColumn* column, const Entry* entries, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """The end of the run of equal values that begins at `start`, among `n` known entries."""
    cdef Entry first = entries[start]
    cdef Py_ssize_t half, step = 4
    while start + step < n and not differ(column, first, entries[start + step]):
        start += step
        step *= 4
    step = min(step, n - start)
    while step > 1:
        half = step >> 1
        start += half & (<Py_ssize_t>differ(column, first, entries[start + half]) - 1)
        step -= half
    return start + 1


cdef inline Py_ssize_t run_start(const SortedColumn* column, const Entry* entries, Py_ssize_t at) noexcept nogil:
    """The start of the run of equal values that holds the known entry `at`."""
    cdef Py_ssize_t middle, low = 0, high = at
    while low < high:
        middle = (low + high) >> 1
        if differ(column, entries[middle], entries[at]):
            low = middle + 1
        else:
            high = middle
    return low


cdef inline Py_ssize_t find_runs(
    const SortedColumn* column, const Entry* entries, Py_ssize_t n, Py_ssize_t* starts
) noexcept nogil:
    """Write where each run of equal values starts among `n` known entries, then `n`. Return the number of runs."""
    cdef Entry tags = column.layout.tag_mask
    cdef Py_ssize_t i = 0, n_runs = 0
    if n <= SHORT_LIST and not column.tags_wrap:  # short runs: a search would be all mispredicted branches
        starts[0], n_runs = 0, 1
        for i in range(1, n):
            starts[n_runs] = i
            n_runs += (entries[i - 1] ^ entries[i]) & tags != 0
    else:
        while i < n:
            starts[n_runs] = i
            n_runs += 1
            i = run_end(column, entries, i, n)
    starts[n_runs] = n
    return n_runs
