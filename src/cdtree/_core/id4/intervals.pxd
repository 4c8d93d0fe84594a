"""A numeric column's intervals at one node of a stream's tree, each with exact class counts.

A value that no interval covers opens its own while there is room, and later joins the lighter of its two neighbours.
Beyond the ends it always opens one, and the two neighbours with the least weight together become one. A sharp
border, between neighbours that share no class, is slower to go.
Only the order of values matters, so scale, skew, outliers and infinities do not.
"""

from libc.math cimport INFINITY, NAN
from libc.string cimport memmove, memset

cdef enum:
    SLOTS = 16  # one is kept free


cdef struct Intervals:
    # The least and greatest value seen in each, rising. Unused slots hold NaN and infinity, which no search picks.
    double low[SLOTS]
    double high[SLOTS]


cdef inline double total_of(const double* counts, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    if n == 2:  # spares two classes the set-up of a loop
        return counts[0] + counts[1]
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


cdef inline int slot_of(const Intervals* intervals, double value) noexcept nogil:
    """The first interval that is not wholly below the value. Two rounds of comparisons, with no branch."""
    cdef const double* high = &intervals.high[0]
    cdef int at = 4 * (<int>(high[3] < value) + <int>(high[7] < value) + <int>(high[11] < value))
    return at + <int>(high[at] < value) + <int>(high[at + 1] < value) + <int>(high[at + 2] < value)


cdef inline void count_stray(
    Intervals* intervals, double* counts, int n_classes, double value, int label, double weight
) noexcept nogil:
    """Count a value that lies in no interval."""
    cdef int at = slot_of(intervals, value), n = count_intervals(intervals)
    if n == SLOTS - 1 and 0 < at < n:
        at -= total_of(counts + (at - 1) * n_classes, n_classes) <= total_of(counts + at * n_classes, n_classes)
        intervals.low[at], intervals.high[at] = min(intervals.low[at], value), max(intervals.high[at], value)
        counts[at * n_classes + label] += weight
        return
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
    cdef double weight, cost, before = total_of(counts, n_classes), least = INFINITY
    cdef int i, k, at = 0
    cdef bint is_sharp
    for i in range(1, SLOTS):
        weight = total_of(counts + i * n_classes, n_classes)
        is_sharp = True
        for k in range(n_classes):
            is_sharp &= min(counts[(i - 1) * n_classes + k], counts[i * n_classes + k]) == 0
        cost = (before + weight) * (1 + 7 * is_sharp)
        if cost < least:
            least, at = cost, i - 1
        before = weight
    for i in range(n_classes):
        counts[at * n_classes + i] += counts[(at + 1) * n_classes + i]
    intervals.high[at] = intervals.high[at + 1]
    shift(intervals, counts, n_classes, at + 1, at + 2, SLOTS - at - 2)
    intervals.low[SLOTS - 1], intervals.high[SLOTS - 1] = NAN, INFINITY
    memset(counts + (SLOTS - 1) * n_classes, 0, n_classes * sizeof(double))


cdef inline bint is_crowded(const Intervals* intervals, const double* counts, int n_classes) noexcept nogil:
    """Whether the values have moved into one interval, which cannot be divided."""
    cdef double weight, total = 0, most = 0
    cdef int i
    for i in range(SLOTS):
        weight = total_of(counts + i * n_classes, n_classes)
        total, most = total + weight, max(most, weight * (intervals.low[i] < intervals.high[i]))
    return most > total / 2
