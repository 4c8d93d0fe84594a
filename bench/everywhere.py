"""Time every public call, through every kind of input, at three sizes and in awkward shapes; then list the slowest.

The peer is scikit-learn, behind an `OrdinalEncoder` where there is text, and behind `pandas.DataFrame` for containers
that it does not take. At a million rows, and where it has no such call, the yardstick is one read of the table as a
float64 matrix. Times are processor time on one thread.
"""

import argparse
import ctypes
import gc
import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics, tree
from sklearn.preprocessing import OrdinalEncoder

import cdtree
from everywhere_tables import INPUTS, as_matrix, categories, dummies, orders, wide
from harness import format_seconds, peak_memory, print_header, print_machine, print_row

LARGE = 1_000_000
TREE = {"min_samples_leaf": 5}
FOREST = {"n_estimators": 5, **TREE}
# Each table, and the sizes that it is timed at: rows of orders, and columns or categories of the others.
TABLES = {
    "orders": (orders, [1, 100, 10_000, LARGE]),
    "wide": (wide, [5000]),
    "dummies": (dummies, [5000]),
    "categories": (categories, [100_000]),
}
FOLDER = TemporaryDirectory()


@lru_cache(maxsize=2)
def make_data(table: str, size: int) -> Any:
    return TABLES[table][0](size, seed=0)


class Case:
    """One table in one container. Models and the peer's inputs are made when a call first needs them."""

    def __init__(self, table: str, size: int, container: str) -> None:
        self.frame, self.y, self.values = make_data(table, 10_000 if size == 1 else size)
        self.training = INPUTS[container](self.frame)
        self.X = INPUTS[container](self.frame[:1]) if size == 1 else self.training
        self.text = list(self.frame.select_dtypes("str"))
        self.dates = list(self.frame.select_dtypes("datetime"))
        self.weights = np.random.default_rng(0).uniform(0.5, 2, len(self.y))
        self.path = Path(FOLDER.name, "model")
        self.encoder = OrdinalEncoder()

    def encoded(self, X: Any, *, fit: bool = False) -> Any:
        """What scikit-learn's trees can take, by the quickest route that its users have."""
        if isinstance(X, np.ndarray):
            return X
        if isinstance(X, dict | list):
            X = pd.DataFrame(X)
        if not self.text:
            return X
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        codes = (self.encoder.fit_transform if fit else self.encoder.transform)(X[self.text])
        dates = [X[name].to_numpy().view(np.int64) for name in self.dates]
        return np.column_stack([X.drop(columns=self.text + self.dates).to_numpy(np.float64), codes, *dates])

    def fit_peer(self, peer: Any, y: Any = None, weights: Any = None) -> Any:
        return peer.fit(self.encoded(self.training, fit=True), self.y if y is None else y, weights)

    @cached_property
    def tree(self) -> Any:
        return cdtree.DecisionTreeClassifier(**TREE).fit(self.training, self.y)

    @cached_property
    def forest(self) -> Any:
        return cdtree.RandomForestClassifier(**FOREST, random_state=0).fit(self.training, self.y)

    @cached_property
    def c45(self) -> Any:
        return cdtree.C45Classifier().fit(self.training, self.y)

    @cached_property
    def fringe(self) -> Any:
        return cdtree.FringeFeatures(max_iter=2).fit(self.training, self.y)

    @cached_property
    def peer(self) -> Any:
        return self.fit_peer(tree.DecisionTreeClassifier(**TREE))

    @cached_property
    def peer_forest(self) -> Any:
        return self.fit_peer(ensemble.RandomForestClassifier(**FOREST, random_state=0))

    @cached_property
    def row(self) -> Any:
        return self.X[0] if isinstance(self.X, np.ndarray | list) else self.frame.iloc[0].to_dict()

    @cached_property
    def saved(self) -> Path:
        self.tree.save(self.path)
        return self.path

    @cached_property
    def read_once(self) -> float:
        return measure(as_matrix(self.frame[: len(self.X) if self.X is not self.training else None]).max)


class Call(NamedTuple):
    """`ours` and `peer` do any fitting that is not to be timed, and return the call to time."""

    ours: Callable[[Case], Callable[[], Any]]
    peer: Callable[[Case], Callable[[], Any]] | None = None
    every_input: bool = False  # otherwise pandas alone: the other containers are read by the same code
    largest: int = LARGE  # rows, in the default run


