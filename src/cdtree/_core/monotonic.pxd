"""Keeps predictions monotonic. Below a split on a constrained column, no prediction on one side passes the
midpoint of the two children's. A node's prediction is its mean or median, or its second class's probability."""

from cdtree._core.nodes cimport Node
from cdtree._core.pending cimport Pending
from cdtree._core.problem cimport Problem


cdef inline void predict_within(
    const Problem* problem, Node* node, double prediction, double lowest, double highest
) noexcept nogil:
    """Classes get probabilities, not weights: dividing by the weight later could round across a bound."""
    prediction = min(max(prediction, lowest), highest)
    if problem.n_classes:
        node.value[0], node.value[1] = 1 - prediction, prediction
    else:
        node.value[0] = prediction


cdef inline void bound_sides(const Problem* problem, int direction, Pending* sides) noexcept nogil:
    """The two sides come with their parent's bounds."""
    cdef int side, at = problem.n_classes > 0
    cdef double middle = sides[0].node.value[at] / 2 + sides[1].node.value[at] / 2
    middle = min(max(middle, sides.lowest), sides.highest)
    if direction:
        sides[direction < 0].highest = sides[direction > 0].lowest = middle
    for side in range(2):
        predict_within(problem, sides[side].node, sides[side].node.value[at], sides[side].lowest, sides[side].highest)
