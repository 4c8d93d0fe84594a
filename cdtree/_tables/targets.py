"""Class labels, regression targets and sample weights."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cdtree._base.caching import importing
from cdtree._base.warn import warn
from cdtree._core.tables.encode import Encoder, survey_floats, survey_objects
from cdtree._tables.columns import (
    FLOAT64,
    Coded,
    Column,
    Objects,
    Typed,
    as_levels,
    factorize_numbers,
    from_values,
)
from cdtree._tables.containers import is_frame, is_sparse, open_column, open_table
from cdtree._tree.schema import TEMPORAL_KINDS, Feature


class Labels(NamedTuple):
    """The observed classes, sorted; each row's position among them; the number that y's dtype declares.

    With several outputs, the classes are a list of arrays, and each output's positions follow on from the last's.
    """

    classes: Any
    codes: np.ndarray
    n_declared: int
    counts: np.ndarray | None = None  # of each class's rows, if `codes` does not have them all

    @property
    def n_classes(self) -> int:
        return len(self.classes) if self.codes.ndim == 1 else sum(map(len, self.classes))


def read_outputs(y: Any, is_classes: bool, several: bool) -> tuple[Labels | None, np.ndarray]:
    """The labels, if that is what y holds, and its codes or numbers: a column each, if there are several outputs."""
    columns = open_targets(y, several)
    if not is_classes:
        return None, _numbers(columns[0]) if len(columns) == 1 else np.column_stack([_numbers(c) for c in columns])
    labels = _labels(columns[0], y)
    if len(columns) > 1:
        each = [labels] + [_labels(column, y) for column in columns[1:]]
        starts = np.cumsum([0] + [len(output.classes) for output in each[:-1]], dtype=np.int32)
        labels = Labels([output.classes for output in each], np.column_stack([o.codes for o in each]) + starts, 0)
    return labels, labels.codes


def read_labels(y: Any) -> Labels:
    return _labels(open_targets(y)[0], y)


def _labels(column: Column, y: Any) -> Labels:
    if isinstance(column, Typed):
        return _typed_labels(column)
    raw = column.values if isinstance(column, Objects) else from_values(column.observed()).values
    samples = survey_objects(raw)
    for sort in samples.keys() & TEMPORAL_KINDS:
        raise _unknown_label_type(samples[sort])
    if "other" in samples:  # a prediction would be its text, which equals no label
        raise _unknown_label_type(samples["other"])
    if "text" in samples and len(samples) > 1:
        found = " and ".join(map(repr, samples.values()))
        raise ValueError(f"Unknown label type: y mixes text with other values, such as {found}.")

    coded = column.coded("y")
    values = as_levels(coded.observed(), "y")
    observed = set(values) - {None}
    ordered = sorted(observed)
    positions = {value: code for code, value in enumerate(ordered)}
    codes = coded.spread([positions.get(value, -1) for value in values], np.int32, missing=-1)
    _refuse_missing(codes < 0)
    for value in ordered:
        if type(value) is float:
            raise _unknown_label_type(value)
    classes = _class_array(ordered, set(samples), y)
    if isinstance(samples.get("text"), bytes):
        originals = dict(zip(values, coded.values, strict=True))
        dtype = y.dtype if isinstance(y, np.ndarray) and y.dtype.kind == "S" else bytes
        classes = np.array([originals[value] for value in ordered], dtype)
    return Labels(classes, codes, len(coded.values if coded.origin == "declared" else ordered))


def label_positions(classes: np.ndarray, y: Any) -> np.ndarray:
    """Each label's position among a model's classes, or -1."""
    labels = read_labels(y)
    positions = {label: position for position, label in enumerate(classes.tolist())}
    return np.array([positions.get(label, -1) for label in labels.classes.tolist()], np.int32)[labels.codes]


def read_numbers(y: Any) -> np.ndarray:
    return _numbers(open_targets(y)[0])


def _numbers(column: Column) -> np.ndarray:
    try:
        values = _as_float64(column, "y")
    except ValueError as error:
        error.add_note("To predict labels, use a classifier.")
        raise
    if not np.isfinite(values).all():
        _refuse_missing(np.isnan(values))
        raise ValueError(f"y contains infinity, first in row {np.isinf(values).argmax()}.")
    return values


def read_weights(sample_weight: Any, n_rows: int, *, may_be_zero: bool = False) -> np.ndarray | None:
    """A new array of weights, or None if there are none. A single number is every row's weight."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, float(sample_weight))
    if is_frame(sample_weight):
        raise ValueError("sample_weight should be one-dimensional, not a data frame.")
    weights = _as_float64(open_column(sample_weight, "sample_weight"), "sample_weight").copy()
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight has {len(weights)} values, but there are {n_rows} rows.")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = bad.argmax()
        cause = "NaN" if np.isnan(weights[row]) else "negative" if weights[row] < 0 else "infinite"
        raise ValueError(f"sample_weight should be finite and at least 0, but it is {cause} in row {row}.")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if n_rows and total == 0 and not may_be_zero:
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    if total == np.inf:
        raise ValueError("The sum of sample_weight is infinite. Scale the weights down.")
    return weights


