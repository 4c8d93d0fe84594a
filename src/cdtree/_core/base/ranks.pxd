"""Binary searches without branches, several at a time so that their loads overlap."""

cdef enum:
    TOGETHER = 8


cdef inline void count_below(
    const double* edges, Py_ssize_t size, const double* values, Py_ssize_t n, Py_ssize_t* found
) noexcept nogil:
    """Adds to each place in `found` how many of the `size` edges from there on are below its value; none for NaN.

    `size` is a power of two, and the last of those edges is infinite.
    """
    cdef Py_ssize_t k, half = size >> 1
    while half:
        for k in range(n):
            found[k] += half & -<Py_ssize_t>(edges[found[k] + half - 1] < values[k])
        half >>= 1
