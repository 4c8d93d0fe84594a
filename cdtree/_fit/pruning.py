"""Pruning policies that work on a flat tree: cost-complexity, its cross-validation, and reduced error."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.base.table import Table
from cdtree._core.predict.decide import best_labels
from cdtree._core.predict.router import Router
from cdtree._core.prune.flat import held_out_savings, least_on_path, merge_close, weakest_links, worth_keeping
from cdtree._fit.training import Training, rescale
from cdtree._tables.targets import label_positions, read_numbers, read_weights
from cdtree._tree.tree import NO_BRANCH, Tree

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Schema

    Floats = NDArray[np.float64]

TOLERANCE = 1e-10  # relative to the root's risk
BRIER_IN_MIXED = 0.1  # enough to keep a split that changes the probabilities much, and no answer


class Risk(NamedTuple):
    """What pruning minimises: "error", "brier" or "mixed" for classes, or "impurity", which for regression is squared
    error."""

    kind: str
    class_scale: Floats | None = None  # each class's prior, over its share of the training set
    costs: Floats | None = None  # [true class, answer]

    def losses_at(self, probabilities: Floats) -> Floats:
        """For each row of probabilities and each true class, the loss."""
        if self.kind == "mixed":
            errors, brier = (self._replace(kind=kind).losses_at(probabilities) for kind in ("error", "brier"))
            return errors + BRIER_IN_MIXED * brier
        if self.kind == "brier":
            losses = 1 - 2 * probabilities + np.einsum("ij,ij->i", probabilities, probabilities)[:, None]
        elif self.costs is None:  # a matrix of costs would be quadratic in the classes
            losses = np.ones(probabilities.shape)
            losses[np.arange(len(losses)), best_labels(probabilities, None)] = 0
        else:
            losses = self.costs.T.take(best_labels(probabilities, self.costs), axis=0)
        return losses if self.class_scale is None else losses * self.class_scale

    def losses(self, tree: Tree) -> Floats | None:
        return None if self.kind == "impurity" else self.losses_at(tree.value)

    def among(self, classes: NDArray[np.bool_] | None) -> Risk:
        """The same risk for a tree that knows only some of the classes."""
        if classes is None:
            return self
        scale = None if self.class_scale is None else self.class_scale[classes]
        costs = None if self.costs is None else self.costs[np.ix_(classes, classes)]
        return Risk(self.kind, scale, costs if costs is not None and costs.any(axis=1).all() else None)

    def of_nodes(self, tree: Tree) -> Floats:
        """Each node's total loss on its training rows, if it were a leaf."""
        losses = self.losses(tree)
        if losses is None:
            return tree.impurity * tree.weight
        shares = tree.value if self.class_scale is None else tree.value / self.class_scale
        return tree.weight * np.einsum("ij,ij->i", shares, losses) / np.einsum("ij->i", shares)


IMPURITY = Risk("impurity")


class HeldOutRows(NamedTuple):
    """Held-out rows, encoded."""

    schema: Schema
    table: Table
    target: NDArray[Any]
    weights: Floats | None

    @classmethod
    def of(cls, training: Training, rows: NDArray[np.intp]) -> HeldOutRows:
        cells, weights = training.encoded, training.weights
        table = Table([column[rows] for column in cells] if isinstance(cells, list) else cells[rows])
        return cls(training.schema, table, training.target[rows], None if weights is None else weights[rows])

    def savings(self, tree: Tree, risk: Risk) -> tuple[Floats, Floats]:
        """Per split, the fall in the sums of these rows' losses and squared losses; and those sums at the root."""
        router = Router(tree, self.schema.features)
        savings = held_out_savings(router, self.table, tree.parents(), self.target, self.weights, risk.losses(tree))
        return savings[:-1], savings[-1]


def subtree(tree: Tree, keep: NDArray[np.bool_]) -> Tree:
    """The tree in which each split that is not kept has become a leaf."""
    splits = least_on_path(tree.first_child, tree.n_children, keep & (tree.n_children > 0)) > 0
    nodes = splits[tree.parents()]
    nodes[0] = True
    n_tests, n_levels = np.diff(tree.test_start), np.diff(tree.level_start)
    tests = np.repeat(splits, n_tests)
    levels = np.repeat(tests, n_levels)

    def starts(counts: NDArray[Any]) -> NDArray[np.int32]:
        return np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)

    return Tree(
        first_child=(starts(nodes)[tree.first_child] * splits)[nodes],
        n_children=(tree.n_children * splits)[nodes],
        fallback=np.where(splits, tree.fallback, np.int32(NO_BRANCH))[nodes],
        test_start=starts((n_tests * splits)[nodes]),
        level_start=starts(n_levels[tests]),
        **{name: getattr(tree, name)[nodes] for name in ("n_rows", "weight", "impurity", "value")},
        **{name: getattr(tree, name)[tests] for name in ("feature", "threshold", "otherwise", "gain")},
        levels=tree.levels[levels],
        branches=tree.branches[levels],
        observed=None if tree.observed is None else tree.observed[nodes],
    )


