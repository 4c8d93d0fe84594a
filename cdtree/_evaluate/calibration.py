"""Groups rows by their predicted probability, to set it beside the rate that was observed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_DISTINCT = 20
N_GROUPS = 10
Z_95 = 1.959963984540054


def calibration_curve(
    is_class: NDArray[np.bool_], probability: NDArray[np.float64], weights: NDArray[Any]
) -> NDArray[np.float64]:
    """Four rows: each group's mean probability, its observed rate, and the ends of that rate's 95% interval."""
    weights = weights / weights.max()
    kept = weights > 0
    is_class, probability, weights = is_class[kept], probability[kept], weights[kept]
    group = _groups(probability, weights)
    total = np.bincount(group, weights)
    shares = weights / total[group]
    predicted, observed = np.bincount(group, shares * probability), np.bincount(group, shares * is_class).clip(0, 1)
    # Wilson's interval, with Kish's effective number of rows.
    spread = Z_95**2 * np.bincount(group, shares**2)
    centre, radius = observed + spread / 2, np.sqrt(spread * (observed * (1 - observed) + spread / 4))
    return np.array([predicted, observed, (centre - radius) / (1 + spread), (centre + radius) / (1 + spread)])


def _groups(probability: NDArray[np.float64], weights: NDArray[Any]) -> NDArray[np.intp]:
    """Rows of equal probability stay together, so a small tree has a group for each leaf."""
    values, position = np.unique(probability, return_inverse=True)
    if len(values) <= MAX_DISTINCT:
        return position
    # Groups of equal rows would put most of a rare class in the last one, so its expected cases count for half.
    rows = np.bincount(position, weights)
    size = (rows / rows.sum() + rows * values / (rows @ values)) / 2
    middle = np.cumsum(size) - size / 2
    return np.unique(np.minimum(middle * N_GROUPS, N_GROUPS - 1).astype(int), return_inverse=True)[1][position]
