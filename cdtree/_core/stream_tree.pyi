from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdtree._core.stream import Learner
from cdtree._schema import Feature

def snapshot(
    learner: Learner,
    features: tuple[Feature, ...],
    level_codes: list[list[int]],
    class_positions: NDArray[np.int32],
    width: int,
) -> dict[str, Any]: ...
