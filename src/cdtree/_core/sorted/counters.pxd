"""Impurity counters: the running state of a threshold scan, as rows move from the right side to the left.

The scan is written once, and compiled for each `Kind`. A kind is passed as a null pointer; only its type counts.

Squared error and two-class Gini need one number, the left side's summed deviation d from the mean:
gain = scale * d^2 / (left weight * right weight). `may_beat` cross-multiplies, so only a record divides.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from cdtree._core.base.settings cimport POISSON
from cdtree._core.criteria.impurity cimport score, split_score, subtract, weight_of, xlogx
from cdtree._core.search.search cimport keeps_order
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport ListSearch, Problem
from cdtree._core.sorted.tally cimport row_weight, tally_row

cdef struct TwoGini:
    char unused
cdef struct TwoGiniWeighted:
    char unused
cdef struct Squares:
    char unused
cdef struct SquaresWeighted:
    char unused
cdef struct ManyGini:
    char unused
cdef struct ManyEntropy:
    char unused
cdef struct ManyWeighted:  # running sums only screen the cuts, since they gather rounding errors
    char unused
cdef struct AnyClasses:  # weights and few classes, several outputs, or labels too wide for an entry
    char unused
cdef struct AnyTargets:  # Poisson, or several outputs
    char unused
cdef struct Absolute:  # the cost of every cut is worked out beforehand
    char unused

ctypedef fused Kind:
    TwoGini
    TwoGiniWeighted
    Squares
    SquaresWeighted
    ManyGini
    ManyEntropy
    ManyWeighted
    AnyClasses
    AnyTargets
    Absolute


cdef struct Counter:
    # Set by `prepare`, for the rows being divided.
    const double* total
    double weight
    double parent  # their score
    double scale
    double drift  # their mean, less the node's
    int64_t total_squares
    int32_t* class_totals
    double* inverse_shares  # for targets: each output's drift, then the factor on its squared deviation
    double* total_terms  # weighted: each class's x^2 or x ln x, then their sum
    double* residuals  # of a row of each of two classes

    # Set by `start` and `move`.
    double left_weight
    double deviation
    int64_t n_left
    int64_t left_squares  # sum over classes of left^2
    int64_t cross  # sum over classes of left * total
    double logs  # sum over classes of k ln k, on both sides
    double squares[2]  # weighted: sum over classes of left^2, and of right^2

    double bar  # the gain to beat, in the form that `may_beat` compares


cdef inline void prepare(Kind* kind, Counter* counter, ListSearch* search, const double* total) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef double mean
    cdef int k
    counter.total = total
    counter.weight = weight_of(&problem.criterion, total)
    counter.residuals = search.residuals + 2 * (total != search.node.total)
    counter.class_totals = search.class_totals + problem.criterion.n_classes * (total != search.node.total)
    if Kind is Squares or Kind is SquaresWeighted:
        counter.scale = counter.weight
        counter.drift = total[1] / counter.weight
    elif Kind is TwoGini or Kind is TwoGiniWeighted:
        counter.scale = 2 * counter.weight
        counter.residuals[0] = -total[1] / counter.weight
        counter.residuals[1] = total[0] / counter.weight
    elif Kind is Absolute:
        counter.parent = search.node.impurity
    elif Kind is AnyTargets:
        counter.parent, counter.inverse_shares = score(&problem.criterion, total), search.inverse_shares
        for k in range(problem.criterion.n_outputs):
            counter.inverse_shares[k] = total[1 + k] / counter.weight
            mean = problem.criterion.means[k] + counter.inverse_shares[k] if problem.criterion.loss == POISSON else 1
            counter.inverse_shares[problem.criterion.n_outputs + k] = counter.weight / mean if mean > 0 else 0
    else:
        counter.parent = score(&problem.criterion, total)
        if Kind is ManyWeighted:
            counter.total_terms = search.total_terms + (problem.criterion.n_classes + 1) * (total != search.node.total)
            counter.total_terms[problem.criterion.n_classes] = 0
            for k in range(problem.criterion.n_classes):
                counter.total_terms[k] = (
                    xlogx(&problem.criterion, total[k]) if problem.criterion.entropy else total[k] * total[k]
                )
                counter.total_terms[problem.criterion.n_classes] += counter.total_terms[k]
        if Kind is AnyClasses or Kind is ManyWeighted:
            counter.inverse_shares = search.inverse_shares + problem.criterion.n_classes * (total != search.node.total)
            for k in range(problem.criterion.n_classes):
                counter.inverse_shares[k] = counter.weight / total[k] if total[k] > 0 else 0
        else:
            counter.total_squares = 0
            for k in range(problem.criterion.n_classes):
                counter.class_totals[k] = <int32_t>total[k]
                counter.total_squares += <int64_t>total[k] * <int64_t>total[k]


cdef inline double deviation_of(Kind* kind, const Counter* counter, const double* left) noexcept nogil:
    if Kind is Squares or Kind is SquaresWeighted:
        return left[1] - counter.drift * left[0]
    else:
        return left[0] * counter.residuals[0] + left[1] * counter.residuals[1]


cdef inline void move_weight(Counter* counter, ListSearch* search, Py_ssize_t label, double weight) noexcept nogil:
    cdef double term, left = search.node.left[label], right = counter.total[label] - left
    search.node.left[label] = left + weight
    if search.problem.criterion.entropy:
        term = xlogx(search.node.criterion, left + weight) + xlogx(search.node.criterion, right - weight)
        counter.logs += term - search.terms[label]
        search.terms[label] = term
    else:
        counter.squares[0] += weight * (2 * left + weight)
        counter.squares[1] -= weight * (2 * right - weight)


cdef inline void start(
    Kind* kind, Counter* counter, ListSearch* search, const double* left, Py_ssize_t n_left
) noexcept nogil:
    """Begin with the `n_left` rows that `left` sums up on the left side."""
    cdef const Problem* problem = &search.problem
    cdef int32_t* counts = search.counts
    cdef int64_t count
    cdef int k
    if Kind is Squares or Kind is SquaresWeighted:
        counter.left_weight = left[0]
        counter.deviation = deviation_of(kind, counter, left)
    elif Kind is TwoGini or Kind is TwoGiniWeighted:
        counter.left_weight = left[0] + left[1]
        counter.deviation = deviation_of(kind, counter, left)
    elif Kind is Absolute:
        counter.left_weight, counter.n_left = 0, n_left
    elif Kind is ManyWeighted:
        memset(search.node.left, 0, problem.criterion.n_classes * sizeof(double))
        if problem.criterion.entropy:
            memcpy(search.terms, counter.total_terms, problem.criterion.n_classes * sizeof(double))
        counter.left_weight = counter.squares[0] = 0
        counter.logs = counter.squares[1] = counter.total_terms[problem.criterion.n_classes]
        for k in range(problem.criterion.n_classes if n_left else 0):
            if left[k] > 0:
                counter.left_weight += left[k]
                move_weight(counter, search, k, left[k])
    elif Kind is AnyClasses or Kind is AnyTargets:
        counter.left_weight = weight_of(&problem.criterion, left)
        for k in range(problem.criterion.n_stats):
            search.node.left[k] = left[k]
    else:
        counter.n_left = counter.left_squares = counter.cross = 0
        counter.logs = 0
        for k in range(problem.criterion.n_classes):
            count = <int64_t>left[k]
            counts[k] = <int32_t>count
            counter.n_left += count
            if Kind is ManyGini:
                counter.left_squares += count * count
                counter.cross += count * counter.class_totals[k]
            else:
                counter.logs += (
                    problem.criterion.xlogx[count] + problem.criterion.xlogx[counter.class_totals[k] - count]
                )
        counter.left_weight = counter.n_left


cdef inline void move(Kind* kind, Counter* counter, ListSearch* search, Entry entry) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef uint32_t row = entry & problem.layout.row_mask
    cdef double weight = 1
    cdef Py_ssize_t label
    cdef int64_t left, right
    cdef const double* table
    if Kind is TwoGiniWeighted or Kind is SquaresWeighted or Kind is ManyWeighted:
        weight = problem.weights[row]
    elif Kind is AnyClasses or Kind is AnyTargets:
        weight = row_weight(problem, entry)
    counter.left_weight += weight

    if Kind is Squares or Kind is SquaresWeighted:
        counter.deviation += weight * (problem.targets[row] - search.node.mean - counter.drift)
    elif Kind is TwoGini or Kind is TwoGiniWeighted:
        counter.deviation += weight * counter.residuals[entry >> 31]
    elif Kind is AnyClasses or Kind is AnyTargets:
        tally_row(problem, entry, weight, search.node.left)
    elif Kind is ManyWeighted:
        move_weight(counter, search, entry >> problem.layout.label_shift, weight)
    elif Kind is Absolute:
        counter.n_left += 1
    else:
        label = entry >> problem.layout.label_shift
        left = search.counts[label]
        search.counts[label] = <int32_t>left + 1
        if Kind is ManyGini:
            counter.left_squares += 2 * left + 1
            counter.cross += counter.class_totals[label]
        else:
            right = counter.class_totals[label] - left
            counter.n_left += 1
            table = problem.criterion.xlogx
            counter.logs += (table[left + 1] - table[left]) - (table[right] - table[right - 1])


cdef inline void set_floor(Kind* kind, Counter* counter, double floor) noexcept nogil:
    if Kind is ManyGini:
        counter.bar = floor + counter.parent
    elif Kind is ManyWeighted:
        counter.bar = floor + counter.parent - 1e-9 * counter.weight
    elif Kind is ManyEntropy or Kind is AnyClasses or Kind is AnyTargets or Kind is Absolute:
        counter.bar = floor
    else:
        counter.bar = floor / counter.scale


cdef inline double right_squares(const Counter* counter) noexcept nogil:
    return counter.total_squares - 2 * counter.cross + counter.left_squares


cdef inline double gain(Kind* kind, const Counter* counter, ListSearch* search) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef double left = counter.left_weight, right = counter.weight - left
    if Kind is ManyGini:
        return counter.left_squares / left + right_squares(counter) / right - counter.parent
    elif Kind is ManyEntropy:
        return (
            counter.logs - problem.criterion.xlogx[counter.n_left]
            - problem.criterion.xlogx[<int64_t>counter.weight - counter.n_left] - counter.parent
        )
    elif Kind is AnyClasses or Kind is AnyTargets or Kind is ManyWeighted:
        return split_score(&problem.criterion, search.node.left, counter.total, search.node.right) - counter.parent
    elif Kind is Absolute:
        return counter.parent - search.medians.costs[counter.n_left]
    else:
        return counter.scale * counter.deviation * counter.deviation / (left * right) if right > 0 else 0


cdef inline double class_factor(const Counter* counter, ListSearch* search, int k) noexcept nogil:
    """Turns Gini's gain into Pearson's chi-squared, which is never less than entropy's and needs no logarithm."""
    return counter.inverse_shares[k] if search.problem.criterion.entropy else 1


