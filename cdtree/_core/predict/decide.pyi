import numpy as np
from numpy.typing import NDArray

CLASS_TOLERANCE: float

def relative(costs: NDArray[np.float64] | None) -> NDArray[np.float64] | None: ...
def best_labels(probabilities: NDArray[np.float64], costs: NDArray[np.float64] | None = None) -> NDArray[np.intp]: ...
