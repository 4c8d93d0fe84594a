"""Columns with many categories: held-out scores beside those of plain codes, and how the time grows."""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cdtree
from default_tasks import Split, late_flights
from harness import best_time, format_seconds, print_header, print_machine, print_row


def as_codes(X: pd.DataFrame) -> pd.DataFrame:
    return X.apply(lambda x: x.cat.codes.where(x.notna()) if x.dtype == "category" else x)


def two_classes(n_levels: int, effect: float) -> Split:
    """Five normal columns, and one of categories whose effects have this standard deviation."""
    rng = np.random.default_rng(0)
    X, codes = pd.DataFrame(rng.normal(size=(30_000, 5))).add_prefix("x"), rng.integers(0, n_levels, 30_000)
    y = X @ [1.6, 1.1, 0.5, 0, 0] + effect * rng.normal(size=n_levels)[codes] + rng.normal(size=30_000) > 0
    X["category"] = pd.Categorical(codes)
    return Split(X[:20_000], y[:20_000], X[20_000:], y[20_000:])


def many_classes(n_rows: int, n_levels: int, n_classes: int, missing: float = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Half of the labels follow the category, a quarter follow a number, and the rest are noise."""
    rng = np.random.default_rng(0)
    X, codes = pd.DataFrame(rng.random((n_rows, 5))).add_prefix("x"), rng.integers(0, n_levels, n_rows)
    sources = [
        rng.integers(0, n_classes, n_levels)[codes],
        (X["x0"] * n_classes).astype(int),
        rng.integers(0, n_classes, n_rows),
    ]
    X["category"] = pd.Categorical.from_codes(np.where(rng.random(n_rows) < missing, -1, codes), range(n_levels))
    return X, np.choose(rng.choice(3, n_rows, p=[0.5, 0.25, 0.25]), sources)


def scores() -> None:
    tables = {
        "2,000 categories of noise": two_classes(2000, 0),
        "1,000 categories with an effect": two_classes(1000, 2),
        "Flights, with dest and tailnum": late_flights(range(1))["flights"][0],
    }
    print_header("A forest's AUC / a tree's accuracy", "As codes", "As categories")
    for name, (X, y, X_test, y_test) in tables.items():
        cells = []
        for train, test in [(as_codes(X), as_codes(X_test)), (X, X_test)]:
            shares = cdtree.RandomForestClassifier(random_state=0).fit(train, y).predict_proba(test)[:, 1]
            accuracy = cdtree.DecisionTreeClassifier().fit(train, y).score(test, y_test)
            cells.append(f"{roc_auc_score(y_test, shares):.3f} / {accuracy:.3f}")
        print_row([name, *cells])


def growth() -> None:
    X, y = many_classes(1_000_000, 50_000, 20, 0.1)
    pairs: dict[str, tuple[Any, ...]] = {
        "CART, 1,000 categories: 3 classes, then 30": (
            cdtree.CARTClassifier,
            many_classes(20_000, 1000, 3),
            many_classes(20_000, 1000, 30),
        ),
        "C4.5, 10% missing: 10,000 rows and 100 categories, then ten times both": (
            cdtree.C45Classifier,
            many_classes(10_000, 100, 3, 0.1),
            many_classes(100_000, 1000, 3, 0.1),
        ),
        "CART, 1,000,000 rows, 50,000 categories, 20 classes: as codes, then as categories": (
            cdtree.CARTClassifier,
            (as_codes(X), y),
            (X, y),
        ),
    }
    print_header("Fit", "First", "Second", "Ratio")
    for name, (kind, *tables) in pairs.items():
        first, second = (best_time(partial(kind(n_jobs=1).fit, *table), 1)[0] for table in tables)
        print_row([name, format_seconds(first), format_seconds(second), f"{second / first:.1f}x"])


def main() -> None:
    parts = {"scores": scores, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    warnings.simplefilter("ignore")
    print_machine([])
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
