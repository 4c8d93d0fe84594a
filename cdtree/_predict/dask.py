"""Scores a Dask DataFrame lazily, a partition at a time. This module is imported when the first one arrives."""

from __future__ import annotations

import contextlib
import uuid
from typing import TYPE_CHECKING, Any

import dask
import dask.dataframe
import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from cdtree._tree.data import ModelData


def score_partitions(predictor: Any, X: Any, call: str) -> Any:
    """`predictor` is the `Predictor` that was given X."""
    if not isinstance(X, dask.dataframe.DataFrame):
        raise TypeError(f"X should be two-dimensional, such as a Dask DataFrame, not {type(X).__name__}.")
    meta = _score(X._meta, predictor, call)  # with no rows: a column that is absent is reported now
    # A key of its own puts the model in the graph once, and a name saves hashing it.
    shared = dask.delayed(predictor, name=f"cdtree-model-{uuid.uuid4().hex}", traverse=False)
    return X.map_partitions(_score, shared, call, meta=meta)


def _score(rows: pd.DataFrame, predictor: Any, call: str) -> pd.Series | pd.DataFrame:
    model = predictor.model
    found = predictor.respond(_with_objects_restored(rows, model), call)
    if call == "predict_proba":
        if not isinstance(found, list):
            return pd.DataFrame(found, rows.index, model.classes)
        frames = [pd.DataFrame(shares, rows.index, labels) for shares, labels in zip(found, model.classes, strict=True)]
        # Dask does not support columns of several levels.
        return pd.concat([frame.add_prefix(f"{output}_") for output, frame in enumerate(frames)], axis=1)
    if call == "decision_function":
        if found.ndim == 1:
            return pd.Series(found, rows.index, name="score")
        return pd.DataFrame(found, rows.index, model.classes)
    if found.ndim == 1:
        if call == "apply":
            return pd.Series(found, rows.index, name="node")
        return pd.Series(found, rows.index, _dtype_of(model.classes), name="prediction")
    if call == "predict" and model.classes is not None:
        columns = {k: pd.array(found[:, k], _dtype_of(labels)) for k, labels in enumerate(model.classes)}
        return pd.DataFrame(columns, rows.index)
    return pd.DataFrame(found, rows.index)


def _with_objects_restored(rows: pd.DataFrame, model: ModelData) -> pd.DataFrame:
    """Dask turns every column of objects into text. The reader takes categories and dates back, but not these."""
    restored = {}
    for j in np.flatnonzero(model.is_required):
        name, kind, _ = model.schema.features[j]
        if name in rows and kind in ("integer", "float32", "float64", "duration") and rows[name].dtype == "string":
            with contextlib.suppress(ValueError):  # the reader then names the cell
                text = rows[name].replace({"True": "1", "False": "0"})
                restored[name] = pd.to_timedelta(text) if kind == "duration" else text.astype(object).astype("Float64")
    return rows.assign(**restored) if restored else rows


def _dtype_of(classes: Any) -> Any:
    """Dask cannot tell from an empty column of objects that it will hold text, and then fails to write it."""
    if classes is None:
        return float
    return "string" if isinstance(classes[0], str) else classes.dtype
