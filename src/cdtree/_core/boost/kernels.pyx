"""The loops of this folder that are compiled both with and without AVX2; see base/cpu.pyx.

The plain ones are written so that a compiler can vectorise them. They use no function of the C library, whose last
digits depend on the platform.
"""

from libc.math cimport copysignf
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from cdtree._core.base.vectors cimport LANES, Doubles, if_at_most, larger, load, splat, store
from cdtree._core.boost.types cimport (
    CHUNK_BINS, GRADIENT_SHIFT, HESSIAN_SHIFT, LARGE, LOGISTIC_LOSS, LOSS_BITS, MOST_UNITS, QUANTILE, SIZES,
    SQUARED_ERROR, SQUARES, TWEEDIE, BoostKernels, Command, Gradients, Limits,
)

cdef enum:
    PART = 256  # rows

cdef extern from *:
    const double ROUNDER "6755399441055744.0"  # adding it leaves a small number's nearest integer in the low bits
    const int64_t ROUNDER_BITS "0x4338000000000000LL"


cdef inline int64_t to_bits(double x) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(int64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double clip(double x, double low, double high) noexcept nogil:
    x = x if x > low else low
    return x if x < high else high


cdef inline float clip_single(float x, float low, float high) noexcept nogil:
    x = x if x > low else low
    return x if x < high else high


cdef inline double rough_exp(double x) noexcept nogil:
    """To six digits."""
    x = clip(x, -200, 200) * 1.4426950408889634
    cdef double shifted = x + ROUNDER, r = (x - (shifted - ROUNDER)) * 0.6931471805599453
    cdef double series = 1 + r * (1 + r * (1.0 / 2 + r * (1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120)))))
    return from_bits(<int64_t>(<uint64_t>to_bits(series) + (<uint64_t>to_bits(shifted) << 52)))


cdef inline double rough_log(double x) noexcept nogil:
    """Of a number of at least 1/2, to seven digits."""
    cdef uint64_t exponent = <uint64_t>(to_bits(x) + 0x00095F6200000000LL) >> 52
    cdef double near_one = from_bits(to_bits(x) - <int64_t>((exponent - 1023) << 52))
    cdef double s = (near_one - 1) / (near_one + 1), square = s * s
    cdef double power = from_bits(ROUNDER_BITS + <int64_t>exponent) - (ROUNDER + 1023)
    return power * 0.6931471805599453 + 2 * s * (1 + square * (1.0 / 3 + square * (1.0 / 5 + square * (1.0 / 7))))


cdef inline float quick_exp(float x) noexcept nogil:
    """To five digits, which is more than a gradient keeps."""
    x = clip_single(x, -40, 40) * <float>1.442695
    cdef float shifted = x + <float>12582912, r = x - (shifted - <float>12582912)
    cdef float series = <float>0.2402472 + r * (<float>0.0559220 + r * <float>0.0095701)
    cdef uint32_t bits, exponent
    series = <float>1 + r * (<float>0.6931218 + r * series)
    memcpy(&bits, &series, 4)
    memcpy(&exponent, &shifted, 4)
    bits += exponent << 23
    memcpy(&series, &bits, 4)
    return series


cdef inline void differentiate(
    const Gradients* rows, Py_ssize_t start, Py_ssize_t n, int32_t score, float* slopes, float* curves
) noexcept nogil:
    """The loss's negated gradient and its hessian."""
    cdef const double* scores = rows.scores + start
    cdef float first, second, one = 1, zero = 0, parameter = <float>rows.parameter
    # Scores approach tied targets without ever passing them. Unless those rows then count as fitted, they have the same
    # gradient as rows that lie far beyond, and no split parts the two.
    cdef float tie = 1.0 / 65536
    cdef float damping = 2 if parameter == one else 1  # Poisson's step overshoots when the mean is far below the counts
    cdef Py_ssize_t i
    if rows.objective == SQUARED_ERROR:
        for i in range(n):
            slopes[i], curves[i] = <float>(rows.targets[start + i] - scores[i]), one
    elif rows.objective == QUANTILE:
        for i in range(n):
            first = <float>(rows.targets[start + i] - scores[i])
            slopes[i] = (parameter if first > tie else zero) + (parameter - one if first < -tie else zero)
            curves[i] = one
    elif rows.objective == TWEEDIE:
        for i in range(n):
            first = <float>rows.targets[start + i] * quick_exp((one - parameter) * <float>scores[i])
            second = quick_exp((one + one - parameter) * <float>scores[i])
            slopes[i] = first - second
            curves[i] = damping * ((parameter - one) * first + (one + one - parameter) * second)
    elif rows.objective == LOGISTIC_LOSS:
        for i in range(n):
            second = <float>(2 * rows.labels[start + i] - 1)
            first = one / (one + quick_exp(second * <float>scores[i]))  # the other class's probability
            slopes[i], curves[i] = second * first, first * (one - first)
    else:
        for i in range(n):
            first = quick_exp(<float>(scores[i] - rows.normalisers[start + i]))
            slopes[i] = (one if rows.labels[start + i] == score else zero) - first
            curves[i] = parameter * first * (one - first)


