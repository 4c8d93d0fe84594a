"""Learns and predicts one row of raw values, without a table or a `Model`.

It takes only rows that teach nothing new about the columns or the classes, and leaves the rest to the general path.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int32_t

from cdtree._core.base.hints cimport isnan
from cdtree._core.base.memory cimport Buffer
from cdtree._core.id4.learner cimport Learner
from cdtree._core.predict.decide cimport best_label
from cdtree._core.tables.encode cimport Encoder

import datetime

import numpy as np

from cdtree._core.tables.encode import as_level

cnp.import_array()

cdef object Float32 = np.float32
# A value of another type may widen the column's kind.
cdef dict NARROW = {"float32": Float32, "date": datetime.date}


@cython.final
@cython.boundscheck(True)
cdef class RowLearner:
    cdef Learner learner
    cdef tuple encoders, spelling_encoders, names, types
    cdef readonly list classes
    cdef const int32_t[::1] positions

    def __init__(self, Learner learner not None, tuple encoders, tuple spelling_encoders, list classes, positions):
        """Only the second encoders know other spellings. `positions` are as in `snapshot`."""
        self.learner, self.encoders, self.spelling_encoders = learner, encoders, spelling_encoders
        self.classes, self.positions = classes, positions
        self.names = tuple([encoder.name for encoder in encoders])
        self.types = tuple([NARROW.get(encoder.kind) for encoder in encoders])

    cdef bint read(self, object row, bint is_strict) except -1:
        """Make it the learner's row at hand, if it has a plain form. If `is_strict`, it must also have no other
        keys, no new category, and no type that would widen its column's kind."""
        cdef Py_ssize_t j, n = len(self.encoders)
        cdef bint is_dict = type(row) is dict
        cdef Encoder encoder
        if cnp.PyArray_CheckExact(row) and (<cnp.ndarray>row).ndim == 1:
            row = cnp.PyArray_ToList(row) if row.dtype.char in "dlq?UO" else list(row)
        if not (is_dict or type(row) is list or type(row) is tuple) or (len(row) != n and (is_strict or not is_dict)):
            return False
        # Encoding may run any Python code, so the learner is touched only afterwards.
        cdef Buffer buffer = Buffer()
        cdef double* values = <double*>buffer.reserve(n * sizeof(double))
        for j in range(n):
            value = (<dict>row).get(self.names[j], self) if is_dict else row[j]
            if value is self:
                return False
            encoder = <Encoder>(self.encoders if is_strict else self.spelling_encoders)[j]
            try:
                values[j] = encoder.encode(<PyObject*>value)
            except (TypeError, ValueError):  # the general path says whether this column matters
                return False
            if isnan(values[j]):
                if is_strict and encoder.codes is not None and as_level(value, encoder.name) is not None:
                    return False
            elif not is_strict:
                if self.types[j] is Float32:
                    values[j] = <float>values[j]  # as the model's widened thresholds do
            elif self.types[j] is not None and type(value) is not self.types[j]:
                return False
        for j in range(n):
            self.learner.values[j] = values[j]
        return True

    def learn(self, row, int label):
        """Whether the row was learnt."""
        if not self.read(row, True):
            return False
        self.learner.learn_row(label, 1)
        return True

    def answer(self, row, bint wants_shares):
        """The row's class or its probabilities, or None."""
        cdef cnp.npy_intp width = len(self.classes)
        array = cnp.PyArray_EMPTY(1, &width, cnp.NPY_FLOAT64, 0)
        cdef double* shares = <double*>cnp.PyArray_DATA(array)
        if not self.read(row, False):
            return None
        self.learner.write_shares(self.learner.find(), self.positions, shares, width)
        return array if wants_shares else self.classes[best_label(shares, width, NULL)]
