"""Grows CART's trees under priors and costs, for the whole training set and for each fold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cdtree._base.progress import progress_bar
from cdtree._fit.grow import grow
from cdtree._fit.pruning import BRIER_IN_MIXED, TOLERANCE, HeldOutRows, Risk, Sequence
from cdtree._fit.settings import Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

    Floats = NDArray[np.float64]
    Fold = tuple[NDArray[np.intp], NDArray[np.intp]]  # the rows to grow without, and the rows to score


class CartGrower:
    """Grows weakest-link sequences on the rows of one training set."""

    def __init__(self, training: Training, settings: Settings, risk: Risk, cp: float) -> None:
        self.training, self.settings, self.risk = training, settings, risk
        self.factors: Floats | None = None  # by class: what priors and costs multiply a row's weight by in a split
        self.risk_per_impurity = 1.0  # a node's risk is never more than this times its impurity
        if not training.n_classes:
            errors = training.target - np.average(training.target, weights=training.weights)
            root_risk = float(np.average(errors**2, weights=training.weights)) * training.total_weight
        else:
            counts = np.bincount(training.target, training.weights).astype(np.float64)
            if risk.class_scale is not None or risk.costs is not None:
                scale = np.ones(len(counts)) if risk.class_scale is None else risk.class_scale
                counts *= scale
                stakes = np.ones(len(counts)) if risk.costs is None else risk.costs.sum(axis=1)
                mean_stake = counts @ stakes / counts.sum()
                self.factors = scale * stakes / mean_stake
                self.risk_per_impurity = mean_stake / (stakes.min() if risk.kind == "brier" else 1)
            if risk.kind == "mixed":
                self.risk_per_impurity *= 1 + BRIER_IN_MIXED / (1 if self.factors is None else stakes.min())
            shares = counts[None] / counts.sum()
            root_risk = float(counts @ risk._replace(class_scale=None).losses_at(shares)[0])
        self.least_alpha = cp * root_risk

    def grow(
        self, columns: SortedColumns, threads: Threads, held_out: NDArray[np.intp] | None = None, verbose: bool = False
    ) -> Tree:
        share = columns.n_rows / self.training.n_rows
        # Below this impurity, no subtree could survive pruning.
        floor = share * self.least_alpha / self.risk_per_impurity * (1 - TOLERANCE)
        if self.risk.kind == "error" and self.factors is None and self.training.weights is None:
            # Errors are whole, and a leaf changes its answer only if most of its rows are errors now.
            floor = (int(max(floor, self.settings.min_leaf / 2)) + 1) * (1 - TOLERANCE)
        settings = self.settings._replace(min_impurity=floor)
        tree = grow(self.training, columns, settings, threads, verbose, self.factors, held_out)
        if self.factors is None:
            return tree
        counts = tree.value * tree.weight[:, None] / self.factors
        scaled = counts if self.risk.class_scale is None else counts * self.risk.class_scale
        return tree._replace(
            value=scaled / scaled.sum(axis=1, keepdims=True),
            weight=counts.sum(axis=1),
            observed=None if self.risk.class_scale is None else counts,
        )

    def cross_validate(
        self, columns: SortedColumns, folds: list[Fold], threads: Threads, verbose: bool
    ) -> tuple[Sequence, dict[str, Floats]]:
        """The whole tree's sequence, and the cross-validated error of each of its steps."""
        training = self.training
        grown: dict[int, Sequence] = {}

        def grow_fold(index: int) -> None:
            left_out, scored = folds[index] if index < len(folds) else (np.empty(0, np.intp), None)
            tree = self.grow(columns.without(left_out), threads.inside_task(), scored)
            grown[index] = Sequence(tree, self.risk)

        with progress_bar(verbose, len(folds) + 1, " trees", lambda: len(grown)) as update:
            threads.run(grow_fold, range(len(folds), -1, -1), update)
        whole = grown[len(folds)]
        roots = np.sqrt(whole.steps(self.least_alpha))
        between = np.append(np.inf, roots[1:] * roots[:-1])
        sums = np.zeros((len(folds), len(between), 2))

        def score_fold(index: int) -> None:
            left_out, scored = folds[index]
            rows = HeldOutRows.of(training, scored)
            sums[index] = grown[index].held_out(rows, between * (1 - len(left_out) / training.n_rows))

        threads.run(score_fold, range(len(folds)))
        errors, squares = sums.sum(axis=0).T
        n_scored = max(sum(len(scored) for _, scored in folds), 1)
        unit = (whole.root_risk or 1.0) * n_scored / training.n_rows
        spread = np.sqrt(np.maximum(squares - errors**2 / n_scored, 0))
        return whole, {"cv_error": np.maximum(errors, 0) / unit, "cv_std": spread / unit}
