"""What a `random_state` parameter may be, and the generator that it stands for."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from cdtree._base import parameters


def random_source(random_state: Any) -> np.random.Generator | np.random.RandomState:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return as_random_state(random_state, "a Generator, a RandomState")


def as_random_state(random_state: Any, generators: str = "a RandomState") -> np.random.RandomState:
    """For draws that must be scikit-learn's own. `generators` are those that the caller's parameter takes."""
    try:
        return check_random_state(random_state)
    except ValueError:
        expected = f"None, {generators} or a whole number from 0 to 2**32 - 1"
        raise parameters.refuse("random_state", random_state, expected) from None


def fixed_seed(random_state: Any) -> int:
    """A seed of 32 bits, for an estimator that repeats with `random_state=None` too."""
    return 0 if random_state is None else int.from_bytes(random_source(random_state).bytes(4), "little")
