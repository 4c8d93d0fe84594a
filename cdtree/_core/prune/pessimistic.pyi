from typing import final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.cancel import Signal
from cdtree._core.grow.linked import LinkedTree
from cdtree._core.sorted.sort import SortedColumns

MARGIN: float

def collapse(tree: LinkedTree) -> None: ...

@final
class Pruner:
    def __init__(
        self, tree: LinkedTree, columns: SortedColumns, confidence: float, raising: bool, signal: Signal
    ) -> None: ...
    def prune(self, labels: NDArray[np.int32], weights: NDArray[np.float64] | None) -> None: ...
