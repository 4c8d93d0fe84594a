cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from cdtree._core.base.hints cimport prefetch
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.radix cimport Item
from cdtree._core.base.table cimport Column
from cdtree._core.sorted.entries cimport Entry, SortedColumn


cdef struct Span:
    # Where a column's items are: the negative ones, then the others.
    const Item* items
    int32_t n_negative, n


@cython.final
cdef class Gatherer:
    cdef const SortedColumn* columns
    cdef uint32_t row_mask
    cdef bint is_sparse
    cdef const Entry* rows  # the node's
    cdef Py_ssize_t n

    # The result of `gather`.
    cdef SortedColumn column
    cdef Entry* entries

    # The result of `collect`: the node's entries other than zeros. Each of the two tails starts at the value furthest
    # from zero, and is followed by the column's `zero`. Missing values come first in the second.
    cdef Entry* tails[2]
    cdef Py_ssize_t n_tail[2]

    cdef int32_t* present  # sparse: the rising columns that may have more than zeros at the node
    cdef Py_ssize_t n_present

    cdef const Item* items  # those that `spans` and `present` describe
    cdef Py_ssize_t n_items
    cdef Span* spans
    cdef uint8_t* is_here  # by row: whether the node has it
    cdef Item* scratch
    cdef Arena arena

    # `items` include those of the rows, which must stay as they are until `leave`.
    cdef void enter(self, const Entry* rows, Py_ssize_t n, const Item* items, Py_ssize_t n_items) noexcept nogil
    cdef void leave(self) noexcept nogil
    cdef void gather(self, Py_ssize_t feature) noexcept nogil

    cdef inline void expect(self, Py_ssize_t later, Py_ssize_t sooner) noexcept nogil:
        """Start loading what two columns will need."""
        cdef const Column* values = &self.columns[sooner].values
        cdef const Entry* rows = self.rows
        cdef Py_ssize_t i
        prefetch(self.columns + later)
        if self.is_sparse:
            prefetch(&self.columns[later].keys_round)  # its other end
            prefetch(self.spans + later)
            for i in range(4, -1, -1):
                prefetch(self.spans[sooner].items + (<Py_ssize_t>self.spans[sooner].n * i >> 2))
        else:
            for i in range(min(self.n, 1024)):
                prefetch(values.data + (rows[i] & self.row_mask) * values.stride)

    cdef inline bint looks_up(self, Py_ssize_t feature) noexcept nogil:
        """Whether finding each row's value costs less than passing over a sparse column's items."""
        return not self.is_sparse or self.spans[feature].n > 100 * self.n

    cdef inline Py_ssize_t collect(self, Py_ssize_t feature) noexcept nogil:
        cdef const Span* span = self.spans + feature
        self.n_tail[0] = self.n_tail[1] = 0
        if span.n:
            self.n_tail[0] = self.filter(span.items, span.n_negative, 1, self.tails[0])
            self.n_tail[1] = self.filter(span.items + span.n - 1, span.n - span.n_negative, -1, self.tails[1])
        return self.n_tail[0] + self.n_tail[1]

    cdef inline Py_ssize_t filter(self, const Item* items, Py_ssize_t n, Py_ssize_t step, Entry* kept) noexcept nogil:
        cdef const uint8_t* is_here = self.is_here
        cdef uint32_t row_mask = self.row_mask
        cdef Py_ssize_t i, n_kept = 0
        cdef Entry entry
        for i in range(n):
            kept[n_kept] = entry = <Entry>items[i * step]
            n_kept += is_here[entry & row_mask]
        return n_kept
