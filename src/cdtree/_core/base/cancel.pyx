"""Lets Ctrl-C stop kernels that run without the GIL."""

cimport cython


@cython.final
cdef class Signal:
    """Shared by the workers of one fit. Once it is cancelled they return early, with results that are not used."""

    def cancel(self):
        self.cancelled = True
