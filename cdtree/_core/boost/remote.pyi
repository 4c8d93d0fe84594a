from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.boost.layout import BinLayout
from cdtree._core.boost.rows import RowSource, Shard

@final
class RemoteRows(RowSource):
    def __init__(self, layout: BinLayout, send: Callable[[list[Any]], NDArray[np.float64]]) -> None: ...
    def take_waiting(self) -> list[Any]: ...

def carry_out(
    commands: list[Any], layout: BinLayout, training: Sequence[Shard], held_out: Sequence[Shard]
) -> NDArray[np.float64]: ...
