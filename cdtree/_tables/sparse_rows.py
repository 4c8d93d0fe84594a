"""Checks a SciPy sparse matrix, and reads its rows. A service imports this module when the first one arrives."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from cdtree._core.predict.sparse_rows import SparseRows


class SparseInput(NamedTuple):
    """A valid CSR array. It may share memory with the caller's."""

    matrix: Any
    is_encoded: bool  # the schema takes numbers as they are

    def has_missing(self) -> bool:
        return bool(np.isnan(self.matrix.data).any())

    def rows(self, rows: slice, is_used: np.ndarray) -> SparseRows:
        matrix = self.matrix
        starts = matrix.indptr[rows.start : rows.stop + 1].astype(np.intp)
        cells = slice(starts[0], starts[-1])
        columns = np.require(matrix.indices[cells], np.int32, ["C", "A"])
        values = np.require(matrix.data[cells], np.float32 if matrix.dtype == np.float32 else float, ["C", "A"])
        return SparseRows(starts - starts[0], columns, values, is_used)


def read_sparse(X: Any, *, is_encoded: bool) -> SparseInput:
    matrix = checked_csr(X)
    # The kernel sums repeated cells as floats, which is not how booleans and narrow integers add.
    if matrix.dtype.kind != "f" and matrix.dtype.itemsize < 8 and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseInput(matrix, is_encoded)


def checked_csr(X: Any) -> Any:
    """X as a new CSR array. SciPy's conversions trust the indices, so those are checked first."""
    if not scipy.sparse.issparse(X):
        raise TypeError(f"A sparse X should be a SciPy matrix or array, not {type(X).__name__}.")
    if X.ndim != 2:
        raise ValueError(f"X should be two-dimensional, but its shape is {X.shape}. Reshape your data.")
    if X.dtype.kind not in "fiub":
        raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]} features, and the limit is {2**31 - 1}.")
    try:
        return _checked_compressed(_checked(X).tocsr())
    except (ValueError, IndexError, OverflowError) as error:
        raise ValueError(f"X is not a valid sparse matrix: {error}") from None


def _checked(X: Any) -> Any:
    """X, safe to convert. The constructors check what they are given."""
    if X.format == "coo":
        return scipy.sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    if X.format == "dia":
        return scipy.sparse.dia_array((X.data, X.offsets), shape=X.shape)
    if X.format == "lil" and (len(X.rows) != X.shape[0] or list(map(len, X.rows)) != list(map(len, X.data))):
        raise ValueError("its rows and data differ in length")
    return _checked_compressed(X) if X.format in ("csc", "bsr") else X


def _checked_compressed(X: Any) -> Any:
    if X.indices.dtype.kind not in "iu" or X.indptr.dtype.kind not in "iu":
        raise ValueError("its indices are not integers")
    if (X.indptr[1:] < X.indptr[:-1]).any():
        raise ValueError("its index pointers fall")
    checked = getattr(scipy.sparse, f"{X.format}_array")((X.data, X.indices, X.indptr), shape=X.shape)
    checked.check_format(full_check=True)
    return checked