cdef void pack_gradients(const Gradients* rows, const Command* command, double* totals) noexcept nogil:
    """Rows that differ in weight or scale are rounded up or down at random, so that many light ones still count."""
    cdef float slopes[PART]
    cdef float curves[PART]
    cdef float per_gradient = <float>(1 / command.gradient_unit), per_hessian = <float>(1 / command.hessian_unit)
    cdef float gradient_unit = <float>command.gradient_unit, hessian_unit = <float>command.hessian_unit
    cdef float slope, noise, half = 0.5, least_hessian = rows.least_hessian
    cdef int32_t gradient, hessian, size
    cdef uint32_t first, low, high, is_large, part_sizes, part_squares
    cdef int64_t sizes = 0, squares = 0
    cdef int64_t* packed
    cdef Py_ssize_t i, n, start = 0
    while start < rows.n:
        n, packed, part_sizes, part_squares = min(rows.n - start, <Py_ssize_t>PART), rows.packed + start, 0, 0
        differentiate(rows, start, n, command.score, slopes, curves)
        first = rows.first_row + <uint32_t>start + command.seed
        for i in range(n if rows.weights != NULL else 0):
            slopes[i] *= <float>rows.weights[start + i]
            curves[i] *= <float>rows.weights[start + i]
        for i in range(n if rows.weights != NULL or not least_hessian else 0):
            noise = <float><int32_t>((first + <uint32_t>i) * 0x9E3779B9U) * <float>(1.0 / 4294967296.0)
            slopes[i] += noise * gradient_unit
            curves[i] += noise * hessian_unit
        for i in range(n):
            slope = clip_single(slopes[i] * per_gradient, -2e9, 2e9)
            gradient = <int32_t>(slope + copysignf(half, slope))
            hessian = <int32_t>(clip_single(curves[i] * per_hessian, least_hessian, 1e9) + half)
            size = max(gradient, -gradient)
            is_large = -<uint32_t>(max(size, hessian) > MOST_UNITS)
            low = ((<uint32_t>hessian << 2) + LARGE) & is_large | ((<uint32_t>hessian << HESSIAN_SHIFT) + 1) & ~is_large
            high = <uint32_t>gradient & is_large | (<uint32_t>gradient << (GRADIENT_SHIFT - 32)) & ~is_large
            packed[i] = <int64_t>(<uint64_t>high << 32 | low)
            part_sizes += <uint32_t>min(size, <int32_t>0xFFFFFF)
            size = min(size, <int32_t>32768)
            part_squares += <uint32_t>(size * size + 512) >> 10
        start, sizes, squares = start + n, sizes + part_sizes, squares + part_squares
    totals[<int>SIZES], totals[<int>SQUARES] = sizes, squares


cdef inline void find_losses(
    const Gradients* rows, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t n, double* losses
) noexcept nogil:
    """Without any term that depends on the target alone."""
    cdef const double* scores = rows.scores + start
    cdef double first, second, parameter = rows.parameter
    cdef Py_ssize_t i
    if rows.objective == SQUARED_ERROR:
        for i in range(n):
            losses[i] = (rows.targets[start + i] - scores[i]) * (rows.targets[start + i] - scores[i])
    elif rows.objective == QUANTILE:
        for i in range(n):
            first = rows.targets[start + i] - scores[i]
            losses[i] = max(first * parameter, first * (parameter - 1))
    elif rows.objective == TWEEDIE:
        for i in range(n):
            first = scores[i] if parameter == 1 else (rough_exp((1 - parameter) * scores[i]) - 1) / (1 - parameter)
            second = scores[i] if parameter == 2 else (rough_exp((2 - parameter) * scores[i]) - 1) / (2 - parameter)
            losses[i] = 2 * (second - rows.targets[start + i] * first)
    elif rows.objective == LOGISTIC_LOSS:
        for i in range(n):
            losses[i] = rough_log(1 + rough_exp(scores[i] * (1 - 2 * rows.labels[start + i])))
    else:
        for i in range(n):
            losses[i] = rows.normalisers[start + i] - scores[rows.labels[start + i] * stride + i]


