cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from cdtree._core.base.cancel cimport Signal
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Node
from cdtree._core.base.settings cimport Settings
from cdtree._core.boost.layout cimport BinLayout
from cdtree._core.criteria.criterion cimport Criterion
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.search.search cimport Search
from cdtree._core.search.subsets cimport Subsets


cdef struct Sums:
    # In units.
    double gradient, hessian, n_rows


cdef struct Leaf:
    Node* node
    Sums sums
    double* histogram  # NULL if none is kept
    int depth
    uint64_t seed
    double lowest, highest  # bounds on the steps below, under monotonic constraints

    # Its best split, if `gain` is positive.
    double gain
    int32_t column
    int32_t threshold  # the last bin on the left, in a column of numbers
    Sums left
    uint8_t goes_right[256]  # by bin
    uint8_t is_listed[256]  # by bin of categories: whether any row has it


@cython.final
cdef class Finder:
    cdef BinLayout layout
    cdef Criterion criterion
    cdef Settings settings
    cdef Search search
    cdef Subsets subsets
    cdef Signal signal
    cdef double max_features  # the share of the columns that a leaf searches
    cdef double gradient_unit, hessian_unit, noise  # set for each tree. The last is what a cut gains by chance
    cdef double* scores  # of the cut after each bin
    cdef double* highest  # of each chunk of those
    cdef Histogram merged
    cdef Arena arena

    cdef void find(self, Leaf* leaf, const double* histogram) noexcept nogil
