"""Puts a training set's targets and weights on the scales that boosting's kernels count in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._fit.boost.losses import Loss, class_loss, fit_scale, rounded
from cdtree._fit.boost.validation import LEAST_ROWS

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.partitions import Partitions
    from cdtree._fit.training import Training


def prepare(parts: Partitions, loss: Loss | None) -> tuple[Partitions, Loss]:
    """`loss` is None for classes. Their positions are then among all classes, with rows or without."""
    parts = _with_mean_weight_one(repeat_few_rows(parts))
    if loss is None:
        parts = parts.changed(_among_all_classes)
        return parts, class_loss(parts.total(_class_weights))
    loss, unit = fit_scale(loss, parts), parts.head.target_unit
    return parts.changed(_scaled, loss), loss._replace(centre=loss.centre * unit, unit=loss.unit * unit)


def repeat_few_rows(parts: Partitions) -> Partitions:
    """In a very small table, whole weights count rows. It could otherwise have too few to fill two leaves."""
    head = parts.head
    if parts.n_rows >= LEAST_ROWS or head.weights is None or head.own_weights is not None or head.weight_unit != 1:
        return parts
    total, n_fractions = parts.total(_count_weights)
    return parts if total >= LEAST_ROWS or n_fractions else parts.changed(_repeated, adds_rows=True)


def _count_weights(part: Training) -> tuple[float, int]:
    return part.total_weight, 0 if part.weights is None else int(np.count_nonzero(part.weights % 1))


def _repeated(part: Training) -> Training:
    assert part.weights is not None
    return part.take(np.repeat(np.arange(part.n_rows), part.weights.astype(np.intp)))._replace(weights=None)


def _with_mean_weight_one(parts: Partitions) -> Partitions:
    if parts.head.weights is None:
        return parts
    least, most, totals = zip(*parts.map(_describe_weights, reads_cells=False), strict=True)
    are_equal = min(least) == max(most)
    return parts.changed(_in_weight_unit, most[0] if are_equal else rounded(sum(totals) / parts.n_rows), are_equal)


def _describe_weights(part: Training) -> tuple[float, float, float]:
    assert part.weights is not None
    return float(part.weights.min()), float(part.weights.max()), part.total_weight


def _in_weight_unit(part: Training, unit: float, are_equal: bool) -> Training:
    weights = None if are_equal or part.weights is None else part.weights / unit
    return part._replace(weights=weights, weight_unit=part.weight_unit * unit)


def _among_all_classes(part: Training) -> Training:
    if part.present is None:
        return part
    target, earlier = np.flatnonzero(part.present).astype(np.int32)[part.target], part.first_in_class
    earlier = None if earlier is None else part.with_all_classes(earlier[None].astype(np.float64))[0].astype(np.intp)
    return part._replace(target=target, present=None, n_classes=len(part.present), first_in_class=earlier)


def _class_weights(part: Training) -> NDArray[Any]:
    return np.bincount(part.target, part.weights, part.n_classes)


def _scaled(part: Training, loss: Loss) -> Training:
    return part._replace(target=loss.scaled(part.target), target_unit=1.0)