def splits_that_help(tree: Tree, rows: HeldOutRows, risk: Risk) -> NDArray[np.bool_]:
    """Reduced-error pruning: the splits of the smallest subtree with the least loss on held-out rows."""
    savings, root = rows.savings(tree, risk)
    return worth_keeping(tree.first_child, tree.n_children, savings[:, 0], TOLERANCE * root[0])


def prune_on_rows(model: ModelData, table: Table, y_val: Any, sample_weight: Any, risk: Risk) -> Tree:
    """Reduced-error pruning of a fitted tree, on the user's own held-out rows."""
    tree = judged = model.tree
    target: NDArray[Any]
    if model.classes is None:
        target = read_numbers(y_val)
        unit = rescale(np.concatenate([target, tree.value[:, 0]]))[1]
        target, judged, known = target / unit, tree._replace(value=tree.value / unit), np.ones(len(target), bool)
    else:
        target = label_positions(model.classes, y_val)
        known = target >= 0  # no subtree gets the other rows right
    if len(target) != table.n_rows:
        raise ValueError(f"X_val has {table.n_rows} rows, but y_val has {len(target)}.")
    if not known.any():
        raise ValueError("y_val has no rows, or none with a class that the tree was fitted on.")
    weights = read_weights(sample_weight, len(target))
    weights = known * (1.0 if weights is None else rescale(weights)[0])
    rows = HeldOutRows(model.schema, table, np.where(known, target, 0), weights)
    return subtree(tree, splits_that_help(judged, rows, risk))


class Sequence:
    """A tree's weakest-link sequence. T(a), the smallest subtree that minimises risk + a * leaves, keeps the
    splits whose alpha exceeds a."""

    def __init__(self, tree: Tree, risk: Risk) -> None:
        self.tree, self.risk = tree, risk
        risks = risk.of_nodes(tree)
        self.root_risk = float(risks[0])
        self.tolerance = TOLERANCE * self.root_risk
        self.savings = risks - np.bincount(tree.parents()[1:], risks[1:], len(risks))
        links = weakest_links(tree.first_child, tree.n_children, self.savings)
        self.alphas = least_on_path(tree.first_child, tree.n_children, links)
        splits = np.flatnonzero(tree.n_children)
        self._rising = splits[np.argsort(self.alphas[splits], kind="stable")]
        self._rising_alphas = self.alphas[self._rising]
        merge_close(self._rising_alphas, self.tolerance)
        self.alphas[self._rising] = self._rising_alphas

    def at(self, alpha: float) -> Tree:
        return subtree(self.tree, self.alphas > alpha + self.tolerance)

    def steps(self, least: float) -> Floats:
        """The distinct alphas in T(least), falling, and then `least`."""
        alphas = np.unique(self._rising_alphas)
        return np.append(alphas[alphas > least + self.tolerance][::-1], least)

    def total(self, per_split: NDArray[Any], alphas: Floats) -> NDArray[Any]:
        """For each alpha, a quantity's sum over the splits of T(alpha)."""
        n_kept = len(self._rising) - np.searchsorted(self._rising_alphas, alphas + self.tolerance, "right")
        sums = np.cumsum(per_split[self._rising[::-1]], axis=0)
        return np.concatenate([np.zeros((1, *sums.shape[1:]), sums.dtype), sums])[n_kept]

    def table(self, alphas: Floats) -> dict[str, NDArray[Any]]:
        unit = self.root_risk or 1.0
        return {
            "cp": alphas / unit,
            "n_splits": self.total(np.ones(len(self.alphas), np.intp), alphas),
            "rel_error": np.maximum(1 - self.total(self.savings, alphas) / unit, 0),
        }

    def held_out(self, rows: HeldOutRows, alphas: Floats) -> Floats:
        """For each alpha, the sums of the rows' losses and squared losses on T(alpha)."""
        savings, root = rows.savings(self.tree, self.risk)
        return root - self.total(savings, alphas)
