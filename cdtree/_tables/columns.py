"""The three forms that a column takes once it is out of its container."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC
from typing import Any, Literal, NamedTuple

import numpy as np

from cdtree._base.caching import cached
from cdtree._core.tables.encode import as_level, factorize_objects, find_used, survey_floats, translate
from cdtree._tree.schema import Kind

# A 2-D float array of rows by features, or one 1-D float array per feature.
Encoded = np.ndarray | list[np.ndarray]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
FLOAT32_INTEGERS = 2**24


class Typed(NamedTuple):
    """Numbers, booleans or NumPy datetimes. `is_missing` marks missing cells that the values do not show."""

    kind: Kind
    values: np.ndarray
    is_missing: np.ndarray | None = None

    def take(self, rows: Any) -> "Typed":
        return Typed(self.kind, self.values[rows], None if self.is_missing is None else self.is_missing[rows])

    def known(self) -> np.ndarray:
        values = self.values if self.is_missing is None else self.values[~self.is_missing]
        return values[values == values] if values.dtype.kind in "fmM" else values

    def floats(self) -> np.ndarray:
        """The encoded cells, uncopied where they are floats already, and as float32 where that is exact."""
        values = self.values
        if values.dtype.kind in "mM":
            ticks = values.astype(f"{values.dtype.kind}8[us]", copy=False)
            cells = ticks.view(np.int64).astype(FLOAT64)
            cells[np.isnat(ticks)] = np.nan
        elif values.dtype.kind == "f":
            cells = values if self.is_missing is None else values.copy()
        else:
            small = values.itemsize <= 2 or largest_magnitude(values) <= FLOAT32_INTEGERS
            cells = values.astype(FLOAT32 if small else FLOAT64)
        if self.is_missing is not None:
            cells[self.is_missing] = np.nan
        return cells

    def coded(self, name: str) -> "Coded":
        if self.values.dtype.kind == "b":
            values, codes = [False, True], self.values.astype(np.int8)
        else:
            distinct, codes = factorize_numbers(self.values)
            values = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
        if self.kind == "datetime_utc":
            values = [value and value.replace(tzinfo=UTC) for value in distinct.astype("M8[us]").tolist()]
        if self.is_missing is not None:
            codes[self.is_missing] = -1
        return Coded(values, codes, "categorical")


class Unlisted(Sequence[Any]):
    """Values that stay in their library's array until they are needed. `take` lists those at some positions."""

    def __init__(self, length: int, take: Callable[[np.ndarray], list[Any]]) -> None:
        self._length, self.take = length, take

    @cached
    def _all(self) -> list[Any]:
        return self.take(np.arange(self._length))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all)


class Coded(NamedTuple):
    """Raw values, not all of them used, and each cell's position among them (-1 for a missing value).

    The origin is "text" if nobody said that these are categories, and "declared" if somebody listed them. It is
    "objects" for values of any kind that are stored this way only because each is slow to read.
    """

    values: Sequence[Any]
    codes: np.ndarray
    origin: Literal["text", "categorical", "declared", "objects"]
    is_ordered: bool = False  # the values are declared in a meaningful order

    def take(self, rows: Any) -> "Coded":
        return self._replace(codes=self.codes[rows])

    def coded(self, name: str) -> "Coded":
        return self

    def narrowed(self) -> "Coded":
        """The same cells. A few rows of a column with many categories get only the values that they hold."""
        if not isinstance(self.values, Unlisted) or len(self.values) <= len(self.codes):
            return self
        held, codes = np.unique(self.codes, return_inverse=True)
        n_missing = int(held.searchsorted(0))
        return self._replace(values=self.values.take(held[n_missing:]), codes=codes - n_missing)

    def used(self) -> list[bool]:
        return find_used(self.codes, len(self.values)).tolist()

    def observed(self) -> list[Any]:
        """The values, with None in place of those that no cell holds."""
        return [value if used else None for value, used in zip(self.values, self.used(), strict=True)]

    def encode(self, levels: Sequence[Any], codes: Mapping[Any, float], n_levels: int) -> np.ndarray:
        """The cells of a categorical feature. `levels` has the level of each of the values."""
        return self.spread([codes.get(level, np.nan) for level in levels], code_storage(n_levels))

    def spread(self, numbers: Any, dtype: Any, missing: float = np.nan) -> np.ndarray:
        """Gives each cell the number that belongs to its value."""
        table = np.empty(len(self.values) + 1, dtype)
        table[:-1] = numbers
        table[-1] = missing
        return translate(self.codes, table)


