"""All that a stream has taught: its columns, its classes and the learner's counts."""

from __future__ import annotations

import os
import threading
from typing import Any
from weakref import WeakSet

import numpy as np

from cdtree._base.warn import warn
from cdtree._core.base.table import Table
from cdtree._core.id4.learner import Learner
from cdtree._core.id4.nodes import largest_node
from cdtree._core.id4.one_row import RowLearner
from cdtree._core.id4.snapshot import snapshot
from cdtree._core.tables.encode import Encoder
from cdtree._model.model import Model, as_model
from cdtree._tables.containers import open_table
from cdtree._tables.inference import check_shape
from cdtree._tables.reading import Reader
from cdtree._tables.streams import StreamClasses, StreamColumns
from cdtree._tables.targets import read_labels, read_weights
from cdtree._tree.data import ModelData
from cdtree._tree.tree import Tree

_SEQUENCES = (list, tuple, np.ndarray)


def only_row(X: Any) -> Any:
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
    """Threads take turns at it. A copy or a pickle shares nothing with it."""

    columns: StreamColumns
    labels: StreamClasses
    _class_positions: np.ndarray  # of each of the learner's classes among the sorted ones
    _rows: RowLearner

    def __init__(self, columns: StreamColumns, labels: StreamClasses, learner: Learner) -> None:
        self.learner = learner
        self.model: Model | None = None  # until the next row
        self._label_types: set[type] = set()  # that cannot change the dtype of the classes
        self.lock: Any = threading.RLock()
        _streams.add(self)
        self._describe(columns, labels)

    def to_state(self) -> dict[str, Any]:
        with self.lock:
            columns, schema = self.columns, self.columns.reader.schema
            return {
                "learner": self.learner.to_state(),
                "schema": schema,
                "owner": columns.reader.owner,
                "columns": tuple(columns[1:]),
                "labels": tuple(self.labels),
                "model": self.model,
            }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Stream:
        columns = StreamColumns(Reader(state["schema"], state["owner"]), *state["columns"])
        stream = cls(columns, StreamClasses(*state["labels"]), Learner.from_state(state["learner"]))
        stream.model = state["model"]
        return stream

    def current_model(self) -> Model:
        if (model := self.model) is not None:
            return model
        with self.lock:
            if (model := self.model) is not None:  # another thread built it meanwhile
                return model
            schema, codes = self.columns.sorted_schema()
            classes: Any = self.labels.classes
            tree = Tree(**snapshot(self.learner, schema.features, codes, self._class_positions, len(classes)))
            self.model = model = as_model(ModelData(schema, [tree], classes, owner=self.columns.reader.owner))
            return model

    def answer(self, row: Any, wants_shares: bool) -> Any:
        """A plain row's class or probabilities, if that spares building a model. Otherwise None."""
        if row is None or self.model is not None:
            return None
        with self.lock:
            return self._rows.answer(row, wants_shares)

    def learn(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        with self.lock:
            nodes = self.learner.nodes
            was_limited = nodes.was_limited
            if sample_weight is not None or not self._learn_one(X, y, classes):
                self._learn_batch(X, y, classes, sample_weight)
            if nodes.was_limited and not was_limited:
                warn(
                    f"The tree and its counts have reached max_bytes={nodes.max_bytes:,}. Learning goes "
                    "on, but splits wait for room, and the largest tables of counts start again. Raise max_bytes."
                )

    def _describe(self, columns: StreamColumns, labels: StreamClasses) -> None:
        if "labels" in vars(self) and columns is self.columns and labels.is_like(self.labels):
            return
        classes = [] if labels.classes is None else labels.classes.tolist()
        positions = {label: position for position, label in enumerate(classes)}
        class_positions = np.array([positions[label] for label in labels.codes], np.int32)
        encoders = tuple(map(Encoder, columns.features)), tuple(columns.reader.encoders.values())
        rows = RowLearner(self.learner, *encoders, classes, class_positions)
        self.learner.nodes.set_features(columns.features)
        # One statement, which Ctrl-C cannot divide.
        vars(self).update(columns=columns, labels=labels, _class_positions=class_positions, _rows=rows)

    def _learn_one(self, X: Any, y: Any, classes: Any) -> bool:
        """Learns a batch of one row that brings no new category, class or kind, and tells whether this was one."""
        label = _only_label(y)
        code = self.labels.codes.get(label) if type(label) in self._label_types else None
        if code is None or not (classes is None or self._knows(classes)):
            return False
        model, self.model = self.model, None
        if self._rows.learn(only_row(X), code):
            return True
        self.model = model
        return False

    def _knows(self, classes: Any) -> bool:
        known = self._rows.classes
        return type(classes) in _SEQUENCES and all(type(c) in self._label_types and c in known for c in classes)

    def _learn_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        found, table = read_labels(y), open_table(X)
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

        columns, cells = self.columns.read(table, keep)
        labels, codes = self.labels.read(found, keep)
        label_types = {type(_only_label(y))}
        if classes is not None and len(classes):
            labels = labels.including(read_labels(classes).classes)
            label_types |= set(map(type, classes)) if type(classes) in _SEQUENCES else set()
        if (needed := 2 * largest_node(len(cells), len(labels.codes))) > self.learner.nodes.max_bytes:
            raise ValueError(f"{len(cells):,} columns and {len(labels.codes):,} classes need max_bytes={needed:,}.")

        self.model = None
        self._describe(columns, labels)
        self._label_types |= label_types - {*_SEQUENCES, type(None)}
        self.learner.learn(Table(cells), codes, weights)


class _Stranded:
    """Takes the place of a lock whose holder did not survive a fork, and may have left the counts half changed."""

    def __enter__(self) -> None:
        raise RuntimeError("Another thread was using this ID4Classifier when the process forked.")

    def __exit__(self, *_: object) -> None:
        pass


def _mark_stranded() -> None:
    for stream in _streams:
        if not isinstance(stream.lock, _Stranded) and stream.lock.acquire(blocking=False):
            stream.lock.release()
        else:
            stream.lock = _Stranded()


_streams: WeakSet[Stream] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mark_stranded)
