"""Sums entries up into the stats of their rows."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t

from cdtree._core.base.nodes cimport Node
from cdtree._core.base.settings cimport POISSON
from cdtree._core.criteria.impurity cimport class_impurity, clear, half_deviance, weight_of
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem

cdef extern from *:
    """
    static const uint64_t BYTE_ONES[8] = {
        1, 1ULL << 8, 1ULL << 16, 1ULL << 24, 1ULL << 32, 1ULL << 40, 1ULL << 48, 1ULL << 56,
    };
    static const double ONE_HOT[4] = {1, 0, 0, 1};
    """
    const double ONE_HOT[4]
    const uint64_t BYTE_ONES[8]


cdef inline void tally_two(const Entry* entries, Py_ssize_t n, const double* before, double* after) noexcept nogil:
    cdef uint32_t ones = 0
    cdef Py_ssize_t i, q = n >> 4 << 2
    for i in range(q):  # four at once, so that the vector additions need not wait for each other
        ones += (entries[i] >> 31) + (entries[q + i] >> 31) + (entries[2 * q + i] >> 31) + (entries[3 * q + i] >> 31)
    for i in range(4 * q, n):
        ones += entries[i] >> 31
    after[0] = before[0] + (n - ones)
    after[1] = before[1] + ones


cdef inline void tally_few(const Problem* problem, const Entry* entries, Py_ssize_t n, double* stats) noexcept nogil:
    """Up to eight classes count in the bytes of one register, which no store has to wait for."""
    cdef Py_ssize_t i, chunk
    cdef uint64_t packed
    cdef int k, shift = problem.layout.label_shift
    while n > 0:
        chunk = min(n, 255)
        packed = 0
        for i in range(chunk):
            packed += BYTE_ONES[entries[i] >> shift]
        for k in range(problem.criterion.n_classes):
            stats[k] += <int32_t>(packed >> 8 * k & 255)
        entries += chunk
        n -= chunk


cdef inline void tally_targets(
    const Problem* problem, double mean, const Entry* entries, Py_ssize_t n, const double* before, double* after
) noexcept nogil:
    cdef const double* targets = problem.targets
    cdef uint32_t row, row_mask = problem.layout.row_mask
    cdef double a, b, weight = 0, total = 0, size = 0
    cdef Py_ssize_t i
    if problem.weights == NULL:
        weight = n
        for i in range(0, n - 1, 2):  # in pairs, to halve the chain of dependent additions
            a = targets[entries[i] & row_mask] - mean
            b = targets[entries[i + 1] & row_mask] - mean
            total += a + b
            size += fabs(a) + fabs(b)
        if n & 1:
            a = targets[entries[n - 1] & row_mask] - mean
            total += a
            size += fabs(a)
    else:
        for i in range(n):
            row = entries[i] & row_mask
            a = problem.weights[row] * (targets[row] - mean)
            weight += problem.weights[row]
            total += a
            size += fabs(a)
    after[0] = before[0] + weight
    after[1] = before[1] + total
    after[2] = before[2] + size


cdef inline void tally_two_weighted(
    const Problem* problem, const Entry* entries, Py_ssize_t n, const double* before, double* after
) noexcept nogil:
    cdef const double* weights = problem.weights
    cdef uint32_t row_mask = problem.layout.row_mask
    cdef double a, b, zeros = 0, ones = 0
    cdef const double* first
    cdef const double* second
    cdef Py_ssize_t i
    for i in range(0, n, 2):  # in pairs, to halve the chain of dependent additions
        a, first = weights[entries[i] & row_mask], ONE_HOT + 2 * (entries[i] >> 31)
        if i + 1 == n:
            zeros, ones = zeros + a * first[0], ones + a * first[1]
            break
        b, second = weights[entries[i + 1] & row_mask], ONE_HOT + 2 * (entries[i + 1] >> 31)
        zeros += a * first[0] + b * second[0]
        ones += a * first[1] + b * second[1]
    after[0] = before[0] + zeros
    after[1] = before[1] + ones


cdef inline int32_t label_of(const Problem* problem, Entry entry) noexcept nogil:
    if problem.layout.label_shift:
        return entry >> problem.layout.label_shift
    return problem.labels[entry & problem.layout.row_mask]


cdef inline double row_weight(const Problem* problem, Entry entry) noexcept nogil:
    return 1 if problem.weights == NULL else problem.weights[entry & problem.layout.row_mask]


cdef inline void tally_row(const Problem* problem, Entry entry, double weight, double* stats) noexcept nogil:
    """Add one row, whatever the task."""
    cdef Py_ssize_t k, m = problem.criterion.n_outputs, at = (entry & problem.layout.row_mask) * m
    if problem.criterion.n_classes and m == 1:
        stats[label_of(problem, entry)] += weight
    elif problem.criterion.n_classes:
        for k in range(m):
            stats[problem.labels[at + k]] += weight
    else:
        stats[0] += weight
        for k in range(m):
            stats[1 + k] += weight * (problem.targets[at + k] - problem.criterion.means[k])
        for k in range(m if problem.criterion.loss == POISSON else 0):
            stats[1 + m + k] += problem.targets[at + k] > 0


cdef inline void tally(
    const Problem* problem, double mean, const Entry* entries, Py_ssize_t n, const double* before, double* after
) noexcept nogil:
    """after = before + the stats of the entries. The two may be the same."""
    cdef Py_ssize_t i
    if problem.criterion.is_plain_regression:
        tally_targets(problem, mean, entries, n, before, after)
    elif problem.criterion.n_first_classes == 2 == problem.criterion.n_classes and problem.weights == NULL:
        tally_two(entries, n, before, after)
    elif problem.criterion.n_first_classes == 2 == problem.criterion.n_classes:
        tally_two_weighted(problem, entries, n, before, after)
    else:
        for i in range(problem.criterion.n_stats):
            after[i] = before[i]
        if not problem.layout.label_shift:
            for i in range(n):
                tally_row(problem, entries[i], row_weight(problem, entries[i]), after)
        elif problem.weights == NULL and problem.criterion.n_classes <= 8:
            tally_few(problem, entries, n, after)
        else:
            for i in range(n):
                after[entries[i] >> problem.layout.label_shift] += row_weight(problem, entries[i])


cdef inline bint summarise(const Problem* problem, const Entry* rows, Py_ssize_t n, Node* node) noexcept nogil:
    """Set a node's value, weight and impurity from its rows, and return whether their targets differ."""
    cdef int k, n_present = 0
    if problem.criterion.n_classes == 0:
        node.impurity = 0
        for k in range(problem.criterion.n_outputs):
            n_present += summarise_targets(problem, k, rows, n, node)
        return n_present > 0
    clear(&problem.criterion, node.value)
    tally(problem, 0, rows, n, node.value, node.value)
    return summarise_classes(problem, node)


