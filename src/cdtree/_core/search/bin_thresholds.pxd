"""The best threshold on a numeric column, from its histogram.

The cuts, their order and the limits are those of a sorted list. A cheap upper bound screens each cut, so only one that
may be a record is scored. Squared error and two classes need one number for that: the left side's summed deviation d
from the mean, with gain <= scale * d^2 / (left weight * right weight).
"""

from libc.stdint cimport int32_t

from cdtree._core.base.hints cimport unlikely
from cdtree._core.base.settings cimport BY_GAIN, LEARN
from cdtree._core.criteria.criterion cimport Criterion
from cdtree._core.criteria.impurity cimport score, split_score, weight_of
from cdtree._core.search.c45 cimport charge_for_cuts, has_earlier_tie, least_side, settle_cut
from cdtree._core.search.histogram cimport Histogram, bin_weight, code_of
from cdtree._core.search.search cimport Cut, Search, keeps_order, offer


cdef struct Parent:
    # The rows being divided.
    const double* total
    double weight, score
    double least_weight  # of a side
    double scale
    double residuals[2]  # what each of two stats adds to d
    double* factors  # for more classes: what each one's squares are multiplied by


cdef struct Extra:
    # What one side has besides the bins: the rows with missing values, or nothing.
    double weight
    Py_ssize_t n_rows


cdef struct BinScan:
    const Histogram* bins
    Py_ssize_t first, last  # the range of the last bin on the left, inclusive
    bint missing_left
    int direction  # of the column, or 0


cdef inline Parent describe_parent(
    const Search* search, const double* total, double least_weight, double* factors
) noexcept nogil:
    """Entropy's gain never passes Pearson's chi-squared, which is Gini's with a factor on each class."""
    cdef const Criterion* criterion = search.criterion
    cdef Parent parent
    cdef double weight = weight_of(criterion, total)
    cdef int k
    parent.total, parent.weight, parent.least_weight, parent.factors = total, weight, least_weight, factors
    parent.score, parent.residuals[0] = score(criterion, total), -total[1] / weight
    parent.scale, parent.residuals[1] = weight, 1
    if criterion.n_classes == 2:
        parent.scale, parent.residuals[1] = 2 * weight, total[0] / weight
        if criterion.entropy and total[0] * total[1] > 0:
            parent.scale = weight / total[0] * weight / total[1] * weight
    for k in range(criterion.n_classes if criterion.n_classes > 2 else 0):
        factors[k] = 1 if not criterion.entropy else weight / total[k] if total[k] > 0 else 0
    return parent


cdef inline bint is_large_enough(const Search* search, const Histogram* bins, Extra side, double least) noexcept nogil:
    return side.weight > 0 and side.weight >= least and (bins.n_rows == NULL or side.n_rows >= search.settings.min_leaf)


cdef inline void limit_bins(const Search* search, BinScan* scan, Extra left, Extra right, double least) noexcept nogil:
    """Set the range of legal cuts."""
    cdef const Histogram* bins = scan.bins
    cdef Py_ssize_t first = 0, last = bins.n - 1
    cdef double weight
    while last >= 0 and not is_large_enough(search, bins, right, least):
        right.weight += bin_weight(search.criterion, bins, last)
        right.n_rows += 0 if bins.n_rows == NULL else bins.n_rows[last]
        last -= 1
    while first <= last:
        weight = bin_weight(search.criterion, bins, first)
        left.weight += weight
        left.n_rows += 0 if bins.n_rows == NULL else bins.n_rows[first]
        if weight > 0 and is_large_enough(search, bins, left, least):
            break
        first += 1
    scan.first, scan.last = first, last


cdef inline bint offer_bin(
    Search* search, const Parent* parent, const BinScan* scan, Py_ssize_t b, double weight, double gain, Cut* cut
) noexcept nogil:
    """`search.left` has the stats on the left, which weigh `weight`."""
    cdef double l2 = search.criterion.l2, left = search.left[1], right = parent.total[1] - left
    if scan.direction and not keeps_order(
        search, left / (weight + l2), right / (parent.weight - weight + l2), scan.direction
    ):
        return False
    if not offer(cut, gain):
        return False
    cut.position, cut.left_weight, cut.missing_left = b + 1, weight, scan.missing_left
    return True


