"""The fuzzer's tables: a plain matrix for the references, and the same cells in some container for cdtree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

EXTREMES = np.array([np.inf, 1.7e308, 1e308, 3.5e38, 3.4028234e38, 1 + 2**-52, 1, 1 - 2**-53, 1e-45, 5e-324, 0])
MATRICES = ["C", "F", "strided"]
SPARSE = ["csr", "csc", "coo"]
FRAMES = ["dict", "pandas", "polars", "arrow"]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def numbers(rng, n, dtype, plain):
    """Values that the dtype holds exactly. `plain` ones also have midpoints that no rule rounds differently."""
    if dtype.kind == "b":
        return rng.integers(0, 2, n)
    if dtype.kind == "M":
        return 1.7e15 + rng.integers(0, 50, n) * pick(rng, 1, 86400e6)
    if dtype.kind != "f":
        far = {1: 0, 2: 30_000, 4: 1_700_000_000, 8: 2**40 if plain else 2**53 - 200}[dtype.itemsize]
        return rng.integers(-3 * (dtype.kind == "i"), pick(rng, 2, 5, 100), n) + pick(rng, 0, far)
    if plain:
        far = 2.0 ** (np.finfo(dtype).maxexp - 11)
        return rng.integers(-4, pick(rng, 1, 20, 500), n) * pick(rng, 1, 0.25, far, 1 / far)
    values = pick(
        rng,
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n).round(1),
        lambda: np.sort(rng.exponential(size=n)),
        lambda: np.full(n, 0.7),
        lambda: 1 + rng.integers(0, 9, n) * float(np.finfo(dtype).eps),
        lambda: rng.choice(EXTREMES, n) * rng.choice([-1, 1], n),
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-320, 300, n),
    )()
    with np.errstate(over="ignore"):
        return values.astype(dtype)


@dataclass
class Table:
    X: np.ndarray  # float64; a category is a code from 0, a moment is in microseconds, a missing value is NaN
    dtypes: list
    categorical: list
    container: str

    @classmethod
    def draw(cls, rng, n_rows, n_columns, *, plain=False, may_be_sparse=False):
        container = pick(rng, *MATRICES, "rows", *FRAMES, *SPARSE * may_be_sparse)
        names = ["f8", "f8", "f8", "f4", "f4", "i8", "i4", "i2", "u1", "?"]
        if container in FRAMES:
            dtypes = [pick(rng, *names, "f8" if plain else "M8[us]") for _ in range(n_columns)]
        else:
            dtypes = [pick(rng, *names, *["f2", ">f8"] * (container in MATRICES))] * n_columns
        dtypes = ["f8"] * n_columns if container == "rows" else dtypes
        dtypes, share = list(map(np.dtype, dtypes)), 0 if container in SPARSE else pick(rng, 0, 0.3, 0.7)
        categorical = [j for j in range(n_columns) if rng.random() < share and dtypes[j].kind != "M"]
        zeros = pick(rng, 0.5, 0.9) if container in SPARSE or n_columns > 10 else 0
        X = np.empty((n_rows, n_columns))
        for j, (x, dtype) in enumerate(zip(X.T, dtypes, strict=True)):
            is_coded = j in categorical and dtype.kind != "b"
            x[:] = rng.integers(0, rng.integers(1, 7), n_rows) if is_coded else numbers(rng, n_rows, dtype, plain)
            x[rng.random(n_rows) < zeros] = 0
            if dtype.kind in "fM":
                x[rng.random(n_rows) < pick(rng, 0, 0, 0, 0.1, 0.4, 0.4 if plain else 1)] = np.nan
            if is_coded:  # every level occurs
                x[~np.isnan(x)] = np.unique(x[~np.isnan(x)], return_inverse=True)[1]
        return cls(X, dtypes, categorical, container)

    @property
    def unordered(self):
        """The columns that cdtree reads as categories."""
        is_boolean = [dtype.kind == "b" and self.container not in SPARSE for dtype in self.dtypes]
        return [j for j in range(len(self.dtypes)) if j in self.categorical or is_boolean[j]]

    def signal(self, rng):
        """A noisy function of the columns' ranks."""
        ranks = self.X.argsort(0, kind="stable").argsort(0) / len(self.X)
        return ranks @ rng.normal(size=ranks.shape[1]) + rng.normal(size=len(ranks)) * pick(rng, 0.01, 0.3, 3)

    def labels(self, rng, n_classes):
        """Codes from 0, all of which occur."""
        ranks = self.signal(rng).argsort().argsort() / len(self.X)
        return np.unique((ranks ** pick(rng, 1, 1, 3) * n_classes).astype(int), return_inverse=True)[1]

    def new_rows(self, rng, n_rows=12):
        """Some training rows, then rows that mix their values anew, with more missing values."""
        mixed = np.take_along_axis(self.X, rng.integers(0, len(self.X), (n_rows, len(self.dtypes))), 0)
        mixed[(rng.random(mixed.shape) < 0.15) & [dtype.kind in "fM" for dtype in self.dtypes]] = np.nan
        return np.vstack([self.X[:n_rows], mixed])

    def dress(self, X):
        """Rows of `self.X`'s form, as the user has them."""
        if self.container == "rows":
            return [[None if np.isnan(value) else value for value in row] for row in X.tolist()]
        if self.container in SPARSE:
            return sparse.coo_array(X.astype(self.dtypes[0])).asformat(self.container)
        if self.container == "strided":
            cells = X[::-1].repeat(2, axis=1).astype(self.dtypes[0])[::-1, ::2]
            cells.flags.writeable = False
            return cells
        if self.container in MATRICES:
            return X.astype(self.dtypes[0], order=self.container)
        columns = {f"c{j}": self._column(j, x) for j, x in enumerate(X.T)}
        return {"dict": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}[self.container](
            columns
        )

    def _column(self, j, x):
        if j in self.categorical and self.dtypes[j] == "f8":
            return [None if np.isnan(code) else "abcdef"[int(code)] for code in x]
        if self.dtypes[j].kind == "M":
            return np.where(np.isnan(x), -(2.0**63), x).astype(np.int64).view(self.dtypes[j])
        return x.astype(self.dtypes[j])

    def encode(self, X, features):
        """With each category as its position among a model's levels. One that the model lacks is missing."""
        X = X.copy()
        for j, feature in enumerate(features):
            if feature.is_categorical:
                codes = ["abcdef".index(level) if type(level) is str else level for level in feature.levels]
                positions = {float(code): position for position, code in enumerate(codes)}
                X[:, j] = [positions.get(code, np.nan) for code in X[:, j].tolist()]
        return X


