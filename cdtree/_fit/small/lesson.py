"""The rows that a small model is grown on: the real ones, and synthetic ones that its teachers have labelled.

A node deep in a tree has few real rows, and mostly fits their noise. Synthetic rows fill the space around them with
what a forest and a booster have learnt from the whole table.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._fit.boost.losses import fit_scale, regression_loss
from cdtree._fit.boost.validation import LEAST_ROWS
from cdtree._fit.partitions import Partitions
from cdtree._fit.ranking import with_ranked_levels
from cdtree._fit.recoding import sampled_rows
from cdtree._fit.small.teachers import Skill, booster, forest, in_codes_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.schema import Schema
    from cdtree._tree.tree import Tree

    Floats = NDArray[np.float64]

N_SYNTHETIC = 12_000
SMOOTHING = 0.5  # how far a real row's target is moved towards the teachers' prediction
MOST_REAL_ROWS, MOST_TEACHER_ROWS = 60_000, 10_000
MOST_UNRANKED = 16
N_NEIGHBOUR_TREES, LEAST_NEIGHBOURS = 8, 10


class Lesson(NamedTuple):
    """The real rows come first, and are a sample if the table is large. Classes are those that have rows."""

    columns: list[NDArray[Any]]  # encoded. In a ranked column, a real row has its out-of-fold code
    targets: Floats  # [row, class]: the teachers' probabilities, mixed with a real row's class; or one column
    teacher: Floats  # the same, as the teachers predict it for every row
    weights: Floats  # of mean 1
    n_real: int
    training: Training  # all real rows, with their true codes in the schema that the model must use
    sampled: NDArray[np.intp]  # which of those are here
    skill: Skill | None  # the booster's
    forest: tuple[Tree, ...]
    centre: float = 0.0  # A regression target here is `(training.target - centre) / unit`.
    unit: float = 1.0

    @property
    def schema(self) -> Schema:
        return self.training.schema


def teach(training: Training, seed: int, n_jobs: int | None, directions: NDArray[np.int8] | None = None) -> Lesson:
    if training.n_rows < LEAST_ROWS:  # where the random draws matter most, so they must not depend on the rows' order
        training = training.take(np.lexsort([*training.columns(), training.target]))
    ranked = with_ranked_levels(training, MOST_UNRANKED)
    true = ranked._replace(encoded=in_codes_of(ranked.schema, training.schema, training.columns()))
    features = tuple(
        feature._replace(kind="ordered") if j in ranked.level_means else feature
        for j, feature in enumerate(ranked.schema.features)
    )
    ranked = ranked._replace(schema=ranked.schema._replace(features=features), level_means={}, fills=None)
    ranked, centre, unit = ranked._replace(present=None, kept=None, own_weights=None, target_unit=1.0), 0.0, 1.0
    if not training.n_classes:
        scale = fit_scale(regression_loss("squared_error", 0.5, 1.5), Partitions(training))
        ranked, centre, unit = ranked._replace(target=scale.scaled(training.target)), scale.centre, scale.unit
    sampled = _sample(ranked, MOST_REAL_ROWS)
    real = ranked.take(sampled)
    taught = real.take(_sample(real, MOST_TEACHER_ROWS))

    trees, (boosted, skill) = forest(taught, directions, seed, n_jobs), booster(taught, directions, seed, n_jobs)
    neighbours = forest(taught, None, seed + 1, n_jobs, n_trees=N_NEIGHBOUR_TREES, min_leaf=LEAST_NEIGHBOURS)
    weights = np.ones(real.n_rows) if real.weights is None else real.weights / real.weights.mean()
    synthetic = _mix_rows(real.columns(), weights, neighbours.leaves(real.columns()), np.random.default_rng(seed))
    columns = [np.concatenate(parts) for parts in zip(real.columns(), synthetic, strict=True)]
    teacher = (trees.predict(columns, n_jobs) + boosted.predict(columns, n_jobs)) / 2
    targets = teacher.copy()
    targets[: real.n_rows] = (
        real.target[:, None] == np.arange(real.n_classes) if real.n_classes else real.target[:, None]
    )
    targets[: real.n_rows] += SMOOTHING * (teacher[: real.n_rows] - targets[: real.n_rows])
    weights = np.append(weights, np.ones(N_SYNTHETIC))
    known = trees.predictor.model.trees
    return Lesson(columns, targets, teacher, weights, real.n_rows, true, sampled, skill, known, centre, unit)


def _sample(training: Training, most: int) -> NDArray[np.intp]:
    """With a row of every class."""
    rows = np.arange(training.n_rows)[sampled_rows(training.n_rows, most)]
    if training.n_classes and len(rows) < training.n_rows:
        rows = np.union1d(rows, np.unique(training.target, return_index=True)[1])
    return rows


def _mix_rows(
    columns: list[NDArray[Any]], weights: Floats, leaves: NDArray[np.intp], random: np.random.Generator
) -> list[NDArray[Any]]:
    """Copies of real rows, in which half the cells come from rows that share the row's leaf in one of some trees."""
    n_rows, n_trees = leaves.shape
    keys = (leaves + np.arange(n_trees) * (leaves.max() + 1)).T.ravel()
    members, sizes = keys.argsort(kind="stable") % n_rows, np.bincount(keys)
    copied = random.choice(n_rows, N_SYNTHETIC, p=weights / weights.sum())
    own = keys[random.integers(n_trees, size=N_SYNTHETIC) * n_rows + copied]
    starts, counts, mixed = (sizes.cumsum() - sizes)[own], sizes[own], []
    for column in columns:
        draws = 2 * random.random(N_SYNTHETIC)
        mixed.append(column[np.where(draws < 1, members[starts + (draws % 1 * counts).astype(np.intp)], copied)])
    return mixed
