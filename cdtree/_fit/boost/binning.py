"""Chooses the bins of a table's columns, and turns rows into them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.base.table import Table
from cdtree._core.counted.bins import find_bins
from cdtree._fit.recoding import SAMPLED_ROWS, edges_of, sampled_rows

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._tree.schema import Feature

    Bins = NDArray[np.uint8]

BLOCK_BYTES = 1 << 19  # of a matrix's rows, which stay in the cache while each column of them is binned


class Binning(NamedTuple):
    """One way to search a column: by thresholds, or by subsets of a run of its categories."""

    feature: int
    n_values: int  # its bins, without the last, which is for missing values
    thresholds: NDArray[np.float64] | None  # after each bin but the last; None for subsets
    direction: int = 0
    has_missing: bool = True
    usual_bin: int = 0  # of a sparse column's zeros, or of a ranked column's average category
    is_filled: bool = False  # a missing value goes with that bin, at a node that had none
    first_level: int = 0  # the code of the category in the first bin
    lookup: Bins | None = None  # [code as read, fold]. The last fold is for rows that are not trained on


class BinnedRows(NamedTuple):
    bins: Any  # [column, row]; or that `in_panels`, or a `SparseBins`
    target: NDArray[Any]
    weights: NDArray[np.float64] | None
    first_row: int = 0  # its number among all the rows that are trained on
    is_training: bool = True

    def take(self, rows: slice | NDArray[np.bool_]) -> BinnedRows:
        if not isinstance(self.bins, np.ndarray):
            bins = self.bins.take(rows)
        else:
            bins = self.bins[:, rows] if isinstance(rows, slice) else self.bins.compress(rows, axis=1)
        first_row = self.first_row + (rows.start if isinstance(rows, slice) else 0)
        weights = None if self.weights is None else self.weights[rows]
        return BinnedRows(bins, self.target[rows], weights, first_row, self.is_training)


def edge_rows(n_rows: int) -> NDArray[np.intp] | slice:
    """The rows that thresholds are chosen from."""
    return sampled_rows(n_rows, min(max(n_rows // 10, 50_000), SAMPLED_ROWS))


def has_thresholds(feature: Feature) -> bool:
    return not feature.is_categorical or feature.kind == "ordered" or len(feature.levels) <= 2


def by_thresholds(j: int, feature: Feature, sample: NDArray[Any], max_bins: int, direction: int = 0) -> Binning:
    if feature.is_categorical:
        edges = np.floor(edges_of(sample, max_bins, feature._replace(kind="integer", levels=()))) + 0.5
    else:
        edges = edges_of(sample, max_bins, feature)
    return Binning(j, len(edges) + 1, edges, direction)


def sample_columns(encoded: Any, rows: NDArray[np.intp] | slice) -> Iterator[NDArray[Any]]:
    """Some rows of each column. A matrix is read a few columns at a time, which suits the cache."""
    if isinstance(encoded, list):
        yield from (column[rows] for column in encoded)
    else:
        for first in range(0, encoded.shape[1], 16):
            yield from encoded[rows, first : first + 16].T.copy()


def bin_rows(described: Sequence[Binning], encoded: Any, folds: NDArray[np.uint8] | int, threads: Threads) -> Bins:
    """[column, row]. `folds` has each row's place in a `lookup`."""
    table, is_matrix = Table(encoded), isinstance(encoded, np.ndarray)
    columns = list(encoded.T) if is_matrix else encoded
    n_rows = len(columns[0])
    bins = np.empty((len(described), n_rows), np.uint8)
    size = max(BLOCK_BYTES // (encoded.shape[1] * encoded.itemsize), 4096) if is_matrix else 1 << 16

    def bin_block(start: int) -> None:
        rows = slice(start, start + size)
        for binning, out in zip(described, bins[:, rows], strict=True):
            if binning.lookup is not None:
                n_codes, n_folds = binning.lookup.shape
                cells = np.fmin(columns[binning.feature][rows], n_codes - 1).astype(np.intp) * n_folds
                cells += folds if isinstance(folds, int) else folds[rows]
                binning.lookup.take(cells, out=out, mode="clip")
            elif binning.thresholds is None:
                np.fmin(columns[binning.feature][rows], binning.n_values, out=out, casting="unsafe")
            else:
                find_bins(table, binning.feature, binning.thresholds, start, out)

    threads.run(bin_block, range(0, n_rows, size))
    return bins
