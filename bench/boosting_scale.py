"""Measures how gradient boosting scales: with threads, in memory, to 10,000,000 rows, and to a heavy-tailed target.

Each fit grows 100 trees of 31 leaves at rate 0.1. The largest table needs about 6 GB to generate.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from boosting import cdtree_booster, held_out_loss, lightgbm_booster
from harness import best_time, format_seconds, peak_memory, print_header, print_machine, print_row
from workloads import Rows, Table, classification, regression

MILLION = 1_000_000


def threads() -> str:
    train = classification(MILLION).train
    one, two = (best_time(partial(cdtree_booster(train, n_jobs=n).fit, train.X, train.y), 10)[0] for n in (1, 2))
    return f"{format_seconds(one)} on one and {format_seconds(two)} on two: {one / two:.2f}x"


def _peak_of_fit(folder: Path, n_estimators: int | str) -> int:
    rows = Rows(np.load(folder / "X.npy"), np.load(folder / "y.npy"))
    booster = cdtree_booster(rows, n_estimators=n_estimators, n_iter_no_change=1, learning_rate=1.0, n_jobs=2)
    booster.fit(rows.X[:200], rows.y[:200])  # Imports do not count.
    return peak_memory(partial(booster.fit, rows.X, rows.y))[0]


def memory() -> str:
    train, found = regression(MILLION).train, []
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), train.X)
        np.save(Path(folder, "y.npy"), train.y)
        for n_estimators in 100, "auto":
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                peak = pool.submit(_peak_of_fit, Path(folder), n_estimators).result()
            found.append(f"{peak / MILLION:.0f} bytes a row of 20 cells with n_estimators={n_estimators}")
    return "; ".join(found)


def _beside_lightgbm(table: Table) -> str:
    _, train, test = table
    boosters = cdtree_booster(train, n_jobs=2), lightgbm_booster(train, n_jobs=2)
    (ours, model), (theirs, peer) = (best_time(partial(booster.fit, train.X, train.y), 0) for booster in boosters)
    loss = held_out_loss(model, test) / held_out_loss(peer, test)
    return f"{loss:.3f} of LightGBM's loss, at {theirs / ours:.1f} times its speed on two threads"


def rows() -> str:
    return _beside_lightgbm(classification(10 * MILLION))


def tails() -> str:
    """A log-normal factor of mean 1 multiplies each target."""
    rng = np.random.default_rng(0)
    train, test = (rows._replace(y=rows.y * rng.lognormal(-2, 2, len(rows.y))) for rows in regression(MILLION)[1:])
    return _beside_lightgbm(Table(train, train, test))


def main() -> None:
    checks = {check.__name__: check for check in (threads, memory, rows, tails)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    print_machine(["lightgbm"])
    print_header("Check", "Result")
    for name in parser.parse_args().checks:
        print_row([name, checks[name]()])


if __name__ == "__main__":
    main()
