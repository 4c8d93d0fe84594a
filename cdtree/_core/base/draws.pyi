import numpy as np
from numpy.typing import NDArray

def count_draws(words: NDArray[np.uint32], n_wanted: int, counts: NDArray[np.int32]) -> int: ...
