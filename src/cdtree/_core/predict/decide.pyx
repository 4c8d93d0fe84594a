"""Turns class probabilities into an answer. The rule is in labels.pxd."""

from cdtree._core.base.memory cimport address

import numpy as np

CLASS_TOLERANCE = TOLERANCE


def relative(costs):
    return None if costs is None else np.ascontiguousarray(costs / costs.max())


def best_labels(probabilities, costs=None):
    """For each row, the position of the likeliest class, or of the cheapest answer. A tie goes to the first."""
    probabilities, costs = np.ascontiguousarray(probabilities, np.float64), relative(costs)
    cdef Py_ssize_t i, n_rows = probabilities.shape[0], n = probabilities.shape[1]
    if costs is not None and costs.shape != (n, n):
        raise ValueError("the costs do not match the classes")
    labels = np.empty(n_rows, np.intp)
    cdef Py_ssize_t* label = <Py_ssize_t*>address(labels, "i")
    cdef const double* shares = <const double*>address(probabilities, "f8")
    cdef const double* cost = <const double*>address(costs, "f8")
    with nogil:
        for i in range(n_rows):
            label[i] = best_label(shares + i * n, n, cost)
    return labels
