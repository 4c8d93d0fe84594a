import numpy as np
from numpy.typing import NDArray

def widen(thresholds: NDArray[np.float64]) -> NDArray[np.float64]: ...