cdef inline bint summarise_classes(const Problem* problem, Node* node) noexcept nogil:
    """`summarise`, once the node's value holds each class's weight."""
    cdef int k, n_present = 0
    node.weight = weight_of(&problem.criterion, node.value)
    node.impurity = class_impurity(node.value, problem.criterion.n_classes, node.weight, problem.criterion.entropy)
    for k in range(problem.criterion.n_classes):
        n_present += node.value[k] > 0
    return n_present > problem.criterion.n_outputs


cdef inline bint summarise_quickly(
    const Problem* problem, const Entry* rows, Py_ssize_t n, Node* node, double* excess
) noexcept nogil:
    """`summarise` for squared error, in one pass. Returns False, with nothing set, where that would lose precision.

    `excess` gets the sum of the targets less their mean, which only rounding keeps from 0.
    """
    cdef const double* targets = problem.targets
    cdef const double* weights = problem.weights
    cdef uint32_t row_mask = problem.layout.row_mask
    cdef double first = targets[rows[0] & row_mask], weight = n, total = 0, squares = 0
    cdef double a, b, a_weight, b_weight
    cdef Py_ssize_t i
    # In pairs, to halve the chain of dependent additions. The first row adds only its weight, so it can be left out.
    if weights == NULL:
        for i in range(n & 1, n, 2):
            a, b = targets[rows[i] & row_mask] - first, targets[rows[i + 1] & row_mask] - first
            total += a + b
            squares += a * a + b * b
    else:
        weight = weights[rows[0] & row_mask] * (n & 1)
        for i in range(n & 1, n, 2):
            a, b = targets[rows[i] & row_mask] - first, targets[rows[i + 1] & row_mask] - first
            a_weight, b_weight = weights[rows[i] & row_mask], weights[rows[i + 1] & row_mask]
            weight += a_weight + b_weight
            total += a_weight * a + b_weight * b
            squares += a_weight * a * a + b_weight * b * b
    cdef double shift = total / weight, impurity = squares - total * shift
    if n > 1 and not impurity > 0.01 * squares:
        return False
    node.value[0], node.weight, node.impurity = first + shift, weight, impurity
    excess[0] = total - weight * (node.value[0] - first)
    return True


cdef inline bint summarise_targets(
    const Problem* problem, int output, const Entry* rows, Py_ssize_t n, Node* node
) noexcept nogil:
    """Sums are taken about the first target, then about the mean, so that a large common offset costs no
    precision, and equal targets give exactly their value."""
    cdef uint32_t row_mask = problem.layout.row_mask
    cdef const double* targets = problem.targets + output
    cdef Py_ssize_t i, m = problem.criterion.n_outputs
    cdef double first = targets[(rows[0] & row_mask) * m]
    cdef double weight, offset, mean, total_weight = 0, total = 0, losses = 0
    cdef bint is_mixed = False
    for i in range(n):
        weight = row_weight(problem, rows[i])
        offset = targets[(rows[i] & row_mask) * m] - first
        is_mixed |= offset != 0
        total_weight += weight
        total += weight * offset
    mean = first + total / total_weight
    if problem.criterion.loss == POISSON and is_mixed:
        total = 0
        for i in range(n):  # a tiny mean is lost beside the first target
            total += row_weight(problem, rows[i]) * targets[(rows[i] & row_mask) * m]
        mean = total / total_weight
        for i in range(n):
            losses += row_weight(problem, rows[i]) * half_deviance(targets[(rows[i] & row_mask) * m], mean)
    elif is_mixed:
        for i in range(n):
            offset = targets[(rows[i] & row_mask) * m] - mean
            losses += row_weight(problem, rows[i]) * offset * offset
    node.value[output], node.weight = mean, total_weight
    node.impurity += losses
    return is_mixed


cdef inline bint add_merged(const Problem* problem, const Entry* rows, Py_ssize_t n, Node* node) noexcept nogil:
    """Complete the summary of rows that each stand for several. Return whether those of any one differ in target."""
    cdef Py_ssize_t i
    cdef int32_t n_rows = 0
    cdef double errors = 0
    for i in range(n):
        n_rows += problem.merged_rows[rows[i] & problem.layout.row_mask]
        errors += 0 if problem.merged_errors == NULL else problem.merged_errors[rows[i] & problem.layout.row_mask]
    node.n_rows = n_rows
    node.impurity += errors
    return errors > 0
