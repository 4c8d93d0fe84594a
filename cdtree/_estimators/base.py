"""What every estimator shares. A fitted one hands each question to its `Model`."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from cdtree._base import parameters
from cdtree._base.caching import importing
from cdtree._base.threads import Threads
from cdtree._core.predict import one_row
from cdtree._estimators.adapters.shap_trees import shap_input, to_shap
from cdtree._estimators.adapters.tree_view import TreeView
from cdtree._estimators.stored import Stored
from cdtree._fit.identifiers import warn_of_identifiers
from cdtree._fit.observed import class_counts, with_observed
from cdtree._fit.partitions import Partitions
from cdtree._fit.pruning import Risk, prune_on_rows
from cdtree._fit.training import Training, fill_missing, read_training_set
from cdtree._model.interface import ModelInterface
from cdtree._model.model import Model, as_model
from cdtree._tables.containers import is_dask, refuse_dask_rows
from cdtree._tables.targets import label_positions, read_weights
from cdtree._tree.data import ModelData

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from sklearn.utils import Tags

    from cdtree._evaluate.reports import ClassificationReport, RegressionReport
    from cdtree._predict.predictor import Predictor
    from cdtree._tables.targets import Labels
    from cdtree._tree.tree import Tree


class Estimator(ModelInterface, Stored):
    """Subclasses name their policies for missing values, and set `model_` in `fit`."""

    model_: Model
    _missing_policies: tuple[str, ...]
    _keeps_declared_levels = False
    _takes_any_shape = False  # a sparse X, and a y of several outputs
    _takes_sparse = False  # a sparse X, at least
    categorical_features: Any
    missing: str
    n_jobs: int | None
    verbose: int

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        parameters.choice("missing", self.missing, *self._missing_policies)
        return read_training_set(
            X,
            y,
            sample_weight,
            is_classifier=isinstance(self, Classifier),
            categorical_features=self.categorical_features,
            class_factors=self._class_factors,
            declared_levels=self._keeps_declared_levels,
            ordered=not self._keeps_declared_levels,
            takes_sparse=self._takes_any_shape or self._takes_sparse,
            takes_outputs=self._takes_any_shape,
        )

    def _read_partitions(self, X: Any, y: Any, sample_weight: Any) -> Partitions:
        """For an estimator that can fit a Dask table."""
        if not is_dask(X):
            return Partitions(self._read(X, y, sample_weight))
        with importing:
            from cdtree._fit.dask.reading import read_partitions

        parameters.choice("missing", self.missing, *self._missing_policies)
        is_classifier = isinstance(self, Classifier)
        return read_partitions(X, y, sample_weight, is_classifier, self.categorical_features, self._class_factors)

    def _new_model(self, training: Training, trees: tuple[Tree, ...], **parts: Any) -> Model:
        if "had_missing" not in parts:
            filled = training.filled_columns
            parts["had_missing"] = training.columns_with_missing() if filled is None else filled
            parts["class_counts"] = class_counts(training)
        data = ModelData(training.schema, trees, training.classes, owner=type(self).__name__, **parts)
        warn_of_identifiers(data, training)
        return as_model(data)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._takes_any_shape or self._takes_sparse
        tags.target_tags.multi_output = self._takes_any_shape
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = self._takes_any_shape
        return tags

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.") from None

    @property
    def _predictor(self) -> Predictor:
        return self._model._predictor

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return len(self._model.schema.features)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The training table's column names. Absent if it had none."""
        if not self._model.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting a table with named columns.")
        return np.array([feature.name for feature in self._model.schema.features], object)

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return self._model.n_outputs

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor. A table's columns are matched by name."""
        return self._predictor.predict(X)

    predict_one = one_row.predict_one

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node at which each row ends."""
        return self._model.apply(X)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix with a row for each of X's, and a 1 for each node that it passes."""
        return self._model.decision_path(X)

    def to_shap(self, *, assume_complete: bool = False) -> dict[str, Any]:
        """The model for `shap.TreeExplainer`, which then explains `predict_proba`, a regressor's `predict`, or a
        boosted model's scores.

        SHAP cannot follow surrogates or blend branches. A tree that does is refused, unless `assume_complete` promises
        that the rows to explain have no missing values and no unseen categories.
        """
        return to_shap(self._data, assume_complete)

    def shap_input(self, X: Any) -> NDArray[np.float64]:
        """A table as the matrix of numbers that SHAP needs, with the columns in their training order."""
        return shap_input(self._predictor.reader, X)


