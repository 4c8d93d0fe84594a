"""The tables and the estimators that answers.py compares between platforms."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import cdtree

N_ROWS = 5000
N_NEW_ROWS = 1000
PARTS = {"fit": slice(N_ROWS), "new": slice(N_ROWS, None)}
WORDS = np.array([None, "ash", "elm", "fir", "oak", "yew", "érable", "Ölbaum", "松"], dtype=object)


class Case(NamedTuple):
    estimator: Any
    table: str
    target: str
    weighted: bool = False


def make_tables():
    """Arrays by name: the columns that `read_table` draws on, the targets and the weights."""
    rng = np.random.default_rng(0)
    n_rows = N_ROWS + N_NEW_ROWS
    numbers = rng.normal(size=(n_rows, 6))
    words = rng.integers(len(WORDS), size=(n_rows, 2))
    signal = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + words[:, 0] % 3 / 2 + rng.normal(size=n_rows) / 2
    signal = signal[:N_ROWS]
    return {
        "numbers": numbers,
        "words": words,
        "is_missing": rng.random(numbers.shape) < [0.1, 0, 0.3, 0, 0.05, 0],
        "weights": rng.random(N_ROWS) + 0.5,
        "two classes": signal > 0.5,
        "four classes": np.digitize(signal, [-0.5, 0.5, 1.5]),
        "amount": signal,
        "two amounts": np.column_stack([signal, numbers[:N_ROWS, 3]]),
        "count": rng.poisson(np.exp(signal / 3)).astype(float),
        "positive": np.exp(signal / 3),
    }


def read_table(tables, kind, part, rows=slice(None)):
    """Some rows of a table, or one row if `rows` is an integer. Only exact operations are used."""
    numbers, words, is_missing = (tables[name][PARTS[part]][rows] for name in ("numbers", "words", "is_missing"))
    match kind:
        case "distinct":
            return numbers
        case "float32":
            return np.where(is_missing, np.nan, numbers).astype(np.float32)
        case "few values":
            return np.floor(numbers * 4)
        case "sparse":
            dense = np.where(numbers > 0.5, numbers, 0)
            return sparse.csr_array(dense) if dense.ndim == 2 else dense
        case "mixed":
            columns = [*np.where(is_missing, np.nan, numbers).T, *WORDS[words].T]
            return {f"x{at}": column for at, column in enumerate(columns)}
        case "text":
            columns = [*WORDS[np.digitize(numbers, [-1, 0, 1]) + 1].T, *WORDS[words].T]
            return {f"x{at}": column for at, column in enumerate(columns)}


def tree(**options):
    return cdtree.DecisionTreeClassifier(random_state=0, **options)


def regression_tree(**options):
    return cdtree.DecisionTreeRegressor(random_state=0, min_samples_leaf=3, **options)


def booster(loss, **options):
    make = cdtree.GradientBoostingClassifier if loss == "log_loss" else cdtree.GradientBoostingRegressor
    return make(loss=loss, **{"n_estimators": 15, "random_state": 0} | options)


CASES = {
    "gini": Case(tree(), "distinct", "two classes"),
    "gini-counted": Case(tree(), "few values", "four classes"),
    "gini-float32": Case(tree(max_leaf_nodes=100), "float32", "four classes", weighted=True),
    "gini-sparse": Case(tree(), "sparse", "two classes"),
    "gini-random": Case(tree(splitter="random", max_features=3), "distinct", "two classes"),
    "entropy": Case(tree(criterion="entropy"), "mixed", "four classes"),
    "entropy-counted": Case(tree(criterion="entropy", max_bins=32), "distinct", "two classes", weighted=True),
    "squares": Case(regression_tree(ccp_alpha=1e-4), "mixed", "amount"),
    "squares-counted": Case(regression_tree(), "few values", "amount", weighted=True),
    "squares-monotonic": Case(regression_tree(monotonic_cst=[1, 0, 0, 0, 0, 0]), "distinct", "amount"),
    "squares-outputs": Case(regression_tree(max_depth=8), "distinct", "two amounts"),
    "medians": Case(regression_tree(criterion="absolute_error", max_depth=6), "float32", "amount"),
    "poisson": Case(regression_tree(criterion="poisson"), "distinct", "count"),
    "id3": Case(cdtree.ID3Classifier(), "text", "four classes"),
    "c45": Case(cdtree.C45Classifier(), "mixed", "four classes"),
    "cart": Case(cdtree.CARTClassifier(cv=3, missing="surrogate", random_state=0), "mixed", "two classes"),
    "cart-regression": Case(cdtree.CARTRegressor(cv=3, random_state=0), "mixed", "amount"),
    "id4": Case(cdtree.ID4Classifier(), "mixed", "two classes"),
    "forest": Case(cdtree.RandomForestClassifier(6, n_jobs=2, random_state=0), "mixed", "four classes"),
    "forest-weighted": Case(cdtree.RandomForestClassifier(4, random_state=0), "float32", "two classes", weighted=True),
    "forest-shallow": Case(cdtree.RandomForestClassifier(20, max_depth=4, random_state=0), "distinct", "two classes"),
    "forest-regression": Case(cdtree.RandomForestRegressor(4, random_state=0), "few values", "amount"),
    "boosted-two-classes": Case(booster("log_loss", n_jobs=2), "mixed", "two classes"),
    "boosted-four-classes": Case(booster("log_loss", subsample=0.7), "float32", "four classes", weighted=True),
    "boosted-stopping": Case(booster("log_loss", n_estimators="auto", learning_rate=0.5), "distinct", "two classes"),
    "boosted-squares": Case(booster("squared_error"), "mixed", "amount"),
    "boosted-absolute": Case(booster("absolute_error"), "distinct", "amount"),
    "boosted-quantile": Case(booster("quantile", quantile=0.8), "few values", "amount", weighted=True),
    "boosted-poisson": Case(booster("poisson"), "distinct", "count"),
    "boosted-gamma": Case(booster("gamma"), "distinct", "positive"),
    "boosted-tweedie": Case(booster("tweedie"), "mixed", "count"),
    "adaboost": Case(cdtree.AdaBoostClassifier(n_estimators=15, random_state=0), "mixed", "four classes"),
    "small": Case(cdtree.SmallTreeClassifier(max_leaf_nodes=6, random_state=0), "mixed", "two classes"),
    "small-regression": Case(cdtree.SmallTreeRegressor(max_leaf_nodes=6, random_state=0), "distinct", "amount"),
    "rule-list": Case(cdtree.RuleListClassifier(max_conditions=10, random_state=0), "mixed", "two classes"),
}
