"""One row of raw values, read as prediction reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cdtree._tables.columns import from_values

if TYPE_CHECKING:
    from cdtree._model import Model


def encode_cell(model: Model, column: int, value: Any) -> float:
    """NaN if the value is missing, or is a category that training did not see."""
    return float(model._reader.encoders[column].encode_all(from_values([value]).values)[0])
