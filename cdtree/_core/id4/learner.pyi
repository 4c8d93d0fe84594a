from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.table import Table
from cdtree._core.id4.nodes import Nodes

@final
class Learner:
    def __new__(
        cls,
        n_features: int,
        max_nodes: int,
        max_bytes: int,
        max_depth: int,
        significance: float,
        margin: float,
        window: float,
    ) -> Self: ...
    @property
    def nodes(self) -> Nodes: ...
    @property
    def n_seen(self) -> int: ...
    def to_state(self) -> dict[str, Any]: ...
    @staticmethod
    def from_state(state: dict[str, Any]) -> Learner: ...
    def learn(self, table: Table, labels: NDArray[np.int32], weights: NDArray[np.float64] | None) -> None: ...
