"""The ONNX export, checked and run in ONNX Runtime."""

import json

import numpy as np
import pytest

import zoo
from test_c import CASES, assert_same_answers, categories, raw_columns

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def open_session(fitted):
    proto = fitted.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString())


def make_feed(session, fitted, rows):
    if isinstance(rows, np.ndarray):
        return {"X": rows}
    gap = json.loads(session.get_modelmeta().custom_metadata_map["missing_text"])
    return {
        entry.name: np.array([gap if x is None else x for x in column], object) if type(column) is list else column
        for entry, column in zip(session.get_inputs(), raw_columns(fitted, rows), strict=True)
    }


@pytest.mark.parametrize("name", CASES)
def test_the_graph_gives_the_models_answers_for_many_rows_one_row_and_none(name):
    fitted, rows = CASES[name]()
    session = open_session(fitted)
    feed = make_feed(session, fitted, rows)
    outputs = session.run(None, feed)
    assert_same_answers(fitted, rows, *outputs)
    for n_rows in (0, 1, 8192):  # the last is one whole batch of a blend
        few = session.run(None, {name: column[:n_rows] for name, column in feed.items()})
        for part, whole in zip(few, outputs, strict=True):
            np.testing.assert_array_equal(part, whole[:n_rows], strict=True)


def test_inputs_are_named_after_columns_and_versions_are_fixed():
    fitted, rows = zoo.case("c45")
    proto = fitted.to_onnx()
    assert [entry.name for entry in proto.graph.input] == list(rows[0])
    assert [entry.name for entry in proto.graph.output] == ["label", "probabilities"]
    assert (proto.ir_version, [opset.version for opset in proto.opset_import]) == (9, [19, 4])


def test_a_number_and_its_text_stay_two_categories():
    session = open_session(categories([1, "1"], [], ["number", "text"])[0])
    assert session.run(["label"], {"x": np.array(["1", "1_"], object)})[0].tolist() == ["text", "number"]


def test_a_model_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("cdtree._export.onnx_graph.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="size limit"):
        zoo.case("c45")[0].to_onnx()
