"""A numeric column's intervals at one node of a stream's tree, each with exact class counts.

A value that no interval covers opens its own. When that makes SLOTS of them, the two neighbours with the least weight
together become one. Only the order of values matters, so scale, skew, outliers and infinities do not.
"""

from libc.math cimport INFINITY, NAN
from libc.string cimport memmove, memset

cdef enum:
    SLOTS = 32


cdef struct Intervals:
    # The least and greatest value seen in each, rising. Unused slots hold NaN and infinity, which no search picks.
    double low[SLOTS]
    double high[SLOTS]


cdef inline double total_of(const double* counts, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(n):
        total += counts[k]
    return total


cdef inline void clear_intervals(Intervals* intervals) noexcept nogil:
    cdef int i
    for i in range(SLOTS):
        intervals.low[i], intervals.high[i] = NAN, INFINITY


cdef inline int count_intervals(const Intervals* intervals) noexcept nogil:
    cdef int n = SLOTS - 1
    while n and intervals.low[n - 1] != intervals.low[n - 1]:
        n -= 1
    return n


cdef inline void count_value(
    Intervals* intervals, double* counts, int n_classes, double value, int label, double weight
) noexcept nogil:
    cdef int at = 16 * (intervals.high[15] < value)
    at += 8 * (intervals.high[at + 7] < value)
    at += 4 * (intervals.high[at + 3] < value)
    at += 2 * (intervals.high[at + 1] < value)
    at += intervals.high[at] < value
    if intervals.low[at] <= value:
        counts[at * n_classes + label] += weight
        return
    cdef int n = count_intervals(intervals)
    shift(intervals, counts, n_classes, at + 1, at, n - at)
    intervals.low[at] = intervals.high[at] = value
    memset(counts + at * n_classes, 0, n_classes * sizeof(double))
    counts[at * n_classes + label] = weight
    if n + 1 == SLOTS:
        merge_lightest(intervals, counts, n_classes)


cdef inline void shift(Intervals* intervals, double* counts, int n_classes, int to, int start, int n) noexcept nogil:
    memmove(&intervals.low[to], &intervals.low[start], n * sizeof(double))
    memmove(&intervals.high[to], &intervals.high[start], n * sizeof(double))
    memmove(counts + to * n_classes, counts + start * n_classes, n * n_classes * sizeof(double))


cdef inline void merge_lightest(Intervals* intervals, double* counts, int n_classes) noexcept nogil:
    cdef double weight, before = total_of(counts, n_classes), least = INFINITY
    cdef int i, at = 0
    for i in range(1, SLOTS):
        weight = total_of(counts + i * n_classes, n_classes)
        if before + weight < least:
            least, at = before + weight, i - 1
        before = weight
    for i in range(n_classes):
        counts[at * n_classes + i] += counts[(at + 1) * n_classes + i]
    intervals.high[at] = intervals.high[at + 1]
    shift(intervals, counts, n_classes, at + 1, at + 2, SLOTS - at - 2)
    intervals.low[SLOTS - 1], intervals.high[SLOTS - 1] = NAN, INFINITY
    memset(counts + (SLOTS - 1) * n_classes, 0, n_classes * sizeof(double))


cdef inline bint is_crowded(const Intervals* intervals, const double* counts, int n_classes) noexcept nogil:
    """Whether the values have moved into one interval, which cannot be divided."""
    cdef double half = total_of(counts, SLOTS * n_classes) / 2
    cdef int i
    for i in range(SLOTS):
        if intervals.low[i] < intervals.high[i] and total_of(counts + i * n_classes, n_classes) > half:
            return True
    return False
