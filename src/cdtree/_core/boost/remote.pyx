"""The grower's commands as Python values, so that they can be sent to rows in other processes."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from cdtree._core.boost.layout cimport BinLayout
from cdtree._core.boost.rows cimport RowSource, Shard, n_sums
from cdtree._core.boost.types cimport ADD, SPLIT, Command

import pickle

import numpy as np


@cython.final
cdef class RemoteRows(RowSource):
    """Commands that count nothing wait, and go along with the next that does."""

    cdef BinLayout layout
    cdef object send
    cdef list waiting

    def __init__(self, BinLayout layout, send):
        """`send` takes some commands, and returns the sum of what `carry_out` gives for them."""
        self.layout, self.send, self.waiting = layout, send, []

    def take_waiting(self):
        """As one string of bytes, because Dask would serialise each item of a list separately."""
        commands, self.waiting = self.waiting, []
        return pickle.dumps(commands)

    cdef int run(self, const Command* command, double* sums) except -1 nogil:
        with gil:
            self.run_with_gil(command, sums)
        return 0

    cdef int run_with_gil(self, const Command* command, double* sums) except -1:
        cdef Py_ssize_t i, n = n_sums(self.layout, command)
        cdef const double[::1] answer
        self.waiting.append((
            <int>command.step, command.score, command.seed, command.gradient_unit, command.hessian_unit, command.leaf,
            command.new_leaf, command.counted_leaf, command.column, command.n_leaves,
            command.goes_right[:self.layout.columns[command.column].n_values + 1] if command.step == SPLIT else b"",
            [command.values[i] for i in range(command.n_leaves if command.step == ADD else 0)],
        ))
        if n:
            answer = self.send(self.take_waiting())
            if answer.shape[0] != n:
                raise ValueError(f"expected {n} sums, not {answer.shape[0]}")
            memcpy(sums, &answer[0], n * sizeof(double))
        return 0


def carry_out(commands, BinLayout layout, training, held_out):
    """Runs the commands on two lists of shards. Returns the training rows' sums for the last command."""
    cdef Command command
    cdef Shard shard
    cdef bytes goes_right
    cdef double[::1] values, total = np.zeros(0), part
    cdef Py_ssize_t i, n
    for given in pickle.loads(commands):
        goes_right, values = given[10], np.array([*given[11], 0.0])
        command = Command(
            given[0], given[1], given[2], given[3], given[4], given[5], given[6], given[7], given[8],
            <const uint8_t*>goes_right, given[9], &values[0],
        )
        n = n_sums(layout, &command)
        total, part = np.zeros(n), np.zeros(n + 1)
        for shard in training:
            with nogil:
                shard.run(&command, &part[0] if n else NULL)
                for i in range(n):
                    total[i] += part[i]
        for shard in held_out:
            with nogil:
                shard.run(&command, NULL)
    return total.base
