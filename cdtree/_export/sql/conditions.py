"""Conditions in the user's words, over *cells*: the table's columns with every missing value made NULL."""

from __future__ import annotations

import datetime as dt
import math
from typing import TYPE_CHECKING, Any

from cdtree._export.sql.syntax import commas

if TYPE_CHECKING:
    from cdtree._export.sql.dialects import Dialect
    from cdtree._tree.conditions import Condition
    from cdtree._tree.schema import Feature

NEVER, ALWAYS = "1 = 0", "1 = 1"
EPOCH, MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)


class Conditions:
    def __init__(self, dialect: Dialect, cells: dict[Feature, str]) -> None:
        """`cells` says how the query refers to the cell of each column that it may test."""
        self.dialect = dialect
        self._cells = {feature.name: cell for feature, cell in cells.items()}
        self._literals: dict[str, dict[Any, str]] = {
            feature.name: dict(zip(feature.levels, dialect.level_literals(feature), strict=True)) for feature in cells
        }

    def read(self, feature: Feature) -> str:
        """The cell, from the table `t`."""
        column = f"t.{self.dialect.name(feature.name)}"
        if not feature.is_categorical:
            return self.dialect.number(feature, column)
        return self.dialect.category(feature, column, list(self._literals[feature.name].values()))

    def write(self, condition: Condition) -> str:
        """True where the condition holds, and false or NULL elsewhere. It can be joined to others by AND as it is."""
        feature, low, high, levels, negated, missing = condition
        cell = self._cells[feature.name]
        if levels is None:
            bounds = [(at, above) for at, above in ((low, True), (high, False)) if at is not None]
            parts = [self._compare(feature, at, above) for at, above in bounds]
        elif levels:
            literals = [self._literals[feature.name][level] for level in levels]
            parts = [f"{cell} NOT IN ({commas(literals)})" if negated else self.dialect.among(cell, literals)]
        else:
            parts = [ALWAYS if negated else NEVER]
        if NEVER in parts:
            return f"{cell} IS NULL" if missing else NEVER
        if not (known := " AND ".join(part for part in parts if part != ALWAYS)):
            return ALWAYS if missing else f"{cell} IS NOT NULL"
        return f"({known} OR {cell} IS NULL)" if missing else known

    def _compare(self, feature: Feature, threshold: float, above: bool) -> str:
        """`x <= t` and `x < (the next value up)` are one test, and the one that is shorter to write is chosen."""
        if threshold == math.inf:
            return NEVER if above else ALWAYS
        low, high = threshold, math.nextafter(threshold, math.inf)
        if feature.is_temporal and feature.kind != "duration":
            first, last = (0, 86_400_000_000 - 1) if feature.kind == "time" else _YEARS
            if not first <= threshold < last:
                return ALWAYS if above == (threshold < first) else NEVER
            whole = _last_integer(threshold)
            moments = [EPOCH + (whole + step) * MICROSECOND for step in (0, 1)]
            texts = [str(moment.time() if feature.kind == "time" else moment) for moment in moments]
            is_strict = len(texts[1]) < len(texts[0])
            literal = self.dialect.moment_forms(feature)[1].format(texts[is_strict])
        else:
            is_strict = low == -math.inf or (high < math.inf and len(repr(high)) < len(repr(low)))
            literal = self.dialect.bound((high if is_strict else low) + 0.0)
            if feature.kind == "duration" and abs(threshold) < 1e18:
                literal += f" /* {'-' * (threshold < 0)}{abs(threshold) * MICROSECOND} */"
        operator = (">=" if is_strict else ">") if above else ("<" if is_strict else "<=")
        return f"{self._cells[feature.name]} {operator} {literal}"


_YEARS = (dt.datetime.min - EPOCH) // MICROSECOND, (dt.datetime.max - EPOCH) // MICROSECOND


def _last_integer(threshold: float) -> int:
    """The largest integer that is at most the threshold once it is rounded to a double."""
    middle = (math.floor(threshold) + math.floor(math.nextafter(threshold, math.inf)) + 1) // 2
    return middle if float(middle) <= threshold else middle - 1
