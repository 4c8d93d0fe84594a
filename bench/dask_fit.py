"""Measures gradient boosting on a Dask cluster of two one-thread workers: its speed, its memory and its messages.

Each fit grows 100 trees of 31 leaves at rate 0.1, on 20 columns and two classes. The table of the speed check is
already on the workers, half on each. That of the memory check is written to Parquet files in a temporary folder, and
takes 5 GB.
"""

import argparse
import pickle
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, wait

import cdtree
from cdtree._fit.boost.workers import Workers
from harness import best_time, format_seconds, print_header, print_machine, print_row, proc_field

ROWS_PER_PARTITION = 250_000
SAME_WORK = {"n_estimators": 100, "learning_rate": 0.1}


def partition(seed: int, dtype: type = np.float32) -> pd.DataFrame:
    """Ten columns matter, alone and in pairs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((ROWS_PER_PARTITION, 20), dtype)
    signal = np.sin(2 * X[:, :4]).sum(axis=1) + (X[:, 4:7] * X[:, 7:10]).sum(axis=1) + X[:, 4:10].sum(axis=1) / 2
    return pd.DataFrame(X).add_prefix("x").assign(y=(signal + rng.logistic(size=len(X)) > 0).astype(np.int8))


def table(n_rows: int, dtype: type = np.float32) -> dd.DataFrame:
    return dd.from_map(partition, range(1, 1 + n_rows // ROWS_PER_PARTITION), dtype=dtype)


def evenly_spread(client: Client, n_rows: int) -> tuple[dd.DataFrame, dd.Series]:
    """Left to itself, Dask may give one worker two thirds of the partitions, and another share in the next run."""
    Xs, ys, empty = [], [], partition(0)[:0]
    for seed, home in zip(range(1, 1 + n_rows // ROWS_PER_PARTITION), cycle(client.nthreads())):
        part = client.submit(partition, seed, workers=home)
        Xs.append(client.submit(pd.DataFrame.drop, part, columns="y", workers=home))
        ys.append(client.submit(pd.DataFrame.get, part, "y", workers=home))
    wait(Xs + ys)
    X, y = dd.from_delayed(Xs, empty.drop(columns="y")).persist(), dd.from_delayed(ys, empty["y"]).persist()
    wait([X, y])
    return X, y


def booster(**changes: Any) -> cdtree.GradientBoostingClassifier:
    return cdtree.GradientBoostingClassifier(**SAME_WORK | {"max_depth": None} | changes)


def log_loss(chances: np.ndarray, y: pd.Series) -> float:
    return float(-np.log(np.where(y, chances, 1 - chances)).mean())


@contextmanager
def cluster(**options: Any) -> Iterator[Client]:
    options |= {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    no_stealing = dask.config.set({"distributed.scheduler.work-stealing": False})
    with no_stealing, Client(direct_to_workers=True, **options) as client:
        yield client


def speed(n_rows: int, peers: list[str]) -> None:
    import lightgbm
    import xgboost.dask

    test = partition(0)
    y_test = test.pop("y")
    print_header(f"{n_rows:,} rows", "Time", "Over cdtree on Dask", "Held-out log loss")
    with cluster() as client:
        X, y = evenly_spread(client, n_rows)
        ours, model = best_time(partial(booster().fit, X, y), 0)

        def report(name: str, seconds: float, chances: np.ndarray) -> None:
            print_row([name, format_seconds(seconds), f"{seconds / ours:.2f}x", f"{log_loss(chances, y_test):.4f}"])

        report("cdtree on Dask", ours, model.predict_proba(test)[:, 1])
        if "lightgbm" in peers:
            peer = lightgbm.DaskLGBMClassifier(**SAME_WORK, verbose=-1, client=client)
            report("lightgbm.dask", best_time(partial(peer.fit, X, y), 0)[0], peer.booster_.predict(test))
        if "xgboost" in peers:
            other = xgboost.dask.DaskXGBClassifier(**SAME_WORK, max_leaves=31, max_depth=0, grow_policy="lossguide")
            report("xgboost.dask", best_time(partial(other.fit, X, y), 0)[0], other.get_booster().inplace_predict(test))
        X, y = X.compute(), y.compute()
    seconds, local = best_time(partial(booster(n_jobs=2).fit, X, y), 0)
    report("cdtree on two threads", seconds, local.predict_proba(test)[:, 1])
    assert pickle.dumps(local.model_) == pickle.dumps(model.model_)


def memory(n_rows: int) -> None:
    with TemporaryDirectory() as folder:
        with cluster():
            table(n_rows, np.float64).to_parquet(folder, compression=None)
        with cluster(memory_limit="1.5GB") as client:
            before, frame = set(client.nthreads()), dd.read_parquet(folder)
            seconds, _ = best_time(partial(booster().fit, frame.drop(columns="y"), frame["y"]), 0)
            peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024).values()
            assert set(client.nthreads()) == before, "a worker was restarted"
    own = int(proc_field("self/status", "VmHWM").removesuffix("kB")) * 1024
    print_header("As float64", "Time", "Workers' peaks, of 1.5 GB", "Client's peak, with the scheduler")
    workers = " and ".join(f"{peak / 1e9:.2f} GB" for peak in peaks)
    print_row([f"{n_rows * 160 / 1e9:.1f} GB", format_seconds(seconds), workers, f"{own / 1e6:.0f} MB"])


def messages() -> None:
    """On a table so small that the time is that of the messages."""
    sent, received, ask = [], [], Workers._ask

    def counted(workers: Workers, method: str, commands: bytes) -> Any:
        seconds, answer = best_time(partial(ask, workers, method, commands), 0)
        sent.append(len(commands))
        received.append((answer.nbytes, seconds))
        return answer

    with cluster(), patch.object(Workers, "_ask", counted):
        frame = dd.from_pandas(partition(1)[:20_000], 8)
        booster(n_estimators=20).fit(frame.drop(columns="y"), frame["y"])
    sizes, seconds = np.transpose(received)
    print_header("A round, for each worker: requests", "Bytes sent", "Bytes received", "Time a request")
    print_row(
        [len(sent) / 20, f"{sum(sent) / 20:,.0f}", f"{sizes.sum() / 20:,.0f}", format_seconds(np.median(seconds))]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", default=["memory", "messages", "speed"], help="memory must come first")
    parser.add_argument("--peers", nargs="*", default=["lightgbm", "xgboost"])
    arguments = parser.parse_args()
    print_machine(["distributed", "lightgbm", "xgboost-cpu"])
    checks = {
        "memory": partial(memory, 30_000_000),
        "messages": messages,
        "speed": partial(speed, 10_000_000, arguments.peers),
    }
    for name in arguments.checks:
        checks[name]()


if __name__ == "__main__":
    main()
