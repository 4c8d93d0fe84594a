"""Time a tree, a tree of depth 6 and a forest of 10 on real tables, on one thread.

`codes` gives every library the same float32 array. `text` starts from a data frame with text, which the peers get
through scikit-learn's OrdinalEncoder. oneDAL takes no missing values, and LightGBM's single tree two classes at most.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
import sklearn.ensemble
import sklearn.tree
from sklearn.preprocessing import OrdinalEncoder

import cdtree
from harness import best_time, format_seconds, print_header, print_machine, print_row
from learners import LEARNERS, fit_onedal
from real_tables import OTHERS, SOURCES, TWELVE, RealTable, read_real_table
from workloads import Rows

CASES: dict[str, dict[str, int]] = {"full": {}, "depth 6": {"max_depth": 6}, "forest": {"n_estimators": 10}}


def fit_like_scikit_learn(is_ours: bool, case: str, X: Any, table: RealTable) -> Any:
    name = ("RandomForest" if case == "forest" else "DecisionTree") + (
        "Regressor" if table.is_regression else "Classifier"
    )
    module = cdtree if is_ours else sklearn.ensemble if case == "forest" else sklearn.tree
    return getattr(module, name)(random_state=0, **CASES[case], **{"n_jobs": 1} if is_ours else {}).fit(X, table.y)


def peers(case: str, table: RealTable) -> dict[str, Callable[[np.ndarray], Any]]:
    def rows(X: np.ndarray) -> Rows:
        return Rows(X, table.y)

    found = {"scikit-learn": lambda X: fit_like_scikit_learn(False, case, X, table)}
    for name in ("onedal", "lightgbm"):
        if not LEARNERS[name].can_fit(rows(table.as_codes())):
            continue
        if case != "forest":
            found[name] = lambda X, fit=LEARNERS[name].fit: fit(rows(X), CASES[case].get("max_depth"), "gini")
        elif name == "onedal":
            n_drawn = table.X.shape[1] if table.is_regression else int(table.X.shape[1] ** 0.5)
            found[name] = lambda X, n=n_drawn: fit_onedal(rows(X), nTrees=10, bootstrap=True, featuresPerNode=n)
    return found


def encode(X: pd.DataFrame) -> np.ndarray:
    is_text = (X.dtypes == "str").to_numpy()
    cells = np.empty(X.shape, np.float32)
    cells[:, ~is_text] = X.loc[:, ~is_text]
    if is_text.any():
        cells[:, is_text] = OrdinalEncoder().fit_transform(X.loc[:, is_text])
    return cells


def measure(table: RealTable, form: str, case: str, budget: float) -> tuple[float, dict[str, float]]:
    """cdtree's time, and each peer's over it."""
    X = table.as_text() if form == "text" else table.as_codes()
    ours = best_time(partial(fit_like_scikit_learn, True, case, X, table), budget)[0]
    encoding, cells = best_time(partial(encode, X), budget) if form == "text" else (0, X)
    times = {name: encoding + best_time(partial(fit, cells), budget)[0] for name, fit in peers(case, table).items()}
    return ours, {name: seconds / ours for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=["twelve", "others", *SOURCES], default=["twelve", "others"])
    parser.add_argument("--forms", nargs="+", choices=["codes", "text"], default=["codes", "text"])
    parser.add_argument("--budget", type=float, default=0.5, help="seconds in which to repeat each fit")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print_machine(["scikit-learn", "scikit-learn-intelex", "lightgbm"])
    for group in args.tables:
        tables = {name: read_real_table(name) for name in {"twelve": TWELVE, "others": OTHERS}.get(group, [group])}
        for form in args.forms:
            print_header(f"From {form}: time; over scikit-learn; over the fastest peer", *CASES)
            leads = []
            for name, table in tables.items():
                results = [measure(table, form, case, args.budget) for case in CASES]
                leads.append([(ratios["scikit-learn"], min(ratios.values())) for _, ratios in results])
                cells = zip(results, leads[-1], strict=True)
                print_row([name, *(f"{format_seconds(ours)}; {a:.1f}x; {b:.1f}x" for (ours, _), (a, b) in cells)])
            for label, summary in {"Geometric mean": geometric_mean, "Least": min}.items():
                print_row(
                    [
                        label,
                        *("{:.1f}x; {:.1f}x".format(*map(summary, case)) for case in np.transpose(leads, (1, 2, 0))),
                    ]
                )


if __name__ == "__main__":
    main()
