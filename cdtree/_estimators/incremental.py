"""ID4 (Schlimmer and Fisher, 1986): a tree that learns a stream, and keeps none of its rows."""

from __future__ import annotations

import math
from typing import Any, Self, cast

import numpy as np
from sklearn.exceptions import NotFittedError

from cdtree._base import parameters
from cdtree._base.public import public
from cdtree._core.id4.learner import Learner
from cdtree._estimators.base import TreeClassifier
from cdtree._fit.limits import check_shapes
from cdtree._fit.stream import Stream, only_row
from cdtree._model.model import Model
from cdtree._tables.containers import open_table
from cdtree._tables.streams import StreamClasses, StreamColumns
from cdtree._tables.targets import read_labels, read_weights

DEFAULT_MAX_BYTES = 1 << 28


@public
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
        The most nodes, leaves included.
    max_depth : int or None, default=None
        The most tests on any path.
    max_bytes : int, default=268_435_456
        The most memory for the tree, its counts and the categories. A warning says when it is reached.
    max_categories : int or None, default=None
        The most categories that a column keeps. Those that first appear later count as missing, with a warning.
    categorical_features : "from_dtype", or names, positions or a mask, default="from_dtype"
        Columns to read as categories, besides text, booleans and categorical dtypes.
    """

    _risk = ("error",)
    _stream: Stream | None = None
    significance: float
    margin: float
    window: int | None
    max_nodes: int
    max_depth: int | None
    max_bytes: int
    max_categories: int | None

    def __init__(
        self,
        *,
        significance: float = 0.05,
        margin: float = 0.08,
        window: int | None = 20_000,
        max_nodes: int = 10_000,
        max_depth: int | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_categories: int | None = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn the rows in their order. If this fails, the estimator stays as it was."""
        check_shapes(X, y)
        weights = None if sample_weight is None else read_weights(sample_weight, len(read_labels(y).codes))
        if weights is not None and len(weights) and (mean := weights[weights > 0].mean()) < 1:
            weights /= mean  # boosting's add up to 1, which no test would find significant
        stream = self._start(X)
        stream.learn(X, y, None, weights)
        self._stream = stream
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` may name some before they appear. A weight is a number of cases.

        A batch that is refused changes nothing. After Ctrl-C, `n_samples_seen_` tells how far the batch got.
        """
        if type(X) is not list:
            check_shapes(X, y)
        if (started := self._stream) is not None and started.labels.classes is not None:
            started.learn(X, y, classes, sample_weight)
            return self
        # The stream is in place before it learns, so that Ctrl-C keeps its rows and a second thread joins it.
        stream: Stream = self.__dict__.setdefault("_stream", self._start(X))
        with stream.lock:
            if self._stream is stream:
                try:
                    stream.learn(X, y, classes, sample_weight)
                finally:
                    if stream.labels.classes is None and self._stream is stream:  # refused
                        self.__dict__.pop("_stream", None)
                return self
        return self.partial_fit(X, y, classes, sample_weight)  # the thread that started that stream was refused

    def _start(self, X: Any) -> Stream:
        max_bytes = parameters.whole("max_bytes", self.max_bytes, 1 << 16, limit=1 << 46)
        most = math.inf if self.max_categories is None else parameters.whole("max_categories", self.max_categories, 2)
        owner = type(self).__name__
        columns = StreamColumns.start(open_table(X), self.categorical_features, most, max_bytes // 4, owner)
        learner = Learner(
            n_features=len(columns.features),
            max_nodes=parameters.whole("max_nodes", self.max_nodes, 1),
            max_bytes=max_bytes,
            max_depth=parameters.depth_limit(self.max_depth),
            significance=parameters.number("significance", self.significance, 0, 1, above=True),
            margin=parameters.number("margin", self.margin, 0),
            window=math.inf if self.window is None else parameters.whole("window", self.window, 100),
        )
        return Stream(columns, StreamClasses(None, {}), learner)

    def __getstate__(self) -> dict[str, Any]:
        """`copy.copy` comes here too, so a copy learns on its own."""
        state = super().__getstate__()
        if "_stream" in state:
            state["_stream"] = state["_stream"].to_state()
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        if "_stream" in state:
            state["_stream"] = Stream.from_state(state["_stream"])

    def prune(self, X_val: Any, y_val: Any, sample_weight: Any = None) -> Self:
        """A new estimator, with the smallest subtree that has the fewest errors on these held-out rows.

        If it learns more, it does so from the tree before pruning.
        """
        with self._fitted.lock:
            return super().prune(X_val, y_val, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return (stream := self._stream) is not None and stream.learner.n_seen > 0

    @property
    def _fitted(self) -> Stream:
        if (stream := self._stream) is None or not stream.learner.n_seen:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' or 'partial_fit' first.")
        return stream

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
        return self._fitted.labels.classes

    @property
    def n_samples_seen_(self) -> int:
        """The rows learnt, without those of weight 0."""
        return self._fitted.learner.n_seen

    def predict(self, X: Any) -> Any:
        """Each row's class. A table's columns are matched by name."""
        stream = self._fitted
        label = stream.answer(only_row(X), False)
        return super().predict(X) if label is None else np.array([label], cast(np.ndarray, stream.labels.classes).dtype)

    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, in the order of `classes_`."""
        shares = self._fitted.answer(only_row(X), True)
        return super().predict_proba(X) if shares is None else shares[None]

    def predict_one(self, row: Any) -> Any:
        """The class of one dict, list, tuple or 1-D array of raw values. It needs no `Model` to be built."""
        stream = self._fitted
        answer = stream.answer(row, False)
        return stream.current_model().predict_one(row) if answer is None else answer

    def predict_proba_one(self, row: Any) -> Any:
        """The class probabilities of one dict, list, tuple or 1-D array of raw values."""
        stream = self._fitted
        answer = stream.answer(row, True)
        return stream.current_model().predict_proba_one(row) if answer is None else answer
