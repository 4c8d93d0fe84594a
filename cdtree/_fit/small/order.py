"""Makes a tree's leaf values obey monotonic constraints exactly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Booleans = NDArray[np.bool_]


def required_order(regions: dict[int, Booleans], directions: NDArray[np.int8]) -> Booleans:
    """[a, b]: whether a row can pass from leaf a to leaf b as one constrained column alone moves in its direction.

    `regions` has, for each tested column, [leaf, bin]: whether the leaf takes that bin. The last is for missing values.
    """
    apart: dict[int, Any] = {
        j: (region.astype(np.int32) @ region.T.astype(np.int32)) == 0 for j, region in regions.items()
    }
    n_apart = np.sum(list(apart.values()), axis=0)
    order: Booleans = np.zeros(n_apart.shape, bool)
    for j, region in regions.items():
        known = region[:, :-1]
        place, has_values = known.argmax(axis=1) * int(directions[j]), known.sum(axis=1) > 0
        order |= (n_apart == 1) & apart[j] & (place[:, None] < place) & has_values[:, None] & has_values
    return order


def put_in_order(values: Floats, weights: Floats, order: Booleans) -> Floats:
    """Pools the two sets of leaves that are most out of order, until none are."""
    values, pools = values.copy(), np.arange(len(values))
    while (excess := np.where(order, values[:, None] - values, 0)).max() > 0:
        a, b = np.unravel_index(excess.argmax(), excess.shape)
        pool = (pools == pools[a]) | (pools == pools[b])
        pools[pool], values[pool] = pools[a], np.average(values[pool], weights=weights[pool])
    return values
