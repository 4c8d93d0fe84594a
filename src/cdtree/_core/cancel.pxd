cimport cython

cdef extern from *:
    ctypedef int Flag "volatile int"


@cython.final
cdef class Signal:
    cdef Flag cancelled
