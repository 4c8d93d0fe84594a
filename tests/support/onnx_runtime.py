"""Runs an ONNX export. Importing this skips a test where ONNX Runtime is not installed."""

import json

import numpy as np
import pytest

from exports import raw_columns

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def open_session(fitted):
    proto = fitted.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString())


def make_feed(session, fitted, rows):
    if isinstance(rows, np.ndarray):
        return {"X": rows}
    missing = json.loads(session.get_modelmeta().custom_metadata_map["missing_text"])
    return {
        entry.name: np.array([missing if x is None else x for x in column], object) if type(column) is list else column
        for entry, column in zip(session.get_inputs(), raw_columns(fitted, rows), strict=True)
    }
