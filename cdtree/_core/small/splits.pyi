from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class NodeSearch:
    def __init__(
        self,
        bins: NDArray[np.uint8],
        stats: NDArray[np.float64],
        first_bins: NDArray[np.int32],
        has_order: NDArray[np.uint8],
        directions: NDArray[np.int8],
        n_classes: int,
        min_leaf: int,
        category_penalty: float,
    ) -> None: ...
    def count(self, rows: NDArray[np.uint32]) -> NDArray[np.float64]: ...
    def divide(
        self, rows: NDArray[np.uint32], column: int, goes_right: bytes
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32], int]: ...
    def describe(self, histogram: NDArray[np.float64]) -> tuple[float, float]: ...
    def best_splits(
        self, histogram: NDArray[np.float64], least_gain: float, n: int
    ) -> list[tuple[float, float, int, bytes]]: ...

def combine(
    left: NDArray[np.float64],
    right: NDArray[np.float64],
    charge: float,
    losses: NDArray[np.float64],
    choices: NDArray[Any],
    split: int,
) -> None: ...
