"""Adds one tree's Shapley values to a block of rows.

Let each column be known with probability t, independently. At a split on a known column a row takes its own branch,
and at any other it takes every branch by weight. A column's Shapley value is the integral over t, from 0 to 1, of what
knowing it adds to the expected prediction (Owen 1972, "Multilinear extensions of games"). That is a polynomial whose
degree is less than the number of distinct columns on a path, so Gauss-Legendre quadrature is exact.

For each point t, two probabilities go down the tree: `reach`, that the row gets to the node, and `known`, that a
column is known given that it does. Sums of reach x value come back up. An edge credits its column with the sum below
it, times the change that it makes to `known`, over t(1 - t). As in Linear TreeSHAP (Yu and others, 2022), the credits
of a column's edges on one path telescope. Probabilities cannot grow, so neither do rounding errors.
"""

from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t
from libc.string cimport memset

from cdtree._core.base.cancel cimport allow_interrupt
from cdtree._core.base.nodes cimport BLEND, NO_BRANCH, Node, route
from cdtree._core.base.vectors cimport LANES, Doubles, if_at_most, if_below, larger, load, splat, store
from cdtree._core.shapley.walk cimport MAX_BLOCK_ROWS, MAX_WALK_POINTS, PathFrame, ShapleyKernels, ShapleyWalk


cdef struct Branch:
    double number
    double share  # of a row for which the column is not known
    double blended  # the share of a row that the node blends


cdef inline Doubles taken(Branch branch, const double* branches) noexcept nogil:
    """The share of each row that takes the branch, if the column is known."""
    cdef Doubles given = load(branches), number = splat(branch.number)
    return (
        if_at_most(given, number, if_at_most(number, given, splat(1)))
        + if_at_most(given, splat(BLEND), splat(branch.blended))
    )


cdef inline bint is_unreached(const ShapleyWalk* walk, const PathFrame* frame, Branch branch) noexcept nogil:
    cdef Py_ssize_t row
    if branch.share > 0 or branch.blended > 0:
        return False
    for row in range(walk.n_rows):
        if frame.branches[row] == branch.number:
            return False
    return True


cdef inline void enter(const ShapleyWalk* walk, PathFrame* frame, const Node* node) noexcept nogil:
    """Put an inner node on the path, and find each row's branch."""
    cdef const double* cells = <const double*>walk.columns[node.tests.feature].data
    cdef Doubles x, threshold = splat(node.tests.threshold), missing = splat(node.fallback)
    cdef Doubles low = splat(1 - node.tests.otherwise - node.fallback)
    cdef Doubles high = splat(node.tests.otherwise - node.fallback)
    cdef Py_ssize_t row = 0
    frame.node, frame.next_branch = node, NO_BRANCH if node.fallback == NO_BRANCH else 0
    memset(frame.has_sum, 0, walk.width)
    if node.n_tests > 1 or node.tests.n_levels:
        for row in range(walk.n_rows):
            frame.branches[row] = route(node, walk.columns, row)
        return
    while row < walk.n_rows:
        x = load(cells + row)
        store(frame.branches + row, missing + if_at_most(x, threshold, low) + if_below(threshold, x, high))
        row += LANES


