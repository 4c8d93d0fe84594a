from collections.abc import Sequence
from typing import Any, final

import numpy as np

PROGRESS: np.dtype[np.void]
SPARSE_COUNT: np.dtype[np.void]
N_DENSE_LEVELS: int

def largest_node(n_features: int, n_classes: int) -> int: ...

@final
class Nodes:
    @property
    def n_bytes(self) -> int: ...
    @property
    def max_bytes(self) -> int: ...
    @property
    def was_limited(self) -> bool: ...
    def set_features(self, features: Sequence[Any]) -> None: ...
