"""A web service for a saved model with one output. Needs `pip install fastapi uvicorn`.

    CDTREE_MODEL=penguins.cdtree uvicorn examples.service:app

POST a row to /predict, or {"rows": [...]} to /predict/batch. GET /model lists the columns that a row needs.
"""

import os
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

import cdtree

MAX_ROWS = 1_000
MAX_BYTES = 2_000_000
USAGE = 'With Content-Type: application/json, send one object to /predict, or {"rows": [...]} to /predict/batch.'

model = cdtree.load(os.environ["CDTREE_MODEL"])
if model.n_outputs > 1:
    raise SystemExit(f"This service is for a model with one output, and this one has {model.n_outputs}.")
classes = None if model.classes_ is None else model.classes_.tolist()
app = FastAPI(title="cdtree model")


class Batch(BaseModel):
    rows: list[dict[str, Any]] = Field(max_length=MAX_ROWS)


class Answer(BaseModel):
    prediction: bool | int | float | str
    probabilities: dict[str, float] | None = None


def answer(row: dict[str, Any], place: str = "") -> Answer:
    """cdtree checks the row's values, and its errors name the column."""
    try:
        prediction = model.predict_one(row)
    except (ValueError, TypeError) as error:
        raise HTTPException(422, f"{place}{error}") from None
    if classes is None:
        return Answer(prediction=prediction)
    probabilities = dict(zip(map(str, classes), model.predict_proba_one(row).tolist(), strict=True))
    return Answer(prediction=prediction, probabilities=probabilities)


@app.post("/predict", response_model_exclude_none=True)
def predict(row: dict[str, Any]) -> Answer:
    """Answer one row, given by column name. A missing value is null."""
    return answer(row)


@app.post("/predict/batch", response_model_exclude_none=True)
def predict_batch(batch: Batch) -> list[Answer]:
    """Answer each row, in order. One bad row fails the batch, and the error says which."""
    return [answer(row, f"rows[{i}]: ") for i, row in enumerate(batch.rows)]


@app.get("/model")
def describe() -> dict[str, Any]:
    """The columns that a row needs, with their kinds, and a classifier's classes."""
    kinds = {feature.name: feature.kind for feature in model.schema.features}
    return {"columns": {name: kinds[name] for name in model.required_columns}, "classes": classes}


@app.exception_handler(RequestValidationError)
def explain_bad_body(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own reply would send the whole body back."""
    first = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}. {USAGE}"}, 422)


@app.middleware("http")
async def limit_body(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse a large body before it is read into memory."""
    if "transfer-encoding" in request.headers:
        return JSONResponse({"detail": "Send the body in one piece, with a Content-Length."}, 411)
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        return JSONResponse({"detail": f"Send at most {MAX_BYTES:,} bytes."}, 413)
    return await proceed(request)
