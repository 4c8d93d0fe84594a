"""Gini, entropy, squared error and Poisson deviance of a set of rows, from its stats (see criterion.pxd).

A set's *score* is its impurity negated, up to a term that is the same before and after a split:
gain = sum of the branches' scores - the score of the whole. With several outputs, each is a sum over them.
"""

from libc.math cimport INFINITY, log, log1p

from cdtree._core.base.settings cimport POISSON
from cdtree._core.criteria.criterion cimport Criterion


cdef inline double xlogx(const Criterion* criterion, double x) noexcept nogil:
    if criterion.xlogx != NULL:
        return criterion.xlogx[<Py_ssize_t>x]
    return x * log(x) if x > 0 else 0


cdef inline double weight_of(const Criterion* criterion, const double* stats) noexcept nogil:
    cdef double weight = stats[0]
    cdef int k
    for k in range(1, criterion.n_first_classes):
        weight += stats[k]
    return weight


cdef inline double score(const Criterion* criterion, const double* stats) noexcept nogil:
    cdef double weight = weight_of(criterion, stats), total = 0
    cdef int k
    if not weight > 0:
        return 0
    if criterion.is_plain_regression:
        return stats[1] * stats[1] / (weight + criterion.l2)
    if criterion.n_classes == 0:
        return score_targets(criterion, stats)
    if criterion.entropy:
        for k in range(criterion.n_classes):
            total += xlogx(criterion, stats[k])
        return total - criterion.n_outputs * xlogx(criterion, weight)
    for k in range(criterion.n_classes):
        total += stats[k] * stats[k]
    return total / weight


cdef inline double score_targets(const Criterion* criterion, const double* stats) noexcept nogil:
    """A Poisson leaf must not predict 0, unless its parent does."""
    cdef double expected, total = 0
    cdef int k
    for k in range(1, criterion.n_outputs + 1):
        expected = stats[0] * criterion.means[k - 1]
        if criterion.loss != POISSON:
            total += stats[k] * stats[k] / stats[0]
        elif expected > 0 and stats[criterion.n_outputs + k] == 0:
            return -INFINITY
        elif expected > 0 and stats[k] / expected > -1:
            total += (expected + stats[k]) * log1p(stats[k] / expected)
    return total


cdef inline double class_impurity(const double* counts, int n_classes, double weight, bint entropy) noexcept nogil:
    """Summed term by term, because `score` loses the small impurity of a large, nearly pure node."""
    cdef double total = 0
    cdef int k
    for k in range(n_classes):
        if 0 < counts[k] < weight:
            total += counts[k] * (log(weight / counts[k]) if entropy else (weight - counts[k]) / weight)
    return total


cdef inline void clear(const Criterion* criterion, double* stats) noexcept nogil:
    cdef int k
    for k in range(criterion.n_stats):
        stats[k] = 0


cdef inline void add(const Criterion* criterion, const double* a, const double* b, double* out) noexcept nogil:
    cdef int k
    for k in range(criterion.n_stats):
        out[k] = a[k] + b[k]


cdef inline void subtract(const Criterion* criterion, const double* a, const double* b, double* out) noexcept nogil:
    cdef int k
    for k in range(criterion.n_stats):
        out[k] = a[k] - b[k]
    for k in range(criterion.n_classes):
        out[k] = max(out[k], 0.0)  # rounding must not leave a negative weight


cdef inline double gini_score(double a, double b) noexcept nogil:
    return (a * a + b * b) / (a + b) if a + b > 0 else 0


cdef inline double split_score(
    const Criterion* criterion, const double* left, const double* total, double* right
) noexcept nogil:
    """The score of `left` plus that of the rest of `total`. `right` is scratch space."""
    cdef const double* table = criterion.xlogx
    cdef Py_ssize_t a, b, c, d
    if criterion.n_classes == 2 and criterion.entropy and table != NULL:
        a, b = <Py_ssize_t>left[0], <Py_ssize_t>left[1]
        c, d = <Py_ssize_t>total[0] - a, <Py_ssize_t>total[1] - b
        return (table[a] + table[b] - table[a + b]) + (table[c] + table[d] - table[c + d])
    if criterion.n_classes == 2 and not criterion.entropy:
        return gini_score(left[0], left[1]) + gini_score(max(total[0] - left[0], 0.0), max(total[1] - left[1], 0.0))
    subtract(criterion, total, left, right)
    return score(criterion, left) + score(criterion, right)


cdef inline double half_deviance(double target, double mean) noexcept nogil:
    cdef double excess = (target - mean) / mean
    return max(target * log1p(excess) - (target - mean), 0.0) if excess > -1 else mean