def open_targets(y: Any, several: bool = False) -> list[Column]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if np.isscalar(y):
        raise ValueError(f"y should be one-dimensional, not the one value {y!r}. Pass the column, or a list.")
    if is_sparse(y):
        raise TypeError("A sparse y is not supported. Convert it with y.toarray().")
    if isinstance(y, list | tuple):
        two_dimensional = bool(y) and isinstance(y[0], list | tuple | np.ndarray) and np.ndim(y[0]) > 0
    else:
        if not hasattr(y, "__len__"):
            y = np.asarray(y)
        two_dimensional = is_frame(y) or getattr(y, "ndim", 1) == 2
    if not two_dimensional:
        return [open_column(y, "y")]

    table = open_table(y)
    if several and table.labels:
        return [table.column(j) for j in range(len(table.labels))]
    if len(table.labels) != 1:
        raise ValueError(f"y should be a 1d array, but it has {len(table.labels)} columns.")
    with importing:
        from sklearn.exceptions import DataConversionWarning

    warn(
        "A column-vector y was passed when a 1d array was expected. Change its shape to (n_samples,), for "
        "example with ravel().",
        DataConversionWarning,
    )
    return [table.column(0)]


def _typed_labels(column: Typed) -> Labels:
    values = column.values
    if column.is_missing is not None:
        _refuse_missing(column.is_missing)
    if column.kind in TEMPORAL_KINDS:
        raise _unknown_label_type(values.dtype)
    if values.dtype.kind == "f" and survey_floats(values) != "whole":
        _refuse_missing(np.isnan(values))
        for value in values[np.isinf(values) | (values != np.floor(values))][:1]:
            raise _unknown_label_type(float(value))
    classes, codes = factorize_numbers(values.view(np.uint8) if column.kind == "boolean" else values)
    return Labels(classes.astype(values.dtype), codes, len(classes))


def _class_array(classes: list[Any], sorts: set[str], y: Any) -> np.ndarray:
    """The classes in the dtype that predictions should have."""
    if "text" in sorts:
        return np.array(classes, y.dtype if isinstance(y, np.ndarray) and y.dtype.kind == "U" else object)
    if sorts & {"float32", "float64"}:
        return np.array(classes, FLOAT64)
    if sorts == {"boolean"}:
        return np.array(classes, bool)
    fits = all(-(2**63) <= value < 2**63 for value in classes)
    return np.array(classes, np.int64 if fits else object)


def _as_float64(column: Column, name: str) -> np.ndarray:
    if isinstance(column, Typed):
        if column.kind in TEMPORAL_KINDS:
            raise ValueError(f"{name} should hold numbers, but its dtype is {column.values.dtype}.")
        return np.ascontiguousarray(column.floats(), FLOAT64)
    encoder = Encoder(Feature(name, "float64"))
    if isinstance(column, Coded):
        return column.spread(encoder.encode_all(from_values(column.observed()).values), FLOAT64)
    return encoder.encode_all(column.values)


def _refuse_missing(is_missing: np.ndarray) -> None:
    if is_missing.any():
        raise ValueError(
            f"y is missing (None or NaN) in {np.count_nonzero(is_missing)} row(s), first in row {is_missing.argmax()}. "
            "Drop those rows."
        )


def _unknown_label_type(sample: Any) -> ValueError:
    if isinstance(sample, float) and np.isinf(sample):
        return ValueError("y contains infinity.")
    advice = "Use a regressor for a continuous target." if isinstance(sample, float) else "Convert y to text."
    return ValueError(
        f"Unknown label type: y holds {sample!r}, but labels are text, whole numbers or booleans. {advice}"
    )


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row's group."""
    if is_frame(groups) or np.isscalar(groups):
        raise ValueError("groups should be one-dimensional, with a label for each row.")
    coded = open_column(groups, "groups").coded("groups")
    if len(coded.codes) != n_rows:
        raise ValueError(f"groups has {len(coded.codes)} values, but there are {n_rows} rows.")
    numbers: dict[Any, int] = {None: -1}
    levels = as_levels(coded.observed(), "groups")
    codes = coded.spread([numbers.setdefault(level, len(numbers)) for level in levels], np.int32, missing=-1)
    if (codes < 0).any():
        raise ValueError(
            f"groups is missing (None or NaN) in row {codes.argmin()}. Give such a row a label of its own."
        )
    return codes
