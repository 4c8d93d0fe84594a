from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.table import Table

def choose_edges(rising: NDArray[Any], max_bins: int, feature: Any) -> NDArray[np.float64]: ...
def find_bins(table: Table, column: int, edges: NDArray[np.float64], start: int, bins: NDArray[Any]) -> None: ...
