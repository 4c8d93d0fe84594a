from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

MAX_ROWS: int

@final
class SortedColumns:
    n_rows: int
    n_table_rows: int
    n_features: int
    n_lists: int
    is_gathered: bool
    def __init__(
        self,
        encoded: Any,
        features: Sequence[Any],
        labels: NDArray[np.int32] | None,
        n_classes: int,
    ) -> None: ...
    def make_lists(self, is_gathered: bool) -> None: ...
    def load(self, start: int, stop: int) -> None: ...
    def sort(self, start: int, stop: int, scratch: NDArray[np.uint64]) -> None: ...
    def without(self, rows: NDArray[np.intp]) -> SortedColumns: ...
    @property
    def has_missing(self) -> bool: ...
