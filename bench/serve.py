"""Time what a service does with a depth-8 tree on 20 columns: start up, answer one row, and score a large frame."""

import argparse
import json
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import cdtree
from harness import against_target, best_time, format_seconds, print_header, print_machine, print_row
from predict import onnx_session
from workloads import classification

N_TEXT = 10  # of the 20 columns, each with 12 categories
N_SINGLE = 1000  # different rows, so that the processor cannot learn one path


def with_text(X: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(X.astype(np.float64), columns=[f"column_{j}" for j in range(X.shape[1])])
    words = np.array([f"category {i}" for i in range(12)], object)
    for name in frame.columns[:: X.shape[1] // N_TEXT]:
        frame[name] = pd.array(words[np.digitize(frame[name], np.linspace(-3, 3, 11))], "str")
    return frame


def time_calls(cases: dict[str, tuple[str, Any, list[Any]]]) -> dict[str, float]:
    """Nanoseconds for each statement on `model` and `row`, loop included. The cases take turns, to share any noise."""
    best = dict.fromkeys(cases, np.inf)
    for _ in range(40):
        for name, (statement, model, rows) in cases.items():
            timer = timeit.Timer(f"for row in rows: {statement}", "model = it", globals={"it": model, "rows": rows})
            best[name] = min(best[name], *(t / len(rows) * 1e9 for t in timer.repeat(3, 1)))
    return best


def one_row() -> None:
    table = classification()
    X, y, rows = table.train.X, table.train.y, table.test.X[:N_SINGLE]
    numeric = cdtree.DecisionTreeClassifier(max_depth=8).fit(X, y)
    text = cdtree.DecisionTreeClassifier(max_depth=8).fit(with_text(X), y)
    session = onnx_session(DecisionTreeClassifier(max_depth=8).fit(X, y), X)
    dicts = with_text(rows).to_dict("records")
    parsed = [json.loads(json.dumps(row)) for row in dicts]
    batches = [row[None] for row in rows]

    print_header("Called on", "Call", "Time", "Against", "Ratio", "Target")
    for owner, numbers, words in [("Model", numeric.model_, text.model_), ("estimator", numeric, text)]:
        one = "model.predict_one(row)"
        times = time_calls(
            {
                "ONNX Runtime": ("model.run(['label'], {'X': row})", session, batches),
                "array": (one, numbers, list(rows)),
                "list": (one, numbers, rows.tolist()),
                "dict with text": (one, words, dicts),
                "dict from JSON": (one, words, parsed),
                "array with text": (one, words, list(with_text(rows).to_numpy())),
                "1 x 20": ("model.predict(row)", numbers, batches),
            }
        )
        peer = f"ONNX Runtime, {times['ONNX Runtime']:.0f} ns"
        for form in ("array", "list"):
            ratio = against_target(times["ONNX Runtime"] / times[form], 40)
            print_row([owner, f"`predict_one`, {form}", f"{times[form]:.0f} ns", peer, *ratio])
        for form in ("dict with text", "dict from JSON"):
            ratio = against_target(times[form] / times["array"], 3, at_most=True)
            print_row([owner, f"`predict_one`, {form}", f"{times[form]:.0f} ns", "the float array", *ratio])
        print_row([owner, "`predict_one`, object array with text", f"{times['array with text']:.0f} ns", *"---"])
        ratio = against_target(times["ONNX Runtime"] / times["1 x 20"], 4)
        print_row([owner, "`predict`, 1 x 20", f"{times['1 x 20']:.0f} ns", peer, *ratio])


def frames() -> None:
    X, y, _ = classification(1_000_000).train
    frame = with_text(X)
    text = list(frame.select_dtypes("str"))
    ours = cdtree.DecisionTreeClassifier(max_depth=8).fit(frame[:100_000], y[:100_000])
    encoder = make_column_transformer((OrdinalEncoder(), text), remainder="passthrough")
    theirs = make_pipeline(encoder, DecisionTreeClassifier(max_depth=8)).fit(frame[:100_000], y[:100_000])
    print_header("1,000,000 rows of", "cdtree", "scikit-learn", "Speed-up", "Target")
    for name, rows in {
        "pandas": frame,
        "pandas, object dtype": frame.astype(dict.fromkeys(text, object)),
        "polars": pl.from_pandas(frame),
    }.items():
        seconds = [best_time(partial(model.predict, rows), 3)[0] for model in (ours, theirs)]
        print_row([name, *map(format_seconds, seconds), *against_target(seconds[1] / seconds[0], 10)])


def start_up() -> None:
    def run(code: str) -> float:
        report = "; print([line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1])"
        return int(subprocess.check_output([sys.executable, "-c", code + report])) / 1024

    X, y, _ = classification().train
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.cdtree")
        cdtree.DecisionTreeClassifier(max_depth=8).fit(X, y).save(path)
        programs = ["import numpy", f"import cdtree; cdtree.load({str(path)!r}).predict_one({X[0].tolist()})"]
        rounds = np.array([[best_time(partial(run, code), 0) for code in programs] for _ in range(30)])
    (numpy_time, numpy_memory), (time, memory) = rounds.min(axis=0)
    print_header("New process", "Import, load, predict", "`import numpy`", "Difference", "Target")
    ratio = against_target(time / numpy_time, 1.3, at_most=True)
    print_row(["Time", format_seconds(time), format_seconds(numpy_time), *ratio])
    extra = against_target(memory - numpy_memory, 10, unit=" MiB", at_most=True)
    print_row(["Peak memory", f"{memory:.1f} MiB", f"{numpy_memory:.1f} MiB", *extra])


def main() -> None:
    parts = {part.__name__: part for part in (one_row, frames, start_up)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    names = parser.parse_args().parts
    print_machine(["scikit-learn", "onnxruntime", "pandas", "polars"])
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
