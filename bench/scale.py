"""Measure how a fully grown tree scales: with threads, in memory, and from 1,000,000 rows to 10,000,000.

The last check needs about 6 GB to generate its table.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from harness import (
    against_target,
    best_time,
    format_seconds,
    peak_memory,
    print_header,
    print_machine,
    print_row,
)
from learners import fit_estimator
from workloads import Rows, classification

MILLION = 1_000_000
CHECKS = ["threads", "memory", "rows"]


class Run(NamedTuple):
    """What a fit cost. A row-level is one row passing through one internal node."""

    seconds: float
    ns_per_row_level: float
    bytes_per_cell: float


def _fit_saved_rows(path: Path, n_jobs: int, budget: float) -> Run:
    with np.load(path) as saved:
        rows = Rows(saved["X"], saved["y"])
    fit_estimator("cdtree", Rows(rows.X[:100], rows.y[:100]))  # Imports count as neither time nor memory.
    fit = partial(fit_estimator, "cdtree", rows, n_jobs=n_jobs)

    peak, (seconds, estimator) = peak_memory(partial(best_time, fit, budget=0))
    if seconds < budget:
        seconds = min(seconds, best_time(fit, budget - seconds)[0])

    tree = estimator.model_.trees[0]
    tree_bytes = sum(field.nbytes for field in tree if isinstance(field, np.ndarray))
    row_levels = tree.n_rows[tree.n_children > 0].sum(dtype=np.int64)
    return Run(seconds, seconds * 1e9 / row_levels, (peak - tree_bytes) / rows.X.size)


def measure(rows: Rows, n_jobs: int, budget: float) -> Run:
    """Fit in a new process, whose peak memory owes nothing to making the table, and print a line."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        path = Path(folder, "rows.npz")
        np.savez(path, X=rows.X, y=rows.y)
        run = pool.submit(_fit_saved_rows, path, n_jobs, budget).result()
    costs = [format_seconds(run.seconds), f"{run.ns_per_row_level:.1f} ns", f"{run.bytes_per_cell:.2f}"]
    print_row(["{:,} x {}".format(*rows.X.shape), n_jobs, *costs])
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--budget", type=float, default=6.0, help="seconds in which to repeat each fit")
    args = parser.parse_args()

    print_machine([])
    print_header("Table", "Threads", "Fit", "Time a row and level", "Peak bytes a cell beyond input and tree")
    million = classification(MILLION).timed
    runs = [measure(million, 1, args.budget)]
    figures = {}
    if "threads" in args.checks:
        runs.append(measure(million, 2, args.budget))
        figures["Two threads over one"] = against_target(runs[0].seconds / runs[1].seconds, 1.7)
    if "rows" in args.checks:
        # Each size of generated table has its own distribution, so the small one is cut from the large.
        large = classification(10 * MILLION).timed
        runs.append(measure(Rows(large.X[:MILLION], large.y[:MILLION]), 1, args.budget))
        runs.append(measure(large, 1, args.budget))
        ratio = runs[-1].ns_per_row_level / runs[-2].ns_per_row_level
        figures["Time a row and level, at ten times the rows"] = against_target(ratio, 1.5, at_most=True)
    if "memory" in args.checks:
        worst = max(run.bytes_per_cell for run in runs)
        figures["Most memory a cell"] = against_target(worst, 10, unit=" bytes", at_most=True)

    print_header("Figure", "Measured", "Target")
    for name, cells in figures.items():
        print_row([name, *cells])


if __name__ == "__main__":
    main()
