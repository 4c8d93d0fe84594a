"""Compares exact `str` objects without a call into the interpreter."""

from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_CheckExact, PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy


cdef inline Py_ssize_t size_of_text(PyObject* text) noexcept:
    return PyUnicode_GET_LENGTH(<object>text) * PyUnicode_KIND(<object>text)


cdef inline uint64_t eight_bytes(const char* at) noexcept:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline uint64_t short_text(const char* data, Py_ssize_t size) noexcept:
    """Up to eight bytes as one word, which differs for any two texts of the same size."""
    cdef uint32_t first, last
    if size >= 4:
        memcpy(&first, data, 4)
        memcpy(&last, data + size - 4, 4)
        return <uint64_t>first << 32 | last
    if size == 0:
        return 0
    return <unsigned char>data[0] << 16 | <unsigned char>data[size >> 1] << 8 | <unsigned char>data[size - 1]


cdef inline size_t hash_of_text(PyObject* text) noexcept:
    """From the size and eight bytes of the start, middle and end. Good for a cache, where a clash only costs time."""
    cdef const char* data = <const char*>PyUnicode_DATA(<object>text)
    cdef Py_ssize_t size = size_of_text(text)
    cdef uint64_t word, odd = 0x9E3779B97F4A7C15ULL
    if size <= 8:
        word = short_text(data, size)
    else:
        word = eight_bytes(data) * odd + eight_bytes(data + ((size - 8) >> 1))
        word = (word ^ word >> 32) * odd + eight_bytes(data + size - 8)
    return <size_t>(((word ^ word >> 32) + size) * odd >> 40)


cdef inline bint is_same_text(PyObject* a, PyObject* text) noexcept:
    """`a` may be any object."""
    if a == text:
        return True
    if not PyUnicode_CheckExact(<object>a) or PyUnicode_KIND(<object>a) != PyUnicode_KIND(<object>text):
        return False
    cdef Py_ssize_t size = size_of_text(text)
    cdef const char* x = <const char*>PyUnicode_DATA(<object>a)
    cdef const char* y = <const char*>PyUnicode_DATA(<object>text)
    if size_of_text(a) != size:
        return False
    if size < 8:
        return short_text(x, size) == short_text(y, size)
    if size > 16:
        return not memcmp(x, y, size)
    return not (eight_bytes(x) ^ eight_bytes(y) | eight_bytes(x + size - 8) ^ eight_bytes(y + size - 8))
