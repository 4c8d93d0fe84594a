"""What every tree estimator shares. A fitted one hands each question to its `Model`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from cdtree._estimators import parameters
from cdtree._model import Model
from cdtree._threads import Threads
from cdtree._training import Training, fill_gaps, read_training_set

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from sklearn.utils import Tags

    from cdtree._tables import Labels
    from cdtree._tree import Tree


class TreeEstimator(BaseEstimator):
    """Subclasses name their policies for missing values, and grow a tree on a training set."""

    _missing_policies: tuple[str, ...]
    categorical_features: Any
    missing: str
    n_jobs: int | None
    verbose: int

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def _grow(self, training: Training, threads: Threads) -> Tree:
        raise NotImplementedError

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. If this fails or is interrupted, the estimator stays as it was."""
        parameters.choice("missing", self.missing, *self._missing_policies)
        n_jobs = parameters.job_count(self.n_jobs)
        training = read_training_set(
            X,
            y,
            sample_weight,
            is_classifier=isinstance(self, TreeClassifier),
            categorical_features=self.categorical_features,
            class_factors=self._class_factors,
        )
        if self.missing == "mode":
            training = fill_gaps(training)
        with Threads(n_jobs, training.n_cells) as threads:
            tree = training.in_user_units(self._grow(training, threads))
        self.model_ = Model(training.schema, (tree,), training.classes, type(self).__name__)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.") from None

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.features)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self._model.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting a table with named columns.")
        return np.array([feature.name for feature in self._model.schema.features], object)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits removed."""
        return self._model.feature_importances_

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor. A table's columns are matched by name."""
        return self._model.predict(X)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node at which each row ends."""
        return self._model.apply(X)

    def get_n_leaves(self) -> int:
        """The number of leaves that training rows reached."""
        return self._model.get_n_leaves()

    def get_depth(self) -> int:
        """The number of tests on the longest path."""
        return self._model.get_depth()

    def to_text(self) -> str:
        """The tree, in the names and values of the training table."""
        return self._model.to_text()


class TreeClassifier(ClassifierMixin, TreeEstimator):
    @property
    def classes_(self) -> NDArray[Any]:
        classes = self._model.classes_
        assert classes is not None
        return classes

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._model.predict_proba(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class TreeRegressor(RegressorMixin, TreeEstimator):
    pass
