from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t

cdef extern from *:
    # What it points to is reached through no other pointer, so a loop that writes it can be vectorised.
    ctypedef int8_t* OwnBytes "int8_t* __restrict"
    ctypedef uint32_t* OwnWords "uint32_t* __restrict"

cdef enum:
    LINE = 256  # bytes: one for each row of a block


cdef struct LineChoice:
    # For each row, line `out` takes line `high` if `(line column) & mask > above`, and otherwise line `low`.
    int32_t column
    uint8_t low, high, out
    int8_t mask, above


cdef struct PredictKernels:
    void (*choose)(const LineChoice* choices, Py_ssize_t n, int8_t* lines, int8_t* result) noexcept nogil
    void (*spread)(const uint32_t* words, OwnBytes lines) noexcept nogil
    void (*intersect)(const uint32_t** rows, Py_ssize_t n_rows, Py_ssize_t n, OwnWords out) noexcept nogil
