"""Finds the category that a value spells, when it is not written as training wrote it.

A value has several *keys*, from the strictest to the loosest: its text with accents composed; that without case and
spaces; the number or the moment that it writes; its truth value. The first key that some level shares decides.
"""

from __future__ import annotations

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.caching import cached
from cdtree._core.tables.encode import as_level

if TYPE_CHECKING:
    from cdtree._tree.schema import Feature

Key = tuple[str, Any]

_TRUTHS: dict[Any, bool] = {
    **dict.fromkeys([1, "1", "1.0", "true", "t", "yes", "y"], True),
    **dict.fromkeys([0, "0", "0.0", "false", "f", "no", "n"], False),
}
_TEMPORAL_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
_INVISIBLE = dict.fromkeys([0x00AD, 0x200B, 0x2060, 0xFEFF])  # soft hyphen, zero-width spaces, byte-order mark
_WHOLE = r"([-+]?\d{1,40})(?:\.0*)?"
_DECIMAL = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)"


def compose(text: str) -> str:
    """One form for each accented letter."""
    return unicodedata.normalize("NFC", text)


def fold(level: Any) -> str:
    """Text without the differences that a reader overlooks: case, spaces and the form of an accent."""
    text = str(level).casefold()
    return "".join((text if text.isascii() else compose(text).translate(_INVISIBLE)).split())


def as_short_float(number: float) -> float:
    """A float32 as the double that prints the same, so that float32's 0.7 is 0.7. Other numbers are unchanged."""
    is_float32 = abs(number) < 3e38 and float(np.float32(number)) == number
    return float(str(np.float32(number))) if is_float32 else number


def exported_spellings(levels: Sequence[Any]) -> dict[Any, int]:
    """The code of each level, and of each form that looks the same: another form of an accent, or a number at the
    other floating-point precision."""
    codes = {level: code for code, level in enumerate(levels)}
    others: dict[Any, int] = {}
    for level, code in codes.items():
        if type(level) is str and not level.isascii():
            others |= dict.fromkeys([compose(level), unicodedata.normalize("NFD", level)], code)
        elif type(level) is float and abs(level) < 3e38:
            forms = (as_short_float(level), float(np.float32(level)))
            others |= {form: code for form in forms if as_short_float(form) == as_short_float(level)}
    return codes | {other: code for other, code in others.items() if other not in codes}


def describe_levels(levels: Sequence[Any]) -> str:
    shown = ", ".join(repr(level[:40] if isinstance(level, str) else level) for level in levels[:5])
    return shown + (f" and {len(levels) - 5:,} more" if len(levels) > 5 else "")


def _number_key(level: Any) -> Key | None:
    if type(level) is str:
        text = level.strip().lower().replace("\N{MINUS SIGN}", "-")
        if whole := re.fullmatch(_WHOLE, text):
            return "number", int(whole[1])
        if len(text) > 64 or not re.fullmatch(_DECIMAL, text):
            return None
        level = float(text)
    return "number", as_short_float(level) if type(level) is float and not level.is_integer() else level


def _moment_key(level: Any) -> Key | None:
    if type(level) is not str or level[4:5] != "-":
        return None
    try:
        moment = dt.datetime.fromisoformat(level.strip())
    except ValueError:
        return None
    return "moment" if moment.tzinfo is None else "zoned moment", moment


def truth_of(level: Any) -> bool | None:
    return _TRUTHS.get(fold(level) if type(level) is str else level)


class Spellings:
    """The other spellings of one categorical column's levels. Nothing is worked out until a value needs it."""

    def __init__(self, feature: Feature) -> None:
        self._feature = feature

    def find(self, value: Any) -> float:
        """The code of the one level that a value spells, or NaN for a new category. Any other value is an error."""
        name, _, levels = self._feature
        level = as_level(value, name)
        if not levels:
            return math.nan
        codes = self.matches(level)
        if len(codes) == 1:
            return codes[0]
        if codes:
            fitting = describe_levels([levels[code] for code in codes])
            raise ValueError(f"Column {name!r} holds {value!r}, which could be any of the categories {fitting}.")
        if not self._could_be_new(value, level):
            raise ValueError(
                f"Column {name!r} holds {value!r}, which cannot be one of its categories: "
                f"training saw {describe_levels(levels)}."
            )
        return math.nan

    def matches(self, level: Any) -> list[int]:
        """The codes of the levels that fit best."""
        is_text = type(level) is str
        for key in self._keys(level):
            codes = self._codes.get(key, [])
            if is_text and key[0] == "number" and not re.fullmatch(_WHOLE, level.strip()):
                # As text, 1.1 and 1.10 are different codes or versions.
                codes = [code for code in codes if type(self._feature.levels[code]) is not str]
            if is_text and key[0] == "truth" and not self._is_all_truths:
                codes = []
            if codes:
                return codes
        return []

    def _keys(self, level: Any) -> Iterator[Key]:
        if type(level) is str:
            yield "text", compose(level)
            yield "folded", fold(level)
        if key := _number_key(level) or _moment_key(level):
            yield key
        if self._has_both_truths and (truth := truth_of(level)) is not None:
            yield "truth", truth

    @cached
    def _codes(self) -> dict[Key, list[int]]:
        codes: dict[Key, list[int]] = {}
        for code, level in enumerate(self._feature.levels):
            for key in self._keys(level):
                codes.setdefault(key, []).append(code)
        return codes

    @cached
    def _sorts(self) -> set[str]:
        return {sort for sort, _ in self._codes}

    @cached
    def _truths(self) -> set[bool | None]:
        return set(map(truth_of, self._feature.levels))

    @cached
    def _has_both_truths(self) -> bool:
        """Alone, "F" is more likely a sex than false."""
        return self._truths >= {False, True} or self._is_all_truths

    @cached
    def _is_all_truths(self) -> bool:
        return None not in self._truths

    def _could_be_new(self, value: Any, level: Any) -> bool:
        if self._feature.kind == "boolean":
            return False
        if isinstance(value, _TEMPORAL_TYPES):
            key = _moment_key(level)
            return key[0] in self._sorts if key else any(":" in str(known) for known in self._feature.levels)
        if type(level) is str and "text" in self._sorts:
            return True
        return "number" in self._sorts and _number_key(level) is not None
