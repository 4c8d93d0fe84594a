cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from cdtree._core.base.memory cimport Arena, Buffer
from cdtree._core.base.nodes cimport Node, route
from cdtree._core.base.table cimport Column, Table, cell

cdef enum:
    BLOCK = 256  # rows that descend together

cdef enum:
    # A step that divides levels between two children has a NaN threshold, whose top 16 bits are one of these tags.
    LEVELS_HERE = 0x7FFC  # each of the other bits says whether its level leads to the second child
    LEVELS_APART = 0x7FFD  # the other bits say at which word of `level_sets` such bits begin
    TAG_SHIFT = 48


cdef struct PackedNode:
    # All that most rows need of a node: go to `child`, or to the node after it if above the threshold.
    # A leaf leads to itself. A NaN threshold, like a NaN value, sends the row to `shortcut`.
    double threshold
    int32_t feature
    int32_t child


cdef struct Visit:
    int32_t node
    int32_t parent  # -1 for the first
    double share  # of the row
    bint ends  # this share of the row takes the node's value


@cython.final
cdef class Router:
    cdef Node* nodes  # NULL if the steps direct every row
    cdef const double* values
    cdef PackedNode* steps  # one per node, then a leaf for rows that have stopped early
    cdef int32_t* missing_child  # for each step, the node that a missing value leads to, or -1 to ask `route`
    # For a node whose split is on a column with few levels: by level, the node that it leads to, or -1 to ask `route`.
    cdef int32_t** tables  # NULL if the steps direct every row
    cdef uint64_t* level_sets
    cdef Buffer level_buffer  # owns `level_sets`
    cdef readonly bint only_compares  # every step has a threshold
    cdef readonly bint places_missing  # no missing value asks `route`
    cdef readonly bint blends
    cdef int32_t depth
    cdef readonly int32_t n_nodes
    cdef int first_round  # levels to descend before looking for rows that have arrived
    cdef Py_ssize_t n_features
    cdef Py_ssize_t width  # of a value
    cdef const Py_ssize_t[::1] tested  # the columns that steps read; made when `find` first needs it
    cdef object tree  # None unless it was to be kept
    cdef object value  # owns `values`
    cdef Arena arena

    # Lists in `buffer` every node that a row reaches from `start`, and returns their number.
    cdef Py_ssize_t visit(self, const Column* columns, Py_ssize_t row, int32_t start, Buffer buffer) except -1 nogil
    # Adds the row's value, blended if need be, to `total`. Returns the end that has the row's largest share.
    cdef int32_t add_value(
        self, const Column* columns, Py_ssize_t row, int32_t start, Buffer buffer, double* total
    ) except -1 nogil
    # `found` has BLOCK + 1 slots. `buffer` has room for BLOCK of the table's rows; a matrix may do without.
    cdef void find_block(
        self, Table table, Py_ssize_t first, Py_ssize_t n, Py_ssize_t* found, double* buffer
    ) noexcept nogil
    cdef int find_all(self, Table table, Py_ssize_t* found, double* buffer) except -1 nogil
    cdef bint divide_levels(self, tree, const int32_t[::1] nodes, const Py_ssize_t[::1] level_counts) except -1
    cdef int link(self, tree, const Py_ssize_t[::1] level_counts) except -1


cdef inline uint64_t threshold_bits(const PackedNode* step) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &step.threshold, 8)
    return bits


cdef inline bint has_level_set(const PackedNode* step) noexcept nogil:
    return threshold_bits(step) >> TAG_SHIFT | 1 == LEVELS_APART


cdef inline int32_t by_level_set(Router router, const PackedNode* step, Py_ssize_t level) noexcept nogil:
    """The next node. It does not branch on where the set is, which a processor could not predict."""
    cdef uint64_t bits = threshold_bits(step)
    cdef size_t here = <size_t>&step.threshold
    cdef size_t apart = <size_t>router.level_sets + 8 * (<size_t>(bits & (<uint64_t>1 << TAG_SHIFT) - 1) + (level >> 6))
    memcpy(&bits, <const void*>(here ^ (here ^ apart) & -<size_t>(bits >> TAG_SHIFT & 1)), 8)
    return step.child + <int32_t>(bits >> (level & 63) & 1)


cdef inline int32_t shortcut(Router router, int32_t node, double value) noexcept nogil:
    """The next node, given the value of the split's column, or -1 if it takes the full rule to say."""
    cdef const PackedNode* step = router.steps + node
    if value != value:
        return router.missing_child[node]
    if step.threshold == step.threshold:
        return step.child + (value > step.threshold)
    if has_level_set(step):
        return by_level_set(router, step, <Py_ssize_t>value)
    return -1 if router.tables[node] == NULL else router.tables[node][<Py_ssize_t>value]


cdef inline int32_t next_node(Router router, int32_t node, const Column* columns, Py_ssize_t row) noexcept nogil:
    """One step of a walk: the row's child, or the node itself if it is a leaf or gives the row no one branch."""
    cdef int32_t branch, following = shortcut(router, node, cell(&columns[router.steps[node].feature], row))
    if following >= 0:
        return following
    branch = route(&router.nodes[node], columns, row)
    return router.steps[node].child + branch if branch >= 0 else node
