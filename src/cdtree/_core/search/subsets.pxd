cimport cython

from cdtree._core.base.memory cimport Arena
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.search.search cimport Cut, Search


cdef struct Ranked:
    double key
    Py_ssize_t level


@cython.final
cdef class Subsets:
    cdef Histogram bins  # the caller fills it, with a bin for each level
    cdef Py_ssize_t n_declared  # the caller sets it: the column's levels, at any node
    cdef char* goes_right  # the result of `best_subset`, by bin. The first goes left

    cdef Py_ssize_t n_rows  # in all the bins
    cdef double parent  # the score of all the bins together, plus the charge
    cdef const double* costs  # for absolute error: that of both sides, by the number of rows on the left
    cdef char* trial
    cdef double* deviations
    cdef double* weights  # by bin
    cdef Ranked* ranking
    cdef Arena arena

    cdef void try_multiway(self, Search* search, const double* total, double missing_weight, Cut* cut) noexcept nogil
    cdef void best_subset(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil

    # The steps of `best_subset`, for a caller that ranks the bins itself: begin; fill `ranking`, sort it and try it,
    # once or more; finish.
    cdef void begin(self, Search* search, const double* total, Cut* cut) noexcept nogil
    cdef void sort(self, Search* search) noexcept nogil
    cdef void try_ranking(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil
    cdef void finish(self, const Cut* cut) noexcept nogil

    cdef double try_side(self, Search* search, const double* total, Py_ssize_t n_left) noexcept nogil
    cdef Py_ssize_t shift(self, Search* search, Py_ssize_t level, bint to_left) noexcept nogil
    cdef void rank(self, Search* search, Py_ssize_t feature, int stat) noexcept nogil
    cdef Py_ssize_t best_prefix(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil
    cdef bint is_hopeless(self, Search* search, const double* total, const Cut* cut) noexcept nogil
    cdef bint has_many_classes(self, Search* search, const double* total) noexcept nogil
    cdef double rank_by_component(self, Search* search, const double* total) noexcept nogil
    cdef void try_all(self, Search* search, const double* total, Cut* cut) noexcept nogil
    cdef double gini_after_move(self, Search* search, const double* total, Py_ssize_t level) noexcept nogil
    cdef double climb(self, Search* search, const double* total, Py_ssize_t n_first, double gain) noexcept nogil
