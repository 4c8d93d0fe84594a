cimport cython
from cpython.exc cimport PyErr_CheckSignals

cdef extern from *:
    ctypedef int Flag "volatile int"

cdef enum:
    STEPS_PER_CHECK = 8_000_000  # a step takes from 1 to 20 nanoseconds


@cython.final
cdef class Signal:
    cdef Flag cancelled


cdef inline int allow_interrupt(Py_ssize_t* n_steps, Py_ssize_t more) except -1 nogil:
    """Counts a loop's steps, and now and then lets Ctrl-C raise on the main thread. Taking the GIL can be slow."""
    n_steps[0] += more
    if n_steps[0] > STEPS_PER_CHECK:
        n_steps[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0
