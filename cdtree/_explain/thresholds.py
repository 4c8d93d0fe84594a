"""Encoded numbers and thresholds, written so that they read back the same."""

from __future__ import annotations

import datetime as dt
import math
from typing import NamedTuple

import numpy as np

from cdtree._tree.schema import Feature

DAY = 86_400_000_000  # in microseconds
_INFINITY32 = np.float32(np.inf)


class Bound(NamedTuple):
    """A threshold in print. The low side is `x < text` if `strict`, and `x <= text` otherwise."""

    text: str
    strict: bool


def format_bound(feature: Feature, threshold: float) -> Bound:
    """`x <= t` and `x < (the next number up)` are one test. Return whichever is shorter to write."""
    if feature.is_temporal:
        return Bound(format_moment(feature, threshold), False)
    if feature.kind == "float32":
        if abs(threshold) < 1e38:  # silencing NumPy would cost as much as the rest
            low, high = _float32_pair(threshold)
        else:
            with np.errstate(over="ignore"):
                low, high = _float32_pair(threshold)
    else:
        low, high = repr(threshold), repr(math.nextafter(threshold, math.inf))
    strict = len(high) < len(low)
    return Bound((high if strict else low).removesuffix(".0"), strict)


def _float32_pair(threshold: float) -> tuple[str, str]:
    low = np.float32(threshold)
    # Through `float`, because NumPy writes a float32 with an exponent from a million on.
    return repr(float(str(low))), repr(float(str(np.nextafter(low, _INFINITY32))))


def format_moment(feature: Feature, microseconds: float) -> str:
    whole = math.floor(microseconds)
    if feature.kind == "duration":
        return ("-" if whole < 0 else "") + str(dt.timedelta(microseconds=abs(whole)))
    text = str(np.datetime_as_string(np.datetime64(whole, "us"), "us" if whole % 1_000_000 else "s"))
    if feature.kind == "time":
        return text.partition("T")[2]
    if feature.kind == "datetime_utc":
        return text.replace("T", " ") + "+00:00"
    return text.replace("T", " ") if whole % DAY else text.partition("T")[0]
