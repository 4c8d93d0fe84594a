"""The Gauss-Legendre rule, by which SHAP values are integrated."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial.legendre import leggauss

if TYPE_CHECKING:
    from numpy.typing import NDArray


@functools.cache
def quadrature(n_points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The points in [0, 1] and their weights, with the same bits on every platform.

    The last digits of NumPy's points depend on LAPACK. So they are dropped, and found again by Newton's method.
    """
    points = np.rint(leggauss(n_points)[0] * 2**32) / 2**32
    for _ in range(4):
        before, value = np.ones(n_points), points
        for degree in range(2, n_points + 1):
            before, value = value, ((2 * degree - 1) * points * value - (degree - 1) * before) / degree
        span = (1 - points) * (1 + points)
        slope = n_points * (before - points * value) / span
        points = points - value / slope
    return (points + 1) / 2, 1 / (span * slope * slope)
