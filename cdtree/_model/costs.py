"""Reads the costs that `with_costs` is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base import parameters

if TYPE_CHECKING:
    from numpy.typing import NDArray


def read_costs(costs: Any, classes: list[Any]) -> NDArray[np.float64]:
    """A matrix of true classes by answers, in the order of `classes`."""
    n = len(classes)
    if hasattr(costs, "columns") and hasattr(costs, "index"):
        costs = costs.to_dict("index")
    if isinstance(costs, Mapping):
        matrix = _from_labels(costs, classes)
    else:
        expected = f"a {n} by {n} matrix of numbers that are not negative, or a dict of them by (true class, answer)"
        matrix = parameters.array("costs", costs, (n, n), expected)
    if not matrix.any():
        raise ValueError("The 'costs' parameter must have a cost above 0.")
    return matrix


def _from_labels(costs: Mapping[Any, Any], classes: list[Any]) -> NDArray[np.float64]:
    positions = {label: k for k, label in enumerate(classes)}
    matrix = 1 - np.eye(len(classes))
    for key, value in costs.items():
        pairs = {(key, answer): cost for answer, cost in value.items()} if isinstance(value, Mapping) else {key: value}
        for pair, cost in pairs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise ValueError(f"A key of 'costs' must be a pair (true class, answer), not {pair!r}.")
            for label in pair:
                if label not in positions:
                    raise ValueError(f"'costs' names {label!r}, which is not among the classes: {classes[:10]}.")
            matrix[positions[pair[0]], positions[pair[1]]] = parameters.number(f"costs[{pair}]", cost, 0)
    return matrix
