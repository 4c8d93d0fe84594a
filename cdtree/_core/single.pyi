from typing import Any

import numpy as np
from numpy.typing import NDArray

class RowPredictor:
    def predict_one(self, row: Any, /) -> Any: ...
    def predict_proba_one(self, row: Any, /) -> NDArray[np.float64]: ...

def predict_one(self: Any, row: Any) -> Any: ...
