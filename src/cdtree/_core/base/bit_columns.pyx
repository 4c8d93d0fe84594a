"""Columns of 64-bit integers, packed into few bits each. docs/reference/model-file.md describes the bytes.

A column stores the same number of low bits for every item. The few items that need more are listed after it.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport log2
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from cdtree._core.base.memory cimport address

import numpy as np

cnp.import_array()

cdef enum:
    SLACK = 8  # bytes after the last column, so that any item can be read as part of a whole word
    WIDEST = 56  # a wider item could straddle two words, so it takes all 64 bits
    HAS_EXCEPTIONS = 128
    DEEPEST = 2  # lists of exceptions within lists of exceptions


cdef inline uint64_t word_at(const uint8_t* p) noexcept nogil:
    """Compilers make this one load."""
    return (
        <uint64_t>p[0] | <uint64_t>p[1] << 8 | <uint64_t>p[2] << 16 | <uint64_t>p[3] << 24
        | <uint64_t>p[4] << 32 | <uint64_t>p[5] << 40 | <uint64_t>p[6] << 48 | <uint64_t>p[7] << 56
    )


cdef inline uint64_t low_bits(int width) noexcept nogil:
    return ~(<uint64_t>0) if width == 64 else (<uint64_t>1 << width) - 1


cdef inline uint64_t item_at(const uint8_t* packed, size_t i, int width) noexcept nogil:
    return word_at(packed + (i * width >> 3)) >> (i * width & 7) & low_bits(width)


cdef inline uint64_t with_sign(uint64_t item) noexcept nogil:
    return item >> 1 ^ -(item & 1)


cdef int best_width(const uint64_t[::1] items, bint may_list) noexcept:
    cdef Py_ssize_t counts[65]
    cdef Py_ssize_t i, n_listed = 0, n = items.shape[0]
    cdef int width, step, best = 64
    cdef uint64_t item
    cdef double cost, listed_bits = 0, lowest = 64.0 * n + 1
    for width in range(65):
        counts[width] = 0
    for i in range(n):
        item, width = items[i], 0
        if item:
            for step in range(5, -1, -1):
                width += (item >> width >> (1 << step) != 0) << step
            width += 1
        counts[width] += 1
    for width in range(63, -1, -1):
        n_listed += counts[width + 1]
        listed_bits += n_listed
        cost = <double>width * n
        if n_listed:
            cost += 48 + listed_bits + n_listed * (4 + log2(<double>n / n_listed))
        if width <= WIDEST and cost < lowest and (may_list or not n_listed):
            best, lowest = width, cost
    return best


def pack(column, bint signed=False, int depth=0):
    """The bytes of a column. A signed one may have negative items, which cost as little as positive ones."""
    column = np.ascontiguousarray(column, np.int64).ravel()
    column = (column << 1 ^ column >> 63 if signed else column).view(np.uint64)
    cdef const uint64_t[::1] items = column
    cdef int width = best_width(items, depth < DEEPEST), n_held = 0
    cdef uint8_t[::1] packed = np.zeros(1 + (items.shape[0] * width + 7) // 8, np.uint8)
    cdef uint64_t held = 0, mask = low_bits(width)
    cdef Py_ssize_t i, at = 1
    for i in range(items.shape[0] if width else 0):
        held |= (items[i] & mask) << n_held
        n_held += width
        while n_held >= 8:
            packed[at] = <uint8_t>held
            at, held, n_held = at + 1, held >> 8, n_held - 8
    if n_held:
        packed[at] = <uint8_t>held
    listed = np.flatnonzero(column > np.uint64(mask))
    packed[0] = width + HAS_EXCEPTIONS * (len(listed) > 0)
    if not len(listed):
        return bytes(packed)
    skipped = pack(np.diff(listed, prepend=-1) - 1, False, depth + 1)
    high_bits = pack((column[listed] >> np.uint64(width)).view(np.int64) - 1, False, depth + 1)
    return b"".join([packed, len(listed).to_bytes(4, "little"), skipped, high_bits])


@cython.final
cdef class ColumnReader:
    """Reads one column after another. Bytes that are not such columns raise IndexError."""

    cdef const uint8_t[::1] data
    cdef readonly Py_ssize_t position

    def __cinit__(self, const uint8_t[::1] data not None):
        self.data = data

    cdef const uint8_t* advance(self, Py_ssize_t n_bytes) except NULL:
        if n_bytes > self.data.shape[0] - SLACK - self.position:
            raise IndexError("a column is larger than the data")
        self.position += n_bytes
        return &self.data[self.position - n_bytes]

    def read(self, Py_ssize_t n, bint signed=False, room=None):
        """The next column, which has `n` items, as int64. It is put at the start of `room`, if that is given."""
        if room is not None and len(room) < n:
            raise IndexError("there is no room for a column")
        return self.unpack(n, signed, 0, room)

    cdef object unpack(self, cnp.npy_intp n, bint signed, int depth, room=None):
        cdef int first = self.advance(1)[0], width = first % HAS_EXCEPTIONS
        if WIDEST < width != 64 or (first >= HAS_EXCEPTIONS and (width == 64 or depth == DEEPEST)):
            raise IndexError("a column has a wrong width")
        cdef const uint8_t* packed = self.advance((n * width + 7) // 8)
        column = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INT64, 0) if room is None else room[:n]
        cdef uint64_t* items = <uint64_t*>address(column, "i8")
        cdef size_t i, at = 0
        if width == 0:
            memset(items, 0, n * sizeof(uint64_t))
        for i in range(<size_t>n if width else 0):
            items[i] = item_at(packed, i, width)
        for i in range(<size_t>n if width and signed else 0):
            items[i] = with_sign(items[i])
        if first < HAS_EXCEPTIONS:
            return column
        cdef uint64_t item, n_listed = word_at(self.advance(4)) & low_bits(32)
        if n_listed > <uint64_t>n:
            raise IndexError("a column has more exceptions than items")
        skipped, high_bits = self.unpack(n_listed, False, depth + 1), self.unpack(n_listed, False, depth + 1)
        cdef const uint64_t* skips = <const uint64_t*>address(skipped, "i8")
        cdef const uint64_t* highs = <const uint64_t*>address(high_bits, "i8")
        for i in range(n_listed):
            if skips[i] >= n - at:
                raise IndexError("an exception is outside its column")
            at += skips[i] + 1
            item = item_at(packed, at - 1, width) | highs[i] + 1 << width
            items[at - 1] = with_sign(item) if signed else item
        return column
