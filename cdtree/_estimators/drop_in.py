"""What code written for scikit-learn's own two trees expects of them, beyond an estimator's conventions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import sklearn.tree
from sklearn.utils.metadata_routing import UNUSED

from cdtree._estimators.base import SingleTree, TreeClassifier, TreeRegressor
from cdtree._model.model import Model
from cdtree._tree.tree import BLEND

if TYPE_CHECKING:
    from numpy.typing import NDArray


class DropIn(SingleTree):
    """Takes `check_input`, and ignores it: the checks cost little, and the kernels rely on them."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Each row's class, or its value for a regressor. A table's columns are matched by name."""
        return self._predictor.predict(X)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The number of the node at which each row ends."""
        return self._model.apply(X)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix with a row for each of X's, and a 1 for each node that it passes."""
        return self._model.decision_path(X)


# `export_text` and `plot_tree` refuse whatever is not an instance of scikit-learn's classes, which are abstract bases.
@sklearn.tree.DecisionTreeClassifier.register
class DropInClassifier(DropIn, TreeClassifier):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each row's class probabilities, in the order of `classes_`. With several outputs, a list of such arrays."""
        return self._model.predict_proba(X)


@sklearn.tree.DecisionTreeRegressor.register
class DropInRegressor(DropIn, TreeRegressor):
    def _compute_partial_dependence_recursion(self, grid: NDArray[Any], target_features: Any) -> NDArray[np.float64]:
        """What `sklearn.inspection.partial_dependence` asks of a regression tree: each grid point's prediction, where
        a test on any other column blends its children by their training weight."""
        schema, tree = self._model.schema, self._data.tree
        splits = np.flatnonzero(tree.n_children)
        fallback = tree.fallback.copy()
        fallback[splits[~np.isin(tree.feature[tree.test_start[splits]], target_features)]] = BLEND
        columns = dict.fromkeys((feature.name for feature in schema.features), np.full(len(grid), np.nan))
        columns |= {schema.features[j].name: column for j, column in zip(target_features, grid.T, strict=True)}
        return Model(schema, (tree._replace(fallback=fallback),), None).predict(columns).T
