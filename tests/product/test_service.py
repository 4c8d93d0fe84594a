"""The example service answers on loopback."""

import pytest

from cdtree import DecisionTreeRegressor, RandomForestClassifier
from services import running_service

ROWS = [{"sky": sky, "wind": float(wind)} for sky in ("sun", "rain", None) for wind in range(10)]
LABELS = ["play" if row["sky"] == "sun" and row["wind"] < 6 else "stay" for row in ROWS]


@pytest.fixture(scope="module")
def model():
    return RandomForestClassifier(10, random_state=0).fit(ROWS, LABELS).with_costs({("play", "stay"): 20})


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("service") / "model.cdtree")
    with running_service(path) as client:
        yield client


def test_rows_and_batches_get_the_models_answers(model, client):
    rows = [*ROWS, {"sky": "fog", "wind": None, "other": 1}]
    expected = [
        {"prediction": label, "probabilities": {"play": play, "stay": stay}}
        for label, (play, stay) in zip(model.predict(rows), model.predict_proba(rows), strict=True)
    ]
    assert client.post("/predict", json=rows[-1]).json() == expected[-1]
    assert client.post("/predict/batch", json={"rows": rows}).json() == expected
    assert client.post("/predict/batch", json={"rows": []}).json() == []
    assert len(client.post("/predict/batch", json={"rows": ROWS[:1] * 1000}).json()) == 1000


def test_the_service_describes_its_model(client):
    assert client.get("/model").json() == {
        "columns": {"sky": "category", "wind": "float64"},
        "classes": ["play", "stay"],
    }


@pytest.mark.parametrize(
    "row", [{"sky": "sun"}, *({"sky": "sun", "wind": wind} for wind in ("strong", [1], {"a": 1}, 10**400))]
)
def test_an_error_names_the_column_and_the_row(client, row):
    alone, batch = client.post("/predict", json=row), client.post("/predict/batch", json={"rows": [ROWS[0], row]})
    assert alone.status_code == batch.status_code == 422
    assert "'wind'" in alone.json()["detail"]
    assert batch.json()["detail"] == "rows[1]: " + alone.json()["detail"]


@pytest.mark.parametrize("route", ["/predict", "/predict/batch"])
@pytest.mark.parametrize("body", ["", "not JSON", "[NaN]", '{"rows": [1]}'])
def test_a_body_of_the_wrong_form_is_refused(client, route, body):
    assert client.post(route, content=body).status_code == 422


def test_a_batch_is_bounded(client):
    reply = client.post("/predict/batch", json={"rows": ROWS[:1] * 1001})
    assert reply.status_code == 422
    assert "at most 1000 items" in reply.json()["detail"]
    assert client.post("/predict", content=" " * 2_000_001).status_code == 413
    assert client.post("/predict", content=iter([b"{}"])).status_code == 411


def test_a_regressor_has_no_probabilities(tmp_path):
    DecisionTreeRegressor().fit(ROWS, [row["wind"] / 2 for row in ROWS]).save(tmp_path / "model.cdtree")
    with running_service(tmp_path / "model.cdtree") as client:
        assert client.post("/predict", json=ROWS[3]).json() == {"prediction": 1.5}


def test_a_refused_body_is_told_the_right_form(client):
    as_a_form = client.post("/predict", content="{}", headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert "Content-Type: application/json" in as_a_form.json()["detail"]
    for route in "/predict", "/predict/batch":
        assert '{"rows": [...]} to /predict/batch' in client.post(route, json=ROWS).json()["detail"]