class Objects(NamedTuple):
    """Python objects of any type."""

    values: np.ndarray

    def take(self, rows: Any) -> "Objects":
        return Objects(self.values[rows])

    def coded(self, name: str) -> Coded:
        return Coded(*factorize_objects(self.values, name), "text")


Column = Typed | Coded | Objects


class Block(NamedTuple):
    """Columns of one kind, taken out of a frame together. A missing value is NaN."""

    positions: list[int]
    kind: Kind
    columns: np.ndarray  # a row for each, in a dtype that is exact for all but integers from 2**53


class RawTable(NamedTuple):
    """A table whose columns are converted only when asked for. If it has no labels, they are a `range`."""

    labels: Sequence[Any]
    n_rows: int
    column: Callable[[int], Column]
    matrix: np.ndarray | None = None  # all the cells, if they are numbers of one dtype and at hand
    is_ordered: bool = True  # the order of a dict's keys means nothing
    blocks: Callable[[], Iterable[Block]] = tuple  # a quicker way to some columns, for a caller who wants them all

    @property
    def named(self) -> bool:
        return list(self.labels) != list(range(len(self.labels)))


def as_names(labels: Sequence[Any]) -> list[str]:
    names = list(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {repeated}.")
    return names


def from_array(array: np.ndarray, name: Any) -> Column:
    """The column that a 1-D array, perhaps a masked one, holds."""
    if array.ndim != 1:
        raise ValueError(f"Column {name!r} should be one-dimensional, but its shape is {array.shape}.")
    if type(array) is np.ndarray and array.dtype in _PLAIN_KINDS and array.flags.aligned:
        return Typed(_PLAIN_KINDS[array.dtype], array)
    mask = getattr(array, "mask", None)
    is_missing = np.asarray(mask) if mask is not None and mask.any() else None
    values = np.asarray(array)
    dtype = values.dtype
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} has dtype {dtype}.")
    if dtype.kind not in "fiubmM":
        values = values.astype(object, copy=is_missing is not None or not values.flags.aligned)
        if is_missing is not None:
            values[is_missing] = None
        return Objects(values)
    storage = float_storage(dtype) if dtype.kind == "f" else dtype.newbyteorder("=")
    if dtype != storage or not values.flags.aligned:
        values = values.astype(storage)
    return Typed(kind_of(storage), values.view(storage), is_missing)


def from_values(values: Sequence[Any]) -> Objects:
    return Objects(np.fromiter(values, object, len(values)))


def float_storage(dtype: np.dtype) -> np.dtype:
    return FLOAT32 if dtype.itemsize <= 4 else FLOAT64


def code_storage(n_levels: int) -> np.dtype:
    return FLOAT32 if n_levels <= FLOAT32_INTEGERS else FLOAT64


def largest_magnitude(integers: np.ndarray) -> int:
    return max(-int(integers.min(initial=0)), int(integers.max(initial=0)))


def as_levels(values: Sequence[Any], name: str) -> list[Any]:
    return [value if type(value) is str else as_level(value, name) for value in values]


def factorize_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique(values, return_inverse=True)`, with no sort for whole numbers in a narrow range."""
    kind = values.dtype.kind
    if len(values) and (kind in "iu" or (kind == "f" and survey_floats(values) == "whole")):
        low, high = int(values.min()), int(values.max())
        if high - low <= len(values) + 1024 and max(-low, high) < 2**30:
            codes = values.astype(np.int32)
            if low:
                codes -= low
            used = find_used(codes, high - low + 1)
            offsets = used.nonzero()[0]
            if len(offsets) < len(used):
                codes = translate(codes, used.cumsum(dtype=np.int32) - 1)
            return (offsets + low).astype(values.dtype), codes
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, inverse.astype(np.int32)


def kind_of(dtype: np.dtype) -> Kind:
    if dtype.kind == "f":
        return "float32" if float_storage(dtype) == FLOAT32 else "float64"
    if dtype.kind == "M":
        return "date" if np.datetime_data(dtype)[0] in "YMWD" else "datetime"
    if dtype.kind == "m":
        return "duration"
    return "boolean" if dtype.kind == "b" else "integer"


# The commonest dtypes, which need no conversion.
_PLAIN_KINDS = {dtype: kind_of(dtype) for dtype in map(np.dtype, ["f4", "f8", "i4", "i8", "u1", "?", "M8[us]"])}
