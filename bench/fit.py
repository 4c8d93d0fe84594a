"""Time the public `fit` of cdtree and its peers on one thread.

python bench/fit.py
python bench/fit.py --rows depth8 full --peers sklearn onedal
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np

from harness import against_target, best_time, format_seconds, parse_arguments, print_header, print_machine, print_row
from learners import LEARNERS, PEERS, Learner
from workloads import Table, classification, flights, held_out_score, iris, regression

TARGET_OVER_FASTEST_PEER = 3


class Case(NamedTuple):
    """A table, the tree to grow on it, and the speed-up over scikit-learn to reach."""

    table: Callable[[], Table]
    target: float
    max_depth: int | None = None
    criterion: str = "gini"
    without: tuple[str, ...] = ()


CASES = {
    "depth8": Case(classification, 50, max_depth=8),
    "full": Case(classification, 50),
    "million": Case(partial(classification, 1_000_000), 50),
    "7-classes": Case(partial(classification, n_classes=7), 25),
    "regression-depth8": Case(regression, 30, max_depth=8),
    # The tree has 200,000 leaves, and LightGBM stops at 131,072.
    "regression-full": Case(regression, 20, without=("lightgbm",)),
    "flights-depth8": Case(flights, 14, max_depth=8),
    "flights-full": Case(flights, 12),
    "entropy": Case(classification, 20, criterion="entropy"),
    "weights": Case(partial(classification, weighted=True), 20),
    "float64": Case(partial(classification, dtype=np.float64), 20),
    "missing": Case(partial(classification, missing=0.1), 20),
    "iris": Case(iris, 4),
}


def measure(learner: Learner, case: Case, table: Table, budget: float) -> tuple[float, int, float]:
    """Return the time of a fit, its leaves, and the held-out accuracy or R²."""
    import_module(learner.module)  # The import is not part of the fit.
    seconds, tree = best_time(lambda: learner.fit(table.timed, case.max_depth, case.criterion), budget)
    leaves = tree.count_leaves()
    if table.train is not table.timed:
        tree = learner.fit(table.train, case.max_depth, case.criterion)
    return seconds, leaves, held_out_score(table.test, tree.predict(table.test.X))


def run_case(name: str, learners: list[str], budget: float) -> dict[str, float]:
    """Print a line for each learner that can fit the case, and return their times."""
    case = CASES[name]
    table = case.table()
    shape = "{:,} x {}".format(*table.timed.X.shape)
    times = {}
    for learner in learners:
        if learner not in case.without and LEARNERS[learner].can_fit(table.timed):
            times[learner], leaves, score = measure(LEARNERS[learner], case, table, budget)
            print_row([name, shape, learner, format_seconds(times[learner]), f"{leaves:,}", f"{score:.4f}"])
    return times


def print_ratios(results: dict[str, dict[str, float]]) -> None:
    """Print cdtree's speed-ups beside their targets."""
    print_header("Row", "cdtree", "Over scikit-learn", "Target", "Fastest peer", "Over it", "Target")
    for name, times in results.items():
        ours = times["cdtree"]
        speed_ups = {peer: seconds / ours for peer, seconds in times.items() if peer != "cdtree"}
        over_sklearn, over_fastest = ["-"] * 2, ["-"] * 3
        if "sklearn" in speed_ups:
            over_sklearn = against_target(speed_ups["sklearn"], CASES[name].target)
        if speed_ups:
            fastest = min(speed_ups, key=speed_ups.__getitem__)
            over_fastest = [fastest, *against_target(speed_ups[fastest], TARGET_OVER_FASTEST_PEER)]
        print_row([name, format_seconds(ours), *over_sklearn, *over_fastest])


def main() -> None:
    args = parse_arguments(__doc__, CASES, PEERS, budget=1.5)

    print_machine(LEARNERS[peer].distribution for peer in args.peers)
    print_header("Row", "Table", "Library", "Fit", "Leaves", "Held-out accuracy or R²")
    print_ratios({name: run_case(name, ["cdtree", *args.peers], args.budget) for name in args.rows})


if __name__ == "__main__":
    main()
