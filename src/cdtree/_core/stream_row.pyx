"""Learns and predicts one row of raw values, without a table or a `Model`.

It takes only rows that teach nothing new about the columns or the classes, and leaves the rest to the general path.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport isnan
from libc.stdint cimport int32_t

from cdtree._core.encode cimport Encoder
from cdtree._core.labels cimport best_label
from cdtree._core.memory cimport Buffer, address
from cdtree._core.stream cimport Learner

import datetime

import numpy as np

from cdtree._core.encode import as_level

cnp.import_array()

cdef object Float32 = np.float32
# A value of another type may widen the column's kind.
cdef dict NARROW = {"float32": Float32, "date": datetime.date}


@cython.final
cdef class RowLearner:
    cdef Learner learner
    cdef tuple encoders, names, types
    cdef list has_room, classes
    cdef object positions

    def __init__(self, Learner learner not None, tuple encoders, list has_room, list classes, positions):
        """`has_room` tells which columns would take a new category. `positions` are as in `snapshot`."""
        self.learner, self.encoders, self.has_room = learner, encoders, has_room
        self.classes, self.positions = classes, positions
        self.names = tuple([encoder.name for encoder in encoders])
        self.types = tuple([NARROW.get(encoder.kind) for encoder in encoders])

    cdef bint read(self, object row, bint is_strict) except -1:
        """Make it the learner's row at hand, if it has a plain form and, if `is_strict`, holds nothing new."""
        cdef Py_ssize_t j, n = len(self.encoders)
        cdef bint is_dict = type(row) is dict
        cdef Encoder encoder
        if cnp.PyArray_CheckExact(row) and (<cnp.ndarray>row).ndim == 1:
            row = cnp.PyArray_ToList(row) if row.dtype.char in "dlq?UO" else list(row)
        if not is_dict and not ((type(row) is list or type(row) is tuple) and len(row) == n):
            return False
        # Encoding may run Python code, and so other threads: the learner is touched only afterwards.
        cdef Buffer buffer = Buffer()
        cdef double* values = <double*>buffer.reserve(n * sizeof(double))
        for j in range(n):
            value = (<dict>row).get(self.names[j], self) if is_dict else row[j]
            if value is self:
                return False
            encoder = <Encoder>self.encoders[j]
            values[j] = encoder.encode(value)
            if not is_strict:
                if self.types[j] is Float32:
                    values[j] = <float>values[j]  # as the model's widened thresholds do
            elif isnan(values[j]):
                if self.has_room[j] and as_level(value, encoder.name) is not None:
                    return False
            elif self.types[j] is not None and type(value) is not self.types[j]:
                return False
        self.learner.check_idle()
        if is_strict and not self.learner.has_room():
            self.learner.make_room()
        for j in range(n):
            self.learner.values[j] = values[j]
        return True

    def learn(self, row, int label):
        """Whether the row was learnt."""
        if not self.read(row, True):
            return False
        self.learner.learn_row(label, 1)
        return True

    def answer(self, row, bint wants_shares, bint is_strict=False):
        """The row's class or its probabilities, or None."""
        cdef cnp.npy_intp width = len(self.classes)
        array = cnp.PyArray_EMPTY(1, &width, cnp.NPY_FLOAT64, 0)
        cdef double* shares = <double*>cnp.PyArray_DATA(array)
        if not self.read(row, is_strict):
            return None
        self.learner.write_shares(self.learner.find(), <const int32_t*>address(self.positions), shares, width)
        return array if wants_shares else self.classes[best_label(shares, width, NULL)]
