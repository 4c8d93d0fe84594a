# cython: binding=False, always_allow_keywords=False, embedsignature=True, embedsignature.format=clinic
"""Predicts one row of raw Python values.

The directives above give the cheapest calling convention. Nothing that a call changes outlives it, so a model can
be shared between threads.

A list's or a dict's values are borrowed, inside a critical section on that row. Free-threaded Python then keeps other
threads from changing it, as the GIL does elsewhere. Both may let go while Python code runs.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.unicode cimport PyUnicode_CheckExact
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from cdtree._core.base.hints cimport likely
from cdtree._core.base.memory cimport Buffer, address, allocate
from cdtree._core.base.table cimport Column, cell
from cdtree._core.predict.decide cimport best_label
from cdtree._core.predict.ensemble cimport Ensemble
from cdtree._core.predict.router cimport PackedNode, Router, shortcut
from cdtree._core.predict.shallow cimport LeafMasks
from cdtree._core.tables.encode cimport Encoder
from cdtree._core.tables.text cimport stored_hash

import sys

import numpy as np

from cdtree._core.predict.decide import best_labels, relative

cnp.import_array()

cdef enum:
    STACK_FEATURES = 256


# Where a walk finds a row's values.
ctypedef double* Cells
ctypedef PyObject** Floats
ctypedef Column* Array

ctypedef fused Source:
    Cells
    Floats
    Array


@cython.final
cdef class RowRouter:
    cdef tuple encoders  # by feature; None if the model does not need it
    cdef tuple names
    cdef const Py_ssize_t[::1] hashes  # of the names
    cdef const int32_t[::1] required
    cdef Ensemble ensemble
    cdef LeafMasks leaf_masks  # None if the trees are walked
    cdef Router first
    cdef Py_ssize_t n_features
    cdef bint is_numeric  # every required feature
    cdef bint needs_most  # so that passing over a dict's items is quicker than looking its keys up
    cdef list outputs  # each one's list of classes; empty for regression
    cdef list classes  # those of the only output; otherwise None
    cdef bint has_one_output
    cdef object costs, labels
    cdef const Py_ssize_t* label_of  # by node of the first tree
    cdef object arrange
    # By node of a lone tree: the levels that lead to its second child, if it divides up to 64 between two. Else 0.
    cdef uint64_t[::1] masks

    def __init__(self, reader, Ensemble ensemble, list class_lists, costs, LeafMasks leaf_masks):
        self.leaf_masks = leaf_masks
        self.ensemble, self.first, self.n_features = ensemble, ensemble.routers[0], len(reader.names)
        self.encoders = tuple(map(reader.encoders.get, range(self.n_features)))
        self.names, self.required = tuple(map(sys.intern, reader.names)), np.array(reader.required, np.int32)
        self.hashes = np.array(list(map(hash, self.names)), np.intp)
        self.is_numeric, self.needs_most = reader.plain_width >= 0, 3 * len(reader.required) > self.n_features
        self.arrange, self.masks = reader.arrange_row, None
        self.outputs = [classes.tolist() for classes in class_lists]
        self.has_one_output = (len(self.outputs) or ensemble.n_predicted) == 1
        if len(self.outputs) == 1:
            self.classes, self.costs = self.outputs[0], relative(costs)
        if len(self.outputs) == 1 and ensemble.is_one_tree:
            self.labels = best_labels(self.first.tree.value, costs)
            self.label_of = <const Py_ssize_t*>address(self.labels, "i")
        if ensemble.is_one_tree and not self.is_numeric:
            self.make_masks()

    cdef int make_masks(self) except -1:
        cdef int32_t node, level, branch
        cdef Encoder encoder
        self.masks = np.zeros(self.first.n_nodes, np.uint64)
        for node in range(self.first.n_nodes):
            encoder = self.encoders[self.first.steps[node].feature]
            if self.first.steps[node].child == node or encoder.codes is None or len(encoder.codes) > 64:
                continue
            for level in range(len(encoder.codes)):
                branch = shortcut(self.first, node, level) - self.first.steps[node].child
                if not 0 <= branch <= 1:
                    self.masks[node] = 0
                    break
                self.masks[node] |= <uint64_t>branch << level
        return 0

    def respond(self, row, bint wants_shares):
        return self.answer(row, wants_shares)

    cdef inline object answer(self, object row, bint wants_shares):
        cdef int32_t node = self.walk_in_place(row) if self.is_numeric and self.ensemble.is_one_tree else -1
        return self.answer_at(node, wants_shares) if node >= 0 else self.encode_and_answer(row, wants_shares)

    cdef object encode_and_answer(self, object row, bint wants_shares):
        cdef double on_stack[STACK_FEATURES]
        cdef double* cells = on_stack
        cdef int32_t node
        if self.n_features > STACK_FEATURES:
            cells = <double*>allocate(self.n_features * sizeof(double))
        try:
            cells[0] = 0  # a leaf's step names it
            self.read(row, cells)
            node = self.walk[Cells](cells) if self.masks is None else self.walk_with_masks(cells)
            return self.answer_at(node, wants_shares) if node >= 0 else self.answer_in_full(cells, wants_shares)
        finally:
            if cells != on_stack:
                free(cells)

    cdef inline int read(self, object row, double* cells) except -1:
        """Encode the required values. The reader arranges any row that is not in one of the commonest forms."""
        cdef Column values
        cdef Py_ssize_t j
        if type(row) is dict:
            with cython.critical_section(row):
                if (self.needs_most and self.read_in_order(row, cells)) or self.look_up(row, cells):
                    return 0
        elif self.is_numeric and is_vector(row, self.n_features) and holds_plain_floats(<cnp.ndarray>row):
            values = as_column(<cnp.ndarray>row)
            for j in range(self.n_features):
                cells[j] = cell(&values, j)
            return 0
        elif is_vector(row, self.n_features) and is_listed_faithfully(<cnp.ndarray>row):
            row = cnp.PyArray_ToList(<cnp.ndarray>row)
        if not is_plain_sequence(row, self.n_features):
            row = self.arrange(row)
        with cython.critical_section(row):
            return self.read_sequence(row, cells)

    cdef inline int read_sequence(self, object row, double* cells) except -1:
        cdef Py_ssize_t i, j
        for i in range(self.required.shape[0]):
            if PySequence_Fast_GET_SIZE(row) != self.n_features:  # encoding may run any Python code
                raise RuntimeError("The row changed size while it was read.")
            j = self.required[i]
            cells[j] = (<Encoder>PySequence_Fast_ITEMS(self.encoders)[j]).encode(PySequence_Fast_GET_ITEM(row, j))
        return 0

    cdef inline bint read_in_order(self, dict row, double* cells) except -1:
        """Reads a dict whose keys are in training order. Returns whether it was one.

        A key is known by the hash that it stores: two texts share all 64 bits once in 10**19 times.
        """
        cdef const Py_ssize_t* hashes = &self.hashes[0]
        cdef PyObject** encoders = PySequence_Fast_ITEMS(self.encoders)
        cdef PyObject* key
        cdef PyObject* value
        cdef Py_ssize_t j, position = 0
        for j in range(self.n_features):
            if not likely(PyDict_Next(row, &position, &key, &value)):
                return False
            if encoders[j] != <PyObject*>None:
                if not likely(PyUnicode_CheckExact(<object>key) and stored_hash(key) == hashes[j]):
                    return False
                cells[j] = (<Encoder>encoders[j]).encode(value)
        return True

    cdef bint look_up(self, dict row, double* cells) except -1:
        """Returns whether the dict has every required name as a key."""
        cdef PyObject* value
        cdef Py_ssize_t i, j
        for i in range(self.required.shape[0]):
            j = self.required[i]
            value = PyDict_GetItemWithError(row, <object>PySequence_Fast_ITEMS(self.names)[j])
            if value == NULL:
                return False
            cells[j] = (<Encoder>PySequence_Fast_ITEMS(self.encoders)[j]).encode(value)
        return True

    cdef inline int32_t walk(self, Source source) noexcept:
        """The row's leaf, or -1 if it takes the full rule or several trees to say.

        Unlike a batch, one row is best served by real branches: a wrong guess costs less than always waiting.
        """
        cdef const PackedNode* steps = self.first.steps
        cdef int32_t node = 0 if self.ensemble.is_one_tree else -1
        cdef double value
        while node >= 0 and steps[node].child != node:
            if Source is Cells:
                value = source[steps[node].feature]
            elif Source is Floats:
                value = PyFloat_AS_DOUBLE(<object>source[steps[node].feature])
            else:
                value = cell(source, steps[node].feature)
            if value <= steps[node].threshold:
                node = steps[node].child
            elif value > steps[node].threshold:
                node = steps[node].child + 1
            else:
                node = shortcut(self.first, node, value)
        return node

    cdef inline int32_t walk_with_masks(self, const double* cells) noexcept:
        """`walk`, with one branch for both kinds of test."""
        cdef const PackedNode* steps = self.first.steps
        cdef const uint64_t* masks = &self.masks[0]
        cdef int32_t node = 0
        cdef double value, shifted
        cdef uint64_t bits
        while node >= 0 and steps[node].child != node:
            value = cells[steps[node].feature]
            if not likely((value == value) & ((masks[node] != 0) | (steps[node].threshold == steps[node].threshold))):
                node = shortcut(self.first, node, value)
                continue
            shifted = value + 2.0**52  # which leaves a code in the low bits, and is defined for any number
            memcpy(&bits, &shifted, 8)
            if (value > steps[node].threshold) | (masks[node] >> (bits & 63) & 1):
                node = steps[node].child + 1
            else:
                node = steps[node].child
        return node

    cdef inline int32_t walk_in_place(self, object row) noexcept:
        """`walk` for a row that holds floats alone, which need no encoding; -1 for any other."""
        cdef Column values
        if is_vector(row, self.n_features) and holds_plain_floats(<cnp.ndarray>row):
            values = as_column(<cnp.ndarray>row)
            return self.walk[Array](&values)
        with cython.critical_section(row):
            return self.walk_sequence(row)

    cdef inline int32_t walk_sequence(self, object row) noexcept:
        cdef PyObject** items
        cdef Py_ssize_t j
        if not is_plain_sequence(row, self.n_features):
            return -1
        items = PySequence_Fast_ITEMS(row)
        for j in range(self.n_features):
            if not PyFloat_CheckExact(<object>items[j]):
                return -1
        return self.walk[Floats](items)

    cdef inline object answer_at(self, int32_t node, bint wants_shares):
        if not self.has_one_output:
            return self.answer_each_output(self.first.values + node * self.first.width, wants_shares)
        if self.classes is None:
            return self.first.values[node]
        if not wants_shares:
            return self.classes[self.label_of[node]]
        return as_array(self.first.values + node * self.first.width, self.first.width)

    cdef list answer_each_output(self, const double* value, bint wants_shares):
        cdef list classes, answers = []
        cdef Py_ssize_t k
        if not self.outputs:
            return [value[k] for k in range(self.ensemble.n_predicted)]
        for classes in self.outputs:
            k = len(classes)
            answers.append(as_array(value, k) if wants_shares else classes[best_label(value, k, NULL)])
            value += k
        return answers

    cdef int walk_every_tree(self, const double* cells, double* total) except -1:
        cdef Buffer scratch = Buffer(), visits = Buffer()
        cdef Column* columns = <Column*>scratch.reserve(self.n_features * sizeof(Column))
        cdef Py_ssize_t j
        for j in range(self.n_features):
            columns[j].data, columns[j].stride, columns[j].is_float32 = <const char*>&cells[j], 0, False
        return self.ensemble.send_row(columns, 0, total, NULL, visits)

    cdef object answer_in_full(self, const double* cells, bint wants_shares):
        cdef cnp.npy_intp width = self.ensemble.n_predicted
        values = cnp.PyArray_EMPTY(1, &width, cnp.NPY_FLOAT64, 0)
        cdef double* total = <double*>cnp.PyArray_DATA(values)
        self.ensemble.start(total, 1)
        if self.leaf_masks is None:
            self.walk_every_tree(cells, total)
        else:
            self.leaf_masks.add_row(cells, total)
        self.ensemble.finish(total, 1)
        self.ensemble.link_row(total, total)
        if not self.has_one_output:
            return self.answer_each_output(total, wants_shares)
        if self.classes is None:
            return total[0]
        return (
            values if wants_shares else self.classes[best_label(total, width, <const double*>address(self.costs, "f8"))]
        )


cdef inline Column as_column(cnp.ndarray row) noexcept:
    return Column(cnp.PyArray_BYTES(row), cnp.PyArray_STRIDE(row, 0), cnp.PyArray_TYPE(row) == cnp.NPY_FLOAT32)


cdef inline object as_array(const double* values, cnp.npy_intp n):
    array = cnp.PyArray_EMPTY(1, &n, cnp.NPY_FLOAT64, 0)
    memcpy(cnp.PyArray_DATA(array), values, n * sizeof(double))
    return array


cdef inline bint is_plain_sequence(object row, Py_ssize_t n) noexcept:
    return (type(row) is list or type(row) is tuple) and PySequence_Fast_GET_SIZE(row) == n


cdef inline bint is_vector(object row, Py_ssize_t n) noexcept:
    return cnp.PyArray_CheckExact(row) and (<cnp.ndarray>row).ndim == 1 and (<cnp.ndarray>row).shape[0] == n


cdef inline bint holds_plain_floats(cnp.ndarray row) noexcept:
    return cnp.PyArray_TYPE(row) in (cnp.NPY_FLOAT64, cnp.NPY_FLOAT32) and cnp.PyArray_ISBEHAVED_RO(row)


cdef inline bint is_listed_faithfully(cnp.ndarray row) noexcept:
    """`tolist` turns times in nanoseconds into integers."""
    return cnp.PyArray_TYPE(row) not in (cnp.NPY_DATETIME, cnp.NPY_TIMEDELTA)


cdef class RowPredictor:
    """The base of `Model`, so that these two calls pass through no Python code."""

    cdef RowRouter _rows

    cdef inline RowRouter rows(self):
        if not likely(self._rows is not None):
            self.make_rows()
        return self._rows

    cdef int make_rows(self) except -1:
        """It is set once, because other threads read it without a lock."""
        cdef RowRouter rows = self._predictor.rows
        with cython.critical_section(self):
            if self._rows is None:
                self._rows = rows
        return 0

    def predict_one(self, row):
        """The answer for one dict, list, tuple or 1-D array of raw values, as a plain Python value."""
        return self.rows().answer(row, False)

    def predict_proba_one(self, row):
        """The class probabilities of one dict, list, tuple or 1-D array of raw values."""
        cdef RowRouter rows = self.rows()
        if not rows.outputs:
            raise TypeError("A regression model has no class probabilities.")
        return rows.answer(row, True)


@cython.binding(True)
@cython.always_allow_keywords(True)
def predict_one(self, row):
    """The answer for one dict, list, tuple or 1-D array of raw values, as a plain Python value."""
    # The estimators' method. Written in Python, it would cost half as much again.
    model = getattr(self, "model_", None)
    return (<RowPredictor?>(self._model if model is None else model)).rows().answer(row, False)
