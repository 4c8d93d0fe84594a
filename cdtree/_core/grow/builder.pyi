from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.cancel import Signal
from cdtree._core.grow.linked import LinkedTree
from cdtree._core.sorted.sort import SortedColumns

@final
class Job: ...

@final
class Builder:
    def __init__(
        self,
        columns: SortedColumns,
        training: Any,
        weights: NDArray[np.float64] | None,
        settings: Any,
        held_out: NDArray[np.intp] | None,
        signal: Signal,
    ) -> None: ...
    def new_worker(self) -> Worker: ...
    @property
    def n_rows_done(self) -> int: ...
    def finish(self) -> LinkedTree: ...

@final
class Worker:
    @property
    def last_gain(self) -> float: ...
    def __init__(self, builder: Builder) -> None: ...
    def grow(self, job: Job | None, share_from: int) -> list[Job]: ...
