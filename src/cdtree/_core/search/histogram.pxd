"""The stats of a node's rows, for each value of one column that occurs there."""

from libc.stdint cimport int32_t


cdef struct Histogram:
    # Bins are in rising order of their codes. Where missing values are searched as a value, they are the last bin.
    Py_ssize_t n
    int32_t* n_rows
    double* stats  # [bin, stat]
