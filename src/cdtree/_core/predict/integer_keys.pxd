"""Descends by comparing 32-bit integers, which is quicker than comparing floats and takes less of the cache.

A number's key is that of the nearest float32. Rounding keeps order, so unequal keys compare as their numbers do, and
equal keys are settled by the numbers themselves. Making keys pays only if several trees share them.
"""

from libc.stdint cimport UINT32_MAX, int32_t, uint32_t
from libc.string cimport memcpy

from cdtree._core.base.float_keys cimport short_key
from cdtree._core.base.hints cimport likely
from cdtree._core.base.table cimport Table, cell
from cdtree._core.predict.router cimport BLOCK, PackedNode, Router

cdef enum:
    GROUP = 8
    ROUND = 3  # levels between looks for rows that have arrived


cdef struct KeyStep:
    uint32_t key  # at a leaf, above every number's
    uint32_t feature
    uint32_t child


cdef struct KeyLane:
    uint32_t start  # of the row's keys in the block
    uint32_t node


cdef inline bint key_rows(Table table, uint32_t* keys) noexcept nogil:
    """Fills a matrix with the keys of a matrix, each row followed by its place in its block. False if it has a missing
    value."""
    cdef Py_ssize_t i, j, width = table.n_features, stride = table.column_stride
    cdef const char* row
    cdef float number
    cdef int has_missing = 0
    for i in range(table.n_rows):
        row = table.columns.data + i * table.columns.stride
        if table.columns.is_float32:
            for j in range(width):
                number = (<const float*>(row + j * stride))[0]
                keys[j] = short_key(number)
                has_missing |= number != number
        else:
            for j in range(width):
                number = <float>(<const double*>(row + j * stride))[0]
                keys[j] = short_key(number)
                has_missing |= number != number
        if has_missing:
            return False
        keys[width] = <uint32_t>(i % BLOCK)
        keys += width + 1
    return True


cdef inline void key_steps(Router router, KeyStep* steps) noexcept nogil:
    """For a router that only compares. Fills one step more than it has nodes."""
    cdef const PackedNode* step
    cdef int32_t i
    for i in range(router.n_nodes + 1):
        step = router.steps + i
        steps[i] = KeyStep(short_key(<float>step.threshold) | UINT32_MAX * (step.child == i), step.feature, step.child)


cdef inline void descend_keys(
    Router router, const KeyStep* steps, const uint32_t* keys, Table table, Py_ssize_t first, Py_ssize_t n,
    Py_ssize_t* found,
) noexcept nogil:
    """Finds the leaves of the block of `n` rows that begins at `first`."""
    cdef KeyLane lanes[BLOCK + GROUP]
    cdef KeyLane* tied[BLOCK]
    cdef KeyLane* group
    cdef KeyLane lane
    cdef const KeyStep* step
    cdef const PackedNode* exact
    cdef size_t width = table.n_features
    cdef Py_ssize_t i, k, n_tied, n_moving
    cdef int _level, n_levels = router.first_round
    cdef uint32_t key
    keys += first * (width + 1)
    for i in range(n):
        lanes[i] = KeyLane(<uint32_t>(i * (width + 1)), 0)
    while n:
        for k in range(GROUP):
            lanes[n + k] = KeyLane(0, router.n_nodes)
        for _level in range(n_levels):
            group, n_tied = lanes, 0
            while group < lanes + n:
                for k in range(GROUP):
                    step = steps + group[k].node
                    key = keys[group[k].start + step.feature]
                    if likely(key != step.key):
                        group[k].node = step.child + (key > step.key)
                    else:
                        tied[n_tied] = group + k
                        n_tied += 1
                group += GROUP
            for i in range(n_tied):
                exact, k = router.steps + tied[i].node, first + keys[tied[i].start + width]
                tied[i].node = exact.child + (cell(&table.columns[exact.feature], k) > exact.threshold)
        n_moving = 0
        for i in range(n):
            lane = lanes[i]
            found[keys[lane.start + width]] = lane.node
            lanes[n_moving] = lane
            n_moving += steps[lane.node].child != lane.node
        n, n_levels = n_moving, ROUND
