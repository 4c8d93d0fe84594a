from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdtree._core.id4.learner import Learner

def snapshot(
    learner: Learner,
    features: tuple[Any, ...],
    level_codes: list[list[int]],
    class_positions: NDArray[np.int32],
    width: int,
) -> dict[str, Any]: ...
