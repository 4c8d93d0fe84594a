import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.table import Table

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int32]

def find_repeats(
    table: Table, labels: _Integers | None, step: int, limit: int
) -> tuple[_Integers, _Integers] | None: ...
def sum_repeats(
    sets: _Integers, n_sets: int, weights: _Floats | None, targets: _Floats | None
) -> tuple[_Integers, _Floats, _Floats | None, _Floats | None]: ...
