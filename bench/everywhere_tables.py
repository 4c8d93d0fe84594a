"""Tables for `everywhere.py`, with the kinds of column and the shapes that slow a library down."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

LARGE = 1_000_000


class Data(NamedTuple):
    frame: pd.DataFrame
    labels: np.ndarray  # text
    values: np.ndarray


def _with_targets(frame: pd.DataFrame, signal: np.ndarray, rng: np.random.Generator) -> Data:
    values = signal + rng.normal(0, 0.3, len(signal))
    names = np.array(["low", "middle", "high"], object)
    return Data(frame, names[np.digitize(values, np.quantile(values, [0.5, 0.85]))], values)


def _words(stem: str, n: int, codes: np.ndarray) -> Any:
    return pd.array([f"{stem} {i}" for i in range(n)], "str").take(codes)


def orders(n_rows: int, seed: int) -> Data:
    """Ten columns: sorted, skewed, constant, with missing values, integers, a boolean, text and dates."""
    rng = np.random.default_rng(seed)
    region, product = rng.integers(8, size=n_rows), rng.zipf(1.5, n_rows) % 40
    days, rating = rng.integers(1000, size=n_rows), rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "sorted": np.linspace(0, 1, n_rows),
            "skewed": rng.lognormal(0, 2, n_rows),
            "constant": 1.5,
            "missing values": np.where(rng.random(n_rows) < 0.1, np.nan, rating),
            "count": rng.poisson(3, n_rows),
            "customer": rng.integers(10**9, size=n_rows),
            "member": rng.random(n_rows) < 0.3,
            "region": _words("region", 8, region),
            "product": _words("product", 40, product),
            "day": (np.datetime64("2020-01-01") + days).astype("M8[us]"),
        }
    )
    signal = np.log(frame["skewed"]) / 2 + frame["sorted"] + rating * frame["member"] + frame["count"] / 3
    return _with_targets(frame, signal.to_numpy() + region % 3 + product % 2 + (days > 600), rng)


def wide(n_columns: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(200, n_columns))
    return _with_targets(pd.DataFrame(cells).add_prefix("c"), cells[:, 0] + cells[:, 1], rng)


def dummies(n_columns: int, seed: int) -> Data:
    """Booleans from `get_dummies`, ten for each original column, and a number."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(10, size=(200, n_columns // 10))
    frame = pd.get_dummies(pd.DataFrame(codes).add_prefix("c").astype(pd.CategoricalDtype(range(10))))
    frame = pd.concat([pd.Series(rng.normal(size=200), name="x"), frame], axis=1)
    return _with_targets(frame, 2.0 * (codes[:, 0] == 0) + (codes[:, 1] < 3), rng)


def categories(n_levels: int, seed: int) -> Data:
    """A text column with two rows for each category."""
    rng = np.random.default_rng(seed)
    codes, x = rng.permutation(2 * n_levels) // 2, rng.normal(size=2 * n_levels)
    return _with_targets(pd.DataFrame({"shop": _words("shop", n_levels, codes), "x": x}), x + codes % 2, rng)


def declared(n_levels: int, seed: int) -> Data:
    """As `categories`, with a categorical dtype, which lists every category however few the rows."""
    data = categories(n_levels, seed)
    return data._replace(frame=data.frame.astype({"shop": "category"}))


def classes(n_classes: int, seed: int) -> Data:
    """5,000 rows of 20 numbers."""
    cells = np.random.default_rng(seed).normal(size=(5000, 20))
    values = cells[:, :6].sum(axis=1)
    return Data(pd.DataFrame(cells).add_prefix("c"), values.argsort().argsort() * n_classes // len(values), values)


def clauses(n_rows: int, seed: int) -> Data:
    """Forty random bits. A row's label is whether all five bits of any of eight groups are set."""
    bits = np.random.default_rng(seed).random((n_rows, 40), np.float32) < 0.6
    labels = bits.reshape(n_rows, 8, 5).all(axis=2).any(axis=1)
    return Data(pd.DataFrame(bits.astype(np.float32)).add_prefix("c"), labels, labels.astype(float))


class Table(NamedTuple):
    make: Callable[[int, int], Data]
    unit: str  # what its size counts
    sizes: list[int]

    def is_one_row(self, size: int) -> bool:
        """Whether models are fitted on many rows, and called on the first."""
        return size == 1 or self.make is declared


TABLES = {
    "orders": Table(orders, "rows", [1, 100, 10_000, LARGE]),
    "wide": Table(wide, "columns", [5000]),
    "dummies": Table(dummies, "dummies", [5000]),
    "categories": Table(categories, "categories", [100_000]),
    "declared": Table(declared, "categories declared, one row", [50_000]),
    "classes": Table(classes, "classes", [100]),
}


def as_matrix(frame: pd.DataFrame) -> np.ndarray:
    """Text becomes codes, and dates numbers."""
    text = {name: frame[name].factorize(sort=True)[0] for name in frame.select_dtypes(["str", "category"])}
    dates = {name: frame[name].astype("int64") for name in frame.select_dtypes("datetime")}
    return np.ascontiguousarray(frame.assign(**text, **dates).to_numpy(np.float64))


INPUTS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "numpy": as_matrix,
    "fortran": lambda frame: np.asfortranarray(as_matrix(frame)),
    "pandas": lambda frame: frame,
    "categorical": lambda frame: frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category")),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "columns": lambda frame: {name: column.to_numpy() for name, column in frame.items()},
    "records": lambda frame: pl.from_pandas(frame).to_dicts(),
}