cdef inline void start(const ShapleyWalk* walk) noexcept nogil:
    """Put the root on the path. The quadrature's weights ride on `reach`, since every credit is a multiple of it."""
    cdef Py_ssize_t _, point, at = 0
    for _ in range(walk.n_rows // LANES):
        for point in range(walk.n_points):
            store(walk.frames.reach + at, splat(walk.weights[point]))
            store(walk.frames.known + at, splat(walk.points[point]))
            at += LANES
    enter(walk, walk.frames, walk.nodes)


cdef inline double* sums_of(const ShapleyWalk* walk, PathFrame* frame, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t size = walk.n_rows * walk.n_points
    if not frame.has_sum[k]:
        frame.has_sum[k] = True
        memset(frame.sums + k * size, 0, size * sizeof(double))
    return frame.sums + k * size


cdef inline double* credits_of(const ShapleyWalk* walk, const PathFrame* frame, Py_ssize_t k) noexcept nogil:
    return walk.credits + (frame.node.tests.feature * walk.n_scores + k) * walk.n_rows


cdef inline void descend(const ShapleyWalk* walk, PathFrame* parent, const double* known, Branch branch) noexcept nogil:
    """Set the next frame's probabilities, by Bayes' rule."""
    cdef const double* reach = parent.reach
    cdef double* next_reach = parent[1].reach
    cdef double* next_known = parent[1].known
    cdef Doubles own, before, if_known, passing, share = splat(branch.share)
    cdef Py_ssize_t _, row = 0, at = 0, n_points = walk.n_points
    while row < walk.n_rows:
        own = taken(branch, parent.branches + row)
        for _ in range(n_points):
            before = load(known + at)
            if_known = before * own
            passing = if_known + (splat(1) - before) * share
            store(next_reach + at, load(reach + at) * passing)
            store(next_known + at, if_known / larger(passing, splat(DBL_MIN)))
            at += LANES
        row += LANES


cdef inline void ascend(const ShapleyWalk* walk, PathFrame* parent, const double* known) noexcept nogil:
    """Credit the edge to the next frame, whose sums are complete, and add those to the parent's."""
    cdef const double* next_known = parent[1].known
    cdef const double* next_sums
    cdef double* sums
    cdef double* credits
    cdef Doubles below, total
    cdef Py_ssize_t _, k, row, at, n_points = walk.n_points
    for k in range(walk.width):
        if not parent[1].has_sum[k]:
            continue
        sums, credits = sums_of(walk, parent, k), credits_of(walk, parent, k)
        next_sums, row, at = sums_of(walk, parent + 1, k), 0, 0
        while row < walk.n_rows:
            total = splat(0)
            for _ in range(n_points):
                below = load(next_sums + at)
                total = total + below * (load(next_known + at) - load(known + at))
                store(sums + at, load(sums + at) + below)
                at += LANES
            store(credits + row, load(credits + row) + total)
            row += LANES


cdef inline void end_at(
    const ShapleyWalk* walk, PathFrame* parent, const double* known, Branch branch, const double* value
) noexcept nogil:
    """`descend` and `ascend` in one, for a leaf. The division cancels."""
    cdef double leaf_reach[MAX_BLOCK_ROWS * MAX_WALK_POINTS]
    cdef double per_unit[MAX_BLOCK_ROWS]
    cdef const double* reach = parent.reach
    cdef Doubles own, before, if_known, if_unknown, total, share = splat(branch.share)
    cdef Py_ssize_t _, k, row = 0, at = 0, n_points = walk.n_points
    while row < walk.n_rows:
        own, total = taken(branch, parent.branches + row), splat(0)
        for _ in range(n_points):
            before = load(known + at)
            if_known = load(reach + at) * before
            if_unknown = load(reach + at) - if_known
            total = total + if_unknown * before
            store(leaf_reach + at, if_known * own + if_unknown * share)
            at += LANES
        store(per_unit + row, total * (own - share))
        row += LANES
    for k in range(walk.width):
        if value[k] != 0:  # most are zero in a deep classifier
            add_multiple(sums_of(walk, parent, k), leaf_reach, value[k], at)
            add_multiple(credits_of(walk, parent, k), per_unit, value[k], row)


cdef inline void add_multiple(double* sums, const double* terms, double factor, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t at = 0
    while at < n:
        store(sums + at, load(sums + at) + load(terms + at) * splat(factor))
        at += LANES


cdef inline const double* known_at(const ShapleyWalk* walk, const Node* node) noexcept nogil:
    """For the column of the node's split."""
    return walk.frames[walk.edges[node - walk.nodes].earlier].known


cdef int credit_tree(ShapleyWalk* walk) except -1 nogil:
    """The root has children. Rows that stop at a node take one more branch, with no weight and the node's value."""
    cdef PathFrame* frame = walk.frames
    cdef const Node* node
    cdef const Node* end
    cdef Branch branch
    cdef int32_t b
    start(walk)
    while not walk.cancelled[0]:
        node, b = frame.node, frame.next_branch
        if b == node.n_children:
            if frame == walk.frames:
                break
            frame -= 1
            ascend(walk, frame, known_at(walk, frame.node))
            allow_interrupt(&walk.n_steps, walk.n_rows * (walk.n_points + walk.width))
            continue
        frame.next_branch += 1
        end, branch.number, branch.share, branch.blended = node, b, 0, 0
        if b != NO_BRANCH:
            end = node.children + b
            branch.share = walk.edges[end - walk.nodes].share
            if node.fallback == BLEND:
                branch.blended = end.weight / node.weight
        if is_unreached(walk, frame, branch):
            continue
        if b == NO_BRANCH or not end.n_children:
            end_at(walk, frame, known_at(walk, node), branch, end.value)
        else:
            descend(walk, frame, known_at(walk, node), branch)
            frame += 1
            enter(walk, frame, end)
    return 0


cdef ShapleyKernels kernels = ShapleyKernels(credit_tree)
KERNELS = <size_t>&kernels