cdef void sum_losses(const Gradients* rows, Py_ssize_t stride, int64_t* digits) noexcept nogil:
    """Adds to three digits in base 2**32, of which the middle one counts 2**-LOSS_BITS. Each row's loss is rounded to
    the last digit, so the sum is exact."""
    cdef double losses[PART]
    cdef double loss, shifted
    cdef int64_t total, rest
    cdef Py_ssize_t i, n, start = 0
    while start < rows.n:
        n, total, rest = min(rows.n - start, <Py_ssize_t>PART), 0, 0
        find_losses(rows, stride, start, n, losses)
        for i in range(n if rows.weights != NULL else 0):
            losses[i] *= rows.weights[start + i]
        for i in range(n):
            loss = clip(losses[i] * (1 << LOSS_BITS), -2e15, 2e15)
            shifted = loss + ROUNDER
            total += to_bits(shifted) - ROUNDER_BITS
            rest += to_bits((loss - (shifted - ROUNDER)) * 4294967296.0 + ROUNDER) - ROUNDER_BITS
        digits[0] += total >> 32
        digits[1] += (total & 0xFFFFFFFFLL) + (rest >> 32)
        digits[2] += rest & 0xFFFFFFFFLL
        start += n


cdef void normalise(const double* scores, Py_ssize_t n, Py_ssize_t stride, int n_scores, double* out) noexcept nogil:
    cdef double largest[PART]
    cdef double sums[PART]
    cdef Py_ssize_t i, k, m, start = 0
    while start < n:
        m = min(n - start, <Py_ssize_t>PART)
        for i in range(m):
            largest[i], sums[i] = scores[start + i], 0
        for k in range(1, n_scores):
            for i in range(m):
                largest[i] = max(largest[i], scores[k * stride + start + i])
        for k in range(n_scores):
            for i in range(m):
                sums[i] += rough_exp(scores[k * stride + start + i] - largest[i])
        for i in range(m):
            out[start + i] = largest[i] + rough_log(sums[i])
        start += m


cdef inline double field_of(uint64_t packed, int shift, int width) noexcept nogil:
    return from_bits(ROUNDER_BITS | <int64_t>(packed >> shift & ((1ULL << width) - 1))) - ROUNDER


cdef inline void unpack_part(
    const uint64_t* running, Py_ssize_t n, double* sums, Py_ssize_t stride, bint adds
) noexcept nogil:
    cdef double gradient, hessian, n_rows, bias = 1LL << (63 - GRADIENT_SHIFT)
    cdef Py_ssize_t i
    for i in range(n):
        gradient = field_of(running[i] ^ 1ULL << 63, GRADIENT_SHIFT, 64 - GRADIENT_SHIFT) - bias
        hessian = field_of(running[i], HESSIAN_SHIFT, GRADIENT_SHIFT - HESSIAN_SHIFT)
        n_rows = field_of(running[i], 0, HESSIAN_SHIFT)
        if adds:
            gradient, hessian, n_rows = gradient + sums[i], hessian + sums[stride + i], n_rows + sums[2 * stride + i]
        sums[i], sums[stride + i], sums[2 * stride + i] = gradient, hessian, n_rows


cdef void unpack(const uint64_t* running, Py_ssize_t n, double* sums, Py_ssize_t stride, bint is_first) noexcept nogil:
    """Add packed sums to a histogram."""
    if is_first:
        unpack_part(running, n, sums, stride, False)
    else:
        unpack_part(running, n, sums, stride, True)


cdef void subtract_sums(double* sums, const double* part, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] -= part[i]


cdef void score_cuts(
    const double* sums, Py_ssize_t stride, Py_ssize_t n_chunks, const Limits* limits, double* scores, double* highest
) noexcept nogil:
    """The two sides' scores, added, for the cut after each bin; 0 if a side has too few rows. Each chunk's highest."""
    cdef Doubles left, right, left_weight, right_weight, n_left, score, best
    cdef Doubles gradient = splat(limits.gradient), l2 = splat(limits.l2), weight = splat(limits.hessian + limits.l2)
    cdef Doubles fewest = splat(limits.min_leaf), most = splat(limits.n_rows - limits.min_leaf)
    cdef double lanes[4]
    cdef Py_ssize_t chunk, i, b
    for chunk in range(n_chunks):
        best = splat(0)
        for i in range(CHUNK_BINS // LANES):
            b = chunk * CHUNK_BINS + i * LANES
            left, left_weight, n_left = load(sums + b), load(sums + stride + b), load(sums + 2 * stride + b)
            right, right_weight, left_weight = gradient - left, weight - left_weight, left_weight + l2
            score = (left * left * right_weight + right * right * left_weight) / (left_weight * right_weight)
            score = if_at_most(fewest, n_left, if_at_most(n_left, most, score))
            store(scores + b, score)
            best = larger(best, score)
        store(lanes, best)
        highest[chunk] = lanes[0]
        for i in range(1, LANES):
            highest[chunk] = max(highest[chunk], lanes[i])


cdef BoostKernels kernels = BoostKernels(pack_gradients, sum_losses, normalise, unpack, subtract_sums, score_cuts)
KERNELS = <size_t>&kernels
