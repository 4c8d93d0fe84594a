from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.cancel import Signal
from cdtree._core.base.table import Table
from cdtree._core.predict.ensemble import Ensemble

MAX_INPUTS: int
MASK_WORDS: int

class ShallowTrees:
    def __init__(self, ensemble: Ensemble, tests: Any) -> None: ...

@final
class ByteLines(ShallowTrees):
    def __init__(
        self,
        ensemble: Ensemble,
        tests: Any,
        tables: list[NDArray[np.uint32]],
        choices: NDArray[np.int32],
        first_choices: NDArray[np.int32],
        first_column: int,
    ) -> None: ...
    def send(self, table: Table, scores: NDArray[np.float64], signal: Signal) -> None: ...

@final
class LeafMasks(ShallowTrees):
    def __init__(
        self,
        ensemble: Ensemble,
        tests: Any,
        masks: NDArray[np.uint32],
        places: NDArray[np.int32],
        first_states: NDArray[np.int32],
        group_size: int,
        words_per_tree: int,
    ) -> None: ...

def count_leaves(
    low: NDArray[np.int32], high: NDArray[np.int32], inner: NDArray[np.intp], n_nodes: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
