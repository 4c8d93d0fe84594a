"""Grows on each set of identical rows as one weighted row. The tree is the same, and has its true counts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._core.base.settings import Loss
from cdtree._core.base.table import Table
from cdtree._core.counted.repeats import find_repeats, sum_repeats

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training

MIN_ROWS = 4000
MAX_COLUMNS = 200
MAX_SHARE = 0.5  # of the rows, that may remain
MIN_SAMPLED_REPEATS = 15


class Repeats(NamedTuple):
    sets: NDArray[np.int32]  # of each row
    firsts: Training  # the first row of each set

    def merge(self, training: Training) -> Training:
        """A row for each set. `training` may have any weights; a set that gets none has the weight 0."""
        targets = None if training.n_classes else training.target
        n_rows, weights, means, errors = sum_repeats(self.sets, self.firsts.n_rows, training.weights, targets)
        target = self.firsts.target if means is None else means
        return training._replace(
            encoded=self.firsts.encoded, target=target, weights=weights, merged_rows=n_rows, merged_errors=errors
        )


def look_for_repeats(training: Training, settings: Settings) -> Repeats | None:
    """None unless merging would save much, and the settings do not need the rows one by one."""
    n_rows, encoded = training.n_rows, training.encoded
    if n_rows < MIN_ROWS or len(training.schema.features) > MAX_COLUMNS or training.is_sparse:
        return None
    if training.n_outputs > 1 or settings.loss != Loss.SQUARED or settings.min_leaf > 1:
        return None
    if settings.directions is not None or (settings.min_leaf_weight and training.weights is not None):
        return None
    table, labels = Table(encoded), training.target if training.n_classes else None
    # If at most half of the rows are distinct, a sample this large is expected to hold 25 repeats or more.
    step = max(1, math.isqrt(n_rows) // 5)
    if step > 1 and not find_repeats(table, labels, step, len(range(0, n_rows, step)) - MIN_SAMPLED_REPEATS):
        return None
    if not (found := find_repeats(table, labels, 1, int(MAX_SHARE * n_rows))):
        return None
    if labels is None and np.abs(training.target).max() > 1000 * training.target.std():
        return None  # a set's mean would be rounded by too much of their spread
    sets, firsts = found
    encoded = [column[firsts] for column in encoded] if isinstance(encoded, list) else encoded[firsts]
    return Repeats(sets, training._replace(encoded=encoded, target=training.target[firsts], weights=None))
