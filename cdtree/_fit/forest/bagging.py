"""The rows that each tree of a forest grows on. A seed draws the sample that it draws in scikit-learn."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base import parameters
from cdtree._base.warn import warn
from cdtree._core.base.draws import count_draws
from cdtree._fit.limits import MAX_ROWS

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training

# Weights that add up to millions can ask for more draws than memory holds. Past this many per row, only their
# counts are drawn.
MAX_DRAWS_PER_ROW = 64
MAX_DRAWS = 1 << 53
WORDS_AT_A_TIME = 1 << 16
# RandomState's multinomial computes in C's `long`, which has 32 bits on Windows, and overflows before that is full.
# Generator's computes in 64 bits everywhere, but may draw differently from one release of NumPy to the next.
MAX_LEGACY_DRAWS = np.iinfo(np.long).max // 16


class _Generators(threading.local):
    """One per thread: making a generator takes longer than growing a small tree, and seeding one does not."""

    def __init__(self) -> None:
        self.bits = np.random.MT19937(0)
        self.random = np.random.RandomState(self.bits)


_generators = _Generators()


class Bagging(NamedTuple):
    """How samples are drawn from a training set."""

    n_rows: int
    kept: NDArray[np.bool_] | None  # which of the user's rows these are, if not all
    n_draws: int | None = None  # None takes every row, with its weight
    bounds: NDArray[np.float64] | None = None  # the rows' cumulative chances, unless these are equal

    @property
    def n_user_rows(self) -> int:
        return self.n_rows if self.kept is None else len(self.kept)

    def counts(self, seed: int) -> NDArray[np.integer[Any]]:
        """How often each row of the training set is drawn."""
        if self.n_draws is None:
            return np.ones(self.n_rows, np.intp)
        random = _generators.random
        random.seed(seed)
        if self.n_draws > MAX_DRAWS_PER_ROW * self.n_rows:
            bounds = np.arange(1, self.n_rows + 1) / self.n_rows if self.bounds is None else self.bounds
            source = random if self.n_draws <= MAX_LEGACY_DRAWS else np.random.Generator(_generators.bits)
            return source.multinomial(self.n_draws, np.diff(bounds, prepend=0))
        if self.bounds is not None or self.n_draws > MAX_ROWS:
            return np.bincount(self._draw(random, self.n_draws), minlength=self.n_rows)
        counts, n_left = np.zeros(self.n_rows + 1, np.int32), self.n_draws
        words_per_draw = 1.02 * (1 << (self.n_rows - 1).bit_length()) / self.n_rows
        while n_left:
            n_words = min(int(n_left * words_per_draw) + 32, WORDS_AT_A_TIME)
            n_left -= count_draws(random.randint(0, 1 << 32, n_words, np.uint32), n_left, counts)
        return counts[:-1]

    def _draw(self, random: np.random.RandomState, n_draws: int) -> NDArray[np.intp]:
        if self.bounds is None:
            return random.randint(0, self.n_rows, n_draws)
        return self.bounds.searchsorted(np.sort(random.random_sample(n_draws)), "right")  # sorted for speed

    def user_counts(self, seed: int) -> NDArray[np.integer[Any]]:
        """How often each row of the user's table is drawn."""
        if self.kept is None:
            return self.counts(seed)
        counts = np.zeros(len(self.kept), np.intp)
        counts[self.kept] = self.counts(seed)
        return counts


def bootstrap(training: Training, max_samples: Any) -> Bagging:
    """Draw with replacement, with chances in proportion to the weights."""
    bounds = None
    if training.weights is not None:
        bounds = np.cumsum(training.weights / training.total_weight)
        bounds /= bounds[-1]
    return Bagging(training.n_rows, training.kept, _count_draws(training, max_samples), bounds)


def _count_draws(training: Training, max_samples: Any) -> int:
    if max_samples is None:
        return training.n_rows
    if not isinstance(max_samples, float | np.floating):
        return parameters.whole("max_samples", max_samples, 1)
    total = training.total_weight * training.weight_unit
    wanted = parameters.number("max_samples", max_samples, 0, above=True) * total
    share = f"max_samples={max_samples} is a share of the rows' total weight, {total:g}"
    if wanted > MAX_DRAWS:
        raise ValueError(f"{share}, which is too many rows to draw. Pass a whole number of rows instead.")
    n_draws = max(int(wanted), 1)
    if n_draws < max(10, training.n_rows ** (1 / 3)):
        warn(f"{share}, so each tree draws only {n_draws}. Pass a whole number of rows instead.")
    return n_draws
