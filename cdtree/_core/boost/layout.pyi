from collections.abc import Sequence
from typing import Any, final

@final
class BinLayout:
    n_columns: int
    size: int
    def __init__(self, described: Sequence[Any]) -> None: ...
    @property
    def first_bins(self) -> list[int]: ...
