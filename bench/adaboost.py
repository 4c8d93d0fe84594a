"""Times AdaBoost beside scikit-learn's, on one thread: 50 rounds on 100,000 rows of 20 floats."""

import argparse

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.datasets import make_classification

import cdtree
from harness import best_time, format_seconds, print_header, print_machine, print_row

N_ROWS = 100_000
ROWS = {"stumps": (1, 2), "stumps-5-classes": (1, 5), "depth-3": (3, 2)}  # the trees' depth, and the classes


def compare(depth: int, n_classes: int, budget: float) -> list[str]:
    """Return the cells of one row of the table."""
    X, y = make_classification(2 * N_ROWS, 20, n_informative=10, n_classes=n_classes, random_state=0)
    X = X.astype(np.float32)  # scikit-learn would convert any other type in every round
    ours = cdtree.AdaBoostClassifier(cdtree.DecisionTreeClassifier(max_depth=depth), n_jobs=1, random_state=0)
    theirs = sklearn.ensemble.AdaBoostClassifier(sklearn.tree.DecisionTreeClassifier(max_depth=depth), random_state=0)
    our_time, _ = best_time(lambda: ours.fit(X[:N_ROWS], y[:N_ROWS]), budget)
    their_time, _ = best_time(lambda: theirs.fit(X[:N_ROWS], y[:N_ROWS]), budget)
    scores = [f"{model.score(X[N_ROWS:], y[N_ROWS:]):.4f}" for model in (ours, theirs)]
    return [format_seconds(our_time), format_seconds(their_time), f"{their_time / our_time:.1f}x", *scores]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--budget", type=float, default=3, help="seconds in which to repeat each fit")
    arguments = parser.parse_args()
    print_machine(["scikit-learn"])
    print_header("Trees", "cdtree", "scikit-learn", "Ratio", "Held-out accuracy", "scikit-learn's")
    for name in arguments.rows:
        print_row([name, *compare(*ROWS[name], arguments.budget)])


if __name__ == "__main__":
    main()
