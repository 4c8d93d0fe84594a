cdef extern from *:
    const double TOLERANCE "1e-12"


cdef inline double merit(const double* shares, Py_ssize_t n, const double* costs, Py_ssize_t answer) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    if costs == NULL:
        return shares[answer]
    for k in range(n):
        total -= shares[k] * costs[k * n + answer]
    return total


cdef inline Py_ssize_t best_label(const double* shares, Py_ssize_t n, const double* costs) noexcept nogil:
    """The likeliest class or, given costs whose largest is 1, the cheapest answer.

    Of classes within the tolerance of the best, the first wins, so that the order of a sum cannot change the answer.
    """
    cdef Py_ssize_t k
    cdef double best = merit(shares, n, costs, 0)
    for k in range(1, n):
        best = max(best, merit(shares, n, costs, k))
    for k in range(n):
        if merit(shares, n, costs, k) >= best - TOLERANCE:
            return k
    return 0
