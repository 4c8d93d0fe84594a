"""Time one tree's `fit` against scikit-learn's on one thread, with each option and on tables of unusual shapes.

python bench/options.py
python bench/options.py --rows poisson text --peers
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from scipy import sparse

from harness import against_target, best_time, format_seconds, parse_arguments, print_header, print_machine, print_row
from workloads import Table, classification, counts, held_out_score, one_hot, regression, several_outputs, text, wide

DENSE_TARGET = 3
SPARSE_TARGET = 2
MODULES = {"cdtree": "cdtree", "sklearn": "sklearn.tree"}


class Case(NamedTuple):
    """A table, and the parameters that both libraries get."""

    table: Callable[[], Table]
    settings: Mapping[str, Any] = {}


labelled = partial(classification, 100_000)
numeric = partial(regression, 100_000)
very_wide = partial(wide, 1000, 20_000)
documents = partial(text, 20_000)
SQRT = {"max_features": "sqrt"}

CASES = {
    "log_loss": Case(labelled, {"criterion": "log_loss"}),
    "absolute_error": Case(partial(regression, 50_000), {"criterion": "absolute_error"}),
    "poisson": Case(partial(counts, 100_000), {"criterion": "poisson"}),
    "sqrt": Case(labelled, SQRT),
    "sqrt-regression": Case(numeric, SQRT),
    "32-leaves": Case(labelled, {"max_leaf_nodes": 32}),
    "2000-leaves": Case(labelled, {"max_leaf_nodes": 2000}),
    "random": Case(labelled, {"splitter": "random"}),
    "random-regression": Case(numeric, {"splitter": "random"}),
    "monotonic": Case(numeric, {"monotonic_cst": [0, 0, 0, 1, 1] + [0] * 15}),
    "ccp_alpha": Case(labelled, {"ccp_alpha": 1e-4}),
    "weight-fraction": Case(partial(labelled, weighted=True), {"min_weight_fraction_leaf": 0.001}),
    "outputs": Case(partial(several_outputs, 50_000, labels=True)),
    "outputs-regression": Case(partial(several_outputs, 50_000, labels=False)),
    "stump": Case(labelled, {"max_depth": 1}),
    "stump-regression": Case(numeric, {"max_depth": 1}),
    "wide": Case(very_wide),
    "wide-sqrt": Case(very_wide, SQRT),
    "100-classes": Case(partial(classification, 50_000, 100)),
    "one-hot": Case(partial(one_hot, 50_000, dense=True)),
    "one-hot-sparse": Case(partial(one_hot, 50_000, dense=False)),
    "text": Case(documents),
    "text-sqrt": Case(documents, SQRT),
}


def measure(library: str, case: Case, table: Table, budget: float) -> tuple[float, str, str]:
    """Return the time of a fit, its leaves, and the held-out accuracy or R²."""
    rows = table.timed
    name = "DecisionTreeRegressor" if rows.is_regression else "DecisionTreeClassifier"
    make = partial(getattr(import_module(MODULES[library]), name), random_state=0, **case.settings)
    threads = {"n_jobs": 1} if library == "cdtree" else {}
    seconds, tree = best_time(lambda: make(**threads).fit(rows.X, rows.y, sample_weight=rows.weights), budget)
    return seconds, f"{tree.get_n_leaves():,}", f"{held_out_score(table.test, tree.predict(table.test.X)):.4f}"


def run_case(name: str, libraries: list[str], budget: float) -> None:
    table = CASES[name].table()
    results = [measure(library, CASES[name], table, budget) for library in libraries]
    times, leaves, scores = zip(*results, strict=True)
    speed_up = ["-"] * 2
    if len(times) > 1:
        speed_up = against_target(
            times[1] / times[0], SPARSE_TARGET if sparse.issparse(table.timed.X) else DENSE_TARGET
        )
    shape = "{:,} x {:,}".format(*table.timed.X.shape)
    print_row([name, shape, *map(" / ".join, [map(format_seconds, times), leaves, scores]), *speed_up])


def main() -> None:
    args = parse_arguments(__doc__, CASES, ["sklearn"], budget=1.0)

    libraries = ["cdtree", *args.peers]
    print_machine(["scikit-learn"])
    print_header(
        "Row", "Table", f"Fit: {' / '.join(libraries)}", "Leaves", "Held-out accuracy or R²", "Speed-up", "Target"
    )
    for name in args.rows:
        run_case(name, libraries, args.budget)


if __name__ == "__main__":
    main()
