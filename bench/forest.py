"""Time the `fit` and `predict` of random forests on one thread. cdtree's and scikit-learn's are exact; oneDAL's bins.

python bench/forest.py
python bench/forest.py --rows 2-classes --peers onedal
"""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

from scipy import sparse

from harness import against_target, best_time, format_seconds, parse_arguments, print_header, print_machine, print_row
from learners import LEARNERS, Fitted, fit_onedal
from workloads import Rows, Table, classification, held_out_score, regression, text, wide

MODULES = {"cdtree": "cdtree", "sklearn": "sklearn.ensemble", "onedal": "daal4py"}
PEERS = ["sklearn", "onedal"]


class Case(NamedTuple):
    """A table, a number of trees, and the speed-ups to reach: fit over each of PEERS, and predict over scikit-learn."""

    table: Callable[[], Table]
    n_trees: int = 20
    targets: tuple[float | None, ...] = (3, None, None)


CASES = {
    "2-classes": Case(partial(classification, 100_000), targets=(12, 2, 4)),
    "7-classes": Case(partial(classification, 100_000, 7)),
    "regression": Case(partial(regression, 50_000)),
    "small": Case(partial(classification, 500), n_trees=100),
    "500-columns": Case(partial(wide, 20_000, 500)),
    "text": Case(partial(text, 20_000), targets=(2, None, None)),
}


class Times(NamedTuple):
    fit: float
    predict: float


def fit(library: str, rows: Rows, n_trees: int) -> Fitted:
    """Fit a forest with scikit-learn's defaults."""
    if library == "onedal":
        n_columns = rows.X.shape[1]
        n_drawn = n_columns if rows.is_regression else math.isqrt(n_columns)
        return fit_onedal(rows, nTrees=n_trees, bootstrap=True, featuresPerNode=n_drawn)
    name = "RandomForestRegressor" if rows.is_regression else "RandomForestClassifier"
    forest = getattr(import_module(MODULES[library]), name)(n_trees, n_jobs=1, random_state=0).fit(rows.X, rows.y)
    return Fitted(forest.predict, lambda: sum(tree.get_n_leaves() for tree in forest.estimators_))


def measure(name: str, library: str, table: Table, budget: float) -> Times:
    """Print a line for one library on one case, and return its times."""
    import_module(MODULES[library])  # The import is not part of the fit.
    n_trees = CASES[name].n_trees
    fit_seconds, forest = best_time(lambda: fit(library, table.timed, n_trees), budget)
    forest.predict(table.test.X[:1])  # Nor is what a first prediction prepares part of the others.
    predict_seconds, predicted = best_time(lambda: forest.predict(table.test.X), budget / 2)
    shape = "{:,} x {:,}".format(*table.timed.X.shape)
    times = format_seconds(fit_seconds), f"{format_seconds(predict_seconds)} for {len(predicted):,}"
    quality = f"{forest.count_leaves() // n_trees:,}", f"{held_out_score(table.test, predicted):.4f}"
    print_row([name, shape, n_trees, library, *times, *quality])
    return Times(fit_seconds, predict_seconds)


def run_case(name: str, libraries: list[str], budget: float) -> dict[str, Times]:
    table = CASES[name].table()
    if sparse.issparse(table.timed.X):
        libraries = [library for library in libraries if library != "onedal"]  # Its forest takes dense tables.
    return {library: measure(name, library, table, budget) for library in libraries}


def print_ratios(results: dict[str, dict[str, Times]]) -> None:
    """Print cdtree's speed-ups beside their targets."""
    print_header(
        "Row", "Fit over scikit-learn", "Target", "Fit over oneDAL", "Target", "Predict over scikit-learn", "Target"
    )
    comparisons = [("sklearn", "fit"), ("onedal", "fit"), ("sklearn", "predict")]
    for name, times in results.items():
        cells = [name]
        for (peer, call), target in zip(comparisons, CASES[name].targets, strict=True):
            if peer not in times:
                cells += ["-", "-"]
                continue
            speed_up = getattr(times[peer], call) / getattr(times["cdtree"], call)
            cells += against_target(speed_up, target) if target else [f"{speed_up:.2f}x", "-"]
        print_row(cells)


def main() -> None:
    args = parse_arguments(__doc__, CASES, PEERS, budget=2.0)

    print_machine(LEARNERS[peer].distribution for peer in args.peers)
    print_header("Row", "Table", "Trees", "Library", "Fit", "Predict", "Leaves per tree", "Held-out accuracy or R²")
    print_ratios({name: run_case(name, ["cdtree", *args.peers], args.budget) for name in args.rows})


if __name__ == "__main__":
    main()
