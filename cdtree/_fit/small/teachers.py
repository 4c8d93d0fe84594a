"""The forest and the booster whose mean labels a small tree's synthetic rows."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base.threads import Threads
from cdtree._fit.boost.booster import Booster
from cdtree._fit.boost.losses import regression_loss
from cdtree._fit.boost.preparing import prepare
from cdtree._fit.boost.settings import read_settings
from cdtree._fit.forest.bagging import bootstrap
from cdtree._fit.forest.growing import ForestGrower, grow_forest
from cdtree._fit.partitions import Partitions
from cdtree._fit.tree_options import TreeOptions
from cdtree._predict.batches import Batch
from cdtree._predict.predictor import Predictor
from cdtree._tree.data import ModelData

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.schema import Schema

    Columns = list[NDArray[Any]]

FOREST_ROWS = 200_000  # summed over its trees
MOST_ROUNDS = 120
MOST_CROSS_VALIDATED = 6000  # rows


class Skill(NamedTuple):
    loss: float  # held-out log loss or squared error, over that of a constant
    n_rows: float  # that were held out
    is_cross_validated: bool


class Teacher(NamedTuple):
    predictor: Predictor
    schema: Schema  # of the columns that it is asked about

    def _batch(self, columns: Columns) -> Batch:
        columns = in_codes_of(self.predictor.model.schema, self.schema, columns)
        return Batch(columns, self.predictor.reader, self.predictor.ensemble)

    def predict(self, columns: Columns, n_jobs: int | None) -> NDArray[np.float64]:
        """[row, class], or one column of values."""
        return self.predictor.ensemble.apply_link(self.predictor.scores(self._batch(columns), n_jobs))

    def leaves(self, columns: Columns) -> NDArray[np.intp]:
        return self._batch(columns).ends(1)


def in_codes_of(wanted: Schema, given: Schema, columns: Columns) -> Columns:
    """The columns, for a schema that lists the same categories in another order."""
    columns = list(columns)
    for j, (new, old) in enumerate(zip(wanted.features, given.features, strict=True)):
        if new.levels != old.levels:
            codes = np.array([*map(new.codes().__getitem__, old.levels), np.nan])
            columns[j] = codes[np.fmin(columns[j], len(old.levels)).astype(np.intp)]
    return columns


def forest(
    training: Training, directions: Any, seed: int, n_jobs: int | None, *, n_trees: int = 0, min_leaf: int = 1
) -> Teacher:
    n_trees = n_trees or min(max(FOREST_ROWS // training.n_rows, 20), 100)
    criterion, n_columns = "gini" if training.n_classes else "squared_error", len(training.schema.features)
    min_leaf = max(min_leaf, training.n_rows // 2000)
    options = TreeOptions(criterion, None, 2, min_leaf, 0.0, -(-n_columns // 3), None, 0.0, 0.0, directions, 2.0)
    grower = ForestGrower(options, training, bootstrap(training, None), False, n_trees)
    seeds = np.random.default_rng(seed).integers(2**31, size=n_trees).tolist()
    return Teacher(Predictor(ModelData(training.schema, grow_forest(grower, seeds, n_jobs, False))), training.schema)


def booster(training: Training, directions: Any, seed: int, n_jobs: int | None) -> tuple[Teacher, Skill | None]:
    """And how it did on held-out rows, if there were any."""
    prepared, loss = prepare(
        Partitions(training), None if training.n_classes else regression_loss("squared_error", 0.5, 1.5)
    )
    given = SimpleNamespace(
        **dict.fromkeys(["n_estimators", "l2_regularization", "min_samples_leaf", "max_features"], "auto"),
        learning_rate=0.15,
        max_leaf_nodes=16,
        max_depth=6,
        n_iter_no_change=10,
        validation_fraction=0.2,
        subsample=1.0,
        max_bins=63,
        random_state=seed,
    )
    n_columns = len(training.schema.features)
    settings = read_settings(given, loss, prepared.n_rows, n_columns)._replace(
        most_rounds=MOST_ROUNDS, few_rows=MOST_CROSS_VALIDATED
    )
    directions = np.zeros(n_columns, np.int8) if directions is None else directions
    with Threads(n_jobs, training.n_cells) as threads:
        had_missing = training.columns_with_missing()
        schema, trees, rule, losses = Booster(prepared, loss, settings, directions, had_missing, threads, False).fit(
            None
        )
    skill, is_whole = None, training.n_rows < MOST_CROSS_VALIDATED
    if len(losses) and losses[0] > 0:
        share = 1 if is_whole else settings.validation_fraction
        skill = Skill(float(losses.min() / losses[0]), share * training.n_rows, is_whole)
    return Teacher(Predictor(ModelData(schema, trees, rule=rule)), training.schema), skill
