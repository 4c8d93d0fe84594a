"""The accuracy and size of rule lists on the 25 classic tables, beside CART's leaves.

    python bench/rule_lists.py --data DIR

Each split holds out a random third of a table's rows. Seeds 100 and 101 were used to choose the method's constants.
"""

import argparse

import numpy as np
import pandas as pd

from cdtree import CARTClassifier, RuleListClassifier
from default_tasks import CLASSIC
from public_tables import add_data_argument, read_table


def measure(estimator, X: pd.DataFrame, y: pd.Series, seed: int) -> dict[str, float]:
    held_out = np.random.default_rng(seed).permutation(len(y)) % 3 == 2
    estimator.fit(X[~held_out], y[~held_out])
    shares, truth = estimator.predict_proba(X[held_out]), y[held_out].to_numpy()
    given = (shares * (truth[:, None] == estimator.classes_)).sum(axis=1)
    rules = estimator.rules()
    return {
        "accuracy": 100 * np.mean(estimator.predict(X[held_out]) == truth),
        "confidence": 100 * shares.max(axis=1).mean(),
        "log loss": -np.log(np.maximum(given, 1e-6)).mean(),
        "rules": len(rules),
        "conditions": sum(len(rule.conditions) for rule in rules),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    estimators = {f"max_conditions={n}": RuleListClassifier(max_conditions=n, n_jobs=1) for n in (40, 20)}
    estimators["CART"] = CARTClassifier(random_state=0)
    results = []
    for table in CLASSIC.split():
        X, y = read_table(arguments.data, table)
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.splits):
            results += [{"model": name, "seed": seed} | measure(each, X, y, seed) for name, each in estimators.items()]
    by_split = pd.DataFrame(results).groupby(["model", "seed"], sort=False).mean()
    print(by_split.round(3), by_split.groupby("model", sort=False).mean().round(3), sep="\n\n")


if __name__ == "__main__":
    main()
