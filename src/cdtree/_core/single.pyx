# cython: binding=False, always_allow_keywords=False, embedsignature=True, embedsignature.format=clinic
"""Predicts one row of raw Python values.

The directives above give the cheapest calling convention. Nothing that a call changes outlives it, so a model can
be shared between threads.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_GET_ITEM
from cpython.unicode cimport PyUnicode_CheckExact
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from cdtree._core.encode cimport Encoder
from cdtree._core.ensemble cimport Ensemble
from cdtree._core.hints cimport likely
from cdtree._core.labels cimport best_label
from cdtree._core.memory cimport Buffer, address, allocate
from cdtree._core.router cimport Router, Step, shortcut
from cdtree._core.table cimport Column, cell
from cdtree._core.text cimport is_same_text

import sys

from cdtree._core.labels import best_labels, relative

cnp.import_array()

cdef enum:
    STACK_FEATURES = 128


cdef struct Cell:
    double value
    # Any text is a valid category, so it is looked up only if the row's path asks for it. Until then, this
    # holds a reference to it.
    PyObject* text


cdef struct Plain:
    # Borrowed. Its column is sure to accept it, and encoding it runs no code that could change the row.
    PyObject* value


ctypedef Cell* Cells
ctypedef Plain* Plains
ctypedef PyObject** Floats
ctypedef Column* Array

ctypedef fused Source:
    Cells
    Plains
    Floats
    Array


@cython.final
cdef class RowRouter:
    cdef tuple encoders, names
    cdef Ensemble ensemble
    cdef Router first
    cdef Py_ssize_t n_features
    cdef bint is_numeric  # every feature
    cdef bint takes_plain  # there is one tree, no temporal feature, and room on the stack
    cdef PyTypeObject* usual_types[STACK_FEATURES]  # float or str
    cdef list outputs  # each one's list of classes; empty for regression
    cdef list classes  # those of the only output; otherwise None
    cdef bint has_one_output
    cdef object costs, labels
    cdef const Py_ssize_t* label_of  # by node of the first tree
    cdef object arrange

    def __init__(self, reader, Ensemble ensemble, list class_lists, costs):
        self.encoders, self.ensemble, self.first = reader.encoders, ensemble, ensemble.routers[0]
        self.names = tuple([sys.intern(encoder.name) for encoder in self.encoders])
        self.n_features = len(self.encoders)
        self.is_numeric = all([encoder.numeric for encoder in self.encoders])
        self.takes_plain = ensemble.n_trees == 1 and self.n_features <= STACK_FEATURES
        cdef Encoder each
        for j, each in enumerate(self.encoders[:STACK_FEATURES]):
            self.takes_plain &= each.numeric or each.codes is not None
            self.usual_types[j] = Py_TYPE(0.0 if each.numeric else <object>"")
        self.arrange = reader.arrange_row
        self.outputs = [classes.tolist() for classes in class_lists]
        self.has_one_output = (len(self.outputs) or self.first.width) == 1
        if len(self.outputs) == 1:
            self.classes, self.costs = self.outputs[0], relative(costs)
            self.labels = best_labels(self.first.tree.value, costs)
            self.label_of = <const Py_ssize_t*>address(self.labels)

    cdef inline object answer(self, object row, bint wants_shares):
        cdef int32_t node = self.walk_in_place(row) if self.is_numeric and self.ensemble.n_trees == 1 else -1
        if node < 0 and self.takes_plain:
            node = self.walk_plain(row)
        return self.answer_at(node, wants_shares) if node >= 0 else self.encode_and_answer(row, wants_shares)

    cdef object encode_and_answer(self, object row, bint wants_shares):
        cdef Cell on_stack[STACK_FEATURES]
        cdef Cell* cells = on_stack
        cdef Py_ssize_t j, n_read = 0
        cdef int32_t node
        if self.n_features > STACK_FEATURES:
            cells = <Cell*>allocate(self.n_features * sizeof(Cell))
        try:
            if type(row) is dict:
                self.read_dict(row, cells, &n_read)
            elif is_plain_sequence(row, self.n_features):
                self.read_sequence(row, cells, &n_read)
            elif is_vector(row, self.n_features) and is_listed_faithfully(<cnp.ndarray>row):
                self.read_sequence(cnp.PyArray_ToList(<cnp.ndarray>row), cells, &n_read)
            if n_read < self.n_features:
                self.read_sequence(self.arrange(row), cells, &n_read)
            node = self.walk[Cells](cells)
            return self.answer_at(node, wants_shares) if node >= 0 else self.answer_in_full(cells, wants_shares)
        finally:
            for j in range(0 if self.is_numeric else n_read):
                Py_XDECREF(cells[j].text)
            if cells != on_stack:
                free(cells)

    cdef inline int read(self, PyObject* value, Cell* cells, Py_ssize_t* n_read) except -1:
        """Encode the next feature's value."""
        cdef PyObject* encoder = PyTuple_GET_ITEM(self.encoders, n_read[0])
        cdef Cell* slot = cells + n_read[0]
        slot.text = NULL
        if PyFloat_CheckExact(<object>value) and (<Encoder>encoder).numeric:
            slot.value = PyFloat_AS_DOUBLE(<object>value)
        elif PyUnicode_CheckExact(<object>value) and (<Encoder>encoder).codes is not None:
            Py_INCREF(<object>value)
            slot.text = value
        else:
            held = <object>value  # encoding may run code that changes the row
            slot.value = (<Encoder>encoder).convert(held)
        n_read[0] += 1
        return 0

    cdef inline int read_sequence(self, object row, Cell* cells, Py_ssize_t* n_read) except -1:
        while n_read[0] < self.n_features:
            if PySequence_Fast_GET_SIZE(row) != self.n_features:
                raise RuntimeError("The row changed size while it was read.")
            self.read(PySequence_Fast_GET_ITEM(row, n_read[0]), cells, n_read)
        return 0

    cdef inline int read_dict(self, dict row, Cell* cells, Py_ssize_t* n_read) except -1:
        """Stops at a key that is absent. Keys in training order are read without hashing."""
        cdef PyObject* key
        cdef PyObject* value
        cdef Py_ssize_t position = 0
        while n_read[0] < self.n_features and PyDict_Next(row, &position, &key, &value):
            if not is_same_text(key, PyTuple_GET_ITEM(self.names, n_read[0])):
                break
            self.read(value, cells, n_read)
        while n_read[0] < self.n_features:
            found = row.get(self.names[n_read[0]], self)
            if found is self:
                break
            self.read(<PyObject*>found, cells, n_read)
        return 0

    cdef inline int32_t walk(self, Source source) except -2:
        """The row's leaf, or -1 if it takes the full rule or several trees to say.

        Unlike a batch, one row is best served by real branches: a wrong guess costs less than always waiting.
        """
        cdef const Step* steps = self.first.steps
        cdef int32_t node = 0 if self.ensemble.n_trees == 1 else -1
        cdef double value
        while node >= 0 and steps[node].child != node:
            if Source is Cells:
                value = self.value_at(source, steps[node].feature)
            elif Source is Plains:
                value = (<Encoder>PyTuple_GET_ITEM(self.encoders, steps[node].feature)).encode(
                    <object>source[steps[node].feature].value
                )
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

    cdef inline double value_at(self, Cell* cells, Py_ssize_t feature) except? -1:
        if cells[feature].text == NULL:
            return cells[feature].value
        return (<Encoder>PyTuple_GET_ITEM(self.encoders, feature)).encode(<object>cells[feature].text)

    cdef inline int32_t walk_in_place(self, object row) except -2:
        """`walk` for a row that holds floats alone, which need no encoding; -1 for any other."""
        cdef Column values
        cdef PyObject** items
        cdef Py_ssize_t j
        if is_vector(row, self.n_features) and holds_plain_floats(<cnp.ndarray>row):
            values.data, values.stride = cnp.PyArray_BYTES(<cnp.ndarray>row), cnp.PyArray_STRIDE(<cnp.ndarray>row, 0)
            values.is_float32 = cnp.PyArray_TYPE(<cnp.ndarray>row) == cnp.NPY_FLOAT32
            return self.walk[Array](&values)
        if not is_plain_sequence(row, self.n_features):
            return -1
        items = PySequence_Fast_ITEMS(row)
        for j in range(self.n_features):
            if not PyFloat_CheckExact(<object>items[j]):
                return -1
        return self.walk[Floats](items)

    cdef int32_t walk_plain(self, object row) except -2:
        """`walk` for a dict in training order, or a sequence, that holds plain values alone; -1 for any other."""
        cdef Plain plain[STACK_FEATURES]
        cdef PyObject** names = PySequence_Fast_ITEMS(self.names)
        cdef PyObject* key
        cdef Py_ssize_t j, position = 0
        if type(row) is dict:
            for j in range(self.n_features):
                if not likely(PyDict_Next(row, &position, &key, &plain[j].value) and is_same_text(key, names[j])):
                    return -1
        elif is_plain_sequence(row, self.n_features):
            memcpy(plain, PySequence_Fast_ITEMS(row), self.n_features * sizeof(Plain))
        elif is_vector(row, self.n_features) and cnp.PyArray_TYPE(<cnp.ndarray>row) == cnp.NPY_OBJECT:
            for j in range(self.n_features):
                memcpy(plain + j, cnp.PyArray_GETPTR1(<cnp.ndarray>row, j), sizeof(Plain))
        else:
            return -1
        for j in range(self.n_features):
            if plain[j].value == NULL or not (
                likely(Py_TYPE(<object>plain[j].value) == self.usual_types[j]) or suits_any_column(plain[j].value)
            ):
                return -1
        return self.walk[Plains](plain)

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
            return [value[k] for k in range(self.first.width)]
        for classes in self.outputs:
            k = len(classes)
            answers.append(as_array(value, k) if wants_shares else classes[best_label(value, k, NULL)])
            value += k
        return answers

    cdef object answer_in_full(self, Cell* cells, bint wants_shares):
        cdef cnp.npy_intp width = self.first.width
        cdef Buffer scratch = Buffer(), visits = Buffer()
        cdef Column* columns = <Column*>scratch.reserve(self.n_features * sizeof(Column))
        cdef Py_ssize_t j
        for j in range(self.n_features):
            cells[j].value = self.value_at(cells, j)
            columns[j].data, columns[j].stride, columns[j].is_float32 = <const char*>&cells[j].value, 0, False
        values = cnp.PyArray_ZEROS(1, &width, cnp.NPY_FLOAT64, 0)
        cdef double* total = <double*>cnp.PyArray_DATA(values)
        self.ensemble.send_row(columns, 0, total, NULL, visits)
        for j in range(width):
            total[j] /= self.ensemble.n_trees
        if not self.has_one_output:
            return self.answer_each_output(total, wants_shares)
        if self.classes is None:
            return total[0]
        return values if wants_shares else self.classes[best_label(total, width, <const double*>address(self.costs))]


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


cdef inline bint suits_any_column(PyObject* value) noexcept:
    """Temporal ones aside."""
    cdef int overflows = 0
    if PyLong_CheckExact(<object>value):
        PyLong_AsLongLongAndOverflow(<object>value, &overflows)
        return not overflows
    return <object>value is None or type(<object>value) is bool or PyFloat_CheckExact(<object>value)


cdef inline bint is_listed_faithfully(cnp.ndarray row) noexcept:
    """`tolist` turns times in nanoseconds into integers."""
    return cnp.PyArray_TYPE(row) not in (cnp.NPY_DATETIME, cnp.NPY_TIMEDELTA)


cdef class RowPredictor:
    """The base of `Model`, so that these two calls pass through no Python code."""

    cdef RowRouter _rows

    cdef inline RowRouter rows(self):
        if not likely(self._rows is not None):
            self._rows = RowRouter(self._reader, self._ensemble, self._class_lists, self.costs)
        return self._rows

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
