from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class SparseRows:
    def __new__(
        cls,
        starts: NDArray[np.intp],
        columns: NDArray[np.int32],
        values: NDArray[np.floating],
        is_used: NDArray[np.bool_],
    ) -> Self: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_features(self) -> int: ...
