"""The order in which a node searches its columns: drawn one by one, or else all in turn from some start."""

from libc.stdint cimport int32_t, uint64_t

from cdtree._core.base.draws cimport draw_below, order_seed
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.problem cimport Search


cdef struct Turns:
    int32_t* columns
    Py_ssize_t n, start
    bint are_drawn  # by shuffling `columns`, which `put_back` undoes
    uint64_t seed
    Py_ssize_t n_drawn
    Py_ssize_t lead  # a gathered column is drawn ahead of its turn, so that it can be loaded


cdef inline Turns plan_turns(const Search* search, Gatherer gatherer, int32_t* deck, Py_ssize_t only) noexcept nogil:
    """`deck` has every column, in order."""
    cdef Turns turns = Turns(deck, search.problem.n_features, 0, False, order_seed(search.seed), 0, 1)
    cdef bint is_sparse = not search.problem.n_lists and gatherer.is_sparse
    cdef Py_ssize_t first = draw_below(turns.seed, 0, turns.n) if search.problem.shuffles else 0
    if only >= 0:
        turns.columns, turns.n = deck + only, 1
    elif search.problem.max_features < turns.n:
        turns.are_drawn, turns.lead = True, 1 if search.problem.n_lists else 12 if is_sparse else 3
    elif is_sparse:
        turns.columns, turns.n = gatherer.present, gatherer.n_present
        while turns.start < turns.n and turns.columns[turns.start] < first:
            turns.start += 1
    else:
        turns.start = first
    return turns


cdef inline Py_ssize_t column_at(Turns* turns, Gatherer gatherer, Py_ssize_t turn) noexcept nogil:
    while turns.are_drawn and turns.n_drawn < min(turn + turns.lead, turns.n):
        swap_drawn(turns, turns.n_drawn)
        if turns.lead > 1:
            gatherer.expect(turns.columns[turns.n_drawn], turns.columns[max(turns.n_drawn - turns.lead // 2, 0)])
        turns.n_drawn += 1
    turn += turns.start
    return turns.columns[turn - turns.n if turn >= turns.n else turn]


cdef inline void put_back(Turns* turns) noexcept nogil:
    while turns.n_drawn:
        turns.n_drawn -= 1
        swap_drawn(turns, turns.n_drawn)


cdef inline void swap_drawn(Turns* turns, Py_ssize_t i) noexcept nogil:
    """Step i of a Fisher-Yates shuffle, which also undoes it."""
    cdef Py_ssize_t other = i + draw_below(turns.seed, i, turns.n - i)
    turns.columns[i], turns.columns[other] = turns.columns[other], turns.columns[i]
