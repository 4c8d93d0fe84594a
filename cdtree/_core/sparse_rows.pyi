from typing import final

import numpy as np
from numpy.typing import NDArray

def has_duplicates(starts: NDArray[np.intp], columns: NDArray[np.int32], n_features: int) -> bool: ...

@final
class SparseRows:
    def __init__(
        self, starts: NDArray[np.intp], columns: NDArray[np.int32], values: NDArray[np.floating], n_features: int
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_features(self) -> int: ...
