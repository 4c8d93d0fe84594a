"""C4.5's rules for a threshold (Quinlan, 1996), whichever scan finds it. `weight` is that of the known rows."""

from libc.math cimport log

from cdtree._core.base.settings cimport C45_MARGIN
from cdtree._core.criteria.impurity cimport xlogx
from cdtree._core.search.midpoints cimport below
from cdtree._core.search.search cimport Cut, Search


cdef inline double least_side(const Search* search, double weight) noexcept nogil:
    cdef double tenth = min(25.0, 0.1 * weight / search.settings.n_declared_classes)
    return max(search.settings.min_leaf_weight, tenth - C45_MARGIN)


cdef inline void charge_for_cuts(Cut* cut, Py_ssize_t n_cuts) noexcept nogil:
    cut.floor = cut.charge = log(n_cuts)


cdef inline bint has_earlier_tie(const Search* search, Cut* cut) noexcept nogil:
    """If so, sets the cut up for a second scan, which stops at the first of the tied candidates."""
    cdef double floor = below(cut.gain - search.tolerance)
    if not (cut.found and cut.runner_up > floor):
        return False
    cut.floor, cut.first_only = floor, True
    return True


cdef inline void settle_cut(const Search* search, Cut* cut, double weight, double missing_weight) noexcept nogil:
    cut.gain -= cut.charge
    cut.found = cut.found and cut.gain > search.tolerance
    if cut.found:
        cut.split_info = (
            xlogx(search.criterion, weight + missing_weight) - xlogx(search.criterion, missing_weight)
            - xlogx(search.criterion, cut.left_weight) - xlogx(search.criterion, weight - cut.left_weight)
        )
