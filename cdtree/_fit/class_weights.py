"""`class_weight`, for trees and forests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base import parameters
from cdtree._fit.training import rescale

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tables.targets import Labels


def weigh_classes(class_weight: Any, labels: Labels) -> NDArray[np.float64]:
    """Each class's multiplier. "balanced" counts rows, whatever their weights, as scikit-learn's trees do."""
    outputs = [labels.classes] if labels.codes.ndim == 1 else labels.classes
    if isinstance(class_weight, str) and class_weight == "balanced":
        counts = labels.counts
        counts = np.bincount(labels.codes.ravel(), minlength=labels.n_classes) if counts is None else counts
        each = np.split(counts, np.cumsum([len(classes) for classes in outputs[:-1]], dtype=int))
        return np.concatenate([_levelling_factors(totals) for totals in each])
    given = [class_weight] if len(outputs) == 1 else class_weight
    if not isinstance(given, list | tuple) or not all(isinstance(weights, Mapping) for weights in given):
        form = "a dict" if len(outputs) == 1 else "a list of dicts"
        raise parameters.refuse("class_weight", class_weight, f"{form}, 'balanced' or None")
    if len(given) != len(outputs):
        raise ValueError("For multi-output, number of elements in class_weight should match number of outputs.")
    factors = []
    for weights, classes in zip(given, (classes.tolist() for classes in outputs), strict=True):
        unknown = set(weights) - set(classes)
        # A fold may lack a class. But a stray key beside a class that has none is a misspelling.
        if unknown and not set(classes) <= set(weights):
            raise ValueError(f"class_weight names {unknown.pop()!r}, but the classes are {classes}.")
        factors += [parameters.number("class_weight", weights.get(label, 1), 0) for label in classes]
    return np.array(factors)


def balance(training: Training) -> Training:
    """Give each class that has any weight the same total. The factors of several outputs multiply."""
    given = np.ones(training.n_rows) if training.weights is None else training.weights
    weights = given.copy()
    for labels in training.target.reshape(training.n_rows, -1).T:
        weights *= _levelling_factors(np.bincount(labels, given))[labels]
    weights, unit = rescale(weights)
    own = given * training.weight_unit
    return training._replace(weights=weights, weight_unit=training.weight_unit * unit, own_weights=own)


def _levelling_factors(totals: NDArray[Any]) -> NDArray[np.float64]:
    """The multipliers that make all totals other than 0 equal, and keep their sum."""
    return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
