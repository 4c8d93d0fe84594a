from fractions import Fraction
from typing import Any, final

from cdtree._core.boost.layout import BinLayout

class RowSource: ...

@final
class Shard(RowSource):
    def __init__(self, layout: BinLayout, rows: Any, settings: Any) -> None: ...
    def total_loss(self) -> Fraction: ...
