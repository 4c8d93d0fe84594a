from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.table import Table
from cdtree._core.predict.router import Router

def held_out_savings(
    router: Router,
    table: Table,
    parents: NDArray[np.intp],
    target: NDArray[Any],
    weights: NDArray[np.float64] | None,
    losses: NDArray[np.float64] | None,
) -> NDArray[np.float64]: ...
def worth_keeping(
    first_child: NDArray[np.int32], n_children: NDArray[np.int32], savings: NDArray[np.float64], tolerance: float
) -> NDArray[np.bool_]: ...
def least_on_path(
    first_child: NDArray[np.int32], n_children: NDArray[np.int32], values: NDArray[Any]
) -> NDArray[np.float64]: ...
def weakest_links(
    first_child: NDArray[np.int32], n_children: NDArray[np.int32], savings: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def merge_close(rising: NDArray[np.float64], tolerance: float) -> None: ...
def sum_upwards(first_child: NDArray[np.int32], n_children: NDArray[np.int32], values: NDArray[np.float64]) -> None: ...
