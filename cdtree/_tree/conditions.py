"""A condition on one column: what a rule, a constructed attribute or one branch of a test asks of a value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tree.schema import Feature


class Condition(NamedTuple):
    """A number must be above `low` and at most `high`, where None is no bound; dates and times are in microseconds.
    A category must be among `levels` or, if `negated`, be a known one that is not. A missing value passes only if
    `missing`. With no levels and not negated, no other value passes.
    """

    feature: Feature
    low: float | None = None
    high: float | None = None
    levels: tuple[Any, ...] | None = None
    negated: bool = False
    missing: bool = False

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        """For each of a column's encoded cells."""
        is_missing = np.isnan(cells)
        if self.levels is None:
            passes = np.ones(len(cells), bool) if self.low is None else cells > np.float64(self.low)
            if self.high is not None:
                passes &= cells <= np.float64(self.high)
        else:
            codes = self.feature.codes()
            passes = np.isin(cells, [codes[level] for level in self.levels]) != self.negated
        return np.where(is_missing, self.missing, passes)
