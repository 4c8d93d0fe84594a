from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Doubles: TypeAlias = NDArray[np.float64]

ESTIMATES: dict[str, int]

@final
class Splits:
    def __new__(
        cls, n_nodes: int, nodes: NDArray[Any], first_child: NDArray[Any], n_children: NDArray[Any]
    ) -> Self: ...
    def errors(
        self, numbers: _Doubles, estimate: str, weight: _Doubles | None = None, extra: _Doubles | None = None
    ) -> NDArray[np.int64]: ...
    def restore(
        self,
        leaves: NDArray[Any],
        dictionary: _Doubles,
        positions: NDArray[np.int64],
        errors: NDArray[np.int64],
        estimate: str,
        weight: _Doubles | None = None,
        extra: _Doubles | None = None,
        *,
        out: _Doubles | None = None,
    ) -> _Doubles: ...
    def by_node(self, items: NDArray[np.int64], at_leaves: int = 0) -> NDArray[np.int32]: ...
    def spreads(self, value: _Doubles, weight: _Doubles) -> _Doubles: ...
