"""Thresholds for Python. The rules themselves are inlined from midpoints.pxd."""

import numpy as np


def widen(const double[::1] thresholds):
    """For a float32 column: the largest double that rounds to each threshold's low side."""
    cdef double[::1] widened = np.empty(len(thresholds))
    cdef Py_ssize_t i
    for i in range(len(thresholds)):
        widened[i] = widen_float32(thresholds[i])
    return widened.base
