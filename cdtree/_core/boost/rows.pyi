from fractions import Fraction
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.boost.layout import BinLayout

class RowSource: ...

@final
class Shard(RowSource):
    def __init__(self, layout: BinLayout, rows: Any, settings: Any) -> None: ...
    def total_loss(self) -> Fraction: ...
    def residual_buckets(self) -> NDArray[np.float64]: ...

def residual_quantile(buckets: NDArray[np.float64], share: float) -> float: ...
