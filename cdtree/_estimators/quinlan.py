"""ID3 and C4.5: entropy, and a branch per category."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from cdtree._base import parameters
from cdtree._base.public import public
from cdtree._core.base.settings import Choice, Midpoint, Missing
from cdtree._core.prune.pessimistic import MARGIN, Pruner, collapse
from cdtree._core.search.midpoints import widen
from cdtree._estimators.base import Fitted, HoldsRowsOut, TreeClassifier
from cdtree._fit.grow import flatten, grow_linked
from cdtree._fit.held_out import grow_and_reduce_error
from cdtree._fit.identifiers import warn_of_pruned_identifier
from cdtree._fit.pruning import Risk
from cdtree._fit.settings import Settings
from cdtree._fit.sorters import AFRESH, Sorter

if TYPE_CHECKING:
    from cdtree._base.threads import Threads
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

Pruning = Literal["pessimistic", "reduced_error"] | None
MissingPolicy = Literal["fractional", "mode"]


class QuinlanClassifier(HoldsRowsOut, TreeClassifier):
    _missing_policies = get_args(MissingPolicy)
    _keeps_declared_levels = True
    _collapses = False
    pruning: str | None
    confidence: float
    subtree_raising: bool
    max_depth: int | None
    validation_fraction: float
    random_state: Any

    def _settings(self, training: Training) -> Settings:
        raise NotImplementedError

    def _finish(self, tree: Tree, training: Training) -> Tree:
        return tree

    def _prepare(self, training: Training) -> Training:
        return training.with_case_counts()

    def _grow(self, training: Training, threads: Threads, sorter: Sorter = AFRESH) -> Fitted:
        pruning = parameters.choice("pruning", self.pruning, None, "pessimistic", "reduced_error")
        confidence = parameters.number("confidence", self.confidence, 0, 0.5, above=True)
        raising = parameters.choice("subtree_raising", self.subtree_raising, True, False)
        settings = self._settings(training)._replace(
            entropy=True, multiway=True, missing=Missing.FRACTIONAL, max_depth=parameters.depth_limit(self.max_depth)
        )

        def grow(columns: SortedColumns) -> Tree:
            linked = grow_linked(training, columns, settings, threads, bool(self.verbose))
            root_test = linked.root_test
            if self._collapses:
                collapse(linked)
            if pruning == "pessimistic":
                pruner = Pruner(linked, columns, confidence, raising, threads.signal)
                threads.run(lambda _: pruner.prune(training.target, training.weights), [None])
            if root_test and not linked.root_test:
                warn_of_pruned_identifier(training, *root_test)
            return self._finish(flatten(linked, training, settings), training)

        columns = sorter.sort(training, threads, settings)
        if pruning == "reduced_error":
            return Fitted(grow_and_reduce_error(self, training, columns, grow, Risk("error")))
        return Fitted(grow(columns))


@public
class ID3Classifier(QuinlanClassifier):
    """Quinlan's ID3: information gain, a branch per category, and thresholds on numeric columns.

    By default it grows until the leaves are pure and does not prune. The parameters are those of `C45Classifier`.
    """

    def __init__(
        self,
        *,
        pruning: Pruning = None,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        validation_fraction: float = 0.25,
        missing: MissingPolicy = "mode",
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _settings(self, training: Training) -> Settings:
        # Fractions of rows could be divided almost without end, so two branches must each get a whole row's weight.
        lightest = 1.0 if training.weights is None else float(training.weights.min())
        return Settings(min_leaf_weight=lightest * (1 - MARGIN) if self.missing == "fractional" else 0.0)


@public
class C45Classifier(QuinlanClassifier):
    """Quinlan's C4.5, release 8. Sample weights count as numbers of cases.

    Parameters
    ----------
    criterion : "gain_ratio" or "entropy"
        Choose by gain ratio among the tests with at least the mean gain, or by gain alone.
    pruning : "pessimistic", "reduced_error" or None
    confidence : float in (0, 0.5]
        For pessimistic pruning. Less prunes more.
    min_cases : float
        The weight that at least two branches of a test must get.
    subtree_raising : bool
        Whether pessimistic pruning may replace a node with its largest child's subtree.
    max_depth : int or None
        The most tests on any path.
    validation_fraction : float
        The share of the rows that reduced-error pruning holds out.
    missing : "fractional" or "mode"
        Send a row with a missing value down every branch in part, or fill missing values with the commonest category or
        the median.
    categorical_features, n_jobs, verbose
        As for `DecisionTreeClassifier`.
    random_state : int, generator or None
        Seeds the rows that reduced-error pruning holds out. None is the same as 0.
    """

    _collapses = True
    criterion: str
    min_cases: float

    def __init__(
        self,
        *,
        criterion: Literal["gain_ratio", "entropy"] = "gain_ratio",
        pruning: Pruning = "pessimistic",
        confidence: float = 0.25,
        min_cases: float = 2,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        validation_fraction: float = 0.25,
        missing: MissingPolicy = "fractional",
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _settings(self, training: Training) -> Settings:
        criterion = parameters.choice("criterion", self.criterion, "gain_ratio", "entropy")
        many_levels = max(0.3 * training.total_weight - MARGIN, 1)
        if all(len(feature.levels) >= many_levels for feature in training.schema.features):
            many_levels = math.inf
        return Settings(
            choice=Choice.C45_RATIO if criterion == "gain_ratio" else Choice.C45_GAIN,
            midpoint=Midpoint.C45_MIDPOINT,
            min_leaf_weight=parameters.number("min_cases", self.min_cases, 0.001) - MARGIN,
            n_declared_classes=training.n_declared_classes,
            many_levels=many_levels,
        )

    def _finish(self, tree: Tree, training: Training) -> Tree:
        """Lower each threshold to the largest value in the whole training set that does not exceed it."""
        columns = training.columns()
        for j in np.unique(tree.feature[np.diff(tree.level_start) == 0]):
            tests = tree.feature == j
            values = np.sort(columns[j]).astype(np.float64)
            lowered = values[np.searchsorted(values, tree.threshold[tests], "right") - 1]
            tree.threshold[tests] = widen(lowered) if training.schema.features[j].kind == "float32" else lowered
            if training.fills is not None:  # a median can lie between the old threshold and the new
                nodes = np.flatnonzero(tree.n_children)[tests]
                tree.fallback[nodes] = training.fills[j] > tree.threshold[tests]
        return tree
