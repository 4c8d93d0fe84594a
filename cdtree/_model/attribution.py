"""The calls that credit a model's predictions to its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.caching import importing
from cdtree._model.holder import HoldsModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._explain.one_row import Explanation


class Attribution(HoldsModel):
    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits removed.

        For a forest, it is the mean of its trees' shares. For a boosted model, it is the share of all the trees' gain.
        """
        shares = np.zeros(len(self._data.schema.features))
        for tree in self._data.trees:
            if tree.gain.any():
                total = 1 if self._data.is_summed else tree.gain.sum()
                shares += np.bincount(tree.feature, tree.gain, len(shares)) / total
        return shares / shares.sum() if shares.any() else shares

    def explain(self, row: Any) -> Explanation:
        """The tests that one row met, and each column's contribution to its prediction.

        A forest gives the contributions alone, averaged over its trees. A boosted model's add up to its scores.
        """
        with importing:
            from cdtree._explain.one_row import explain

        return explain(self._predictor, row)
