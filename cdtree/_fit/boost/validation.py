"""The rows that say when to stop: a share of the training rows, or the user's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from cdtree._tables.containers import is_sparse, refuse_dask
from cdtree._tables.inference import read_sparse_training
from cdtree._tables.reading import Reader
from cdtree._tables.targets import label_positions, read_numbers, read_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.boost.losses import Loss
    from cdtree._fit.boost.settings import BoostSettings
    from cdtree._fit.partitions import Partitions
    from cdtree._fit.training import Training

LEAST_ROWS = 100  # of a table from which some are held out
ROUNDS_WITHOUT_TRIAL = 100
MOST_PARTS = 5
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # times 2**64


class Validation(NamedTuple):
    encoded: Any
    target: NDArray[Any]
    weights: NDArray[np.float64] | None


def parts_of(places: NDArray[Any], settings: BoostSettings) -> NDArray[np.uint8]:
    """Deals rows into parts of `validation_fraction` each, by their places in their classes.

    Multiples of the golden ratio spread evenly and have no period, and a partition of the table can work out its own.
    A class's first row is in no part that is held out.
    """
    spread = (places.astype(np.uint64) + np.uint64(settings.seed)) * GOLDEN_RATIO
    parts = np.minimum(spread * (2.0**-64 / settings.validation_fraction), MOST_PARTS).astype(np.uint8)
    parts[places == 0] = MOST_PARTS
    return parts


def places_in_class(labels: NDArray[Any]) -> NDArray[np.intp]:
    """How many earlier rows have each row's label."""
    counts = np.bincount(labels)
    places = np.empty(len(labels), np.intp)
    order = np.argsort(labels.astype(np.min_scalar_type(len(counts))), kind="stable")
    places[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return places


def deal_rows(training: Training, settings: BoostSettings) -> NDArray[np.uint8]:
    """Each row's part: a stratified share of the rows, or of the groups."""
    if training.groups is None:
        if not training.n_classes:
            return parts_of(training.first_row + np.arange(training.n_rows), settings)
        earlier = 0 if training.first_in_class is None else training.first_in_class[training.target]
        return parts_of(earlier + places_in_class(training.target), settings)
    labels = np.zeros(training.groups.max() + 1, np.int32)
    if len(labels) < 2:
        raise ValueError("groups has a single label, so no rows can be held out.")
    if training.n_classes:
        np.maximum.at(labels, training.groups, training.target)
    parts = parts_of(places_in_class(labels), settings)
    parts[-1] *= parts.min() == 0
    return parts[training.groups]


def usable_parts(partitions: Partitions, settings: BoostSettings) -> list[int]:
    """The parts that can be held out, each in a trial of its own."""
    if partitions.n_rows < LEAST_ROWS:
        return []
    sizes = partitions.total(_count_parts, settings)
    return np.flatnonzero(sizes[: min(int(1 / settings.validation_fraction), MOST_PARTS)]).tolist()


def _count_parts(training: Training, settings: BoostSettings) -> NDArray[np.intp]:
    return np.bincount(deal_rows(training, settings), minlength=MOST_PARTS + 1)


def _class_weights(training: Training) -> list[NDArray[Any]]:
    """With the class weights, and without."""
    return [np.bincount(training.target, w, training.n_classes) for w in (training.weights, training.own_weights)]


def read_validation(partitions: Partitions, loss: Loss, X: Any, y: Any, sample_weight: Any) -> Validation | None:
    """The targets are scaled for the kernels, and the weights include the class weights."""
    if X is None and y is None and sample_weight is None:
        return None
    if X is None or y is None:
        raise ValueError("X_val and y_val must be given together.")
    training = partitions.head
    for name, given in ("X_val", X), ("y_val", y), ("sample_weight_val", sample_weight):
        refuse_dask(given, name)
    try:
        encoded = _read_cells(training, X)
        target = label_positions(training.classes, y) if loss.has_classes else read_numbers(y)
        weights = read_weights(sample_weight, len(target))
    except ValueError as error:
        raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error
    n_rows = len(encoded[0]) if isinstance(encoded, list) else encoded.shape[0]
    if n_rows != len(target) or not n_rows:
        raise ValueError(f"X_val has {n_rows} rows and y_val has {len(target)}. They must have the same, and some.")
    if not loss.has_classes:
        loss.check(target, "y_val")
    elif target.min() < 0:
        raise ValueError(f"y_val has a class that y lacks, first in row {target.argmin()}.")
    elif training.own_weights is not None:
        totals = partitions.total(_class_weights)
        weights = (totals[0] / np.where(totals[1] > 0, totals[1], 1))[target] * (1 if weights is None else weights)
        if not weights.any():
            raise ValueError("class_weight leaves no row of X_val with any weight.")
    return Validation(encoded, loss.scaled(target), None if weights is None else weights / weights.mean())


def _read_cells(training: Training, X: Any) -> Any:
    """Sparse if the training table is, and otherwise dense."""
    reader = Reader(training.schema, "gradient boosting")
    cells = reader.read_batch(X)
    if not training.is_sparse:
        return cells if isinstance(cells, np.ndarray | list) else reader.read_columns(cells)
    if is_sparse(X):
        return read_sparse_training(X, None, None)[1].astype(training.encoded.dtype)
    return csc_array(cells if isinstance(cells, np.ndarray) else np.column_stack(cells))
