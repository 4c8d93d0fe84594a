from typing import Any

import numpy as np
from numpy.typing import NDArray

def shape_problem(tree: Any) -> str | None: ...
def tests_problem(tree: Any, n_levels: NDArray[np.int64], is_temporal: NDArray[np.uint8]) -> str | None: ...
