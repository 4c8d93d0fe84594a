"""ID4 (Schlimmer and Fisher, 1986): a tree that learns a stream, and keeps none of its rows."""

from __future__ import annotations

import copy
import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from cdtree import _parameters as parameters
from cdtree._core.stream import Learner
from cdtree._core.stream_row import RowLearner
from cdtree._core.stream_tree import snapshot
from cdtree._core.table import Table
from cdtree._estimators.base import TreeClassifier
from cdtree._limits import check_shapes
from cdtree._model import Model
from cdtree._pruning import Risk
from cdtree._tables.containers import open_table
from cdtree._tables.stream import StreamClasses, StreamColumns
from cdtree._tables.targets import read_labels, read_weights
from cdtree._tables.training import check_shape
from cdtree._tree import Tree

_SEQUENCES = (list, tuple, np.ndarray)


def _only_row(X: Any) -> Any:
    """The raw values of a table of one row, where they are cheap to get. Otherwise None."""
    if type(X) is list or (type(X) is np.ndarray and X.ndim == 2):
        return X[0] if len(X) == 1 else None
    if hasattr(type(X), "to_dicts") and len(X) == 1:  # polars
        return X.to_dicts()[0]
    if hasattr(type(X), "iat") and X.ndim == 2 and len(X) == 1 and X.columns.is_unique:  # pandas
        return {name: X.iat[0, j] for j, name in enumerate(X.columns.tolist())}
    return None


def _only_label(y: Any) -> Any:
    """The label in a sequence or series of one. Otherwise None."""
    if type(y) is list or type(y) is tuple:
        return y[0] if len(y) == 1 else None
    return np.asarray(y)[0] if getattr(y, "shape", None) == (1,) and not np.ma.isMaskedArray(y) else None


class Stream:
    """All that has been learnt. New columns or classes make a new one, so that the three parts always agree."""

    def __init__(self, columns: StreamColumns, labels: StreamClasses, learner: Learner) -> None:
        self.columns, self.labels, self.learner = columns, labels, learner
        self.classes: Any = labels.classes
        self.label_types: set[type] = set()  # that cannot change the dtype of `classes`
        self.model: Model | None = None  # until the next row

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "rows"}

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.classes.tolist())}

    @cached_property
    def class_positions(self) -> np.ndarray:
        return np.array([self.positions[label] for label in self.labels.codes], np.int32)

    @cached_property
    def rows(self) -> RowLearner:
        columns = self.columns
        has_room = [f.is_categorical and len(f.levels) < columns.max_categories for f in columns.features]
        return RowLearner(self.learner, columns.reader.encoders, has_room, list(self.positions), self.class_positions)

    def current_model(self) -> Model:
        if self.model is None:
            schema, codes = self.columns.sorted_schema()
            tree = Tree(**snapshot(self.learner, schema.features, codes, self.class_positions, len(self.classes)))
            self.model = Model(schema, (tree,), self.classes, None, self.columns.reader.owner)
        return self.model

    def learn_one(self, X: Any, y: Any, classes: Any) -> bool:
        """Learns a batch of one row that brings no new category, class or kind, and tells whether this was one."""
        label = _only_label(y)
        code = self.labels.codes.get(label) if type(label) in self.label_types else None
        if code is None or not (classes is None or self._knows(classes)):
            return False
        model, self.model = self.model, None
        if self.rows.learn(_only_row(X), code):
            return True
        self.model = model
        return False

    def answer_one(self, X: Any, wants_shares: bool) -> Any:
        """For a table of one row, if that spares building a model. A new category is left to the model's warning."""
        return self.rows.answer(_only_row(X), wants_shares, True) if self.model is None else None

    def _knows(self, classes: Any) -> bool:
        return type(classes) in _SEQUENCES and all(type(c) in self.label_types and c in self.positions for c in classes)