cdef inline void scan_two_stats(Search* search, const Parent* parent, const BinScan* scan, Cut* cut) noexcept nogil:
    cdef const Criterion* criterion = search.criterion
    cdef const double* stats = scan.bins.stats
    cdef const double* before = search.missing if scan.missing_left else search.nothing
    cdef double first = before[0], second = before[1], second_weighs = criterion.n_classes != 0
    cdef double first_residual = parent.residuals[0], second_residual = parent.residuals[1], weight = parent.weight
    cdef double left, deviation, gain, bar = cut.floor / parent.scale
    cdef Py_ssize_t b
    for b in range(scan.last + 1):
        first += stats[2 * b]
        second += stats[2 * b + 1]
        left, deviation = first + second_weighs * second, first * first_residual + second * second_residual
        if unlikely(deviation * deviation > bar * left * (weight - left)):
            if b < scan.first or not stats[2 * b] + second_weighs * stats[2 * b + 1] > 0:
                continue
            search.left[0], search.left[1] = first, second
            if criterion.entropy or criterion.l2:
                gain = split_score(criterion, search.left, parent.total, search.right) - parent.score
            else:
                gain = parent.scale * deviation * deviation / (left * (weight - left)) if weight > left else 0
            if offer_bin(search, parent, scan, b, left, gain, cut):
                bar = cut.floor / parent.scale


cdef inline void scan_classes(Search* search, const Parent* parent, const BinScan* scan, Cut* cut) noexcept nogil:
    cdef const Criterion* criterion = search.criterion
    cdef const double* before = search.missing if scan.missing_left else search.nothing
    cdef const double* stats = scan.bins.stats
    cdef double* left = search.left
    cdef double added, weight = weight_of(criterion, before), left_squares, right_squares, right, gain
    cdef double base = (parent.weight if criterion.entropy else parent.score) - 1e-9 * parent.weight
    cdef Py_ssize_t b, k, n_classes = criterion.n_classes
    for k in range(n_classes):
        left[k] = before[k]
    for b in range(scan.last + 1):
        added = left_squares = right_squares = 0
        for k in range(n_classes):
            added += stats[k]
            left[k] += stats[k]
            right = parent.total[k] - left[k]
            left_squares += parent.factors[k] * left[k] * left[k]
            right_squares += parent.factors[k] * right * right
        stats += n_classes
        weight += added
        right = parent.weight - weight
        if unlikely(left_squares * right + right_squares * weight >= (cut.floor + base) * weight * right):
            if b >= scan.first and added > 0:
                gain = split_score(criterion, left, parent.total, search.right) - parent.score
                offer_bin(search, parent, scan, b, weight, gain, cut)


cdef inline void scan_bins(Search* search, const Parent* parent, const BinScan* scan, Cut* cut) noexcept nogil:
    if scan.first > scan.last:
        return
    if search.criterion.n_classes > 2:
        scan_classes(search, parent, scan, cut)
    else:
        scan_two_stats(search, parent, scan, cut)


cdef inline bint best_threshold(
    Search* search, const Parent* parent, const Histogram* bins, Extra missing, int direction, Cut* cut
) noexcept nogil:
    """`bins` has the known rows, and `search.missing` the stats of the others, which are among the parent's rows only
    under the policy LEARN. Returns False if there may be no legal cut."""
    cdef Extra nothing = Extra(0, 0)
    cdef BinScan scan = BinScan(bins, 0, 0, False, direction)
    cdef Py_ssize_t b, n_cuts = 0
    if search.settings.choice != BY_GAIN:
        limit_bins(search, &scan, nothing, nothing, least_side(search, parent.weight))
        for b in range(scan.first, scan.last + 1):
            n_cuts += bin_weight(search.criterion, bins, b) > 0
        if n_cuts == 0:
            return False
        charge_for_cuts(cut, n_cuts)
        scan_bins(search, parent, &scan, cut)
        if has_earlier_tie(search, cut):
            scan_bins(search, parent, &scan, cut)
        settle_cut(search, cut, parent.weight, missing.weight)
    elif search.settings.missing == LEARN and missing.weight > 0:
        # With the missing rows on the right, the cut after the last bin sets them apart.
        limit_bins(search, &scan, nothing, missing, parent.least_weight)
        scan_bins(search, parent, &scan, cut)
        scan.missing_left = True
        limit_bins(search, &scan, missing, nothing, parent.least_weight)
        scan_bins(search, parent, &scan, cut)
    else:
        limit_bins(search, &scan, nothing, nothing, parent.least_weight)
        scan_bins(search, parent, &scan, cut)
    if cut.found:
        b, cut.has_missing = cut.position, missing.weight > 0
        while b < bins.n and not bin_weight(search.criterion, bins, b) > 0:
            b += 1
        cut.below, cut.above = code_of(bins, cut.position - 1), code_of(bins, b) if b < bins.n else <int32_t>-1
    return scan.first <= scan.last
