"""A booster's parameters, checked, with every "auto" settled."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base import parameters
from cdtree._fit.limits import MAX_TREES
from cdtree._fit.recoding import read_max_bins
from cdtree._fit.seeds import fixed_seed

if TYPE_CHECKING:
    from cdtree._core.boost.types import Objective
    from cdtree._fit.boost.losses import Loss

MAX_LEAVES = 8192
MAX_BINS = 255
CATEGORY_PENALTY = 1.0
SMALL_TABLE = 5000  # rows. With fewer, the defaults hold the trees back more


class BoostSettings(NamedTuple):
    """The kernels read these by name."""

    objective: Objective
    parameter: float
    start: tuple[float, ...]
    target_unit: float
    n_rounds: int | None  # None to stop on held-out rows
    patience: int
    validation_fraction: float
    rate: float
    longest_step: float  # of one tree, in scores
    max_leaves: int
    max_depth: int
    min_leaf: int
    l2: float
    max_features: float  # a share of the columns
    subsample: float
    max_bins: int
    seed: int
    most_rounds: int = 3000  # that stopping on held-out rows waits for
    few_rows: int = 1500  # in a table with fewer, each part is held out in turn
    category_penalty: float = CATEGORY_PENALTY

    @property
    def n_scores(self) -> int:
        return len(self.start)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _count(name: str, value: Any, least: int, most: int, other: str) -> int:
    if parameters.is_whole(value) and least <= value <= most:
        return int(value)
    raise parameters.refuse(name, value, f"{other} or a whole number from {least} to {most:,}")


def read_settings(given: Any, loss: Loss, n_rows: int, n_columns: int) -> BoostSettings:
    """`given` has the estimator's parameters as attributes."""
    n_scores, n_rounds = len(loss.start), None
    if not _is_auto(given.n_estimators):
        n_rounds = _count("n_estimators", given.n_estimators, 1, MAX_TREES // n_scores, "'auto'")
    is_small = n_rows < SMALL_TABLE
    rate, l2 = (0.05 if n_scores == 1 else 0.1), (5.0 if not loss.has_classes else 3.0 if is_small else 1.0)
    max_features = (0.4 if is_small else 1.0) if _is_auto(given.max_features) else given.max_features
    if loss.name == "poisson":  # Its steps are halved. Its L2 is in counts, or it would freeze the lowest means.
        rate, l2 = 2 * rate, l2 / max(loss.unit, 1)
    if not _is_auto(given.learning_rate):
        rate = parameters.number("learning_rate", given.learning_rate, 0, 1, above=True)
    if not _is_auto(given.l2_regularization):
        l2 = parameters.number("l2_regularization", given.l2_regularization, 0, 1e15)
    min_leaf = min(max(round(math.sqrt(n_rows) / 8), 2), 20)
    if not _is_auto(given.min_samples_leaf):
        min_leaf = parameters.row_count("min_samples_leaf", given.min_samples_leaf, 1, n_rows)
    max_depth, max_leaves = parameters.depth_limit(given.max_depth), MAX_LEAVES
    if given.max_leaf_nodes is not None:
        max_leaves = _count("max_leaf_nodes", given.max_leaf_nodes, 2, MAX_LEAVES, "None")
    return BoostSettings(
        loss.objective,
        loss.parameter,
        loss.start,
        loss.score_unit,
        n_rounds,
        parameters.whole("n_iter_no_change", given.n_iter_no_change, 1),
        parameters.number("validation_fraction", given.validation_fraction, 0, 0.9, above=True),
        rate,
        math.inf if loss.link == "identity" else 1.0,
        min(max_leaves, 2 ** min(max_depth, 30)),
        max_depth,
        min_leaf,
        l2,
        _share_of_columns(max_features, n_columns),
        parameters.number("subsample", given.subsample, 0, 1, above=True),
        read_max_bins(given.max_bins, MAX_BINS),
        fixed_seed(given.random_state),
    )


def _share_of_columns(value: Any, n_columns: int) -> float:
    if isinstance(value, float | np.floating):
        return parameters.number("max_features", value, 0, 1, above=True)
    if parameters.is_whole(value):
        return _count("max_features", value, 1, n_columns, "a share") / n_columns
    name = parameters.choice("max_features", value, "auto", None, "sqrt", "log2")
    return {None: n_columns, "sqrt": math.sqrt(n_columns), "log2": max(math.log2(n_columns), 1)}[name] / n_columns
