cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena


cdef struct BinnedColumn:
    int32_t feature
    int32_t first_level  # the code of the category in its first bin
    int32_t n_values  # its bins, without that of missing values; so also the number of that one
    int32_t first_bin  # in a histogram
    int32_t first_copy  # where its bins are repeated with the missing rows added to each, or -1
    int32_t usual_bin  # of a sparse column's zeros, or of a ranked column's average category
    bint is_filled  # a missing value goes with that bin, at a node that had none
    int direction
    const double* thresholds  # after each bin; NULL for categories


@cython.final
cdef class BinLayout:
    cdef readonly Py_ssize_t n_columns
    cdef readonly Py_ssize_t size  # of a histogram, with its totals
    cdef BinnedColumn* columns  # those with thresholds first
    cdef Py_ssize_t n_numeric
    cdef Py_ssize_t n_copied  # bins, which come first
    cdef Py_ssize_t n_scanned  # those, and then the bins of the columns with thresholds; in whole chunks
    cdef Py_ssize_t n_bins  # in all
    cdef int32_t* column_of  # by scanned bin; -1 for the padding
    cdef object described
    cdef Arena arena
