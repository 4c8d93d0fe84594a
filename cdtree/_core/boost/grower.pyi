from typing import Any, final

from cdtree._core.boost.layout import BinLayout
from cdtree._core.boost.rows import RowSource
from cdtree._core.grow.linked import LinkedTree

@final
class Grower:
    def __init__(
        self, layout: BinLayout, rows: RowSource, held_out: RowSource | None, settings: Any, n_rows: float
    ) -> None: ...
    def grow(self, score: int, seed: int) -> LinkedTree: ...