class ID4Classifier(TreeClassifier):
    """A tree that learns from `partial_fit` batches of any size. The result depends on the rows and their order alone.

    Each node counts the classes for each value of each column. A leaf splits on the column with the highest information
    gain among those that a chi-squared test finds related to the class. When another test overtakes a node's, the node
    takes it and drops its subtrees. The parameters are read when a stream starts.

    Parameters
    ----------
    significance : float, default=0.05
        The test's level, for all the columns and thresholds together, each time that a node is reviewed.
    margin : float, default=0.08
        To replace a node's test, another must gain more by this share of what the node's whole subtree gains.
    window : int or None, default=20_000
        A node halves its counts when they hold this many rows, and forgets them when its errors surge. With None,
        nothing is forgotten.
    max_nodes : int, default=10_000
        The most nodes, leaves included. It bounds the memory.
    max_depth : int or None, default=None
        The most tests on any path.
    max_categories : int, default=256
        The most categories that a column keeps. Those that first appear later count as missing.
    categorical_features : "from_dtype", or names, positions or a mask, default="from_dtype"
        Columns to read as categories, besides text, booleans and categorical dtypes.
    """

    _risk = Risk("error")
    _stream: Stream | None = None

    def __init__(
        self,
        *,
        significance: float = 0.05,
        margin: float = 0.08,
        window: int | None = 20_000,
        max_nodes: int = 10_000,
        max_depth: int | None = None,
        max_categories: int = 256,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.significance = significance
        self.margin = margin
        self.window = window
        self.max_nodes = max_nodes
        self.max_depth = max_depth
        self.max_categories = max_categories
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn the rows in their order. If this fails, the estimator stays as it was."""
        check_shapes(X, y)
        weights = None if sample_weight is None else read_weights(sample_weight, len(read_labels(y).codes))
        if weights is not None and len(weights) and (mean := weights[weights > 0].mean()) < 1:
            weights /= mean  # boosting's add up to 1, which no test would find significant
        stream, batch = self._read_batch(None, X, y, None, weights)
        stream.learner.learn(*batch)
        self._stream = stream
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` may name some before they appear. A weight is a number of cases.

        A batch that is refused changes nothing. After Ctrl-C, `n_samples_seen_` tells how far the batch got.
        """
        stream = self._stream
        if stream is None or sample_weight is not None or not stream.learn_one(X, y, classes):
            check_shapes(X, y)
            stream, batch = self._read_batch(stream, X, y, classes, sample_weight)
            self._stream = stream
            stream.learner.learn(*batch)
        return self

    def _start(self, n_features: int) -> Learner:
        return Learner(
            n_features,
            parameters.whole("max_nodes", self.max_nodes, 1),
            parameters.depth_limit(self.max_depth),
            parameters.number("significance", self.significance, 0, 1, above=True),
            parameters.number("margin", self.margin, 0),
            math.inf if self.window is None else parameters.whole("window", self.window, 100),
        )

    def _read_batch(self, old: Stream | None, X: Any, y: Any, classes: Any, sample_weight: Any) -> tuple[Stream, Any]:
        """The stream with room for a batch, and the batch as its learner takes it."""
        found, table = read_labels(y), open_table(X)
        if old is None:
            max_categories = parameters.whole("max_categories", self.max_categories, 2)
            columns = StreamColumns.start(table, self.categorical_features, max_categories, type(self).__name__)
            labels, learner = StreamClasses(None, {}), self._start(len(columns.features))
        else:
            columns, labels, learner = old.columns, old.labels, old.learner
        check_shape(table.n_rows, len(table.labels))
        if table.n_rows != len(found.codes):
            raise ValueError(
                f"X has {table.n_rows} rows, but y has {len(found.codes)}: inconsistent numbers of samples."
            )
        weights, keep = read_weights(sample_weight, table.n_rows, may_be_zero=True), None
        if weights is not None:
            if weights.max() >= 1e18:
                raise ValueError("sample_weight counts cases here, and a weight of 1e18 or more is too large.")
            keep = weights > 0
            weights = np.maximum(weights[keep], 1e-100)  # so that no share of one underflows

        columns, cells = columns.read(table, keep)
        labels, codes = labels.read(found, keep)
        label_types = {type(_only_label(y))}
        if classes is not None and len(classes):
            labels = labels.including(read_labels(classes).classes)
            label_types |= set(map(type, classes)) if type(classes) in _SEQUENCES else set()
        forms = [0 if f.is_categorical else 2 if f.is_temporal else 1 for f in columns.features]
        learner = learner.shaped(forms, [len(f.levels) for f in columns.features], max(len(labels.codes), 1))
        stream = Stream(columns, labels, learner)
        stream.label_types = (label_types - {*_SEQUENCES, type(None)}) | (old.label_types if old else set())
        return stream, (Table(cells), codes, weights)

    def prune(self, X_val: Any, y_val: Any, sample_weight: Any = None) -> Self:
        """A new estimator, with the smallest subtree that has the fewest errors on these held-out rows.

        If it learns more, it does so from the tree before pruning.
        """
        return super(ID4Classifier, copy.deepcopy(self)).prune(X_val, y_val, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return self._stream is not None and self._stream.learner.n_seen > 0

    @property
    def _fitted(self) -> Stream:
        if self._stream is None or not self._stream.learner.n_seen:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' or 'partial_fit' first.")
        return self._stream

    @property
    def model_(self) -> Model:
        """The tree as it stands, which later batches do not change. It is built when first asked for."""
        return self._fitted.current_model()

    @model_.setter
    def model_(self, model: Model) -> None:
        self._fitted.model = model

    @property
    def classes_(self) -> Any:
        """The labels so far, sorted."""
        return self._fitted.classes

    @property
    def n_samples_seen_(self) -> int:
        """The rows learnt, without those of weight 0."""
        return self._fitted.learner.n_seen

    def predict(self, X: Any) -> Any:
        """Each row's class. A table's columns are matched by name."""
        stream = self._fitted
        label = stream.answer_one(X, False)
        return super().predict(X) if label is None else stream.classes[[stream.positions[label]]]

    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, in the order of `classes_`."""
        shares = self._fitted.answer_one(X, True)
        return super().predict_proba(X) if shares is None else shares[None]

    def predict_one(self, row: Any) -> Any:
        """The class of one dict, list, tuple or 1-D array of raw values. It needs no `Model` to be built."""
        stream = self._fitted
        answer = stream.rows.answer(row, False) if stream.model is None else None
        return stream.current_model().predict_one(row) if answer is None else answer

    def predict_proba_one(self, row: Any) -> Any:
        """The class probabilities of one dict, list, tuple or 1-D array of raw values."""
        stream = self._fitted
        answer = stream.rows.answer(row, True) if stream.model is None else None
        return stream.current_model().predict_proba_one(row) if answer is None else answer
