"""Waits for a file that is in use. Windows will not replace an open file, nor open one that is being replaced."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

PAUSE = 0.005  # seconds
N_RETRIES = 400 if os.name == "nt" else 0


def when_free(action: Callable[[], Result]) -> Result:
    for _ in range(N_RETRIES):
        try:
            return action()
        except PermissionError:
            time.sleep(PAUSE)
    return action()
