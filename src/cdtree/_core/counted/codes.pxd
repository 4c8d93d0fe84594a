cimport cython
from libc.stdint cimport int32_t, uint16_t

from cdtree._core.base.memory cimport Arena

ctypedef uint16_t Code

cdef enum:
    MAX_BINS = 4096  # of a column, with that of missing values: a word of bits can then index a word for each 64


cdef struct CountedColumn:
    const double* values  # by code: rising, and then NaN
    int32_t n_values  # without the NaN; so also the code of a missing value
    int32_t first_bin  # where its bins start, among those of all the columns
    int32_t feature


@cython.final
cdef class Codes:
    cdef readonly Py_ssize_t n_counted
    cdef CountedColumn* columns  # by rising number of values; one more at the end holds the number of bins
    cdef Code* rows  # [row, counted column]
    cdef Py_ssize_t most_bins  # of one column

    cdef Py_ssize_t n_rows, limit
    cdef readonly list candidates
    cdef dict found
    cdef Arena arena
    cdef object numbers, storage
    cdef const Code** sources  # by counted column: each row's number from `Distinct`
    cdef const Code** code_of_number