def fitting(name: str, options: dict[str, Any], peer: Any = None, *, weighted: bool = False, **scope: Any) -> Call:
    def targets(case: Case) -> tuple[Any, Any]:
        return case.values if name.endswith("Regressor") else case.y, case.weights if weighted else None

    return Call(
        lambda c: partial(getattr(cdtree, name)(**options).fit, c.X, *targets(c)),
        None if peer is None else lambda c: partial(c.fit_peer, peer, *targets(c)),
        **scope,
    )


def predicting(method: str, ours: str = "tree", peer: str = "peer", **scope: Any) -> Call:
    def theirs(case: Case) -> Callable[[], Any]:
        call = getattr(getattr(case, peer), method)
        return lambda: call(case.encoded(case.X))

    return Call(lambda c: partial(getattr(getattr(c, ours), method), c.X), theirs, **scope)


def reading(call: Callable[[Any], Any], peer: Callable[[Any], Any] | None = None) -> Call:
    return Call(lambda c: partial(call, c.tree), peer and (lambda c: partial(peer, c.peer)))


def peer_report(peer: Any, case: Case) -> Any:
    X = case.encoded(case.X)
    answers, shares = peer.predict(X), peer.predict_proba(X)
    report = metrics.classification_report(case.y, answers), metrics.confusion_matrix(case.y, answers)
    return report, metrics.roc_auc_score(case.y, shares, multi_class="ovr")


def peer_text(peer: Any) -> str:
    return tree.export_text(peer, max_depth=1000)


PEER = tree.DecisionTreeClassifier(**TREE)
CALLS = {
    "fit": fitting("DecisionTreeClassifier", TREE, PEER, every_input=True),
    "fit weights": fitting("DecisionTreeClassifier", TREE, PEER, weighted=True),
    "fit mode": fitting("DecisionTreeClassifier", {**TREE, "missing": "mode"}, PEER),
    "fit regressor": fitting("DecisionTreeRegressor", TREE, tree.DecisionTreeRegressor(**TREE)),
    "fit ID3": fitting("ID3Classifier", {}, tree.DecisionTreeClassifier(criterion="entropy")),
    "fit C4.5": fitting("C45Classifier", {}, tree.DecisionTreeClassifier(criterion="entropy")),
    "fit CART": fitting("CARTClassifier", {}, largest=10_000),
    "fit CART regressor": fitting("CARTRegressor", {}, largest=10_000),
    "fit forest": fitting("RandomForestClassifier", FOREST, ensemble.RandomForestClassifier(**FOREST)),
    "fit forest regressor": fitting(
        "RandomForestRegressor", FOREST, ensemble.RandomForestRegressor(**FOREST), largest=10_000
    ),
    "fit FringeFeatures": fitting("FringeFeatures", {"max_iter": 2}, largest=10_000),
    "partial_fit": Call(lambda c: lambda: cdtree.ID4Classifier().partial_fit(c.X, c.y)),
    "cost_complexity_pruning_path": Call(
        lambda c: partial(cdtree.DecisionTreeClassifier(**TREE).cost_complexity_pruning_path, c.X, c.y),
        lambda c: lambda: PEER.cost_complexity_pruning_path(c.encoded(c.X, fit=True), c.y),
    ),
    "split_scores": Call(lambda c: partial(cdtree.split_scores, c.X, c.y)),
    "prune": Call(lambda c: partial(c.tree.prune, c.X, c.y)),
    "score": Call(lambda c: partial(c.tree.score, c.X, c.y), lambda c: lambda p=c.peer: p.score(c.encoded(c.X), c.y)),
    "evaluate": Call(lambda c: partial(cdtree.evaluate, c.tree, c.X, c.y), lambda c: partial(peer_report, c.peer, c)),
    "predict": predicting("predict", every_input=True),
    "predict_proba": predicting("predict_proba", every_input=True),
    "apply": predicting("apply", every_input=True),
    "decision_path": predicting("decision_path", every_input=True),
    "predict forest": predicting("predict", "forest", "peer_forest"),
    "predict C4.5": predicting("predict", "c45"),
    "predict_one": Call(lambda c: partial(c.tree.predict_one, c.row)),
    "transform": Call(lambda c: partial(c.fringe.transform, c.X), every_input=True, largest=10_000),
    "explain": Call(lambda c: partial(c.tree.explain, c.row)),
    "to_text": reading(lambda t: t.to_text(max_leaves=None), peer_text),
    "rules": reading(lambda t: t.rules(), peer_text),
    "str(rules)": reading(lambda t: str(t.rules()), peer_text),
    "to_dict": reading(lambda t: t.to_dict(), peer_text),
    "to_dot": reading(lambda t: t.to_dot(max_leaves=None), tree.export_graphviz),
    "to_html": reading(lambda t: t.to_html()),
    "to_sql": reading(lambda t: t.to_sql("orders")),
    "to_c": reading(lambda t: t.to_c()),
    "to_onnx": reading(lambda t: t.to_onnx()),
    "to_shap": reading(lambda t: t.to_shap()),
    "tree_": reading(lambda t: (t.tree_.children_left, t.tree_.value)),
    "pickle": reading(lambda t: pickle.loads(pickle.dumps(t)), lambda t: pickle.loads(pickle.dumps(t))),
    "save": Call(lambda c: partial(c.tree.save, c.path)),
    "load": Call(lambda c: partial(cdtree.load, c.saved)),
}
ONE_ROW = ["predict", "predict_proba", "predict forest", "transform"]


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
    """The best of the runs that fit in 30 ms. A run that imports something is not counted."""
    times: list[float] = []
    gc.freeze()  # or a collection may land in the run, and walk every object of every library
    while sum(times) < 0.03:
        n_modules, start = len(sys.modules), time.process_time()
        call()
        if len(sys.modules) == n_modules:
            times.append(time.process_time() - start)
    gc.unfreeze()
    return min(times)


