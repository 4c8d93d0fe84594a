"""Show the evidence for CART's defaults, and measure them beside scikit-learn, C4.5 and rpart.

`evidence` changes one default at a time, on rows that the other parts never score.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import classic_peers
import default_tasks
from cdtree import C45Classifier, CARTClassifier, CARTRegressor
from default_tasks import CLASSIC, REGRESSION, Split, Tasks
from harness import against_target, print_header, print_machine, print_row
from public_tables import add_data_argument

Learner = Callable[[Split], tuple[float, float]]  # gives the score and the number of leaves

N_SEEDS = 5
DEPARTURES: dict[str, list[Any]] = {
    "criterion": ["gini", "entropy"],
    "risk": ["auto", "brier", "error", "mixed"],
    "missing": ["auto", "surrogate", "learn"],
    "max_free_levels": [2, 4, 8],
    "min_samples_leaf": [1, 2, 5, 10],
    "min_samples_split": [2, 5, 10, 20],
    "cp": [0, 0.001, 0.01],
    "category_penalty": [0, 1, 1.5, 2, 3, 4],
    "se_rule": [0, 0.5, 1],
}


def score(y: pd.Series, answers: np.ndarray) -> float:
    """Accuracy or R squared, in percent."""
    return 100 * (accuracy_score if y.dtype == "category" else r2_score)(y, answers)


def cart(split: Split, *, auc: bool = False, n_seeds: int = 1, **settings: Any) -> tuple[float, float]:
    kind = CARTClassifier if split.y.dtype == "category" else CARTRegressor
    results = []
    for seed in range(n_seeds):
        tree = kind(n_jobs=1, random_state=seed, **settings).fit(split.X, split.y)
        if auc:
            figure = 100 * roc_auc_score(split.y_test, tree.predict_proba(split.X_test)[:, 1])
        else:
            figure = score(split.y_test, tree.predict(split.X_test))
        results.append((figure, tree.get_n_leaves()))
    return tuple(np.mean(results, axis=0))


def c45(split: Split) -> tuple[float, float]:
    tree = C45Classifier(n_jobs=1).fit(split.X, split.y)
    return score(split.y_test, tree.predict(split.X_test)), tree.get_n_leaves()


def scikit_learn(split: Split) -> tuple[float, float]:
    """Its default tree, on one-hot categories."""
    kind = DecisionTreeClassifier if split.y.dtype == "category" else DecisionTreeRegressor
    X, X_test = (pd.get_dummies(rows).to_numpy(float) for rows in (split.X, split.X_test))
    tree = kind(random_state=0).fit(X, split.y)
    return score(split.y_test, tree.predict(X_test)), tree.get_n_leaves()


def rpart(split: Split) -> tuple[float, float]:
    """Its default tree, which its cross-validation does not affect."""
    X, y = pd.concat([split.X, split.X_test]), pd.concat([split.y, split.y_test])
    _, n_leaves, answers = classic_peers.rpart(X, y, len(split.y), "xval = 0")
    return score(split.y_test, y.cat.categories[answers.astype(int)] if y.dtype == "category" else answers), n_leaves


def run(learner: Learner, tasks: Tasks) -> np.ndarray:
    """The mean score and leaves on each table."""
    return np.array([np.mean([learner(split) for split in splits], axis=0) for splits in tasks.values()])


def cell(result: np.ndarray) -> str:
    return "{:.2f} / {:.1f}".format(*result)


def print_departures(defaults: dict[str, Any], groups: dict[str, Tasks]) -> None:
    changes = [
        {name: value}
        for name, values in DEPARTURES.items()
        for value in values
        if name in defaults and defaults[name] not in (value, "squared_error")
    ]
    print_header("Score / leaves", *groups)
    for change in [{}, *changes]:
        results = [run(partial(cart, auc="flights" in tasks, **change), tasks) for tasks in groups.values()]
        label = "".join(f"`{name}={value!r}`" for name, value in change.items()) or "defaults"
        print_row([label, *(cell(result.mean(axis=0)) for result in results)])


def evidence(folder: Path) -> None:
    groups = {
        "Classic, inside training rows": default_tasks.inside_training_rows(folder, CLASSIC),
        "Other tables": default_tasks.other_classification(folder),
        "Other flights, AUC": default_tasks.late_flights(range(3, 6)),
    }
    print_departures(CARTClassifier().get_params(), groups)
    groups = {
        "Regression, inside training rows": default_tasks.inside_training_rows(folder, REGRESSION),
        "Other tables": default_tasks.other_regression(),
    }
    print_departures(CARTRegressor().get_params(), groups)
    print_row(["rpart's defaults", *(cell(run(rpart, tasks).mean(axis=0)) for tasks in groups.values())])


def compare(title: str, tasks: Tasks, peers: dict[str, Learner]) -> dict[str, np.ndarray]:
    """Print each learner's result on each table, and return their means."""
    learners = {"CART": partial(cart, n_seeds=N_SEEDS), **peers}
    results = {name: run(learner, tasks) for name, learner in learners.items()}
    print_header(f"{title} / leaves", *results)
    for i, table in enumerate(tasks):
        print_row([table, *(cell(result[i]) for result in results.values())])
    means = {name: result.mean(axis=0) for name, result in results.items()}
    print_row(["Mean", *map(cell, means.values())])
    print_header("Figure", "Measured", "Target")
    return means


def classic(folder: Path) -> None:
    peers = {"scikit-learn": scikit_learn, "C4.5": c45, "rpart": rpart}
    accuracy, n_leaves = compare("Accuracy", default_tasks.held_out_thirds(folder, CLASSIC), peers)["CART"]
    print_row(["Accuracy", *against_target(accuracy, 86, unit="%")])
    print_row(["Leaves", *against_target(n_leaves, 25, unit="", at_most=True)])


def regression(folder: Path) -> None:
    peers = {"scikit-learn": scikit_learn, "rpart": rpart}
    means = compare("R squared", default_tasks.held_out_thirds(folder, REGRESSION), peers)
    print_row(["R squared, against rpart's", *against_target(means["CART"][0], round(means["rpart"][0], 2), unit="%")])


def flights(_folder: Path) -> None:
    splits = default_tasks.late_flights(range(3))["flights"]
    print_header("AUC / leaves", "Sample 1", "Sample 2", "Sample 3", "Mean", "Target")
    for label, dropped in {"Six columns": ["dest", "tailnum"], "With dest": ["tailnum"], "And tailnum": []}.items():
        narrowed = [s._replace(X=s.X.drop(columns=dropped), X_test=s.X_test.drop(columns=dropped)) for s in splits]
        results = np.array([cart(split, auc=True, n_seeds=N_SEEDS) for split in narrowed])
        print_row([label, *map(cell, results), *against_target(results[:, 0].mean(), 70, unit="%")])


def main() -> None:
    parts = {part.__name__: part for part in (classic, regression, flights, evidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()

    print_machine(["scikit-learn"])
    for name in args.parts:
        parts[name](args.data)


if __name__ == "__main__":
    main()