class Classifier(ClassifierMixin, Estimator):
    _report: ClassificationReport  # tells type checkers what `evaluate` returns

    @property
    def classes_(self) -> Any:
        """The labels, sorted. With several outputs, a list of such arrays."""
        return self._model.classes_

    @property
    def n_classes_(self) -> int | NDArray[np.intp]:
        """The number of classes. With several outputs, an array of such numbers."""
        classes = self.classes_
        return np.array([len(c) for c in classes], np.intp) if isinstance(classes, list) else len(classes)

    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, in the order of `classes_`. With several outputs, a list of such arrays."""
        return self._model.predict_proba(X)

    def predict_proba_one(self, row: Any) -> Any:
        """The class probabilities of one dict, list, tuple or 1-D array of raw values."""
        return self._model.predict_proba_one(row)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly, by weight."""
        refuse_dask_rows(X, y, sample_weight)
        predicted = self.predict(X)
        if isinstance(predicted, np.ndarray) and predicted.dtype.kind in "OU" and predicted.shape == (len(y),):
            # scikit-learn would sort the text, which takes several times as long as predicting it.
            classes = self.classes_
            positions = label_positions(classes, y)
            if (positions >= 0).all():
                weights = read_weights(sample_weight, len(positions))
                return float(np.average(predicted == classes[positions], weights=weights))
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(output) for output in shares] if isinstance(shares, list) else np.log(shares)


class Regressor(RegressorMixin, Estimator):
    _report: RegressionReport

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R²."""
        refuse_dask_rows(X, y, sample_weight)
        return super().score(X, y, sample_weight)


class Fitted(NamedTuple):
    tree: Tree
    risk: Risk | None = None  # None for plain errors
    attributes: Mapping[str, Any] = {}


class SingleTree(Estimator):
    """Subclasses grow one tree on a training set."""

    _risk: tuple[Any, ...]  # the fields of the `Risk` that `prune` minimises

    def _prepare(self, training: Training) -> Training:
        return training

    def _grow(self, training: Training, threads: Threads) -> Fitted:
        raise NotImplementedError

    def _is_adjusted(self, training: Training) -> bool:
        """Whether the tree's values may not be the shares of its rows, and growing does not record those."""
        return False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. If this fails or is interrupted, the estimator stays as it was."""
        return self._fit(self._read(X, y, sample_weight))

    def _fit(self, training: Training) -> Self:
        n_jobs = parameters.job_count(self.n_jobs)
        training = self._prepare(fill_missing(training) if self.missing == "mode" else training)
        with Threads(n_jobs, training.work) as threads:
            tree, risk, attributes = self._grow(training, threads)
        risk = risk or Risk("error" if training.n_classes else "impurity")
        tree = training.in_user_units(tree)
        if self._is_adjusted(training):
            tree = with_observed(tree, training)
        model = self._new_model(training, (tree,), costs=risk.costs)
        self._keep({"model_": model, "_risk": tuple(risk), **attributes})
        return self

    def prune(self, X_val: Any, y_val: Any, sample_weight: Any = None) -> Self:
        """A new estimator, with the smallest subtree that has the least loss on these held-out rows.

        The loss is squared error, the number of wrong answers, or for `CARTClassifier` its `risk`.
        """
        if self._data.n_outputs > 1:
            raise ValueError("prune is limited to a tree with one output.")
        tree = prune_on_rows(self._data, self._predictor.table(X_val), y_val, sample_weight, Risk(*self._risk))
        pruned = copy.copy(self)
        pruned.model_ = as_model(self._data.replace(trees=[tree]))
        return pruned

    @property
    def tree_(self) -> TreeView:
        """The tree as scikit-learn's arrays, read-only."""
        return TreeView(self._model)


class HoldsRowsOut(SingleTree):
    """A tree that may be pruned on some of its training rows."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow and prune the tree. If this fails or is interrupted, the estimator stays as it was.

        `groups` has a label for each row, such as its customer. Rows with one label are held out together.
        """
        return self._fit(self._read(X, y, sample_weight).with_groups(groups))


class TreeClassifier(Classifier, SingleTree):
    pass


class TreeRegressor(Regressor, SingleTree):
    pass
