"""Puts a training set's targets and weights on the scales that boosting's kernels count in."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cdtree._fit.boost.losses import Loss, class_loss, fit_scale, on_grid, power_of_two
from cdtree._fit.boost.validation import LEAST_ROWS

if TYPE_CHECKING:
    from cdtree._fit.training import Training


def prepare(training: Training, loss: Loss | None) -> tuple[Training, Loss]:
    """`loss` is None for classes. Their positions are then among all classes, with rows or without."""
    training = _with_mean_weight_one(repeat_few_rows(training))
    if loss is None:
        if training.present is not None:
            target = np.flatnonzero(training.present).astype(np.int32)[training.target]
            training = training._replace(target=target, present=None, n_classes=len(training.present))
        return training, class_loss(np.bincount(training.target, training.weights, training.n_classes))
    loss = fit_scale(loss, training.target, training.weights)
    scaled = training._replace(target=loss.scaled(training.target), target_unit=1.0)
    return scaled, loss._replace(centre=loss.centre * training.target_unit, unit=loss.unit * training.target_unit)


def repeat_few_rows(training: Training) -> Training:
    """In a very small table, whole weights count rows. It could otherwise have too few to fill two leaves."""
    weights = training.weights
    if weights is None or training.own_weights is not None or training.weight_unit != 1:
        return training
    if weights.sum() >= LEAST_ROWS or (weights % 1).any():
        return training
    return training.take(np.repeat(np.arange(len(weights)), weights.astype(np.intp)))._replace(weights=None)


def _with_mean_weight_one(training: Training) -> Training:
    if training.weights is None:
        return training
    if training.weights.min() == training.weights.max():
        unit, weights = float(training.weights[0]), None
    else:
        unit = rounded_mean(float(training.weights.mean()))
        weights = training.weights / unit
    return training._replace(weights=weights, weight_unit=training.weight_unit * unit)


def rounded_mean(mean: float) -> float:
    """To seven digits, so that it does not depend on the order of a sum."""
    return on_grid(mean / power_of_two(mean)) * power_of_two(mean)
