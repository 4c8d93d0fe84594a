"""Time every public call, through every kind of input, at three sizes and in awkward shapes; then list the slowest.

The peer is scikit-learn, behind an `OrdinalEncoder` where there is text, and behind `pandas.DataFrame` for containers
that it does not take. For SHAP values it is the `shap` package, on scikit-learn's model. At a million rows, and where
there is no such call, the yardstick is one read of the table as a float64 matrix. Times are processor time on one
thread. Every call, the peer's too, is made once before it is timed.

The default run takes a few minutes. `--full` adds the slow cases, and how each call grows with its table.
"""

import argparse
import ctypes
import gc
import os
import time
import warnings
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cdtree
from everywhere_calls import CALLS, Case
from everywhere_tables import INPUTS, LARGE, TABLES, as_matrix, classes, clauses
from harness import format_seconds, peak_memory, print_header, print_machine, print_row

ONE_ROW = ["predict*", "transform", "shap_values"]
MANY_CLASSES = [
    "fit",
    "predict",
    "predict_proba",
    "predict forest",
    "to_c",
    "pickle",
    "first answer",
    "first answer forest",
]
# What the default run times on the largest tables.
ESSENTIAL = ["fit", "fit boosting", "predict", "predict forest", "predict boosting", "evaluate", "first answer"]


class Result(NamedTuple):
    call: str
    where: str
    seconds: float
    peer: float | None
    read_once: float

    def cells(self) -> list[str]:
        speed_up = f"{self.peer / self.seconds:.2f}x" if self.peer else "-"
        return [self.call, self.where, format_seconds(self.seconds), speed_up, f"{self.seconds / self.read_once:,.0f}"]


def measure(call: Callable[[], Any]) -> float:
    """The best of the runs that fit in 30 ms, after one that does the imports and fills the caches."""
    call()
    times: list[float] = []
    gc.freeze()  # or a collection may land in the run, and walk every object of every library
    while sum(times) < 0.03:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    gc.unfreeze()
    return min(times)


