cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_CheckExact
from libc.stdint cimport uint64_t

from cdtree._core.base.hints cimport likely
from cdtree._core.tables.text cimport Fingerprint, fingerprint_of, hash_of, is_same_text


cdef struct KnownText:
    Fingerprint mark  # all zeros in an empty slot
    PyObject* text  # a key of `codes`
    double code


@cython.final
cdef class Encoder:
    cdef readonly str name
    cdef readonly str kind
    cdef readonly bint numeric
    cdef readonly object spellings
    cdef int sorts  # a bit for each sort of value that a temporal feature takes
    cdef dict codes  # level -> its position as a float; None unless the feature is categorical
    cdef KnownText* known  # a cache in front of `codes`; NULL if the levels are many, or none is text
    cdef int hash_shift
    cdef uint64_t hash_factor

    cdef inline double encode(self, PyObject* value) except? -1:
        """The value is borrowed. It is held before any Python code runs, which might drop it from its row."""
        if self.numeric and PyFloat_CheckExact(<object>value):
            return PyFloat_AS_DOUBLE(<object>value)
        cdef const KnownText* slot
        cdef Fingerprint mark
        if self.known != NULL and PyUnicode_CheckExact(<object>value):
            mark = fingerprint_of(value)
            slot = self.known + (hash_of(mark, value, self.hash_factor) >> self.hash_shift)
            if likely(is_same_text(&slot.mark, slot.text, mark, value)):
                return slot.code
        held = <object>value
        return self.convert(held)

    cdef int cache_texts(self) except -1
    cdef double convert(self, object value) except? -1
    cdef double convert_number(self, object value) except? -1
    cdef double convert_temporal(self, object value) except? -1
    cdef object refusal(self, object value)
