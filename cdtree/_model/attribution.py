"""The calls that credit a model's predictions to its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base import parameters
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
        model = self._data
        shares = np.zeros(len(model.schema.features))
        for tree in model.trees:
            if tree.gain.any():
                total = tree.gain.sum() if model.rule.combine == "mean" else 1
                shares += np.bincount(tree.feature, tree.gain, len(shares)) / total
        return shares / shares.sum() if shares.any() else shares

    def explain(self, row: Any) -> Explanation:
        """The tests that one row met, and each column's contribution to its prediction.

        A forest gives the contributions alone, averaged over its trees. A boosted model's add up to its scores.
        """
        with importing:
            from cdtree._explain.one_row import explain

        return explain(self._predictor, row)

    def shap_values(self, X: Any) -> Any:
        """Each column's exact, path-dependent Shapley value for each row, with the columns in their training order.

        The result is [row, column], or [row, column, class]. With `expected_value`, a row's values add up to its
        `predict_proba`, to a regressor's `predict`, or to a boosted model's `decision_function`. With several
        outputs, a regressor gives [row, column, output], and a classifier gives a list with an array for each.

        A split is credited to its own column, even where a surrogate directs the row. A large batch uses an
        estimator's `n_jobs` threads.
        """
        with importing:
            from cdtree._explain.shapley import shap_values

        return shap_values(self._predictor, X, parameters.job_count(getattr(self, "n_jobs", 1)))

    @property
    def expected_value(self) -> Any:
        """What `shap_values` start from: the mean of the leaves by training weight, as a number or one per class."""
        with importing:
            from cdtree._explain.shapley import expected_value

        return expected_value(self._data)
