"""Shares the grower's commands among threads, each with a shard of the rows.

A tree takes dozens of commands, each soon done, so a thread that waits tries its lock for a while before it sleeps.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.sequence cimport PySequence_Fast_ITEMS

from cdtree._core.base.memory cimport Buffer
from cdtree._core.boost.rows cimport RowSource, Shard, n_sums
from cdtree._core.boost.types cimport Command

cdef enum:
    N_TRIES = 1000  # some tens of microseconds. More would starve the thread waited for, if the cores are busy


cdef inline void wait_for(PyThread_type_lock lock) noexcept nogil:
    cdef int _try
    for _try in range(N_TRIES):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
    PyThread_acquire_lock(lock, WAIT_LOCK)


@cython.final
cdef class Follower:
    """A shard that another thread works on. Each lock is held until the event that it is named for."""

    cdef Shard shard
    cdef PyThread_type_lock is_asked, has_answered
    cdef const Command* command  # NULL to stop
    cdef Buffer sums

    def __cinit__(self, Shard shard):
        self.shard, self.sums = shard, Buffer()
        self.is_asked, self.has_answered = PyThread_allocate_lock(), PyThread_allocate_lock()
        if self.is_asked == NULL or self.has_answered == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.is_asked, WAIT_LOCK)
        PyThread_acquire_lock(self.has_answered, WAIT_LOCK)

    def __dealloc__(self):
        if self.is_asked != NULL:
            PyThread_free_lock(self.is_asked)
        if self.has_answered != NULL:
            PyThread_free_lock(self.has_answered)

    def serve(self):
        """Carry out commands until `stop`."""
        with nogil:
            while True:
                wait_for(self.is_asked)
                if self.command == NULL:
                    break
                self.shard.run(self.command, <double*>self.sums.data)
                PyThread_release_lock(self.has_answered)

    def stop(self):
        self.command = NULL
        PyThread_release_lock(self.is_asked)


@cython.final
cdef class Team(RowSource):
    """The caller works on its own shard, and adds the followers' sums to its own."""

    cdef Shard own
    cdef tuple followers
    cdef PyObject** each
    cdef Py_ssize_t n_followers

    def __init__(self, Shard own, tuple followers):
        self.own, self.followers = own, followers
        self.each, self.n_followers = PySequence_Fast_ITEMS(followers), len(followers)

    cdef int run(self, const Command* command, double* sums) except -1 nogil:
        cdef Py_ssize_t f, i, n = n_sums(self.own.layout, command)
        cdef const double* part
        for f in range(self.n_followers):
            (<Follower>self.each[f]).sums.reserve(n * sizeof(double))
        for f in range(self.n_followers):
            (<Follower>self.each[f]).command = command
            PyThread_release_lock((<Follower>self.each[f]).is_asked)
        self.own.run(command, sums)
        for f in range(self.n_followers):
            wait_for((<Follower>self.each[f]).has_answered)
            part = <const double*>(<Follower>self.each[f]).sums.data
            for i in range(n):
                sums[i] += part[i]
        return 0
