from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.cancel import Signal
from cdtree._core.base.table import Table
from cdtree._tree.tree import Tree

class Games:
    expected: NDArray[np.float64]
    def __init__(
        self,
        trees: Sequence[Tree],
        first_scores: Sequence[int],
        n_features: int,
        n_scores: int,
        divisor: float,
        quadrature: Callable[[int], tuple[NDArray[np.float64], NDArray[np.float64]]],
    ) -> None: ...
    def credit(self, table: Table, out: NDArray[np.float64], signal: Signal) -> None: ...
