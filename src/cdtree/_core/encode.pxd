cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_CheckExact

from cdtree._core.hints cimport likely
from cdtree._core.text cimport hash_of_text, is_same_text


cdef struct KnownText:
    PyObject* text  # a key of `codes`, or None
    double code


@cython.final
cdef class Encoder:
    cdef readonly str name
    cdef readonly str kind
    cdef readonly bint numeric
    cdef int sorts  # a bit for each sort of value that a temporal feature takes
    cdef dict codes  # level -> its position as a float; None unless the feature is categorical
    cdef KnownText* known  # a cache in front of `codes`; NULL if the levels are many, or none is text
    cdef size_t last_known

    cdef inline double encode(self, object value) except? -1:
        if self.numeric and PyFloat_CheckExact(value):
            return PyFloat_AS_DOUBLE(value)
        cdef const KnownText* slot
        if self.known != NULL and PyUnicode_CheckExact(value):
            slot = self.known + (hash_of_text(<PyObject*>value) & self.last_known)
            if likely(is_same_text(slot.text, <PyObject*>value)):
                return slot.code
        return self.convert(value)

    cdef int cache_texts(self) except -1
    cdef double convert(self, object value) except? -1
    cdef double convert_number(self, object value) except? -1
    cdef double convert_temporal(self, object value) except? -1
    cdef object refusal(self, object value)
