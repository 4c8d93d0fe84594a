"""The stats of a node's rows, for each value of one column."""

from libc.stdint cimport int32_t

from cdtree._core.criteria.criterion cimport Criterion
from cdtree._core.criteria.impurity cimport weight_of


cdef struct Histogram:
    # Bins are in rising order of their values. For a search of subsets none is empty, and where missing values are
    # searched as a level, they are the last bin.
    Py_ssize_t n
    int32_t* n_rows  # a search of thresholds takes NULL, unless the rows have weights and their number is limited
    int32_t* codes  # of each bin's value; NULL if that is the bin's own number
    double* stats  # [bin, stat]. A search of thresholds has only the first `bin_width` stats of each


cdef inline int bin_width(const Criterion* criterion) noexcept nogil:
    """Of one output: each class's weight, or else the weight and the sum."""
    return criterion.n_classes or 2


cdef inline double bin_weight(const Criterion* criterion, const Histogram* bins, Py_ssize_t b) noexcept nogil:
    return weight_of(criterion, bins.stats + b * bin_width(criterion))


cdef inline int32_t code_of(const Histogram* bins, Py_ssize_t b) noexcept nogil:
    return <int32_t>b if bins.codes == NULL else bins.codes[b]
