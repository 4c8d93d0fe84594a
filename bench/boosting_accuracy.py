"""Measures gradient boosting untuned: its loss beside default CatBoost's, its quantiles, and its deviances.

A real table is cut to 40,000 rows, and a third of them are held out. CatBoost takes about a quarter of an hour.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance

import cdtree
from boosting import catboost_booster, cdtree_booster, held_out_loss, lightgbm_booster, real, with_codes
from default_tasks import CLASSIC
from harness import best_time, format_seconds, print_header, print_machine, print_row
from public_tables import read_table
from real_tables import OTHERS, SOURCES, TWELVE, RealTable
from workloads import Rows

MOST_ROWS = 40_000


def untuned(train: Rows, **parameters: Any) -> Any:
    kind = cdtree.GradientBoostingRegressor if train.is_regression else cdtree.GradientBoostingClassifier
    return kind(n_jobs=1, **parameters)


def compare_defaults(title: str, splits: dict[str, tuple[Rows, Rows]]) -> None:
    print_header(title, "Loss over CatBoost's", "LightGBM's over CatBoost's", "cdtree", "Speed over CatBoost's")
    figures = []
    for name, (train, test) in splits.items():
        seconds, ours = best_time(partial(untuned(train).fit, train.X, train.y), 0)
        theirs, catboost = best_time(partial(catboost_booster(train).fit, with_codes(train).X, train.y), 0)
        lightgbm, unit = lightgbm_booster(train).fit(train.X, train.y), held_out_loss(catboost, with_codes(test))
        figures.append([held_out_loss(ours, test) / unit, held_out_loss(lightgbm, test) / unit, theirs / seconds])
        print_row([name, *(f"{x:.3f}" for x in figures[-1][:2]), format_seconds(seconds), f"{theirs / seconds:.0f}x"])
    for name, each in ("Geometric mean", np.exp(np.log(figures).mean(axis=0))), ("Median", np.median(figures, axis=0)):
        print_row([name, f"{each[0]:.3f}", f"{each[1]:.3f}", "", f"{each[2]:.0f}x"])


def classic_splits(folder: Path) -> dict[str, tuple[Rows, Rows]]:
    splits = {}
    for name in CLASSIC.split():
        X, y = read_table(folder, name)
        if len(y) >= 500:
            X = X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)
            train, test = RealTable(X, pd.factorize(y, sort=True)[0]).split()
            splits[name] = Rows(*train), Rows(*test)
    return splits


def cover_quantiles() -> None:
    print_header("Table", "Held-out rows between the quantiles 0.05 and 0.95")
    for name in (name for name, source in SOURCES.items() if source.is_regression):
        _, train, test = real(name, MOST_ROWS)
        models = (untuned(train, loss="quantile", quantile=q).fit(train.X, train.y) for q in (0.05, 0.95))
        low, high = (model.predict(test.X) for model in models)
        print_row([name, f"{np.mean((low <= test.y) & (test.y <= high)):.1%}"])


def compare_deviances() -> None:
    """Simulated insurance claims on the real columns of `crashes`, with each row's exposure as its weight."""
    print_header("Loss", "Held-out deviance over LightGBM's")
    rng, X = np.random.default_rng(0), real("crashes").train.X
    codes = with_codes(Rows(X, np.zeros(0))).X.rank(pct=True).fillna(0.5).to_numpy()
    exposure = rng.uniform(0.05, 1, len(X))
    claims = rng.poisson(exposure * np.exp(codes @ rng.normal(0, 0.7, X.shape[1]) - codes[:, 0] * codes[:, 1]))
    costs = rng.gamma(2 * claims + 1e-300, 500) * (claims > 0)
    is_test = np.arange(len(X)) % 3 == 2
    for loss, power, y in ("poisson", 1, claims / exposure), ("tweedie", 1.5, costs / exposure):
        train, deviances = Rows(X[~is_test], y[~is_test]), []
        for model in cdtree_booster(train, loss=loss), lightgbm_booster(train, objective=loss):
            predicted = model.fit(train.X, train.y, sample_weight=exposure[~is_test]).predict(X[is_test])
            deviances.append(mean_tweedie_deviance(y[is_test], predicted, sample_weight=exposure[is_test], power=power))
        print_row([loss, f"{deviances[0] / deviances[1]:.3f}"])


def main() -> None:
    parts = ["twelve", "others", "quantiles", "deviances"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the classic tables, as NAME.csv.gz and NAME.json")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_machine(["catboost", "lightgbm"])
    for part, names in ("twelve", TWELVE), ("others", OTHERS):
        if part in arguments.parts:
            compare_defaults("Real table", {name: real(name, MOST_ROWS)[1:] for name in names})
    if arguments.data:
        compare_defaults("Classic table", classic_splits(arguments.data))
    if "quantiles" in arguments.parts:
        cover_quantiles()
    if "deviances" in arguments.parts:
        compare_deviances()


if __name__ == "__main__":
    main()
