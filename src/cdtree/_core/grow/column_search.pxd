"""The best test on one column, by whichever search suits its kind, its missing values and the settings."""

from cdtree._core.base.draws cimport draw_below, draw_share, mix
from cdtree._core.base.settings cimport BY_GAIN, LEARN
from cdtree._core.criteria.impurity cimport subtract, weight_of
from cdtree._core.search.c45 cimport charge_for_cuts, has_earlier_tie, least_side, settle_cut
from cdtree._core.search.search cimport Cut
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.counters cimport Absolute, Counter, Kind, prepare
from cdtree._core.sorted.entries cimport Entry, SortedColumn, count_known, is_missing, value_of
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.levels cimport best_subset_by_median, count_levels
from cdtree._core.sorted.medians cimport cost_cuts
from cdtree._core.sorted.problem cimport ListSearch, Problem
from cdtree._core.sorted.tally cimport row_weight, tally
from cdtree._core.sorted.thresholds cimport (
    Scan, count_cuts, narrow_by_weight, put_missing_left, scan_cuts, sum_blocks, try_cut,
)


cdef inline int direction_of(const Problem* problem, Py_ssize_t feature) noexcept nogil:
    return 0 if problem.directions == NULL else problem.directions[feature]


cdef inline void search_column(
    Kind* kind, const Counter* whole, ListSearch* search, Subsets subsets,
    Py_ssize_t feature, const SortedColumn* column, const Entry* entries, Cut* cut,
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t n = search.node.n
    cdef const double* total = search.node.total
    cdef double missing_weight = 0
    if is_missing(column, entries[0]):
        return
    cdef Scan scan = Scan(column, entries, 0, 0, 0, 0, False, direction_of(problem, feature))
    scan.n = count_known(column, entries, n)
    if scan.n < n:
        tally(problem, search.node.mean, entries + scan.n, n - scan.n, search.node.nothing, search.node.missing)
        missing_weight = weight_of(&problem.criterion, search.node.missing)
        if problem.settings.missing != LEARN:  # the column is searched on its known rows alone
            subtract(&problem.criterion, total, search.node.missing, search.node.known)
            total, n = search.node.known, scan.n

    if column.is_categorical:
        subsets.n_declared = column.n_levels
        count_levels(search, column, entries, scan.n, n, &subsets.bins)
        if problem.settings.multiway:
            subsets.try_multiway(&search.node, total, missing_weight, cut)
        elif Kind is Absolute:
            best_subset_by_median(search, subsets, entries, feature, cut)
        else:
            subsets.best_subset(&search.node, total, feature, cut)
        return

    cdef Counter counter = whole[0]
    if total != search.node.total:
        prepare(kind, &counter, search, total)
    if problem.settings.choice != BY_GAIN:
        scan.first, scan.last = problem.settings.min_leaf, n - problem.settings.min_leaf
        search_like_c45(kind, &counter, search, &scan, missing_weight, cut)
    elif problem.settings.random_cuts:
        search_at_random(kind, &counter, search, &scan, feature, missing_weight, cut)
    else:
        # With the missing rows on the right, the cut after the last known entry sets them apart.
        sum_blocks(kind, search, &scan)
        limit_cuts(kind, search, &scan, n, missing_weight if scan.n < n else 0)
        scan_cuts(kind, &counter, search, &scan, cut)
        if scan.n < n:
            put_missing_left(search, &scan)
            limit_cuts(kind, search, &scan, n, missing_weight)
            scan_cuts(kind, &counter, search, &scan, cut)


cdef inline void limit_cuts(
    Kind* kind, ListSearch* search, Scan* scan, Py_ssize_t n, double other_weight
) noexcept nogil:
    """Set the range of legal cuts, given that of `n` rows, those beyond the scan's go together to one side."""
    cdef const Problem* problem = &search.problem
    if scan.missing_left:
        scan.first, scan.last = max(1, problem.settings.min_leaf - (n - scan.n)), scan.n - problem.settings.min_leaf
        narrow_by_weight(problem, scan, other_weight, 0, problem.settings.min_leaf_weight)
    else:
        scan.first, scan.last = problem.settings.min_leaf, min(scan.n, n - problem.settings.min_leaf)
        narrow_by_weight(problem, scan, 0, other_weight, problem.settings.min_leaf_weight)
    if Kind is Absolute:
        if scan.first <= scan.last:
            cost_cuts(search, scan.entries, scan.n if scan.missing_left else 0)


cdef inline double draw_threshold(ListSearch* search, Py_ssize_t feature, double low, double high) noexcept nogil:
    cdef double share = draw_share(search.node.seed, feature), drawn = low * (1 - share) + high * share
    search.drawn = drawn if low <= drawn < high else low
    return search.drawn


cdef inline Py_ssize_t count_up_to(const Scan* scan, double threshold, bint falling) noexcept nogil:
    """How many of the entries come before the threshold is crossed. Each value is a slow load, so a round of the
    search asks for several at once. Its loops depend on the length alone, which a node's columns share."""
    cdef SortedColumn column = scan.column[0]
    cdef const Entry* entries = scan.entries
    cdef Py_ssize_t i, step, n_before = 0, n = scan.n
    while n > 8:
        step, n_before = n >> 2, 0
        for i in range(1, 4):
            n_before += (value_of(&column, entries[i * step]) <= threshold) != falling
        entries += n_before * step
        n -= 3 * step
    n_before = entries - scan.entries
    for i in range(n):
        n_before += (value_of(&column, entries[i]) <= threshold) != falling
    return n_before


cdef inline Py_ssize_t draw_cut(ListSearch* search, const Scan* scan, Py_ssize_t feature) noexcept nogil:
    cdef double low = value_of(scan.column, scan.entries[0]), high = value_of(scan.column, scan.entries[scan.n - 1])
    return count_up_to(scan, draw_threshold(search, feature, low, high), False)


cdef inline void search_at_random(
    Kind* kind, const Counter* counter, ListSearch* search, Scan* scan, Py_ssize_t feature, double missing_weight,
    Cut* cut
) noexcept nogil:
    """One threshold, uniform between the least and the greatest value, with the missing values on a random side."""
    cdef Py_ssize_t position = draw_cut(search, scan, feature)
    scan.missing_left = position < scan.n < search.node.n and draw_below(mix(search.node.seed, feature), 1, 2)
    limit_cuts(kind, search, scan, search.node.n, missing_weight)
    try_cut(kind, counter, search, scan, position, cut)


cdef inline void search_tails(
    Kind* kind, const Counter* counter, ListSearch* search, Gatherer gatherer, Py_ssize_t feature, Cut* cut
) noexcept nogil:
    """The best gain on a sparse column that has zeros and no missing values here, without listing the zeros.

    A gain does not depend on which side is called left, so the positive values are scanned from the top down. The
    cut's position is of no use.
    """
    cdef const Problem* problem = &search.problem
    cdef const SortedColumn* column = &problem.columns[feature]
    cdef Py_ssize_t i, side, n
    cdef double others, threshold = 0
    cdef Scan scan
    for side in range(2):
        gatherer.tails[side][gatherer.n_tail[side]] = column.zero
    if problem.settings.random_cuts:
        threshold = draw_threshold(
            search, feature, value_of(column, gatherer.tails[0][0]), value_of(column, gatherer.tails[1][0])
        )
    for side in range(2):
        n = gatherer.n_tail[side]
        if n == 0 or (problem.settings.random_cuts and side != (threshold >= 0)):
            continue
        scan = Scan(column, gatherer.tails[side], n, 0, 0, 0, False, direction_of(problem, feature) * (1 - 2 * side))
        others = counter.weight
        for i in range(n if problem.settings.min_leaf_weight > 0 else 0):
            others -= row_weight(problem, scan.entries[i])
        limit_cuts(kind, search, &scan, search.node.n, others)
        if problem.settings.random_cuts:
            try_cut(kind, counter, search, &scan, count_up_to(&scan, threshold, side), cut)
        else:
            sum_blocks(kind, search, &scan)
            scan_cuts(kind, counter, search, &scan, cut)


cdef inline void search_like_c45(
    Kind* kind, const Counter* counter, ListSearch* search, Scan* scan, double missing_weight, Cut* cut
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    narrow_by_weight(problem, scan, 0, 0, least_side(&search.node, counter.weight))
    cdef Py_ssize_t n_cuts = count_cuts(scan)
    if n_cuts == 0:
        return
    charge_for_cuts(cut, n_cuts)
    sum_blocks(kind, search, scan)
    scan_cuts(kind, counter, search, scan, cut)
    if has_earlier_tie(&search.node, cut):
        scan_cuts(kind, counter, search, scan, cut)
    settle_cut(&search.node, cut, counter.weight, missing_weight)
