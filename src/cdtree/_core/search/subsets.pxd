cimport cython

from cdtree._core.base.memory cimport Arena
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.problem cimport Cut, Search


cdef struct Ranked:
    double key
    Py_ssize_t level


@cython.final
cdef class Levels:
    # The levels of one categorical column that occur at one node, in rising order.
    cdef Py_ssize_t n
    cdef Py_ssize_t* starts  # level i is the entries from starts[i] to starts[i + 1]
    cdef double* stats
    cdef char* apart  # after `best_subset`: whether each level is on the other side from the first

    cdef const Entry* entries
    cdef Entry* ranked_entries  # for absolute error
    cdef double parent  # the score of all the levels together, plus the charge
    cdef char* trial
    cdef double* deviations
    cdef Ranked* ranking
    cdef Arena arena

    # With `n_known` < `n`, the missing entries count as one more level, the last.
    cdef void count(
        self, Search* search, const SortedColumn* column, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n
    ) noexcept nogil
    cdef void try_multiway(self, Search* search, const double* total, double missing_weight, Cut* cut) noexcept nogil
    cdef void best_subset(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil

    cdef double try_side(self, Search* search, const double* total, Py_ssize_t n_left) noexcept nogil
    cdef Py_ssize_t shift(self, Search* search, Py_ssize_t level, bint to_left) noexcept nogil
    cdef void rank(self, Search* search, Py_ssize_t feature, int stat) noexcept nogil
    cdef Py_ssize_t best_prefix(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil
    cdef double ceiling(self, Search* search) noexcept nogil
    cdef void try_all(self, Search* search, const double* total, Cut* cut) noexcept nogil
    cdef double gini_after_move(self, Search* search, const double* total, Py_ssize_t level) noexcept nogil
    cdef double climb(self, Search* search, const double* total, Py_ssize_t n_first, double gain) noexcept nogil
