cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact


@cython.final
cdef class Encoder:
    cdef readonly str name
    cdef readonly str kind
    cdef readonly bint numeric
    cdef int sorts  # a bit for each sort of value that a temporal feature takes
    cdef dict codes  # level -> its position as a float; None unless the feature is categorical

    cdef inline double encode(self, object value) except? -1:
        if self.numeric and PyFloat_CheckExact(value):
            return PyFloat_AS_DOUBLE(value)
        return self.convert(value)

    cdef double convert(self, object value) except? -1
    cdef double convert_number(self, object value) except? -1
    cdef double convert_temporal(self, object value) except? -1
    cdef object refusal(self, object value)
