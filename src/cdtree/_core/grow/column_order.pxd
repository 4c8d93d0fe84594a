"""The order in which a node searches its columns: drawn one by one, or else all in turn from some start."""

from libc.stdint cimport int32_t, uint64_t

from cdtree._core.base.draws cimport draw_below, order_seed
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.problem cimport ListSearch


cdef struct ColumnOrder:
    int32_t* columns
    Py_ssize_t n, start
    bint are_drawn  # by shuffling `columns`, which `put_back` undoes
    uint64_t seed
    Py_ssize_t n_drawn
    Py_ssize_t lead  # a gathered column is drawn ahead of its turn, so that it can be loaded
    Py_ssize_t n_tried  # turns that the search of few rows has been through


cdef inline ColumnOrder plan_order(
    const ListSearch* search, Gatherer gatherer, int32_t* all_columns, Py_ssize_t only
) noexcept nogil:
    """`all_columns` has every column, in order."""
    cdef ColumnOrder order = ColumnOrder(
        all_columns, search.problem.n_features, 0, False, order_seed(search.node.seed), 0, 1, 0
    )
    cdef bint is_sparse = search.problem.is_gathered and gatherer.is_sparse
    cdef Py_ssize_t first = draw_below(order.seed, 0, order.n) if search.problem.settings.shuffles else 0
    if only >= 0:
        order.columns, order.n = all_columns + only, 1
    elif search.problem.settings.max_features < order.n:
        order.are_drawn, order.lead = True, 1 if not search.problem.is_gathered else 12 if is_sparse else 3
    elif is_sparse:
        order.columns, order.n = gatherer.present, gatherer.n_present
        while order.start < order.n and order.columns[order.start] < first:
            order.start += 1
    else:
        order.start = first
    return order


cdef inline Py_ssize_t column_at(ColumnOrder* order, Gatherer gatherer, Py_ssize_t turn) noexcept nogil:
    while order.are_drawn and order.n_drawn < min(turn + order.lead, order.n):
        swap_drawn(order, order.n_drawn)
        if order.lead > 1:
            gatherer.expect(order.columns[order.n_drawn], order.columns[max(order.n_drawn - order.lead // 2, 0)])
        order.n_drawn += 1
    turn += order.start
    return order.columns[turn - order.n if turn >= order.n else turn]


cdef inline void put_back(ColumnOrder* order) noexcept nogil:
    while order.n_drawn:
        order.n_drawn -= 1
        swap_drawn(order, order.n_drawn)


cdef inline void swap_drawn(ColumnOrder* order, Py_ssize_t i) noexcept nogil:
    """Step i of a Fisher-Yates shuffle, which also undoes it."""
    cdef Py_ssize_t other = i + draw_below(order.seed, i, order.n - i)
    order.columns[i], order.columns[other] = order.columns[other], order.columns[i]
