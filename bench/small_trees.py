"""Measures small trees beside CART with the same budget of leaves, and times them beside ConTree.

CART's tree is the subtree with the least cross-validated risk among those within the budget. Scores are accuracy or R²
in points, on a held-out third of the rows, averaged over seeded splits. The defaults were settled on seeds from 100 up.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cdtree
from boosting import held_out_loss
from default_tasks import CLASSIC
from harness import best_time, format_seconds, print_header, print_machine, print_row
from public_tables import read_table
from real_tables import TWELVE, RealTable, read_real_table
from workloads import Rows

MOST_ROWS = 54_000


def small_tree(train: RealTable, budget: int) -> Any:
    kind = cdtree.SmallTreeRegressor if train.is_regression else cdtree.SmallTreeClassifier
    return kind(max_leaf_nodes=budget, n_jobs=1).fit(*train)


def cart(train: RealTable, budget: int) -> Any:
    tree = (cdtree.CARTRegressor if train.is_regression else cdtree.CARTClassifier)(n_jobs=1).fit(*train)
    path = tree.pruning_path_
    step = path["cv_error"][path["n_splits"] < budget].argmin()
    cp = path["cp"][step] if not step else np.sqrt(path["cp"][step] * path["cp"][step - 1])
    return tree.set_params(pruning=None, cp=cp * (1 if step else 2)).fit(*train)


def classic_tables(folder: Path) -> list[RealTable]:
    tables = (read_table(folder, name) for name in CLASSIC.split())
    return [RealTable(X, pd.factorize(y, sort=True)[0]) for X, y in tables]


def measure(table: RealTable, seeds: list[Any], budget: int) -> np.ndarray:
    """[small tree or CART, (score, leaves, AUC, log loss)]."""
    found = []
    for train, test in map(table.split, seeds):
        for tree in small_tree(train, budget), cart(train, budget):
            assert tree.get_n_leaves() <= budget
            found.append([100 * tree.score(*test), tree.get_n_leaves(), np.nan, np.nan])
            if not table.is_regression and table.y.max() == 1:
                auc = roc_auc_score(test.y, tree.predict_proba(test.X)[:, 1])
                found[-1][2:] = 100 * auc, held_out_loss(tree, Rows(*test))
    return np.reshape(found, (len(seeds), 2, 4)).mean(axis=0)


def compare_classic(folder: Path, seeds: list[int]) -> None:
    print_header("25 classic tables", "Small tree", "Leaves", "CART", "Leaves", "Gain")
    tables = classic_tables(folder)
    cases = [("16 leaves", seeds, 16), ("32 leaves", seeds, 32), ("32 leaves, every third row", [None], 32)]
    for name, splits, budget in cases:
        ours, theirs = np.mean([measure(table, splits, budget)[:, :2] for table in tables], axis=0)
        print_row([name, *(f"{x:.2f}" for x in (*ours, *theirs)), f"{ours[0] - theirs[0]:+.2f}"])


def compare_real(seeds: list[int]) -> None:
    print_header("Real table, 16 leaves", "Score", "Gain over CART", "Gain in AUC", "Log loss over CART's")
    gains = []
    for name in TWELVE:
        ours, theirs = measure(read_real_table(name, MOST_ROWS), seeds, 16)
        gains.append(ours - theirs)
        cells = f"{ours[0]:.2f}", f"{gains[-1][0]:+.2f}", f"{gains[-1][2]:+.2f}", f"{ours[3] / theirs[3]:.3f}"
        print_row([name, *("" if "nan" in cell else cell for cell in cells)])
    mean = np.nanmean(gains, axis=0)
    print_row(["Mean", "", f"{mean[0]:+.2f}", f"{mean[2]:+.2f}", ""])


def compare_time() -> None:
    from pycontree import ConTree

    print_header("36,000 rows", "Small tree", "ConTree, depth 3", "Ratio")
    train, _ = (table := read_real_table("diamond-cut", MOST_ROWS)).split()
    ours, _ = best_time(lambda: small_tree(train, 16), 3)
    theirs, _ = best_time(lambda: ConTree(max_depth=3, time_limit=60).fit(train.as_codes(), train.y), 0)
    print_row(
        [f"diamond-cut, {table.X.shape[1]} columns", *map(format_seconds, (ours, theirs)), f"{theirs / ours:.1f}x"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the classic tables, as NAME.csv.gz and NAME.json")
    parser.add_argument("--parts", nargs="*", choices=["real", "time"], default=["real", "time"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_machine(["pycontree"])
    if arguments.data:
        compare_classic(arguments.data, arguments.seeds)
    if "real" in arguments.parts:
        compare_real(arguments.seeds)
    if "time" in arguments.parts:
        compare_time()


if __name__ == "__main__":
    main()
