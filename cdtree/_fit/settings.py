"""The settings of the one builder. Each algorithm is a choice of these."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._base.parameters import NO_LIMIT
from cdtree._core.base.settings import Choice, Loss, Midpoint, Missing

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Settings(NamedTuple):
    """How to grow. Impurities and gains are totals over a node's rows and outputs, in the training set's units;
    entropy is in nats."""

    entropy: bool = False  # otherwise Gini, or the `loss`
    multiway: bool = False  # a branch per category; goes with Missing.FRACTIONAL
    missing: Missing = Missing.LEARN
    choice: Choice = Choice.BY_GAIN
    midpoint: Midpoint = Midpoint.TIDY_MIDPOINT
    min_leaf: int = 1  # rows on each side of a binary split
    min_leaf_weight: float = 0.0  # in at least two branches
    min_split: int = 2
    max_depth: int = NO_LIMIT
    min_impurity: float = 0.0  # of a node that is split
    min_gain: float = 0.0
    needs_gain: bool = False  # otherwise an impure node is split even at zero gain
    category_penalty: float = 0.0
    max_free_levels: int = 2  # a column with no more is not charged the penalty
    max_surrogates: int = 0
    n_declared_classes: int = 0  # for C4.5
    many_levels: float = math.inf  # C4.5 leaves a column with this many levels out of the mean gain

    # The rest go with Missing.LEARN and Choice.BY_GAIN.
    loss: Loss = Loss.SQUARED
    max_leaves: int = 0  # unless 0, the split that gains most is made first
    max_features: int = NO_LIMIT  # columns drawn at each node; more, until one of them varies there
    random_cuts: bool = False  # each column offers one test, drawn at random
    shuffles: bool = False  # of equal splits, a random column's wins rather than the first's
    seed: int = 0
    directions: NDArray[np.int8] | None = None  # per column: 1 if the prediction must rise with it, -1 if fall
