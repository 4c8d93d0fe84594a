"""How well each column would split a table, by the builder's own kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from cdtree._grow import grow
from cdtree._settings import Missing, Settings
from cdtree._sort import sort_columns
from cdtree._threads import Threads
from cdtree._training import Training, read_training_set


def split_scores(
    X: Any, y: Any, sample_weight: Any = None, *, categorical_features: Any = "from_dtype"
) -> dict[str, Bunch]:
    """Map each column's name to its `gain` (in bits), `gain_ratio` and `gini_decrease`, as keys or attributes.

    A categorical column is scored with a branch per category, and a numeric one at its best threshold for the
    measure. As in C4.5, gaps lower the scores in proportion, and count as a branch in the gain ratio.
    """
    training = read_training_set(X, y, sample_weight, is_classifier=True, categorical_features=categorical_features)
    with Threads(1, training.n_rows) as threads:  # each job is one column
        return {
            feature.name: _score(
                training._replace(schema=training.schema._replace(features=(feature,)), encoded=[column]), threads
            )
            for feature, column in zip(training.schema.features, training.columns(), strict=True)
        }


def _score(training: Training, threads: Threads) -> Bunch:
    stump = Settings(multiway=True, missing=Missing.FRACTIONAL, max_depth=1)
    columns = sort_columns(training, threads, stump)
    by_gini = grow(training, columns.without(np.empty(0, np.intp)), stump, threads)
    by_entropy = grow(training, columns, stump._replace(entropy=True), threads)
    gain = float(by_entropy.gain.sum()) / training.total_weight / math.log(2)

    known = np.average(~np.isnan(training.columns()[0]), weights=training.weights)
    shares = np.append(known * by_entropy.weight[1:] / by_entropy.weight[0], 1 - known)
    shares = shares[shares > 0]
    return Bunch(
        gain=gain,
        gain_ratio=gain and gain / float(-shares @ np.log2(shares)),
        gini_decrease=float(by_gini.gain.sum()) / training.total_weight,
    )
