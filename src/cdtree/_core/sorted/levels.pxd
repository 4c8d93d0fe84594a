"""A categorical column's sorted list as a histogram, for the search of subsets.

Absolute error has no sums to move between sides. It takes the best prefix of the levels ranked by median.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from cdtree._core.base.draws cimport draw_share, mix
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.search.search cimport Cut
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.entries cimport SHORT_LIST, Entry, SortedColumn, find_runs
from cdtree._core.sorted.medians cimport cost_cuts, median_place
from cdtree._core.sorted.problem cimport ListSearch, Problem
from cdtree._core.sorted.tally cimport tally


cdef inline void count_short(
    const Entry* entries, const Py_ssize_t* starts, Py_ssize_t n_levels, double* stats
) noexcept nogil:
    """`tally` for each level of two classes, without a loop of unpredictable length for each."""
    cdef int ones[SHORT_LIST + 1]
    cdef Py_ssize_t i
    cdef int count = 0
    ones[0] = 0
    for i in range(starts[n_levels]):
        count += entries[i] >> 31
        ones[i + 1] = count
    for i in range(n_levels):
        count = ones[starts[i + 1]] - ones[starts[i]]
        stats[2 * i], stats[2 * i + 1] = starts[i + 1] - starts[i] - count, count


cdef inline void count_levels(
    ListSearch* search, const SortedColumn* column, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n,
    Histogram* bins,
) noexcept nogil:
    """Also sets `search.starts`. With `n_known` < `n`, the missing entries count as one more level, the last."""
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t* starts = search.starts
    cdef Py_ssize_t i
    bins.n = find_runs(column, entries, n_known, starts) + (n_known < n)
    starts[bins.n] = n
    for i in range(bins.n):
        bins.n_rows[i] = <int32_t>(starts[i + 1] - starts[i])
    if problem.criterion.n_classes == 2 and problem.weights == NULL and n <= SHORT_LIST:
        count_short(entries, starts, bins.n, bins.stats)
        return
    for i in range(bins.n):
        tally(
            problem, search.node.mean, entries + starts[i], bins.n_rows[i], search.node.nothing,
            bins.stats + i * problem.criterion.n_stats,
        )


cdef inline void best_subset_by_median(
    ListSearch* search, Subsets subsets, const Entry* entries, Py_ssize_t feature, Cut* cut
) noexcept nogil:
    """`count_levels` has been called."""
    cdef const Histogram* bins = &subsets.bins
    cdef bint is_random = search.problem.settings.random_cuts
    cdef Py_ssize_t i, level, done
    cdef int output
    if bins.n < 2:
        return
    subsets.begin(&search.node, search.node.total, cut)
    subsets.costs = search.medians.costs
    for output in range(1 if is_random else search.problem.criterion.n_outputs):
        for i in range(bins.n):
            subsets.ranking[i].level = i
            if is_random:
                subsets.ranking[i].key = draw_share(mix(search.node.seed, feature), i)
            else:
                subsets.ranking[i].key = median_place(
                    search, output, entries + search.starts[i], bins.n_rows[i],
                    bins.stats[i * search.problem.criterion.n_stats],
                )
        subsets.sort(&search.node)
        done = 0
        for i in range(bins.n):
            level = subsets.ranking[i].level
            memcpy(search.medians.ranked + done, entries + search.starts[level], bins.n_rows[level] * sizeof(Entry))
            done += bins.n_rows[level]
        cost_cuts(search, search.medians.ranked, 0)
        subsets.try_ranking(&search.node, search.node.total, feature, cut)
    subsets.finish(cut)