cdef inline double spread(const Counter* counter, ListSearch* search, const double* left, double weight) noexcept nogil:
    """An upper bound on the gain, times the weights of the two sides and of the whole."""
    cdef double deviation, total = 0
    cdef int k
    for k in range(search.problem.criterion.n_classes):
        deviation = left[k] * counter.weight - weight * counter.total[k]
        total += deviation * deviation * class_factor(counter, search, k)
    return total


cdef inline bint may_beat(Kind* kind, const Counter* counter, ListSearch* search) noexcept nogil:
    """False only if the gain here is no more than the floor."""
    cdef double left = counter.left_weight, right = counter.weight - left, deviation, squares = 0
    cdef int k, m = search.problem.criterion.n_outputs
    if Kind is ManyGini:
        return counter.left_squares * right + right_squares(counter) * left > counter.bar * left * right
    elif Kind is ManyEntropy or Kind is Absolute:
        return gain(kind, counter, search) > counter.bar
    elif Kind is AnyTargets:  # Poisson's gain, like entropy's, never passes chi-squared
        for k in range(m):
            deviation = search.node.left[1 + k] - counter.inverse_shares[k] * left
            squares += deviation * deviation * counter.inverse_shares[m + k]
        return squares >= counter.bar * left * right
    elif Kind is ManyWeighted:
        if search.problem.criterion.entropy:
            return (
                counter.logs - xlogx(search.node.criterion, left) - xlogx(search.node.criterion, right) >= counter.bar
            )
        squares = counter.squares[1] + 1e-12 * counter.weight * counter.weight
        return counter.squares[0] * right + squares * left >= counter.bar * left * right
    elif Kind is AnyClasses:
        return spread(counter, search, search.node.left, left) >= counter.bar * left * right * counter.weight
    else:
        return counter.deviation * counter.deviation > counter.bar * left * right