def matching(names: Any, patterns: list[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def wanted(args: argparse.Namespace, table: str, size: int, container: str) -> list[str]:
    """The calls to time on a case. Whatever is asked for by name is run."""
    names = matching(CALLS, args.calls or ["*"])
    if TABLES[table].is_one_row(size):
        names = matching(names, ONE_ROW)
    if not args.inputs and container != "pandas":
        names = [name for name in names if CALLS[name].every_input]
        if table != "orders" or size == LARGE:
            names = matching(names, ["fit", "predict"])
    if args.calls:
        return names
    if table == "classes":
        return matching(names, MANY_CLASSES)
    if table in ("categories", "declared") or size >= LARGE:
        names = [name for name in names if CALLS[name].largest >= LARGE]
        return (
            names if args.full else matching(names, [*ESSENTIAL, "predict_one*"] if table == "declared" else ESSENTIAL)
        )
    return [name for name in names if args.full or table == "orders" or not CALLS[name].is_slow_when_wide]


def describe(table: str, size: int, container: str) -> str:
    return f"{container}, {size:,} {TABLES[table].unit}"


def time_case(names: list[str], table: str, size: int, container: str) -> list[Result]:
    case, where, results = Case(table, size, container), describe(table, size, container), []
    read_once = measure(as_matrix(case.frame[: case.n_rows]).max)
    for name in names:
        call = CALLS[name]
        try:
            seconds = measure(call.ours(case))
        except ValueError as refusal:  # an export's stated limit
            print_row([name, where, f"refused: {str(refusal)[:60]}", "-", "-"])
            continue
        peer = measure(call.peer(case)) if call.peer and size < 100_000 else None
        results.append(Result(name, where, seconds, peer, read_once))
        print_row(results[-1].cells())
    return results


def time_calls(args: argparse.Namespace) -> list[Result]:
    print_header("Call", "Input", "Time", "Over the peer", "Reads")
    results = []
    for table in args.tables:
        for size in args.sizes or TABLES[table].sizes:
            for container in args.inputs or (INPUTS if table == "orders" else ["pandas", "polars", "pyarrow"]):
                if names := wanted(args, table, size, container):
                    results += time_case(names, table, size, container)
    return results


def added_memory(call: Callable[[], Any]) -> int:
    ctypes.CDLL(None).malloc_trim(0)  # memory that the allocator has kept would hide the call's
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    return peak_memory(call)[0]


def sizes() -> None:
    """Two calls whose cost is in bytes."""
    print_header("Call", "Input", "Measure", "Size")
    frame, labels, _ = clauses(LARGE, 0)
    fringe = cdtree.FringeFeatures().fit(frame[:4000], labels[:4000])
    fringe.transform(frame[:1])
    where = f"pandas, {LARGE:,} rows, {len(fringe.definitions_)} new columns"
    print_row(["transform", where, "peak memory", f"{added_memory(lambda: fringe.transform(frame)) / 1e6:.1f} MB"])
    frame, labels, _ = classes(200, 0)
    text = cdtree.DecisionTreeClassifier().fit(frame, labels).to_c()
    print_row(["to_c", "pandas, 200 classes, a full tree", "file", f"{len(text) / 1e6:.2f} MB"])


def growth(args: argparse.Namespace) -> None:
    """Sorting, and a deeper tree, make ten times the rows take about 15 times as long."""
    print_header("Call", "From", "Time at 10x", "Growth", "Peak memory at 10x", "Growth", "Too fast?")
    for table, size in {"orders": 10_000, "wide": 200, "dummies": 200, "categories": 2000}.items():
        if table not in args.tables:
            continue
        cases = [Case(table, n, "pandas") for n in (size, 10 * size)]
        for name in matching(CALLS, args.calls or ["*"]):
            if not args.calls and table != "orders" and CALLS[name].largest < LARGE:
                continue
            try:
                calls = [CALLS[name].ours(case) for case in cases]
                (before, after), (small, large) = map(measure, calls), map(added_memory, calls)
            except ValueError:
                continue
            slower, larger = after / before, large / max(small, 2**20)
            flags = ["time"] * (slower > 25) + ["memory"] * (larger > 20)
            figures = [format_seconds(after), f"{slower:.1f}x", f"{large / 2**20:.1f} MiB", f"{larger:.1f}x"]
            print_row([name, describe(table, size, "pandas"), *figures, " and ".join(flags)])


def rank(results: list[Result]) -> None:
    """Each call's worst case: first those with least over the peer, then the most reads of a large table."""
    by_peer = sorted((r for r in results if r.peer), key=lambda r: r.peer / r.seconds)
    by_reads = sorted((r for r in results if f"{LARGE:,}" in r.where), key=lambda r: -r.seconds / r.read_once)
    print_header("Furthest behind", "Input", "Time", "Over the peer", "Reads")
    for ranked in (by_peer, [r for r in by_reads if "fit" not in r.call and "_path" not in r.call]):
        worst: dict[str, Result] = {}
        for result in ranked:
            worst.setdefault(result.call, result)
        for result in list(worst.values())[:10]:
            print_row(result.cells())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", nargs="+", help=f"names, or patterns such as 'fit*', among: {', '.join(CALLS)}")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument(
        "--sizes", nargs="+", type=int, help="rows of orders; columns, categories or classes of the others"
    )
    parser.add_argument("--parts", nargs="+", choices=["times", "sizes", "growth"])
    parser.add_argument("--full", action="store_true")
    args = parser.parse_args()
    if unknown := [pattern for pattern in args.calls or [] if not matching(CALLS, [pattern])]:
        parser.error(f"no call matches {unknown}")
    parts = args.parts or ["times"] + ["sizes"] * (not args.calls) + ["growth"] * args.full
    warnings.simplefilter("ignore")
    print_machine(["scikit-learn", "pandas", "polars", "pyarrow", "shap"])
    results = time_calls(args) if "times" in parts else []
    if "sizes" in parts:
        sizes()
    if "growth" in parts:
        growth(args)
    if results:
        rank(results)


if __name__ == "__main__":
    main()
