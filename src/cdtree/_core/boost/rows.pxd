cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.boost.layout cimport BinLayout
from cdtree._core.boost.types cimport ADD, N_BUCKETS, RESIDUALS, Command, Gradients


cdef class RowSource:
    # Carries out a command. What it counts is written to `sums`; if that is NULL, rows are only moved and scored.
    cdef int run(self, const Command* command, double* sums) except -1 nogil


cdef struct LeafRows:
    Py_ssize_t start, stop


cdef struct Block:
    # Rows whose packed sums cannot overflow. It is safe to read a little past the last row's number.
    const uint32_t* rows
    const int64_t* addends
    Py_ssize_t n


@cython.final
cdef class Shard(RowSource):
    cdef BinLayout layout
    cdef Gradients gradients  # of all its rows, for the first score
    cdef Py_ssize_t n, n_scores
    cdef double subsample
    cdef double* scores  # [score, row]
    cdef double* normalisers

    # A dense table's bins.
    cdef const uint8_t* by_column  # [column, row]
    cdef Py_ssize_t column_stride
    cdef uint8_t* by_row  # [panel, row, column of the panel]
    cdef Py_ssize_t panel_width

    # A sparse table's, without the zeros: by row, as places in a histogram; and by column, with their rows.
    cdef const int64_t* row_starts
    cdef const int32_t* row_bins
    cdef const int64_t* column_starts
    cdef const int32_t* column_rows
    cdef const int32_t* column_bins
    cdef uint8_t* one_column

    cdef uint32_t* rows  # by leaf, and rising within each
    cdef uint32_t* spill
    cdef LeafRows* leaves
    cdef int64_t* bins  # packed; all zeros between uses
    cdef uint64_t* running  # their running sums, laid out as in a histogram
    cdef uint32_t* block_rows
    cdef int64_t* block_addends
    cdef object arrays
    cdef Arena arena

    cdef void begin_tree(self, const Command* command, double* sums) noexcept nogil
    cdef void split(self, const Command* command) noexcept nogil
    cdef void count(self, LeafRows span, double* sums) noexcept nogil
    cdef void add_in_pieces(self, const uint32_t* rows, Py_ssize_t n_rows, double* sums, bint is_first) noexcept nogil
    cdef void add_block(self, Block block, uint64_t total, double* sums, bint is_first) noexcept nogil
    cdef void count_residuals(self, const Command* command, double* buckets) noexcept nogil


cdef inline Py_ssize_t n_sums(BinLayout layout, const Command* command) noexcept nogil:
    """How many numbers the command writes."""
    if command.step == RESIDUALS:
        return command.n_leaves * N_BUCKETS
    return 0 if command.step == ADD or command.counted_leaf < 0 else layout.size
