"""The loops of this folder that are compiled both with and without AVX2; see base/cpu.pyx."""

from libc.stdint cimport int8_t, uint32_t

from cdtree._core.predict.kernel_types cimport LINE, LineChoice, OwnBytes, OwnWords, PredictKernels


cdef inline void choose_line(const LineChoice* choice, const int8_t* lines, OwnBytes out) noexcept nogil:
    cdef const int8_t* column = lines + <Py_ssize_t>choice.column * LINE
    cdef const int8_t* low = lines + <Py_ssize_t>choice.low * LINE
    cdef const int8_t* high = lines + <Py_ssize_t>choice.high * LINE
    cdef int8_t mask = choice.mask, above = choice.above, a, b
    cdef Py_ssize_t i
    for i in range(LINE):
        a, b = low[i], high[i]
        out[i] = b if <int8_t>(column[i] & mask) > above else a


cdef void choose(const LineChoice* choices, Py_ssize_t n, int8_t* lines, int8_t* result) noexcept nogil:
    """One tree's choices. The last is the root's, and is written to `result`."""
    cdef Py_ssize_t c
    for c in range(n):
        choose_line(choices + c, lines, result if c == n - 1 else lines + <Py_ssize_t>choices[c].out * LINE)


cdef void spread(const uint32_t* words, OwnBytes lines) noexcept nogil:
    """Each row's word becomes a byte in each of four lines."""
    cdef Py_ssize_t i, k
    for i in range(LINE):
        for k in range(4):
            lines[k * LINE + i] = <int8_t>(words[i] >> 8 * k)


cdef void intersect(const uint32_t** rows, Py_ssize_t n_rows, Py_ssize_t n, OwnWords out) noexcept nogil:
    """`n_rows` is a multiple of 4, and `n` of 8."""
    cdef Py_ssize_t i, r
    n &= ~7
    for i in range(n):
        out[i] = 0xFFFFFFFFU
    for r in range(n_rows >> 2):
        for i in range(n):
            out[i] &= rows[4 * r][i] & rows[4 * r + 1][i] & rows[4 * r + 2][i] & rows[4 * r + 3][i]


cdef PredictKernels kernels = PredictKernels(choose, spread, intersect)
KERNELS = <size_t>&kernels
