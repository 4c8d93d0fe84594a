"""Time `shap_values` against the shap package and LightGBM's `pred_contrib`, on one thread.

shap explains the very same model, through `to_shap()`. LightGBM explains its own model, fitted with the same number of
trees and leaves. What each library prepares once for a model is not timed.
"""

import argparse
from functools import partial

import lightgbm
import numpy as np
import shap
from threadpoolctl import threadpool_limits

import cdtree
import workloads
from harness import best_time, format_seconds, print_header, print_machine, print_row
from real_tables import read_real_table

N_TRAINING_ROWS = 20_000


def generated():
    rows = workloads.classification(N_TRAINING_ROWS).timed
    return rows.X, rows.y


def boosted(X, y):
    options = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": None, "n_jobs": 1, "random_state": 0}
    ours = cdtree.GradientBoostingClassifier(max_leaf_nodes=31, min_samples_leaf=20, **options).fit(X, y)
    theirs = lightgbm.LGBMClassifier(num_leaves=31, verbose=-1, **options | {"max_depth": -1}).fit(X, y)
    return ours, theirs.booster_


def compare(title, ours, booster, X, budget):
    explainer, matrix = shap.TreeExplainer(ours.to_shap()), ours.shap_input(X)
    ours.shap_values(X[:1])
    seconds, values = best_time(partial(ours.shap_values, X), budget)
    by_shap, theirs = best_time(partial(explainer.shap_values, matrix, check_additivity=False), budget)
    peers = [by_shap]
    if booster:
        peers.append(best_time(partial(booster.predict, X, pred_contrib=True, num_threads=1), budget)[0])
    times = [format_seconds(each / len(X)) for each in (seconds, *peers)] + [""] * (booster is None)
    leaves = np.mean([tree.n_leaves for tree in ours.model_.trees])
    difference = np.abs(values - theirs).max()
    print_row([title, f"{leaves:,.0f}", f"{len(X):,}", *times, f"{min(peers) / seconds:.1f}x", f"{difference:.0e}"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=1, help="seconds in which to repeat each call")
    budget = parser.parse_args().budget
    print_machine(["shap", "lightgbm"])
    print_header(
        "Model", "Leaves a tree", "Rows", "cdtree, a row", "shap", "LightGBM", "Speed-up", "Difference from shap"
    )
    X, y = generated()
    models = boosted(X, y)
    for n_rows in (2000, 1):
        compare("100 boosted trees, 20 columns", *models, X[:n_rows], budget)
    forest = cdtree.RandomForestClassifier(100, min_samples_leaf=1, n_jobs=1, random_state=0).fit(X, y)
    for n_rows in (32, 1):
        compare("A forest of 100 full trees, 20 columns", forest, None, X[:n_rows], budget)
    X, y = read_real_table("loans")
    models = boosted(X, y)
    for n_rows in (500, 1):
        compare("100 boosted trees, loans with text columns", *models, X[:n_rows], budget)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
