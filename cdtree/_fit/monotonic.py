"""Checks `monotonic_cst` against a training set."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._tree.schema import Feature

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training


def read_directions(given: Any, training: Training) -> NDArray[np.int8] | None:
    """`Settings.directions`. None if nothing is constrained."""
    if given is None:
        return None
    features = training.schema.features
    if training.n_outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs: unset monotonic_cst.")
    if training.classes is not None and len(training.classes) > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification: unset monotonic_cst."
        )
    if isinstance(given, Mapping):
        for name in given.keys() - {feature.name for feature in features}:
            raise ValueError(f"monotonic_cst names {name!r}, which is not a column of X.")
        given = [given.get(feature.name, 0) for feature in features]
    directions = np.asarray(given, object)
    if directions.shape != (len(features),):
        shape = len(directions) if directions.ndim == 1 else directions.shape
        raise ValueError(f"monotonic_cst has shape {shape} but the input data X has {len(features)} features.")
    if wrong := [j for j, direction in enumerate(directions) if direction not in (-1, 0, 1)][:5]:
        raise ValueError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {directions[wrong].tolist()} "
            f"for the columns {[features[j].name for j in wrong]}."
        )
    for feature, direction in zip(features, directions, strict=True):
        if direction and feature.kind in ("category", "bytes") and feature.levels:
            raise ValueError(
                f"monotonic_cst constrains column {feature.name!r}, whose categories have no order. "
                "Give it an ordered categorical dtype."
            )
    return directions.astype(np.int8) if directions.any() and training.n_classes != 1 else None


def order_booleans(given: Any, training: Training) -> Training:
    """A boolean column under a monotonic constraint is a number, 0 or 1."""
    if (directions := read_directions(given, training)) is None:
        return training
    features = tuple(
        Feature(feature.name, "integer") if direction and feature.kind == "boolean" else feature
        for feature, direction in zip(training.schema.features, directions, strict=True)
    )
    return training._replace(schema=training.schema._replace(features=features))
