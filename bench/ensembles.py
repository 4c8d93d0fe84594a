"""Times prediction by a boosted model of 31-leaf trees on 20 columns, on one thread, beside its peers.

Each library predicts with its own model of that size, but ONNX Runtime runs LightGBM's where the columns are numbers,
and cdtree's export where half are text. A single row is timed in a loop over 1,000 different ones.
"""

import argparse
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import ydf
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from threadpoolctl import threadpool_limits

from boosting import cdtree_booster, lightgbm_booster
from harness import best_time, print_header, print_machine, print_row
from workloads import Rows, classification

N_ROWS, N_SINGLE = 50_000, 1000
CASES = {"numbers": (100, False), "text": (100, True), "1000-trees": (1000, False), "1000-trees-text": (1000, True)}


def with_text(X: np.ndarray) -> pd.DataFrame:
    """Every other column as 20 words, in no order."""
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[::2]:
        frame[name] = pd.qcut(frame[name], 20, labels=[f"w{7 * k % 20}" for k in range(20)]).astype("str")
    return frame


def session_of(model: Any) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def feeds(session: onnxruntime.InferenceSession, X: Any) -> dict[str, np.ndarray]:
    if isinstance(X, np.ndarray):
        return {session.get_inputs()[0].name: X}
    kinds = {"tensor(string)": object, "tensor(float)": np.float32, "tensor(double)": np.float64}
    return {given.name: X[given.name].to_numpy(kinds[given.type]) for given in session.get_inputs()}


def per_row(call: Callable[[Any], Any], inputs: Sequence[Any], n_rows: int, budget: float) -> float:
    call(inputs[0])
    return best_time(lambda: list(map(call, inputs)), budget)[0] / n_rows * 1e9


def run_case(name: str, budget: float) -> None:
    n_trees, has_text = CASES[name]
    X, y, _ = classification(N_ROWS).train
    frame = with_text(X) if has_text else pd.DataFrame(X).add_prefix("x")
    table, train = frame if has_text else X, Rows(X, y)
    coded = frame.astype(dict.fromkeys(frame.columns[::2], "category")) if has_text else X
    ours = cdtree_booster(train, n_estimators=n_trees).fit(table, y).model_
    lightgbm = lightgbm_booster(train, n_estimators=n_trees).fit(coded, y).booster_
    columns = {
        x: column.to_numpy(str if has_text and j % 2 == 0 else None) for j, (x, column) in enumerate(frame.items())
    }
    yggdrasil = ydf.GradientBoostedTreesLearner(
        label="y",
        num_trees=n_trees,
        validation_ratio=0.0,
        early_stopping="NONE",
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=31,
        max_depth=-1,
    ).train(columns | {"y": y}, verbose=0)
    if has_text:
        session = session_of(ours.to_onnx())
    else:
        session = session_of(
            convert_lightgbm(lightgbm, initial_types=[("X", FloatTensorType([None, 20]))], zipmap=False)
        )
    run, time = partial(session.run, None), partial(per_row, budget=budget)

    batch = time(ours.predict_proba, [table], N_ROWS)
    peers = {
        "YDF": time(partial(yggdrasil.predict, num_threads=1), [columns], N_ROWS),
        "ONNX Runtime": time(run, [feeds(session, table[:5000])], 5000),
        "LightGBM": time(lightgbm.predict, [coded[:5000]], 5000),
    }
    print_row([name, "A batch", f"{batch:,.0f} ns", *(f"{x}: {t / batch:.1f}x" for x, t in peers.items())])
    rows = frame[:N_SINGLE].to_dict("records") if has_text else list(X[:N_SINGLE])
    one = time(ours.predict_proba_one, rows, N_SINGLE)
    peers = {
        "ONNX Runtime": time(run, [feeds(session, table[i : i + 1]) for i in range(200)], 200),
        "LightGBM": time(lightgbm.predict, [coded[i : i + 1] for i in range(200)], 200),
    }
    print_row([name, "One row", f"{one:,.0f} ns", "", *(f"{x}: {t / one:.1f}x" for x, t in peers.items())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--budget", type=float, default=0.5, help="seconds in which to repeat each call")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_machine(["ydf", "onnxruntime", "lightgbm"])
    print_header("Model", "Call", "cdtree, a row", "Speed over", "", "")
    for name in arguments.rows:
        run_case(name, arguments.budget)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
