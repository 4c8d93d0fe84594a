"""Grows on other numbers than a column's own, and then turns the thresholds back.

Under `max_bins` they are each value's bin. For a ranked column they are each category's mean, so that a threshold
falls where the means differ most, and never among equal ones.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base import parameters
from cdtree._core.base.table import Table
from cdtree._core.counted.bins import choose_edges, find_bins

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

MOST_BINS = 65_535
SAMPLED_ROWS = 200_000


def read_max_bins(max_bins: Any, most: int = MOST_BINS) -> int:
    if parameters.whole("max_bins", max_bins, 2) > most:
        raise parameters.refuse("max_bins", max_bins, f"a whole number from 2 to {most:,}")
    return int(max_bins)


def sampled_rows(n_rows: int, most: int = SAMPLED_ROWS) -> NDArray[np.intp] | slice:
    """The rows that edges are chosen from: one from each of equal stretches, so that no period in the table matters."""
    if n_rows <= most:
        return slice(None)
    stretches = np.arange(most)
    return ((stretches + stretches * 0.6180339887498949 % 1) * (n_rows / most)).astype(np.intp).clip(max=n_rows - 1)


def edges_of(sample: NDArray[Any], max_bins: int, feature: Feature) -> NDArray[np.float64]:
    return choose_edges(np.sort(sample), max_bins, feature)


class Recoded(NamedTuple):
    training: Training  # in which 0 is still 0, so that a sparse table stays so
    edges: dict[int, NDArray[np.float64]]  # of the columns that were rounded

    def restore(self, tree: Tree) -> Tree:
        means = self.training.level_means
        if not self.edges and not means:
            return tree
        thresholds = tree.threshold.copy()
        for j in (self.edges.keys() | means.keys()) & set(np.unique(tree.feature).tolist()):
            tests = np.flatnonzero((tree.feature == j) & np.isfinite(thresholds))
            if (edges := self.edges.get(j)) is not None:
                thresholds[tests] = edges[np.floor(thresholds[tests]).astype(np.intp) + edges.searchsorted(0)]
            if j in means:
                thresholds[tests] = means[j].searchsorted(thresholds[tests], "right") - 0.5
        return tree._replace(threshold=thresholds)


def with_level_means(training: Training) -> Training:
    """Each ranked column as the means of its categories."""
    if not training.level_means:
        return training
    assert training.fills is not None
    features, columns, fills, changed = list(training.schema.features), training.columns(), training.fills.copy(), {}
    for j, means in training.level_means.items():
        means = np.append(means, np.nan)
        changed[j], fills[j] = (
            means[np.fmin(codes, len(means) - 1).astype(np.intp)] for codes in (columns[j], fills[j])
        )
        features[j] = features[j]._replace(kind="float64", levels=())
    return training.with_columns(changed)._replace(
        schema=training.schema._replace(features=tuple(features)), fills=fills
    )


def recode(training: Training, max_bins: Any) -> Recoded:
    training = with_level_means(training)
    if max_bins is None:
        return Recoded(training, {})
    max_bins, features, rows = read_max_bins(max_bins), list(training.schema.features), sampled_rows(training.n_rows)
    matrix = training.encoded.astype(np.float64) if training.is_sparse else None
    fills = None if training.fills is None else training.fills.copy()
    columns, changed, found = [] if matrix is not None else training.columns(), {}, {}
    for j, feature in enumerate(features):
        if feature.is_categorical or (matrix is not None and matrix.indptr[j + 1] - matrix.indptr[j] < max_bins):
            continue
        column = columns[j] if matrix is None else matrix[:, [j]].toarray().ravel()
        found[j] = edges = edges_of(column[rows], max_bins, feature)
        if matrix is None:
            changed[j] = _bin_numbers(column, edges)
        else:
            stored = matrix.data[matrix.indptr[j] : matrix.indptr[j + 1]]
            stored[:] = _bin_numbers(stored, edges)
        if fills is not None:
            fills[j : j + 1] = _bin_numbers(fills[j : j + 1], edges)
        features[j] = feature._replace(kind="integer")
    if matrix is not None:
        matrix.eliminate_zeros()
    training = training.with_columns(changed) if matrix is None else training._replace(encoded=matrix)
    return Recoded(training._replace(schema=training.schema._replace(features=tuple(features)), fills=fills), found)


def with_bins(training: Training, edges: dict[int, NDArray[np.float64]]) -> Training:
    """As `recode` would round it, with edges that are already chosen. It may have no cells."""
    features = tuple(f._replace(kind="integer") if j in edges else f for j, f in enumerate(training.schema.features))
    changed = {j: _bin_numbers(column, edges[j]) for j, column in enumerate(training.columns()) if j in edges}
    return training.with_columns(changed)._replace(schema=training.schema._replace(features=features))


def _bin_numbers(cells: NDArray[Any], edges: NDArray[np.float64]) -> NDArray[np.float32]:
    bins = np.empty(len(cells), np.uint16)
    find_bins(Table([cells]), 0, edges, 0, bins)
    return np.append(np.arange(len(edges) + 1) - edges.searchsorted(0), np.nan).astype(np.float32).take(bins)
