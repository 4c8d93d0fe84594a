"""What every search for a test reads of the node at hand, and the record of the best test so far."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint64_t

from cdtree._core.base.cancel cimport Flag
from cdtree._core.base.settings cimport Settings
from cdtree._core.criteria.criterion cimport Criterion

cdef extern from *:
    const double NO_GAIN "(-1e100)"  # below that of any cut, even one that is charged for its candidates


cdef struct Search:
    const Criterion* criterion
    const Settings* settings
    const Flag* cancelled  # once set, long loops end early

    Py_ssize_t n  # the node's rows
    Py_ssize_t n_unmerged  # as many or more: the training rows that they stand for
    double* total  # their stats
    double mean  # what the first output's sums are taken about
    double impurity
    double tolerance  # gains this close to the best are tied with it
    uint64_t seed
    double lowest, highest  # under monotonic constraints, the bounds on the children's predictions

    double* nothing  # the stats of no rows

    # Scratch space, each for one set of stats.
    double* known
    double* missing
    double* left
    double* right


cdef struct Cut:
    # The best test found so far on one column. A candidate is recorded only if its gain exceeds `floor`.
    double floor
    bint first_only  # stop at the first such candidate
    bint found
    int32_t feature, turn  # the column, and its place in the order of the search
    double gain
    double runner_up  # the best gain among the candidates listed earlier
    Py_ssize_t position  # numeric: how many known entries of a list, or bins of a histogram, go left
    int32_t below, above  # from a histogram: the codes on each side of the threshold. `above` is -1 if there is none
    double left_weight
    bint has_missing, missing_left  # the first is set only from a histogram
    double charge  # what has been taken off the gain for the number of candidates
    double split_info  # the entropy of the branches' weights, for C4.5


cdef inline Cut new_cut(double floor, bint first_only) noexcept nogil:
    return Cut(floor, first_only, False, 0, 0, NO_GAIN, NO_GAIN, 0, 0, 0, 0, False, False, 0, 0)


cdef inline bint offer(Cut* cut, double gain) noexcept nogil:
    """Record the gain if it is the best yet. The caller then records where it was found."""
    if not gain > cut.floor:
        return False
    cut.found = True
    cut.runner_up = cut.gain
    cut.gain = gain
    cut.floor = INFINITY if cut.first_only else gain
    return True


cdef inline bint keeps_order(const Search* search, double left, double right, int direction) noexcept nogil:
    """Whether two sides' predictions, less `search.mean`, go in a monotonic direction and stay within the bounds."""
    cdef double margin = 1e-10 * (fabs(left) + fabs(right)) + 1e-15 * fabs(search.mean)
    return (
        (left - right) * direction <= margin
        and min(left, right) >= search.lowest - search.mean - margin
        and max(left, right) <= search.highest - search.mean + margin
    )
