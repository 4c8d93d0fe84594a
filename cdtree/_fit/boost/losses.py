"""The losses: what each asks of the target, its link, and the scores that boosting starts from."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from cdtree._base import parameters
from cdtree._core.boost.types import Objective
from cdtree._fit.partitions import Partitions, own_rows
from cdtree._fit.recoding import sampled_rows
from cdtree._tree.output_rule import OutputRule

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.output_rule import Link

    Floats = NDArray[np.float64]

REGRESSION_LOSSES = ("squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie")
MOST_LOSS = 2e15 / 2**26  # that the kernels count for one row
GRID = 2.0**-24  # Starting scores are multiples of it, so that they do not depend on the order of a sum.


class Loss(NamedTuple):
    """The kernels see each target as `(y - centre) / unit`, which is near 1 in size."""

    name: str
    objective: Objective
    parameter: float = 0.0  # the quantile, Tweedie's power, or a factor of the softmax's hessian
    start: tuple[float, ...] = (0.0,)  # each score, before any tree
    centre: float = 0.0
    unit: float = 1.0

    @property
    def link(self) -> Link:
        links: dict[Objective, Link] = {
            Objective.TWEEDIE: "exp",
            Objective.LOGISTIC_LOSS: "logistic",
            Objective.SOFTMAX_LOSS: "softmax",
        }
        return links.get(self.objective, "identity")

    @property
    def has_classes(self) -> bool:
        return self.name == "log_loss"

    @property
    def score_unit(self) -> float:
        """Of the model's scores, in which the kernels count."""
        return self.unit if self.link == "identity" else 1.0

    def rule(self, shift: float) -> OutputRule:
        """`shift` is added to the scores, as the kernels count them."""
        centre = on_grid(math.log(self.unit)) if self.link == "exp" else self.centre
        return OutputRule("sum", tuple((start + shift) * self.score_unit + centre for start in self.start), self.link)

    def scaled(self, target: NDArray[Any]) -> NDArray[Any]:
        return target if self.has_classes else (target - self.centre) / self.unit

    def check(self, target: NDArray[Any], name: str = "y") -> None:
        if self.objective == Objective.TWEEDIE and (target.min() < 0 or (self.parameter == 2 and target.min() == 0)):
            least = "above 0" if self.parameter == 2 else "at least 0"
            raise ValueError(f"With loss={self.name!r}, {name} must be {least}, but it holds {target.min():g}.")

    def total_constant(self, scaled: NDArray[Any], weights: Floats | None) -> float:
        """The part of the rows' total loss that depends on their targets alone."""
        if self.has_classes:
            return 0.0
        if self.objective != Objective.TWEEDIE:
            with np.errstate(over="ignore"):
                slopes = scaled if self.objective == Objective.SQUARED_ERROR else self.parameter - (scaled < 0)
                losses = slopes * (scaled if weights is None else scaled * weights)
                return float(np.maximum(losses - MOST_LOSS, 0).sum())
        power = self.parameter
        if power in (1, 2):
            halves = xlogy(scaled, scaled) - scaled if power == 1 else -np.log(scaled) - 1
            halves += 1 if power == 1 else scaled
        else:
            halves = scaled ** (2 - power) / ((1 - power) * (2 - power)) - scaled / (1 - power) + 1 / (2 - power)
        return 2 * float(np.sum(halves if weights is None else halves * weights))

    def in_user_units(self, losses: Floats) -> Floats:
        """Log loss, squared or absolute error, the pinball loss, or the deviance."""
        power = {Objective.SQUARED_ERROR: 2, Objective.TWEEDIE: 2 - self.parameter}.get(self.objective, 1)
        with np.errstate(over="ignore"):
            return losses * np.float64(self.unit) ** power * (2 if self.name == "absolute_error" else 1)


def on_grid(value: float) -> float:
    return round(value / GRID) * GRID


def regression_loss(name: Any, quantile: Any, tweedie_power: Any) -> Loss:
    if parameters.choice("loss", name, *REGRESSION_LOSSES) == "squared_error":
        return Loss(name, Objective.SQUARED_ERROR)
    if name == "absolute_error":
        return Loss(name, Objective.QUANTILE, 0.5)
    if name == "quantile":
        if parameters.number("quantile", quantile, 0, 1, above=True) == 1:
            raise parameters.refuse("quantile", quantile, "a number above 0 and below 1")
        return Loss(name, Objective.QUANTILE, float(quantile))
    power = {"poisson": 1.0, "gamma": 2.0}.get(name) or parameters.number("tweedie_power", tweedie_power, 1, 2)
    return Loss(name, Objective.TWEEDIE, power)


def class_loss(totals: NDArray[Any]) -> Loss:
    """From each class's weight. One class is a softmax of one score, which never moves."""
    logs = [math.log(max(share, 1e-100)) for share in (totals / totals.sum()).tolist()]
    if len(logs) == 2:
        return Loss("log_loss", Objective.LOGISTIC_LOSS, start=(on_grid(logs[1] - logs[0]),))
    return Loss("log_loss", Objective.SOFTMAX_LOSS, len(logs) / max(len(logs) - 1, 1), tuple(map(on_grid, logs)))


def fit_scale(loss: Loss, parts: Partitions) -> Loss:
    """The regression loss with its centre and unit. Its best constant is then a score of 0."""
    loss.check(extremes := parts.target_range())
    total, weight = parts.total(_weighted_sum, None)
    mean = float(total / weight)
    if loss.objective == Objective.TWEEDIE:
        if not mean > 0:
            raise ValueError(f"With loss={loss.name!r}, y must not be all zeros.")
        return loss._replace(unit=math.exp(on_grid(math.log(mean))))
    spread = rounded(float(parts.total(_weighted_sum, mean)[0] / weight)) if extremes[0] < extremes[1] else 0
    if loss.objective == Objective.QUANTILE:
        sample, weights = np.hstack(parts.map(_sample_targets, sampled_rows(parts.n_rows), reads_cells=False))
        centre = float(np.quantile(sample, loss.parameter, method="inverted_cdf", weights=weights))
        return loss._replace(centre=centre, unit=power_of_two(float(np.median(np.abs(sample - centre))) or spread))
    unit = power_of_two(spread)
    step = max(unit, power_of_two(abs(mean)) * 2.0**-12)  # far coarser than the error of the sum
    return loss._replace(centre=float(np.clip(on_grid(mean / step) * step, *extremes)), unit=unit)


def _weighted_sum(part: Training, mean: float | None) -> tuple[float, float]:
    """Of the targets, or of their distances from a mean; and the sum of the weights."""
    terms = part.target if mean is None else np.abs(part.target - mean)
    return float((terms if part.weights is None else terms * part.weights).sum()), part.total_weight


def _sample_targets(part: Training, rows: NDArray[np.intp] | slice) -> Floats:
    target = part.target[rows := own_rows(part, rows)]
    return np.array([target, np.ones(len(target)) if part.weights is None else part.weights[rows]])


def rounded(size: float) -> float:
    """To seven digits, so that it does not depend on the order of a sum."""
    return on_grid(size / power_of_two(size)) * power_of_two(size)


def power_of_two(size: float) -> float:
    """The one just above."""
    return math.ldexp(1, math.frexp(size)[1])