cdef inline bint is_monotonic(Kind* kind, const Counter* counter, ListSearch* search, int direction) noexcept nogil:
    """Whether the two sides' predictions are in order, and within the node's bounds."""
    cdef double weight = counter.left_weight, ones, left, right
    if Kind is Absolute:
        left, right = search.medians.sides[0][counter.n_left], search.medians.sides[1][counter.n_left]
    else:
        if Kind is Squares or Kind is SquaresWeighted or Kind is TwoGini or Kind is TwoGiniWeighted:
            ones = counter.deviation + weight * counter.total[1] / counter.weight
        elif Kind is ManyGini or Kind is ManyEntropy:
            ones = search.counts[1]
        else:
            ones = search.node.left[1]
        left, right = ones / weight, (counter.total[1] - ones) / (counter.weight - weight)
    return keeps_order(&search.node, left, right, direction)


cdef struct Edge:
    # What is known at the border between two blocks.
    const double* left
    double gain  # exact if it is above the floor; otherwise perhaps an upper bound
    double left_weight
    double deviation
    double factor  # gain per squared deviation


cdef inline void measure_edge(
    Kind* kind, const Counter* counter, ListSearch* search, const double* left, double floor, Edge* edge
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    edge.left = left
    if Kind is Squares or Kind is SquaresWeighted:
        edge.left_weight = left[0]
    elif Kind is TwoGini or Kind is TwoGiniWeighted:
        edge.left_weight = left[0] + left[1]
    else:
        edge.left_weight = weight_of(&problem.criterion, left)
    cdef double product = edge.left_weight * (counter.weight - edge.left_weight)

    if Kind is ManyEntropy:
        edge.gain = split_score(&problem.criterion, left, counter.total, search.node.right) - counter.parent
    elif Kind is ManyGini or Kind is AnyClasses or Kind is ManyWeighted:
        edge.factor = counter.weight / product if product > 0 else INFINITY
        edge.gain = spread(counter, search, left, edge.left_weight) / (product * counter.weight) if product > 0 else 0
        if edge.gain > floor:
            edge.gain = split_score(&problem.criterion, left, counter.total, search.node.right) - counter.parent
    else:
        edge.deviation = deviation_of(kind, counter, left)
        edge.factor = counter.scale / product if product > 0 else INFINITY
        edge.gain = edge.factor * edge.deviation * edge.deviation if product > 0 else 0


cdef inline double bound(
    Kind* kind, const Counter* counter, ListSearch* search, const Edge* a, const Edge* b, double floor
) noexcept nogil:
    """No cut between two edges gains more than this. NaN, like infinity, says nothing.

    A deviation that goes from d0 to d1 and travels t in all never passes (|d0 + d1| + t) / 2, and the factor is
    convex, so it peaks at an edge.
    """
    cdef double added = b.left_weight - a.left_weight, travel, share, peak, total = 0
    cdef int k
    if Kind is ManyEntropy:
        return entropy_bound(counter, search, a, b)
    elif Kind is ManyGini or Kind is AnyClasses or Kind is ManyWeighted:
        for k in range(search.problem.criterion.n_classes):
            share = counter.total[k] * (1 / counter.weight)
            travel = (b.left[k] - a.left[k]) * (1 - 2 * share) + added * share
            peak = fabs(a.left[k] + b.left[k] - (a.left_weight + b.left_weight) * share) + travel
            total += peak * peak * class_factor(counter, search, k)
        total *= 0.25 * max(a.factor, b.factor)
        return entropy_bound(counter, search, a, b) if search.problem.criterion.entropy and not total < floor else total
    else:
        if Kind is Squares or Kind is SquaresWeighted:
            travel = b.left[2] - a.left[2] + fabs(counter.drift) * added
        else:
            travel = (b.left[1] - a.left[1]) * counter.residuals[1] - (b.left[0] - a.left[0]) * counter.residuals[0]
        peak = fabs(a.deviation + b.deviation) + travel
        return 0.25 * peak * peak * max(a.factor, b.factor)


cdef inline double entropy_bound(
    const Counter* counter, ListSearch* search, const Edge* a, const Edge* b
) noexcept nogil:
    """Gain is convex in the left side's class weights, so with two classes it peaks at a corner. With more,
    impurity only grows as a side takes in rows."""
    cdef const Problem* problem = &search.problem
    cdef double corner[2]
    if problem.criterion.n_classes != 2:
        subtract(&problem.criterion, counter.total, b.left, search.node.right)
        return score(&problem.criterion, a.left) + score(&problem.criterion, search.node.right) - counter.parent
    corner[0], corner[1] = a.left[0], b.left[1]
    cdef double peak = split_score(&problem.criterion, corner, counter.total, search.node.right)
    corner[0], corner[1] = b.left[0], a.left[1]
    peak = max(peak, split_score(&problem.criterion, corner, counter.total, search.node.right))
    return max(peak - counter.parent, a.gain, b.gain)
