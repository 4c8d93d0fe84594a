"""Adds columns to a table, in a new container of the kind that it came in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from cdtree._tables.columns import as_names
from cdtree._tables.containers import is_frame, open_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Added = dict[str, NDArray[np.bool_]]


class RowList(list[Any]):
    """A list of rows, with the `shape` that scikit-learn expects of every transformer's result."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self[0]) if self else 0


def with_columns(X: Any, added: Added, names: Sequence[str], output: str) -> Any:
    """X and then `added`. `names` are the fitted columns', and `output` is the setting of `set_output`."""
    # scikit-learn then labels the columns by position, so they must be just the fitted ones, in their order.
    only_named = output != "default"
    table = open_table(X)
    labels = dict(zip(as_names(table.labels), table.labels, strict=True))
    if taken := [name for name in added if name in labels]:
        raise ValueError(f"X already has columns with the names of constructed ones: {taken}.")
    is_by_name = all(name in labels for name in names)
    kept = [labels[name] for name in names] if only_named and is_by_name else list(table.labels)

    if isinstance(X, Mapping):
        return {label: X[label] for label in kept} | {
            name: values.tolist() if isinstance(X[kept[0]], list | tuple) else values for name, values in added.items()
        }
    if isinstance(X, list | tuple):
        flags = np.array(list(added.values()), bool).reshape(len(added), len(X)).T.tolist()
        if X and isinstance(X[0], Mapping):
            records = ({label: row[label] for label in kept} for row in X) if only_named else X
            return [{**row, **dict(zip(added, own, strict=True))} for row, own in zip(records, flags, strict=True)]
        return RowList(
            (*row, *own) if isinstance(row, tuple) else [*row, *own] for row, own in zip(X, flags, strict=True)
        )
    if is_frame(X):
        frame = _frame_with(X, kept, added, names)
        return frame.to_pandas() if output == "pandas" else frame.to_native()
    array = np.asanyarray(X)
    return _records_with(array, kept, added) if array.dtype.names else _matrix_with(array, added)


def _frame_with(X: Any, kept: list[Any], added: Added, names: Sequence[str]) -> nw.DataFrame[Any]:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        frame = nw.from_arrow(X, backend="pyarrow")
    if frame.implementation.is_pandas() and not all(isinstance(label, str) for label in kept):
        # scikit-learn refuses a frame that mixes text labels with others.
        is_default = set(kept) == set(range(len(names)))
        frame = nw.from_native(X[kept].set_axis([names[j] if is_default else str(j) for j in kept], axis=1))
    elif kept != frame.columns:
        frame = frame[:, [frame.columns.index(label) for label in kept]]
    if frame.implementation.is_pandas() and added:  # narwhals would align each new column with the index in turn
        own, pd = frame.to_native(), nw.get_native_namespace(frame)
        new = pd.DataFrame(added, own.index, copy=False).rename_axis(columns=own.columns.name)
        return nw.from_native(pd.concat([own, new], axis=1))
    series = [nw.new_series(name, values, backend=frame.implementation) for name, values in added.items()]
    return frame.with_columns(series) if series else frame.clone()


def _records_with(X: NDArray[Any], kept: list[Any], added: Added) -> NDArray[Any]:
    dtype = [(name, X.dtype[name]) for name in kept] + [(name, np.dtype(bool)) for name in added]
    result = np.ma.zeros(len(X), dtype) if np.ma.isMaskedArray(X) else np.zeros(len(X), dtype).view(type(X))
    for name, values in ({name: X[name] for name in kept} | added).items():
        result[name] = values
    return result


def _matrix_with(X: NDArray[Any], added: Added) -> NDArray[Any]:
    """Numbers keep their dtype. Text and dates become objects, which can stand beside booleans."""
    flags = np.array(list(added.values()), bool).reshape(len(added), len(X)).T
    if added and X.dtype.kind not in "fiubO":
        # Nanoseconds would turn into plain integers.
        X = (X.astype(f"{X.dtype.kind}8[us]") if X.dtype.kind in "mM" else X).astype(object)
    return (np.ma if np.ma.isMaskedArray(X) else np).concatenate([X, flags if added else X[:, :0]], axis=1)
