"""Recognises exact `str` objects without a call into the interpreter."""

from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef extern from "Python.h":
    """
    #define CDTREE_STORED_HASH(text) (((PyASCIIObject *)(text))->hash)
    """
    Py_hash_t stored_hash "CDTREE_STORED_HASH"(PyObject* text)  # -1 until it is first asked for


cdef struct Fingerprint:
    # The first and last eight bytes, which are the whole of a short text, and its size and width of character.
    uint64_t first, last
    size_t shape


cdef inline uint64_t eight_bytes(const char* at) noexcept:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline Fingerprint fingerprint_of(PyObject* text) noexcept:
    cdef const char* data = <const char*>PyUnicode_DATA(<object>text)
    cdef size_t width = PyUnicode_KIND(<object>text), size = PyUnicode_GET_LENGTH(<object>text) * width
    cdef uint32_t first, last
    if size >= 8:
        return Fingerprint(eight_bytes(data), eight_bytes(data + size - 8), size << 3 | width)
    if size >= 4:
        memcpy(&first, data, 4)
        memcpy(&last, data + size - 4, 4)
    else:  # a text ends in a zero, so even an empty one has a first byte
        first = <unsigned char>data[0] << 8 | <unsigned char>data[size >> 1]
        last = <unsigned char>data[size - (size > 0)]
    return Fingerprint(first, last, size << 3 | width)


cdef inline uint64_t hash_of(Fingerprint mark, PyObject* text, uint64_t odd) noexcept:
    """Its top bits are good for a cache, where a clash only costs time. Each odd number gives another hash."""
    if mark.shape >> 3 > 16:
        mark.first += eight_bytes(<const char*>PyUnicode_DATA(<object>text) + (mark.shape >> 4) - 4) * odd
    return mark.first * odd + (mark.last + mark.shape) * (odd * 0x9E3779B97F4A7C15ULL)


cdef inline bint is_same_text(const Fingerprint* known, PyObject* a, Fingerprint mark, PyObject* text) noexcept:
    """Whether two texts with these fingerprints are equal."""
    if (known.first ^ mark.first) | (known.last ^ mark.last) | (known.shape ^ mark.shape):
        return False
    return mark.shape >> 3 <= 16 or not memcmp(
        PyUnicode_DATA(<object>a), PyUnicode_DATA(<object>text), mark.shape >> 3
    )
