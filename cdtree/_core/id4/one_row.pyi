from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.id4.learner import Learner
from cdtree._core.tables.encode import Encoder

@final
class RowLearner:
    def __init__(
        self,
        learner: Learner,
        encoders: tuple[Encoder, ...],
        spelling_encoders: tuple[Encoder, ...],
        classes: list[Any],
        positions: NDArray[np.int32],
    ) -> None: ...
    @property
    def classes(self) -> list[Any]: ...
    def learn(self, row: Any, label: int) -> bool: ...
    def answer(self, row: Any, wants_shares: bool) -> Any: ...
