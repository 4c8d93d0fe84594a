"""What a model knows about its input columns.

Every cell is encoded as one floating-point number, and NaN means missing:

    number, integer     the value itself
    category, boolean   the value's position in `Feature.levels`; an unseen value is missing
    ordered             the same, for categories whose dtype gave them an order
    bytes               the same, for categories that training saw as bytes; the levels are their decoded text
    date, datetime      microseconds since 1970-01-01 (in UTC for "datetime_utc")
    time                microseconds since midnight
    duration            microseconds
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cdtree._base.public import public

Kind = Literal[
    "float64",
    "float32",
    "integer",
    "boolean",
    "category",
    "ordered",
    "bytes",
    "date",
    "datetime",
    "datetime_utc",
    "time",
    "duration",
]

CATEGORICAL_KINDS = ("category", "ordered", "boolean", "bytes")
TEMPORAL_KINDS = ("date", "datetime", "datetime_utc", "time", "duration")


@public
class Feature(NamedTuple):
    """One input column. Levels are plain `str`, `int`, `float` or `bool` values."""

    name: str
    kind: Kind
    levels: tuple[Any, ...] = ()

    @property
    def is_categorical(self) -> bool:
        """Whether a cell is a position in `levels`."""
        return self.kind in CATEGORICAL_KINDS

    def codes(self) -> dict[Any, int]:
        """Each level's position."""
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    @property
    def is_temporal(self) -> bool:
        """Whether a cell is in microseconds."""
        return self.kind in TEMPORAL_KINDS


def categorical(name: str, kind: Kind, levels: Sequence[Any]) -> Feature:
    """A column of booleans has both levels, whichever it has held."""
    is_boolean = bool(levels) and all(type(level) is bool for level in levels)
    return Feature(name, "boolean", (False, True)) if is_boolean else Feature(name, kind, tuple(levels))


@public
class Schema(NamedTuple):
    """The input columns, in training order. Unless `named`, they are called x0, x1, ... and match by position."""

    features: tuple[Feature, ...]
    named: bool
