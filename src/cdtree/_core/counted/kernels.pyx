"""The loops of this folder that are compiled both with and without AVX2; see base/cpu.pyx."""

from cdtree._core.base.vectors cimport LANES, Doubles, if_at_most, larger, load, splat, store
from cdtree._core.counted.kernel_types cimport CHUNK, QUAD, CountedKernels, FewRows


cdef inline void sum_up_to(
    const double* values, const double* addends, Py_ssize_t n, const double* limits, Doubles* sums
) noexcept nogil:
    """For each of QUAD rows of limits, the sum of the addends of the rows whose value is no higher."""
    cdef Py_ssize_t quad, k, i
    for i in range(QUAD):
        sums[i] = splat(0)
    for quad in range(n // QUAD):
        for k in range(QUAD):
            for i in range(QUAD):
                sums[i] += if_at_most(
                    load(values + (QUAD * quad + k) * CHUNK), load(limits + i * CHUNK), splat(addends[QUAD * quad + k])
                )


cdef inline Doubles gain_of(const FewRows* rows, Doubles left, Doubles squares) noexcept nogil:
    cdef Doubles right = splat(rows.weight) - left, least = splat(rows.least_weight)
    return if_at_most(least, left, if_at_most(least, right, squares / (left * right) + splat(1e-300)))


cdef inline Doubles try_lanes(const FewRows* rows, bint is_simple, const double* values, double* gains) noexcept nogil:
    cdef Doubles lefts[QUAD]
    cdef Doubles sums[QUAD]
    cdef Doubles squares[QUAD]
    cdef Doubles gain, rounder = splat(6755399441055744.0), highest = splat(0)
    cdef Py_ssize_t quad, i, c
    cdef const double* limits
    for quad in range(rows.n // QUAD):
        limits = values + QUAD * CHUNK * quad
        for i in range(QUAD):
            lefts[i], squares[i] = splat(0), splat(0)
        if not (is_simple or rows.is_packed):
            sum_up_to(values, rows.weights, rows.n, limits, lefts)
        for c in range(1 if is_simple else rows.n_deviations):
            sum_up_to(values, rows.deviations[c], rows.n, limits, sums)
            for i in range(QUAD):
                if is_simple or rows.is_packed:
                    lefts[i] = (sums[i] + rounder) - rounder
                    sums[i] -= lefts[i]
                squares[i] += sums[i] * sums[i]
        for i in range(QUAD):
            gain = gain_of(rows, lefts[i], squares[i])
            store(gains + (QUAD * quad + i) * CHUNK, gain)
            highest = larger(highest, gain)
    return highest


cdef void try_every_row(
    const FewRows* rows, Py_ssize_t n_chunks, const double* values, double* gains, double* highest
) noexcept nogil:
    """For each row and lane, the gain of sending left the rows with at most that row's value.

    `values` and `gains` are [chunk, row, lane]. A legal cut's gain is positive, and is yet to be scaled; any other's is
    0. `highest` gets each lane's.
    """
    cdef Py_ssize_t part, lane, at
    for part in range(n_chunks * (CHUNK // LANES)):
        lane = part * LANES
        at = (lane & -CHUNK) * rows.n + (lane & (CHUNK - 1))
        if rows.is_packed and rows.n_deviations == 1:
            store(highest + lane, try_lanes(rows, True, values + at, gains + at))
        else:
            store(highest + lane, try_lanes(rows, False, values + at, gains + at))


cdef CountedKernels kernels = CountedKernels(try_every_row)
KERNELS = <size_t>&kernels
