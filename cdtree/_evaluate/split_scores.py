"""How well each column would split a table, by the builder's own kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from cdtree._base import parameters
from cdtree._base.threads import Threads
from cdtree._core.base.settings import Missing
from cdtree._core.tables.encode import survey_objects
from cdtree._fit.grow import grow
from cdtree._fit.settings import Settings
from cdtree._fit.sort import sort_columns
from cdtree._fit.training import Training, read_training_set
from cdtree._tables.columns import Coded, Objects
from cdtree._tables.targets import open_targets, read_numbers

MAX_NUMBERED_CLASSES = 20


def split_scores(
    X: Any, y: Any, sample_weight: Any = None, *, categorical_features: Any = "from_dtype", target: str = "auto"
) -> dict[str, Bunch]:
    """Map each column's name to its scores at the root, as keys or attributes.

    For classes these are `gain` (in bits), `gain_ratio` and `gini_decrease`. For a quantity, `gain` and
    `variance_decrease` both hold the fall in variance. `target` is "classes", "quantity" or "auto", which takes numbers
    for a quantity if they have fractions, over 20 values, or over 5 values and fewer than two rows for each.

    A categorical column is scored with a branch per category, and a numeric one at its best threshold for the
    measure. As in C4.5, missing values lower the scores in proportion, and count as a branch in the gain ratio.
    """
    target = parameters.choice("target", target, "auto", "classes", "quantity")
    is_classes = not _is_quantity(y) if target == "auto" else target == "classes"
    training = read_training_set(
        X, y, sample_weight, is_classifier=is_classes, categorical_features=categorical_features
    )
    with Threads(1, training.n_rows) as threads:  # each job is one column
        return {
            feature.name: _score(
                training._replace(schema=training.schema._replace(features=(feature,)), encoded=[column]), threads
            )
            for feature, column in zip(training.schema.features, training.columns(), strict=True)
        }


def _is_quantity(y: Any) -> bool:
    column = open_targets(y)[0]
    if isinstance(column, Coded) or (isinstance(column, Objects) and "text" in survey_objects(column.values)):
        return False
    values = np.unique(numbers := read_numbers(y))
    is_crowded = len(values) > MAX_NUMBERED_CLASSES or len(values) > max(5, len(numbers) / 2)
    return is_crowded or bool((values % 1).any())


def _score(training: Training, threads: Threads) -> Bunch:
    stump = Settings(multiway=True, missing=Missing.FRACTIONAL, max_depth=1)
    columns = sort_columns(training, threads, stump)
    if not training.n_classes:
        fall = float(grow(training, columns, stump, threads).gain.sum()) / training.total_weight
        fall = fall * training.target_unit * training.target_unit
        return Bunch(gain=fall, variance_decrease=fall)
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
