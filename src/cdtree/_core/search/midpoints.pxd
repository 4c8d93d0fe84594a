"""Where the threshold goes between two neighbouring values a < b. A row goes left if x <= threshold."""

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, floor, rint
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from cdtree._core.base.settings cimport C45_MIDPOINT, CART_MIDPOINT, TIDY_MIDPOINT

# How the user's table holds a column. Small integers may be stored as float32 without being so.
cdef enum Scale:
    FLOAT64, FLOAT32, MICROSECONDS


cdef inline double below(double x) noexcept nogil:
    """The next double down, like `nextafter` but inlined."""
    cdef int64_t bits
    if x == 0:
        return -5e-324
    memcpy(&bits, &x, 8)
    bits += -1 if x > 0 else 1
    memcpy(&x, &bits, 8)
    return x


cdef inline float float_step(float x, int32_t direction) noexcept nogil:
    """The next float32 up (1) or down (-1)."""
    cdef int32_t bits
    if x == 0:
        return <float>(direction * 1.401298464324817e-45)
    memcpy(&bits, &x, 4)
    bits += direction if x > 0 else -direction
    memcpy(&x, &bits, 4)
    return x


cdef inline double tidy(double middle, double a, double b) noexcept nogil:
    """Rounded to the 15th digit of the larger of the two, if that stays between: 0.15, not 0.15000000000000002."""
    cdef double rounded, scale = 1, size = max(fabs(a), fabs(b))
    if not 1e-7 < size < 1e14:
        return middle
    while size * scale < 1e11:
        scale *= 1e4
    while size * scale < 1e14:
        scale *= 10
    rounded = rint(middle * scale) / scale + 0.0  # never -0.0
    return rounded if a <= rounded < b else middle


cdef inline double tidy_strict(double middle, double a, double b) noexcept nogil:
    """The threshold for x < middle, moved to `tidy`'s number, which stays on the side of `middle` that it was on."""
    cdef double rounded = tidy(middle, a, b)
    return rounded if rounded < middle else below(rounded)


cdef inline double round_moment(double a, double b) noexcept nogil:
    """Near half way, in microseconds: a whole day if one lies between, else an hour, a minute, and so on."""
    cdef double moment, middle = a / 2 + b / 2
    cdef double[6] units = [86400e6, 3600e6, 60e6, 1e6, 1e3, 1]
    cdef int i
    for i in range(6):
        moment = floor(middle / units[i]) * units[i]
        if moment < a:
            moment += units[i]
        if a <= moment < b:
            return moment
    return a


cdef inline double widen_float32(double threshold) noexcept nogil:
    """The largest double that rounds to a float32 on the left side, so both precisions go the same way."""
    cdef float low = <float>threshold
    cdef double border, overflow = 3.4028235677973366e38  # from here on, doubles round to infinity
    if low > threshold:
        low = float_step(low, -1)
    if low == FLT_MAX:
        return below(overflow)
    if low < -FLT_MAX:
        return -overflow
    border = (<double>low + float_step(low, 1)) / 2
    return border if <float>border == low else below(border)


cdef inline double threshold_between(Scale scale, int rule, double a, double b) noexcept nogil:
    """`b` is NaN for the cut that sets the missing rows apart."""
    cdef double middle = (a + b) / 2 if rule == C45_MIDPOINT else a / 2 + b / 2
    if b != b:
        return INFINITY
    if scale == MICROSECONDS:
        return round_moment(a, b)
    if rule == CART_MIDPOINT:
        middle = middle if a < middle <= b else b  # its test is x < middle
        middle = tidy_strict(middle, a, b) if scale == FLOAT64 else below(middle)
    elif not a <= middle < b:
        middle = a
    elif rule == TIDY_MIDPOINT and scale == FLOAT64:
        middle = tidy(middle, a, b)
    return widen_float32(middle) if scale == FLOAT32 else middle


cdef inline Scale scale_of(object feature) except *:
    return MICROSECONDS if feature.is_temporal else FLOAT32 if feature.kind == "float32" else FLOAT64
