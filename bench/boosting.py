"""Times gradient boosting beside LightGBM, XGBoost, CatBoost and scikit-learn's histogram boosting.

Each grows 100 trees of 31 leaves at rate 0.1, on one thread, from raw input. The held-out loss is log loss or squared
error, over that of plain LightGBM. Set CDTREE_DISABLE_AVX2=1 to time the portable kernels.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy import sparse
from sklearn import ensemble
from threadpoolctl import threadpool_limits

import cdtree
import workloads
from harness import against_target, best_time, format_seconds, parse_arguments, print_header, print_machine, print_row
from real_tables import TWELVE, read_real_table
from workloads import Rows

SAME_WORK = {"n_estimators": 100, "learning_rate": 0.1}


def cdtree_booster(train: Rows, **changes: Any) -> Any:
    kind = cdtree.GradientBoostingRegressor if train.is_regression else cdtree.GradientBoostingClassifier
    plain = {"max_depth": None, "min_samples_leaf": 20, "max_features": None, "n_jobs": 1}
    return kind(**SAME_WORK | plain | changes)


def lightgbm_booster(train: Rows, **changes: Any) -> Any:
    kind = lightgbm.LGBMRegressor if train.is_regression else lightgbm.LGBMClassifier
    return kind(**SAME_WORK | {"n_jobs": 1, "verbose": -1} | changes)


def xgboost_booster(train: Rows) -> Any:
    kind = xgboost.XGBRegressor if train.is_regression else xgboost.XGBClassifier
    return kind(**SAME_WORK, max_leaves=31, max_depth=0, grow_policy="lossguide", enable_categorical=True, n_jobs=1)


def catboost_booster(train: Rows, **parameters: Any) -> Any:
    kind = catboost.CatBoostRegressor if train.is_regression else catboost.CatBoostClassifier
    labels = list(train.X.select_dtypes("category")) if isinstance(train.X, pd.DataFrame) else None
    return kind(cat_features=labels, thread_count=1, verbose=0, allow_writing_files=False, **parameters)


def sklearn_booster(train: Rows) -> Any:
    if sparse.issparse(train.X):
        return None
    kind = ensemble.HistGradientBoostingRegressor if train.is_regression else ensemble.HistGradientBoostingClassifier
    # It takes at most 255 categories, and is given the codes of a column that has more.
    columns = train.X.select_dtypes("category").items() if isinstance(train.X, pd.DataFrame) else ()
    labels = [name for name, column in columns if len(column.cat.categories) <= 255]
    return kind(early_stopping=False, categorical_features=labels or None)


PEERS: dict[str, Callable[[Rows], Any]] = {
    "LightGBM": lightgbm_booster,
    "quantised": partial(lightgbm_booster, use_quantized_grad=True),
    "XGBoost": xgboost_booster,
    "CatBoost": partial(catboost_booster, **SAME_WORK, grow_policy="Lossguide", max_leaves=31, depth=16),
    "scikit-learn": sklearn_booster,
}


def with_codes(rows: Rows) -> Rows:
    """CatBoost refuses a missing category, so it is given each category's number. That is not timed."""
    if not isinstance(rows.X, pd.DataFrame):
        return rows
    return rows._replace(X=rows.X.apply(lambda x: x.cat.codes if x.dtype == "category" else x))


def real(name: str, most_rows: int | None = None, seed: int | None = None) -> workloads.Table:
    table = read_real_table(name, most_rows)
    table = table._replace(X=table.X.rename(columns=lambda name: f"x{table.X.columns.get_loc(name)}"))
    train, test = (Rows(*part) for part in table.split(seed))
    return workloads.Table(train, train, test)


def held_out_loss(model: Any, test: Rows) -> float:
    if test.is_regression:
        return float(np.mean((model.predict(test.X) - test.y) ** 2))
    chances = (model.predict_proba(test.X) * (test.y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(chances.clip(1e-15)).mean())


ROWS: dict[str, tuple[Callable[[], workloads.Table], float]] = {
    "200k": (partial(workloads.classification, 200_000), 4),
    "5k": (partial(workloads.classification, 5000), 4),
    "wide": (partial(workloads.wide, 20_000, 500), 3),
    "regression": (partial(workloads.regression, 200_000), 3),
    "7-classes": (partial(workloads.classification, 100_000, 7), 3),
    "text": (partial(workloads.text, 20_000, n_classes=2), 1),
    **{name: (partial(real, name), 2) for name in TWELVE},
}


def main() -> None:
    arguments = parse_arguments(__doc__, ROWS, list(PEERS), budget=1)
    warnings.simplefilter("ignore")
    print_machine(["lightgbm", "xgboost-cpu", "catboost", "scikit-learn"])
    print_header("Table", "cdtree", "Fastest peer", "Ratio", "Target", "Loss over LightGBM's")
    ratios = []
    for name in arguments.rows:
        make, target = ROWS[name]
        _, train, test = make()
        seconds, model = best_time(partial(cdtree_booster(train).fit, train.X, train.y), arguments.budget)
        times, loss = {}, held_out_loss(model, test)
        for peer in arguments.peers:
            X = with_codes(train).X if peer in ("CatBoost", "scikit-learn") else train.X
            if (booster := PEERS[peer](train)) is not None:
                times[peer], fitted = best_time(partial(booster.fit, X, train.y), arguments.budget)
                loss /= held_out_loss(fitted, test) if peer == "LightGBM" else 1
        fastest = min(times, key=times.__getitem__, default="none")
        ratio = times.get(fastest, np.nan) / seconds
        ratios += [ratio] * (name in TWELVE)
        theirs = f"{fastest}, {format_seconds(ratio * seconds)}"
        print_row([name, format_seconds(seconds), theirs, *against_target(ratio, target), f"{loss:.3f}"])
    if ratios:
        print_row(["Real tables, geometric mean", "", "", *against_target(np.exp(np.log(ratios).mean()), 3), ""])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
