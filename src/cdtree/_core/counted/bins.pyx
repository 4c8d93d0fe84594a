"""Rounds a numeric column to a few *bins*. A value's bin is the number of *edges* below it."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint16_t

from cdtree._core.base.radix cimport bit_length
from cdtree._core.base.ranks cimport TOGETHER, count_below
from cdtree._core.base.settings cimport TIDY_MIDPOINT
from cdtree._core.base.table cimport Column, Table, cell
from cdtree._core.search.midpoints cimport Scale, scale_of, threshold_between

import numpy as np

ctypedef fused Bin:
    uint8_t
    uint16_t

# The share of the bins that grow ever finer towards each end, so that a rare extreme is not lumped with common values.
cdef double TAILS = 0.12


def choose_edges(const cython.floating[::1] rising, Py_ssize_t max_bins, feature):
    """At most `max_bins - 1` edges for a sorted sample, which may end in NaNs. Each is a threshold between two of its
    values, and if there is room every value gets a bin."""
    cdef double[::1] values = np.empty(len(rising) + 1), masses = np.zeros(len(rising) + 1), edges = np.empty(max_bins)
    cdef Py_ssize_t i, n = 0, n_known = 0, n_edges = 0
    cdef Scale scale = scale_of(feature)
    cdef double cap = 0, total = 0
    with nogil:
        while n_known < rising.shape[0] and rising[n_known] == rising[n_known]:
            n += n_known == 0 or rising[n_known] != rising[n_known - 1]
            values[n - 1] = rising[n_known]
            masses[n - 1] += 1
            n_known += 1
        if n > max_bins:
            cap = share_out(&masses[0], n, n_known, max_bins)
        for i in range(n - 1):
            total += min(masses[i], cap)
            if n_edges < max_bins - 1 and total + min(masses[i + 1], cap) / 2 >= (n_edges + 1) * cap:
                edges[n_edges] = threshold_between(scale, TIDY_MIDPOINT, values[i], values[i + 1])
                n_edges += 1
    return edges.base[:n_edges].copy()


cdef double share_out(double* masses, Py_ssize_t n, Py_ssize_t n_rows, Py_ssize_t n_bins) noexcept nogil:
    """Turn each value's count into its claim on the bins, and return what fills a bin. No value claims more."""
    cdef Py_ssize_t i, _round, n_heavy
    cdef double light, cap = INFINITY, harmonic = 0
    for i in range(n):
        harmonic += 1.0 / (1 + min(i, n - 1 - i))
    for i in range(n):
        masses[i] = masses[i] * ((1 - TAILS) / n_rows) + TAILS / harmonic / (1 + min(i, n - 1 - i))
    for i in range(min(n_bins // 32, 8)):  # the outermost values each get a bin
        masses[i] = masses[n - 1 - i] = 1
    for _round in range(6):
        light, n_heavy = 0, 0
        for i in range(n):
            light += masses[i] if masses[i] <= cap else 0
            n_heavy += masses[i] > cap
        if n_heavy >= n_bins or light / (n_bins - n_heavy) == cap:
            break
        cap = light / (n_bins - n_heavy)
    return cap


def find_bins(Table table, Py_ssize_t column, const double[::1] edges, Py_ssize_t start, Bin[:] bins):
    """Write the bins of some rows, from `start` on. A missing value's is one past the last."""
    cdef Py_ssize_t i, k, group, n_edges = edges.shape[0], n = bins.shape[0]
    cdef double[::1] padded = np.full(1 << bit_length(n_edges), INFINITY)
    cdef Column cells = table.columns[column]
    cdef double values[TOGETHER]
    cdef Py_ssize_t found[TOGETHER]
    padded[:n_edges] = edges
    with nogil:
        for group in range((n + TOGETHER - 1) // TOGETHER):
            i = group * TOGETHER
            for k in range(TOGETHER):
                values[k], found[k] = cell(&cells, start + min(i + k, n - 1)), 0
            count_below(&padded[0], padded.shape[0], values, TOGETHER, found)
            for k in range(TOGETHER):
                bins[min(i + k, n - 1)] = <Bin>(found[k] + (n_edges + 1) * (values[k] != values[k]))
