"""Checks of parameters. scikit-learn's own are private, and cost more than fitting a small table."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

NO_LIMIT = 1 << 30


def refuse(name: str, value: Any, expected: str) -> ValueError:
    return ValueError(f"The {name!r} parameter must be {expected}, not {value!r}.")


def choice(name: str, value: Any, *options: Any) -> Any:
    if (value is None or isinstance(value, str | bool | np.bool_)) and value in options:
        return value
    raise refuse(name, value, "one of " + ", ".join(map(repr, options)))


def is_whole(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def whole(name: str, value: Any, least: int, limit: int = NO_LIMIT) -> int:
    """A number above `limit` means the same as the limit."""
    if is_whole(value) and value >= least:
        return min(int(value), limit)
    raise refuse(name, value, f"a whole number of at least {least}")


def number(name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False) -> float:
    """A finite number from `low` (or `above` it) to `high`."""
    is_real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if is_real and math.isfinite(value) and (low < value if above else low <= value) and value <= high:
        return float(value)
    upper = f" and at most {high}" if high < math.inf else ""
    raise refuse(name, value, f"a number {'above' if above else 'of at least'} {low}{upper}")


def depth_limit(value: Any) -> int:
    return NO_LIMIT if value is None else whole("max_depth", value, 1)


def row_count(name: str, value: Any, least: int, n_rows: int) -> int:
    """A number of rows, or a share of them."""
    if isinstance(value, float | np.floating) and 0 < value <= 1:
        return max(least, math.ceil(float(value) * n_rows))
    if is_whole(value) and value >= least:
        return min(int(value), NO_LIMIT)
    raise refuse(name, value, f"an int in the range [{least}, inf) or a float in the range (0.0, 1.0]")


def job_count(value: Any) -> int | None:
    if value is None or (is_whole(value) and value != 0):
        return value
    raise refuse("n_jobs", value, "None or a whole number other than 0")


def array(name: str, value: Any, shape: tuple[int, ...], expected: str) -> NDArray[np.float64]:
    """Finite numbers, none of them negative."""
    try:
        numbers = np.array(value, np.float64, order="C")
    except (TypeError, ValueError):
        raise refuse(name, value, expected) from None
    if numbers.shape != shape or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise refuse(name, value, expected)
    return numbers