def name_classes(rng, codes):
    """Labels that sort as their codes do."""
    return pick(rng, codes, codes, codes * 3.0 - 4, codes.astype(np.uint8), np.array(list("ABCDEFGHIJKL"))[codes])


def fills(table, X, weights):
    """What `missing="mode"` puts in each column's missing values: the commonest category, or the median."""
    found = np.full(X.shape[1], np.nan)
    for j, x in enumerate(X.T):
        values, positions = np.unique(x[~np.isnan(x)], return_inverse=True)
        if not len(values):
            continue
        totals = np.bincount(positions, weights[~np.isnan(x)])
        if j in table.unordered:
            found[j] = values[totals.argmax()]
            continue
        below, half = totals.cumsum(), totals.sum() / 2
        low, high = float(values[(below >= half).argmax()]), float(values[(below > half).argmax()])
        found[j] = low / 2 + high / 2 if low != high and np.isfinite(high - low) else low
        if table.dtypes[j] in ("f4", "f2"):
            found[j] = np.float32(found[j])
    return found


def filled(X, values):
    return np.where(np.isnan(X), values, X)


def assert_close(found, expected, margin, what):
    """Many times quicker than NumPy's."""
    assert np.shape(found) == np.shape(expected), f"{what}: {found} is not {expected}"
    assert (np.abs(found - expected) <= margin).all(), f"{what}: {found} is not {expected}"
