from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class LinkedTree:
    @property
    def root_test(self) -> tuple[int, int] | None: ...
    def to_arrays(self, fills: NDArray[np.float64] | None) -> dict[str, NDArray[Any]]: ...
