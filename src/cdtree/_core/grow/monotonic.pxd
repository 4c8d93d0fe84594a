"""Keeps predictions monotonic. Below a split on a constrained column, no prediction on one side passes the
midpoint of the two children's. A node's prediction is its mean or median, or its second class's probability."""

from libc.math cimport fabs, log

from cdtree._core.base.nodes cimport Node
from cdtree._core.base.settings cimport ABSOLUTE, POISSON
from cdtree._core.criteria.impurity cimport half_deviance
from cdtree._core.grow.pending cimport Pending, rows_of
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem
from cdtree._core.sorted.tally cimport label_of, row_weight


cdef inline void predict_within(
    const Problem* problem, Node* node, double prediction, double lowest, double highest
) noexcept nogil:
    """Classes get probabilities, not weights: dividing by the weight later could round across a bound."""
    prediction = min(max(prediction, lowest), highest)
    if problem.criterion.n_classes:
        node.value[0], node.value[1] = 1 - prediction, prediction
    else:
        node.value[0] = prediction


cdef inline double loss_of(const Problem* problem, const Entry* rows, Py_ssize_t n, const double* value) noexcept nogil:
    """The rows' total loss if they all get this value. At their own best value, that is their impurity."""
    cdef double loss, share, target, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        if problem.criterion.n_classes:
            share = value[label_of(problem, rows[i])]
            loss = -log(max(share, 1e-300)) if problem.criterion.entropy else 2 * (1 - share) * (1 - share)
        else:
            target = problem.targets[rows[i] & problem.layout.row_mask]
            loss = fabs(target - value[0])
            if problem.criterion.loss != ABSOLUTE:
                loss = (
                    half_deviance(target, max(value[0], 1e-300)) if problem.criterion.loss == POISSON else loss * loss
                )
        total += row_weight(problem, rows[i]) * loss
    return total


cdef inline void bound_sides(const Problem* problem, int direction, Pending* sides) noexcept nogil:
    """The two sides come with their parent's bounds."""
    cdef Node* node
    cdef int side, at = problem.criterion.n_classes > 0
    cdef double middle = sides[0].node.value[at] / 2 + sides[1].node.value[at] / 2
    middle = min(max(middle, sides.lowest), sides.highest)
    if direction:
        sides[direction < 0].highest = sides[direction > 0].lowest = middle
    for side in range(2):
        node = sides[side].node
        if not sides[side].lowest <= node.value[at] <= sides[side].highest:
            predict_within(problem, node, node.value[at], sides[side].lowest, sides[side].highest)
            node.impurity = loss_of(problem, rows_of(problem, &sides[side]), sides[side].n, node.value)
