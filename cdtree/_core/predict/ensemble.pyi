from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.cancel import Signal
from cdtree._core.base.table import Table
from cdtree._core.predict.router import Router
from cdtree._core.predict.sparse_rows import SparseRows

@final
class Ensemble:
    def __new__(cls, routers: tuple[Router, ...], rule: Any, spacing: int = 0) -> Self: ...
    @property
    def routers(self) -> tuple[Router, ...]: ...
    @property
    def n_scores(self) -> int: ...
    def apply_link(self, scores: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def send(
        self,
        rows: Table | SparseRows,
        scores: NDArray[np.float64] | None,
        ends: NDArray[np.intp] | None,
        signal: Signal,
    ) -> None: ...
    def send_apart(self, rows: Table | SparseRows, values: NDArray[np.float64], signal: Signal) -> None: ...
    def visits(self, table: Table) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...

def list_ancestors(
    ends: NDArray[np.intp], parents: NDArray[np.int32], lengths: NDArray[np.int32], nodes: NDArray[np.int32]
) -> None: ...
