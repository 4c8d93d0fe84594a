"""What FringeFeatures does for a tree: on concepts in disjunctive normal form, on noisy and public tables, and in time.

python bench/fringe.py [--seeds N] [--data DIR] [concepts] [noise] [tables] [speed]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from cdtree import CARTClassifier, DecisionTreeClassifier, FringeFeatures
from harness import best_time, format_seconds, print_header, print_machine, print_row
from public_tables import read_table

TABLES = (
    "adult anneal autos breast-cancer car cmc colic credit-a credit-g cylinder-bands diabetes ecoli glass hepatitis "
    "hypothyroid kr-vs-kp mushroom segment soybean splice tic-tac-toe vote"
)


def concept(n_terms: int, seed: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of 30 Boolean columns, labelled by a disjunction of random terms of 3 literals, each negated or not."""
    rng = np.random.default_rng([n_terms, seed])
    terms = [(rng.choice(30, 3, replace=False), rng.random(3) < 0.5) for _ in range(n_terms)]
    X = rng.random((n_rows, 30)) < 0.5
    return X, np.any([(X[:, columns] == signs).all(axis=1) for columns, signs in terms], axis=0)


def compare(X, y, X_test, y_test) -> list[float]:
    """The columns added; then for an unpruned tree and for CART, the leaves and the error, before and after."""
    fringe = FringeFeatures().fit(X, y)
    figures = [len(fringe.definitions_)]
    for make in (DecisionTreeClassifier, CARTClassifier):
        before, after = make().fit(X, y), make().fit(fringe.transform(X), y)
        errors = 1 - before.score(X_test, y_test), 1 - after.score(fringe.transform(X_test), y_test)
        figures += [before.get_n_leaves(), after.get_n_leaves(), *errors]
    return figures


def on_concept(n_terms: int, seed: int, noise: float = 0.0) -> list[float]:
    X, y = concept(n_terms, seed, 13_000)
    flipped = np.random.default_rng(seed).random(3000) < noise
    return compare(X[:3000], y[:3000] ^ flipped, X[3000:], y[3000:])


def concepts(options: argparse.Namespace) -> None:
    print_header("Terms", "Leaves", "Worst ratio", "Held-out error", "Worst error after", "Seeds that meet both")
    for n_terms in range(4, 9):
        _, *figures = np.array([on_concept(n_terms, seed)[:5] for seed in range(options.seeds)]).T
        leaves, leaves_after, error, error_after = figures
        # A tree that made no error cannot make fewer.
        met = (2 * leaves_after <= leaves) & (error_after < error)
        perfect = (2 * leaves_after <= leaves) & (error == 0) & (error_after == 0)
        print_row(
            [
                n_terms,
                f"{leaves.mean():.0f} to {leaves_after.mean():.1f}",
                f"{(leaves_after / leaves).max():.2f}",
                f"{error.mean():.2%} to {error_after.mean():.2%}",
                f"{error_after.max():.2%}",
                f"{met.sum()} of {len(met)}" + (f"; {perfect.sum()} had no error to lower" if perfect.any() else ""),
            ]
        )


def print_means(title: str, runs: list[list[float]]) -> list[float]:
    added, _, _, plain, plain_after, leaves, leaves_after, cart, cart_after = means = np.mean(runs, axis=0).tolist()
    errors = f"{plain:.2%} to {plain_after:.2%}", f"{cart:.2%} to {cart_after:.2%}"
    print_row([title, f"{added:.1f}", *errors, f"{leaves:.0f} to {leaves_after:.0f}"])
    return means


def noise(options: argparse.Namespace) -> None:
    print_header("Labels flipped", "Columns added", "Unpruned tree's error", "CART's error", "CART's leaves")
    for share in (0.05, 0.1, 0.2, 0.5):
        print_means(f"{share:.0%}", [on_concept(6, seed, share) for seed in range(min(options.seeds, 10))])


def tables(options: argparse.Namespace) -> None:
    if options.data is None:
        return
    print_header("Table", "Columns added", "Unpruned tree's error", "CART's error", "CART's leaves")
    means = []
    for name in TABLES.split():
        X, y = read_table(options.data, name)
        folds = KFold(5, shuffle=True, random_state=0).split(X)
        means.append(print_means(name, [compare(X.iloc[a], y.iloc[a], X.iloc[b], y.iloc[b]) for a, b in folds]))
    print_means("mean", means)


def speed(_: argparse.Namespace) -> None:
    print_header("Rows", "Table", "One tree", "fit", "Trees grown", "transform")
    for n_rows in (3000, 300_000):
        cells, y = concept(8, 0, n_rows)
        for kind, X in {"float64 array": cells.astype(float), "pandas": pd.DataFrame(cells).add_prefix("c")}.items():
            one, _ = best_time(partial(DecisionTreeClassifier().fit, X, y), 0.5)
            fit, fringe = best_time(partial(FringeFeatures().fit, X, y), 1)
            transform, _ = best_time(partial(fringe.transform, X), 0.5)
            print_row(
                [f"{n_rows:,}", kind, *map(format_seconds, (one, fit)), fringe.n_iter_, format_seconds(transform)]
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (concepts, noise, tables, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--data", type=Path, metavar="DIR", help="holds NAME.csv.gz and NAME.json")
    options = parser.parse_args()
    print_machine(["scikit-learn"])
    for name in options.parts or parts:
        parts[name](options)
