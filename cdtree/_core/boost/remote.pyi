from collections.abc import Callable, Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.boost.layout import BinLayout
from cdtree._core.boost.rows import RowSource, Shard

@final
class RemoteRows(RowSource):
    def __init__(self, layout: BinLayout, send: Callable[[bytes], NDArray[np.float64]]) -> None: ...
    def take_waiting(self) -> bytes: ...

def carry_out(
    commands: bytes, layout: BinLayout, training: Sequence[Shard], held_out: Sequence[Shard]
) -> NDArray[np.float64]: ...
