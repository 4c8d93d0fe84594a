"""`to_dict` is strict JSON, and holds all that prediction needs."""

import datetime as dt
import json
import math

import numpy as np
import pytest

import zoo
from cdtree import DecisionTreeRegressor

PARSERS = {
    "date": dt.datetime.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "datetime_utc": dt.datetime.fromisoformat,
    "time": dt.time.fromisoformat,
    "duration": lambda text: dt.timedelta(seconds=float(text.replace("PT", "").removesuffix("S"))),
}


def child_by(test, node, column, value):
    if value is None:
        return None
    if "categories" in test:
        for child, listed in zip(node["children"], test["categories"], strict=True):
            if value in listed:
                return child
        return test["otherwise"] if value in column["categories"] else None
    if test["threshold"] == "Infinity":
        return test["at_most"]
    if column["kind"] == "date":
        value = dt.datetime.combine(value, dt.time())
    value = float(value) if isinstance(value, np.floating) else value
    return test["at_most" if value <= PARSERS.get(column["kind"], float)(test["threshold"]) else "above"]


def predict_from(data, row):
    nodes, columns = data["nodes"], {column["name"]: column for column in data["columns"]}
    total, pending = 0, [(nodes[0], 1)]
    while pending:
        node, share = pending.pop()
        found = (child_by(test, node, columns[test["column"]], row[test["column"]]) for test in node.get("tests", []))
        child = next((child for child in found if child is not None), node.get("if_missing", "stop"))
        if child == "stop":
            total += share * np.array(node.get("probabilities", node["prediction"]))
        elif child == "blend":
            pending += [(nodes[i], share * nodes[i]["weight"] / node["weight"]) for i in node["children"]]
        else:
            pending.append((nodes[child], share))
    return total


def through_json(fitted):
    data = fitted.to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    return data


@pytest.mark.parametrize("name", zoo.NAMES)
def test_the_data_is_enough_to_predict_from(name):
    fitted, rows = zoo.case(name)
    rows = rows[:: 10 if name == "deep" else 1]
    data = through_json(fitted)
    found = np.array([predict_from(data, row) for row in rows])
    expected = fitted.predict(rows) if data["classes"] is None else fitted.predict_proba(rows)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    if data["costs"]:
        assert [data["classes"][k] for k in (found @ data["costs"]).argmin(axis=1)] == fitted.predict(rows).tolist()


def test_infinite_thresholds_and_variances_are_still_json():
    x, y = [-math.inf, 0, math.inf, None], [-1e300, 1e300, 0, 5e299]
    data = through_json(DecisionTreeRegressor().fit({"x": x}, y))
    assert [predict_from(data, {"x": value}) for value in x] == y
    assert data["nodes"][0]["impurity"] is None
