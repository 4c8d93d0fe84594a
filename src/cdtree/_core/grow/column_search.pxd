"""The best test on one column, by whichever search suits its kind, its gaps and the settings."""

from libc.math cimport log

from cdtree._core.base.draws cimport draw_below, draw_share, mix
from cdtree._core.criteria.impurity cimport row_weight, subtract, tally, weight_of, xlogx
from cdtree._core.search.midpoints cimport below
from cdtree._core.search.subsets cimport Levels
from cdtree._core.sorted.counters cimport Absolute, Counter, Kind, prepare
from cdtree._core.sorted.entries cimport Entry, SortedColumn, count_known, is_missing, value_of
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.medians cimport cost_cuts
from cdtree._core.sorted.problem cimport BY_GAIN, C45_MARGIN, LEARN, Cut, Problem, Search, new_cut
from cdtree._core.sorted.thresholds cimport (
    Scan, count_cuts, narrow_by_weight, put_missing_left, scan_cuts, sum_blocks, try_cut,
)


cdef inline int direction_of(const Problem* problem, Py_ssize_t feature) noexcept nogil:
    return 0 if problem.directions == NULL else problem.directions[feature]


cdef inline void search_column(
    Kind* kind, const Counter* whole, Search* search, Levels levels,
    Py_ssize_t feature, const SortedColumn* column, const Entry* entries, Cut* cut,
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t n = search.n
    cdef const double* total = search.total
    cdef double missing_weight = 0
    if is_missing(column, entries[0]):
        return
    cdef Scan scan = Scan(column, entries, 0, 0, 0, 0, False, direction_of(problem, feature))
    scan.n = count_known(column, entries, n)
    if scan.n < n:
        tally(problem, search.mean, entries + scan.n, n - scan.n, search.nothing, search.missing)
        missing_weight = weight_of(problem, search.missing)
        if problem.missing != LEARN:  # the column is searched on its known rows alone
            subtract(problem, total, search.missing, search.known)
            total, n = search.known, scan.n

    if column.is_categorical:
        levels.count(search, column, entries, scan.n, n)
        if problem.multiway:
            levels.try_multiway(search, total, missing_weight, cut)
        else:
            levels.best_subset(search, total, feature, cut)
        return

    cdef Counter counter = whole[0]
    if total != search.total:
        prepare(kind, &counter, search, total)
    if problem.choice != BY_GAIN:
        scan.first, scan.last = problem.min_leaf, n - problem.min_leaf
        search_like_c45(kind, &counter, search, &scan, missing_weight, cut)
    elif problem.random_cuts:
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


cdef inline void limit_cuts(Kind* kind, Search* search, Scan* scan, Py_ssize_t n, double other_weight) noexcept nogil:
    """Set the range of legal cuts, given that of `n` rows, those beyond the scan's go together to one side."""
    cdef const Problem* problem = &search.problem
    if scan.missing_left:
        scan.first, scan.last = max(1, problem.min_leaf - (n - scan.n)), scan.n - problem.min_leaf
        narrow_by_weight(problem, scan, other_weight, 0, problem.min_leaf_weight)
    else:
        scan.first, scan.last = problem.min_leaf, min(scan.n, n - problem.min_leaf)
        narrow_by_weight(problem, scan, 0, other_weight, problem.min_leaf_weight)
    if Kind is Absolute:
        if scan.first <= scan.last:
            cost_cuts(search, scan.entries, scan.n if scan.missing_left else 0)


cdef inline double draw_threshold(Search* search, Py_ssize_t feature, double low, double high) noexcept nogil:
    cdef double share = draw_share(search.seed, feature), drawn = low * (1 - share) + high * share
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


cdef inline Py_ssize_t draw_cut(Search* search, const Scan* scan, Py_ssize_t feature) noexcept nogil:
    cdef double low = value_of(scan.column, scan.entries[0]), high = value_of(scan.column, scan.entries[scan.n - 1])
    return count_up_to(scan, draw_threshold(search, feature, low, high), False)


cdef inline void search_at_random(
    Kind* kind, const Counter* counter, Search* search, Scan* scan, Py_ssize_t feature, double missing_weight, Cut* cut
) noexcept nogil:
    """One threshold, uniform between the least and the greatest value, with the gaps on a random side."""
    cdef Py_ssize_t position = draw_cut(search, scan, feature)
    scan.missing_left = position < scan.n < search.n and draw_below(mix(search.seed, feature), 1, 2)
    limit_cuts(kind, search, scan, search.n, missing_weight)
    try_cut(kind, counter, search, scan, position, cut)


cdef inline void search_tails(
    Kind* kind, const Counter* counter, Search* search, Gatherer gatherer, Py_ssize_t feature, Cut* cut
) noexcept nogil:
    """The best gain on a sparse column that has zeros and no gaps here, without listing the zeros.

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
    if problem.random_cuts:
        threshold = draw_threshold(
            search, feature, value_of(column, gatherer.tails[0][0]), value_of(column, gatherer.tails[1][0])
        )
    for side in range(2):
        n = gatherer.n_tail[side]
        if n == 0 or (problem.random_cuts and side != (threshold >= 0)):
            continue
        scan = Scan(column, gatherer.tails[side], n, 0, 0, 0, False, direction_of(problem, feature) * (1 - 2 * side))
        others = counter.weight
        for i in range(n if problem.min_leaf_weight > 0 else 0):
            others -= row_weight(problem, scan.entries[i])
        limit_cuts(kind, search, &scan, search.n, others)
        if problem.random_cuts:
            try_cut(kind, counter, search, &scan, count_up_to(&scan, threshold, side), cut)
        else:
            sum_blocks(kind, search, &scan)
            scan_cuts(kind, counter, search, &scan, cut)


cdef inline void search_like_c45(
    Kind* kind, const Counter* counter, Search* search, Scan* scan, double missing_weight, Cut* cut
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef double tenth = min(25.0, 0.1 * counter.weight / problem.n_declared_classes)
    narrow_by_weight(problem, scan, 0, 0, max(problem.min_leaf_weight, tenth - C45_MARGIN))
    cdef Py_ssize_t n_cuts = count_cuts(scan)
    if n_cuts == 0:
        return
    cut.floor = cut.charge = log(n_cuts)
    sum_blocks(kind, search, scan)
    scan_cuts(kind, counter, search, scan, cut)

    cdef Cut first = new_cut(below(cut.gain - search.tolerance), True)
    if cut.found and cut.runner_up > first.floor:
        scan_cuts(kind, counter, search, scan, &first)
        if first.found:
            cut.gain, cut.position, cut.left_weight = first.gain, first.position, first.left_weight
    cut.gain -= cut.charge
    cut.found = cut.found and cut.gain > search.tolerance
    if cut.found:
        cut.split_info = (
            xlogx(problem, counter.weight + missing_weight) - xlogx(problem, missing_weight)
            - xlogx(problem, cut.left_weight) - xlogx(problem, counter.weight - cut.left_weight)
        )
