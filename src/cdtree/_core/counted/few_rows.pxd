cimport cython
from libc.stdint cimport int32_t, uint64_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.counted.codes cimport Code
from cdtree._core.counted.counts cimport Counts
from cdtree._core.counted.kernel_types cimport FEW_ROWS, FewRows
from cdtree._core.search.search cimport Search
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem

# What a column is to this search, unless it is a counted one without missing values.
cdef enum:
    OTHER_NUMBERS = -1
    UNSUITED = -2


cdef struct Lane:
    # One way to cut a column. Missing values go right; so in a lane of negated values, they go with the low ones.
    int32_t feature
    int32_t turn  # the column's place in the order of the search
    bint is_negated


cdef struct LaneCut:
    double gain
    double below, above  # the values on each side of the threshold. `above` is NaN if there is none
    bint has_missing, missing_left


@cython.final
cdef class FewRowSearch:
    cdef const Problem* problem
    cdef Counts counts  # None if no column is counted
    cdef int32_t* slots  # by column: its slot, OTHER_NUMBERS or UNSUITED

    cdef FewRows few
    cdef Py_ssize_t n  # the node's rows, without the padding
    cdef Entry rows[FEW_ROWS]
    cdef const Code* codes[FEW_ROWS]  # of each row
    cdef double scale  # of the kernel's gains
    cdef bint has_unsuited  # among the columns added

    cdef Lane* lanes  # of the columns that vary
    cdef Py_ssize_t n_lanes, n_searched
    cdef double best  # gain among the lanes searched; NO_GAIN if there is no legal cut
    cdef double* values  # [chunk, row, lane]: cells, or a counted column's codes
    cdef double* gains  # in the same order
    cdef double* highest  # gain, by lane
    cdef uint64_t goes_right  # a bit for each row, by the last `cut`
    cdef Arena arena

    cdef int reserve(self, const Problem* problem, Counts counts) except -1
    # In place of the five that follow, for two rows: they are set apart if they differ in a column that suits.
    cdef bint split_pair(self, const Entry* rows, const Search* search, Py_ssize_t feature, LaneCut* cut) noexcept nogil
    cdef void enter(self, const Entry* rows, const Search* search) noexcept nogil
    # Reads the columns of some turns into lanes. `features` is by turn.
    cdef void add(self, const int32_t* features, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    # Searches the new lanes. Those of a chunk that is not full wait, unless this is the last call.
    cdef void search(self, bint is_last) noexcept nogil
    # The first lane, and then its lowest threshold, that gains at least `least`.
    cdef const Lane* first_lane(self, double least) noexcept nogil
    cdef LaneCut cut(self, const Lane* lane, double least) noexcept nogil
    # Writes the node's rows, those that go left first, and returns the number of those.
    cdef Py_ssize_t divide(self, Entry* rows) noexcept nogil
