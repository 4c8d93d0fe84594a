"""Time C4.5 beside Weka's J48 and CART beside R's rpart, on one thread, and measure C4.5's memory with missing values.

The peers' times are of the training call alone. cdtree's include reading the pandas frame.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import classic_peers
from cdtree import C45Classifier, CARTClassifier
from harness import against_target, best_time, format_seconds, peak_memory, print_header, print_machine, print_row
from learners import fit_estimator
from public_tables import Labelled, add_data_argument, read_table
from workloads import classification

N_ROWS = 100_000
TARGETS = {"c45-adult": 15, "c45-floats": 30, "cart-adult": 10, "cart-floats": 10, "default-floats": 1}
ROWS = [*TARGETS, "memory"]
PEERS = {"c45": "J48", "cart": "rpart", "default": "scikit-learn, unpruned"}

RPART_CONTROL = "cp = 1e-4, minsplit = 10, minbucket = 3, maxsurrogate = 5, xval = 10, maxdepth = 30"
ESTIMATORS = {
    "c45": C45Classifier(n_jobs=1),
    "cart": CARTClassifier(
        criterion="gini",
        cp=1e-4,
        min_samples_split=10,
        min_samples_leaf=3,
        missing="surrogate",
        max_surrogates=5,
        cv=10,
        max_depth=30,
        risk="error",
        category_penalty=0,
        se_rule=0,
        n_jobs=1,
    ),
    "default": CARTClassifier(n_jobs=1),
}


def floats() -> Labelled:
    rows = classification(N_ROWS).timed
    return pd.DataFrame(rows.X).add_prefix("x"), pd.Series(rows.y, dtype="category")


def time_peer(algorithm: str, X: pd.DataFrame, y: pd.Series, args: argparse.Namespace) -> tuple[float, int]:
    """Return the peer's best time and its number of leaves."""
    if algorithm == "c45":
        return classic_peers.j48(X, y, args.weka, args.repeats)[:2]
    if algorithm == "cart":
        return classic_peers.rpart(X, y, len(y), RPART_CONTROL, args.repeats)[:2]
    fit = partial(fit_estimator, "sklearn.tree", classification(N_ROWS).timed)
    runs = [best_time(fit, budget=0) for _ in range(args.repeats)]
    return min(seconds for seconds, _ in runs), runs[0][1].get_n_leaves()


def compare(row: str, args: argparse.Namespace) -> None:
    algorithm, table = row.split("-")
    X, y = read_table(args.data, "adult") if table == "adult" else floats()
    fit = ESTIMATORS[algorithm].fit
    fit(X[:1000], y[:1000])  # Imports are not part of the time.
    seconds, estimator = best_time(partial(fit, X, y), args.budget)
    peer: list[object] = [""] * 5
    if not args.skip_peers:
        peer_seconds, n_leaves = time_peer(algorithm, X, y, args)
        ratio = against_target(peer_seconds / seconds, TARGETS[row])
        peer = [PEERS[algorithm], format_seconds(peer_seconds), n_leaves, *ratio]
    print_row([row, format_seconds(seconds), estimator.get_n_leaves(), *peer])


def _fit_saved_rows(path: Path) -> tuple[int, float]:
    with np.load(path) as saved:
        X, y = saved["X"], saved["y"]
    fit = ESTIMATORS["c45"].fit
    fit(X[:100], y[:100])
    peak, (seconds, _) = peak_memory(partial(best_time, partial(fit, X, y), budget=0))
    return peak, seconds


def c45_memory(missing: float) -> int:
    """Fit in a new process, whose peak memory owes nothing to making the table, and print a line."""
    rows = classification(N_ROWS, missing=missing).timed
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        path = Path(folder, "rows.npz")
        np.savez(path, X=rows.X, y=rows.y)
        peak, seconds = pool.submit(_fit_saved_rows, path).result()
    print_row([f"{missing:.0%}", format_seconds(seconds), f"{peak / 1e6:.1f} MB"])
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--skip-peers", action="store_true", help="time cdtree alone")
    parser.add_argument("--weka", type=Path, default=Path("/usr/share/java/weka.jar"), help="Weka's jar")
    parser.add_argument("--budget", type=float, default=3.0, help="seconds in which to repeat each cdtree fit")
    parser.add_argument("--repeats", type=int, default=3, help="how often each peer fits")
    args = parser.parse_args()

    print_machine(["pandas", "scikit-learn"])
    if timed := [row for row in args.rows if row in TARGETS]:
        print_header("Fit", "cdtree", "Leaves", "Peer", "Its time", "Its leaves", "Speed-up", "Target")
        for row in timed:
            compare(row, args)
    if "memory" in args.rows:
        print_header("Cells missing", "C4.5 fit", "Peak memory beyond the input")
        complete, with_missing = c45_memory(0), c45_memory(0.3)
        print_header("Figure", "Measured", "Target")
        print_row(
            ["Memory with missing values, over without", *against_target(with_missing / complete, 4, at_most=True)]
        )


if __name__ == "__main__":
    main()