def wanted(args: argparse.Namespace, table: str, size: int, container: str) -> list[str]:
    """The calls to time on a case. Whatever is asked for by name is run."""
    names = [name for name in args.calls or CALLS if size > 1 or name in ONE_ROW]
    if not args.inputs and container != "pandas":
        names = [name for name in names if CALLS[name].every_input]
        if table != "orders" or size == LARGE:
            names = [name for name in names if name in ("fit", "predict")]
    if not args.calls and (table == "categories" or size >= LARGE):
        names = [name for name in names if CALLS[name].largest >= LARGE]
    return names


def describe(table: str, size: int, container: str) -> str:
    unit = {"orders": "rows", "wide": "columns"}.get(table, table)
    return f"{container}, {size:,} {unit}"


def time_calls(args: argparse.Namespace) -> list[Result]:
    print_header("Call", "Input", "Time", "Over scikit-learn", "Reads")
    results = []
    for table in args.tables:
        for size in args.sizes or TABLES[table][1]:
            for container in args.inputs or (INPUTS if table == "orders" else ["pandas", "polars", "pyarrow"]):
                names = wanted(args, table, size, container)
                case = Case(table, size, container) if names else None
                for name in names:
                    call, where = CALLS[name], describe(table, size, container)
                    try:
                        seconds = measure(call.ours(case))
                    except ValueError as refusal:  # an export's stated limit
                        print_row([name, where, f"refused: {str(refusal)[:60]}", "-", "-"])
                        continue
                    peer = measure(call.peer(case)) if call.peer and size < 100_000 else None
                    results.append(Result(name, where, seconds, peer, case.read_once))
                    print_row(results[-1].cells())
    return results


def added_memory(call: Callable[[], Any]) -> int:
    ctypes.CDLL(None).malloc_trim(0)  # memory that the allocator has kept would hide the call's
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    return peak_memory(call)[0]


def growth(args: argparse.Namespace) -> None:
    """Sorting, and a deeper tree, make ten times the rows take about 15 times as long."""
    print_header("Call", "From", "Time at 10x", "Growth", "Peak memory at 10x", "Growth", "Too fast?")
    for table in args.tables:
        size = {"orders": 10_000, "categories": 2000}.get(table, 200)
        cases = [Case(table, n, "pandas") for n in (size, 10 * size)]
        for name in args.calls or CALLS:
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
    print_header("Furthest behind", "Input", "Time", "Over scikit-learn", "Reads")
    for ranked in (by_peer, [r for r in by_reads if "fit" not in r.call and "_path" not in r.call]):
        worst: dict[str, Result] = {}
        for result in ranked:
            worst.setdefault(result.call, result)
        for result in list(worst.values())[:7]:
            print_row(result.cells())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", nargs="+", choices=CALLS)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--sizes", nargs="+", type=int, help="rows of orders; columns or categories of the others")
    parser.add_argument("--parts", nargs="+", choices=["times", "growth"], default=["times", "growth"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print_machine(["scikit-learn", "pandas", "polars", "pyarrow"])
    results = time_calls(args) if "times" in args.parts else []
    if "growth" in args.parts:
        growth(args)
    if results:
        rank(results)


if __name__ == "__main__":
    main()
