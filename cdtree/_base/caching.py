"""Work that is put off until first use, in ways that are safe beside a fork.

A lock that one thread holds while another forks stays locked in the child for ever. Python 3.11's `cached_property`
has such a lock, and so has every module while it is being imported.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Held around each import inside a function. A fork waits for it, and so never copies a half-finished import.
importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release)
_FIRST_PROCESS = os.getpid()


def is_forked() -> bool:
    """Whether this process is a fork of the one that imported cdtree."""
    return os.getpid() != _FIRST_PROCESS


class cached(Generic[T]):
    """`functools.cached_property` without a lock. Two threads may both compute the value, and then get the same one."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
