"""How much a test tells about the class, from a table of class counts with a row for each branch."""

from libc.math cimport cbrt, erfc, sqrt
from libc.string cimport memset

from cdtree._core.base.settings cimport SQUARED
from cdtree._core.criteria.criterion cimport Criterion, new_criterion
from cdtree._core.criteria.impurity cimport add, clear, score, split_score, xlogx
from cdtree._core.id4.intervals cimport total_of
from cdtree._core.id4.sparse_counts cimport Count, SparseCounts


cdef enum:
    FEW_BRANCHES = 4


cdef struct Relevance:
    double weight
    double gain  # nats per unit of weight, less what a table of this size gains by chance
    double merit  # the gain, with a charge for spreading the rows over many branches
    double statistic, freedom  # chi-squared
    int n_branches  # that have any weight
    double n_chances  # how many tests it counts as, when judging its p-value


cdef struct IntervalCut:
    int n_left  # intervals; 0 if there is no cut
    int missing_side
    int n_tried


cdef inline bint exceeds(double a, double b) noexcept nogil:
    """By more than rounding."""
    return a > b * (1 + 1e-9)


cdef inline double p_value(Relevance found) noexcept nogil:
    """Exact for one degree of freedom, and otherwise Wilson and Hilferty's approximation."""
    if found.freedom <= 1:
        return erfc(sqrt(found.statistic / 2))
    cdef double variance = 2 / (9 * found.freedom)
    return erfc((cbrt(found.statistic / found.freedom) - 1 + variance) / sqrt(2 * variance)) / 2


cdef inline Relevance measure(
    const double* table, int n_rows, const SparseCounts* further, double* level_weights, int n_classes, double* total,
    bint skips_weak,
) noexcept nogil:
    """`total` is room for two rows. With `skips_weak`, a table whose p-value is plainly over 0.1 gains nothing.

    `further`, unless NULL, has more rows of the table. `level_weights` is then a zero for each level, and is left so.

    The statistic is the lesser of Pearson's, which one rare row can inflate, and the likelihood ratio's, which many
    small branches inflate.
    """
    cdef Criterion criterion = new_criterion(n_classes, 1, True, SQUARED)
    cdef Relevance found = Relevance(0, 0, 0, 0, 0, 0, 1)
    cdef double weight, column, squares, freedom, gain = 0, pearson = 0
    cdef const double* row
    cdef const Count* count
    cdef int i, k, n_present = 0, n_further = 0 if further == NULL else further.n
    for k in range(n_classes):
        column = 0
        for i in range(n_rows):
            column += table[i * n_classes + k]
        total[k] = column
    for i in range(n_further):
        total[further.cells[i].label] += further.cells[i].weight
    for k in range(n_classes):
        total[n_classes + k] = 1 / total[k] if total[k] > 0 else 0
        n_present += total[k] > 0
        found.weight += total[k]
    if n_present < 2:
        return found
    for i in range(n_rows):
        row, weight, squares = table + i * n_classes, 0, 0
        for k in range(n_classes):
            weight += row[k]
            squares += row[k] * (row[k] * total[n_classes + k])
        if weight > 0:
            found.n_branches += 1
            pearson += squares / weight
    for i in range(n_further):
        found.n_branches += level_weights[further.cells[i].level] == 0
        level_weights[further.cells[i].level] += further.cells[i].weight
    for i in range(n_further):
        count = further.cells + i
        pearson += count.weight * (count.weight * total[n_classes + count.label]) / level_weights[count.level]
    pearson, freedom = (pearson - 1) * found.weight, (found.n_branches - 1.0) * (n_present - 1)
    # Most tables are within one deviation of chance, and need no logarithms.
    cdef bint is_weak = found.n_branches < 2 or (skips_weak and pearson < freedom + sqrt(2 * freedom))
    for i in range(n_further):
        count = further.cells + i
        if not is_weak:
            gain += xlogx(&criterion, count.weight) - xlogx(&criterion, level_weights[count.level])
        level_weights[count.level] = 0
    if is_weak:
        return found
    for i in range(n_rows):
        gain += score(&criterion, table + i * n_classes)
    gain -= score(&criterion, total)
    found.gain = max(gain - freedom / 2, 0.0) / found.weight
    found.n_chances = max(found.n_branches / <double>FEW_BRANCHES, 1.0)  # or one chance split would breed more
    found.merit = found.gain / sqrt(found.n_chances)
    found.statistic, found.freedom = max(min(2 * gain, pearson), 0.0), freedom
    return found


cdef inline IntervalCut best_cut(
    const double* table, int n_intervals, int n_classes, double* sides, double* scratch
) noexcept nogil:
    """The cut with the least Gini impurity, which needs no logarithms. `sides` gets its two rows of counts.

    The table's first row is the missing values, which are tried on each side and alone. `scratch` has room for four
    rows.
    """
    if n_classes == 2:  # a constant lets the compiler unroll the loops
        return search_cuts(table, n_intervals, 2, sides, scratch)
    return search_cuts(table, n_intervals, n_classes, sides, scratch)


cdef inline IntervalCut search_cuts(
    const double* table, int n_intervals, int n_classes, double* sides, double* scratch
) noexcept nogil:
    cdef Criterion criterion = new_criterion(n_classes, 1, False, SQUARED)
    cdef double* total = scratch
    cdef double* left = scratch + n_classes
    cdef double* with_missing = scratch + 2 * n_classes
    cdef double* right = scratch + 3 * n_classes
    cdef bint has_missing = total_of(table, n_classes) > 0
    cdef IntervalCut cut = IntervalCut(0, 0, 0)
    cdef double found, best = 0
    cdef int i, side
    clear(&criterion, total)
    clear(&criterion, left)
    for i in range(n_intervals + 1):
        add(&criterion, total, table + i * n_classes, total)
    for i in range(1, n_intervals + has_missing):
        add(&criterion, left, table + i * n_classes, left)
        add(&criterion, left, table, with_missing)
        for side in range(0 if has_missing and i < n_intervals else 1, 2):
            cut.n_tried += 1
            found = split_score(&criterion, left if side else with_missing, total, right)
            if exceeds(found, best):
                best, cut.n_left, cut.missing_side = found, i, side
    memset(sides, 0, 2 * n_classes * sizeof(double))
    for i in range(n_intervals + 1):
        side = i > cut.n_left if i else cut.missing_side
        add(&criterion, sides + side * n_classes, table + i * n_classes, sides + side * n_classes)
    if not has_missing:
        cut.missing_side = total_of(sides + n_classes, n_classes) > total_of(sides, n_classes)
    return cut
