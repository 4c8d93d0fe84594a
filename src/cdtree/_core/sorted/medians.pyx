"""Absolute error about the weighted median, for every cut of a list, in about constant time each.

A node's rows are linked in order of target. Taking rows out one at a time, in a column's order, moves the median
by a link or so, and the error of those that remain follows from two running sums. One pass from each end of the
column gives both sides of every cut.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Node
from cdtree._core.base.radix cimport Item, key_of, sort_items
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport ListSearch, Medians, Problem, TargetLink
from cdtree._core.sorted.tally cimport row_weight

cdef double BALANCED = 1e-12  # two halves' weights are equal within this share of the whole


cdef struct Middle:
    int32_t at  # the link of a median
    double weight  # of the rows from it on, less that of the rows before it
    double total  # likewise, of their weighted targets


cdef int reserve_medians(ListSearch* search, Py_ssize_t n_rows, Py_ssize_t n_table_rows, Arena arena) except -1:
    cdef Medians* medians = &search.medians
    cdef Py_ssize_t m = search.problem.criterion.n_outputs
    cdef int side
    medians.links = <TargetLink*>arena.take(m * (n_rows + 2) * sizeof(TargetLink))
    medians.places = <int32_t*>arena.take(m * n_table_rows * sizeof(int32_t))
    medians.order = <int32_t*>arena.take(n_rows * sizeof(int32_t))
    medians.ranked = <Entry*>arena.take(n_rows * sizeof(Entry))
    medians.items = <Item*>arena.take(2 * n_rows * sizeof(Item))
    medians.costs = <double*>arena.take((n_rows + 1) * sizeof(double))
    for side in range(2 if search.problem.directions != NULL else 0):
        medians.sides[side] = <double*>arena.take((n_rows + 1) * sizeof(double))
    return 0


cdef TargetLink* sort_targets(
    ListSearch* search, int output, double centre, const Entry* rows, Py_ssize_t n
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef TargetLink* links = search.medians.links + output * (n + 2)
    cdef Item* items = search.medians.items
    cdef Py_ssize_t i, at, m = problem.criterion.n_outputs
    cdef uint32_t row
    for i in range(n):
        row = rows[i] & problem.layout.row_mask
        items[i] = <Item>problem.ranks[row * m + output] << 32 | row
    items = sort_items(items, items + n, n)
    for i in range(n):
        at = <uint32_t>items[i] * m + output
        search.medians.places[at] = <int32_t>i + 1
        links[i + 1].target, links[i + 1].weight = problem.targets[at] - centre, row_weight(problem, <Entry>items[i])
    links[0] = links[n + 1] = TargetLink(0, INFINITY, 0, 0)
    return links


cdef inline Middle link_all(TargetLink* links, Py_ssize_t n) noexcept nogil:
    cdef Middle middle = Middle(1, 0, 0)
    cdef int32_t i
    for i in range(1, n + 1):
        links[i].before, links[i].after = i - 1, i + 1
        middle.weight += links[i].weight
        middle.total += links[i].weight * links[i].target
    links[n + 1].before = <int32_t>n
    settle(links, n, &middle)
    return middle


cdef inline void settle(const TargetLink* links, Py_ssize_t n, Middle* middle) noexcept nogil:
    """Walk to the median. Rounding must not lead off either end."""
    while (middle.weight < 0 or middle.at > n) and links[middle.at].before:
        middle.at = links[middle.at].before
        middle.weight += 2 * links[middle.at].weight
        middle.total += 2 * links[middle.at].weight * links[middle.at].target
    while middle.weight > 2 * links[middle.at].weight and links[middle.at].after <= n:
        middle.weight -= 2 * links[middle.at].weight
        middle.total -= 2 * links[middle.at].weight * links[middle.at].target
        middle.at = links[middle.at].after


cdef inline double median_of(const TargetLink* links, Py_ssize_t n, const Middle* middle, double margin) noexcept nogil:
    """Half way between two targets, if the weight divides evenly there."""
    cdef const TargetLink* link = links + middle.at
    cdef double other = link.target
    if middle.weight <= margin and link.before:
        other = links[link.before].target
    elif middle.weight >= 2 * link.weight - margin and link.after <= n:
        other = links[link.after].target
    return (link.target + other) / 2


cdef void summarise_medians(ListSearch* search, const Entry* rows, Py_ssize_t n, Node* node) noexcept nogil:
    cdef TargetLink* links
    cdef Middle middle
    cdef Py_ssize_t i
    cdef int k
    node.impurity = 0
    for k in range(search.problem.criterion.n_outputs):
        links = sort_targets(search, k, 0, rows, n)
        middle = link_all(links, n)
        node.value[k] = median_of(links, n, &middle, BALANCED * node.weight)
        for i in range(1, n + 1):
            node.impurity += links[i].weight * fabs(links[i].target - node.value[k])


cdef void order_targets(ListSearch* search, const Entry* rows, Py_ssize_t n) noexcept nogil:
    cdef int k
    search.medians.n = n
    for k in range(search.problem.criterion.n_outputs):
        sort_targets(search, k, search.problem.criterion.means[k], rows, n)


cdef inline void take_out(ListSearch* search, TargetLink* links, int side) noexcept nogil:
    """Add to each cut's cost the error of its left side (0) or its right (1)."""
    cdef Medians* medians = &search.medians
    cdef Py_ssize_t n = medians.n, step = 1 if side else -1, position = 0 if side else n, _row
    cdef const int32_t* order = medians.order - (side == 0)
    cdef Middle middle = link_all(links, n)
    cdef double sign
    cdef int32_t place
    cdef TargetLink link
    for _row in range(n - 1):
        place = order[position]
        link, sign = links[place], 2 * (place < middle.at) - 1
        links[link.before].after, links[link.after].before = link.after, link.before
        middle.weight += sign * link.weight
        middle.total += sign * link.weight * link.target
        middle.at = link.after if place == middle.at else middle.at
        settle(links, n, &middle)
        position += step
        medians.costs[position] += middle.total - middle.weight * links[middle.at].target
        if medians.sides[side] != NULL:
            medians.sides[side][position] = median_of(links, n, &middle, BALANCED * search.node.total[0])


cdef void cost_cuts(ListSearch* search, const Entry* entries, Py_ssize_t start) noexcept nogil:
    cdef Medians* medians = &search.medians
    cdef Py_ssize_t i, n = medians.n, m = search.problem.criterion.n_outputs
    cdef uint32_t row_mask = search.problem.layout.row_mask
    cdef int k
    for i in range(n + 1):
        medians.costs[i] = 0
    for k in range(m):
        for i in range(n):
            medians.order[i] = medians.places[(entries[i + start - (n if i + start >= n else 0)] & row_mask) * m + k]
        take_out(search, medians.links + k * (n + 2), 0)
        take_out(search, medians.links + k * (n + 2), 1)


cdef double median_place(
    ListSearch* search, int output, const Entry* entries, Py_ssize_t n, double weight
) noexcept nogil:
    cdef const TargetLink* links = search.medians.links + output * (search.medians.n + 2)
    cdef Item* items = search.medians.items
    cdef Py_ssize_t i, m = search.problem.criterion.n_outputs
    for i in range(n):
        items[i] = <Item>search.medians.places[(entries[i] & search.problem.layout.row_mask) * m + output] << 32
    items = sort_items(items, items + n, n)
    for i in range(n - 1):
        weight -= 2 * links[key_of(items[i])].weight
        if weight <= 0:
            return key_of(items[i])
    return key_of(items[n - 1])
