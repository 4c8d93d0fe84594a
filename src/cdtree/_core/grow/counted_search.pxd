"""The best test on one counted column. column_search.pxd does the same for a sorted list."""

from cdtree._core.base.settings cimport LEARN
from cdtree._core.counted.counts cimport Counts
from cdtree._core.criteria.impurity cimport subtract
from cdtree._core.grow.column_search cimport direction_of
from cdtree._core.search.bin_thresholds cimport Parent, best_threshold, describe_parent
from cdtree._core.search.histogram cimport bin_weight
from cdtree._core.search.search cimport Cut, Search
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.entries cimport SortedColumn
from cdtree._core.sorted.problem cimport ListSearch, Problem


cdef inline bint search_counted(
    ListSearch* search, const Parent* whole, Counts counts, Subsets subsets, Py_ssize_t feature, Cut* cut
) noexcept nogil:
    """Return whether the column varies at the node."""
    cdef const Problem* problem = &search.problem
    cdef const SortedColumn* column = &problem.columns[feature]
    cdef Search* node = &search.node
    cdef const double* total = node.total
    cdef Py_ssize_t b, n_occupied = 0
    cdef Parent known
    if counts.is_constant(column.slot):
        return False
    counts.histogram(column.slot)
    if counts.missing.weight > 0:
        for b in range(counts.width):
            node.missing[b] = counts.missing_stats[b]
        if problem.settings.missing != LEARN:  # the column is searched on its known rows alone
            subtract(&problem.criterion, total, node.missing, node.known)
            total = node.known

    if column.is_categorical:
        subsets.n_declared = column.n_levels
        counts.pack_levels(problem.settings.missing == LEARN, &subsets.bins)
        if problem.settings.multiway:
            subsets.try_multiway(node, total, counts.missing.weight, cut)
        else:
            subsets.best_subset(node, total, feature, cut)
        if subsets.bins.n > 1:
            return True
    else:
        if total != node.total:
            known = describe_parent(node, total, whole.least_weight, whole.factors + problem.criterion.n_classes)
            whole = &known
        if best_threshold(node, whole, &counts.bins, counts.missing, direction_of(problem, feature), cut):
            return True
    for b in range(counts.bins.n):
        n_occupied += bin_weight(&problem.criterion, &counts.bins, b) > 0
    if n_occupied + (counts.missing.weight > 0) > 1:
        return True
    counts.set_constant(column.slot)
    return False
