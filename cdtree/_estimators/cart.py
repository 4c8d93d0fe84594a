"""Breiman, Friedman, Olshen and Stone's CART: binary splits, surrogates, and cost-complexity pruning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from sklearn.model_selection import check_cv

from cdtree._base import parameters
from cdtree._base.caching import importing
from cdtree._base.public import public
from cdtree._core.base.settings import Midpoint, Missing
from cdtree._estimators.base import Fitted, HoldsRowsOut, TreeClassifier, TreeRegressor
from cdtree._fit.cart_folds import CartGrower
from cdtree._fit.held_out import deal_folds, grow_and_reduce_error
from cdtree._fit.pruning import IMPURITY, TOLERANCE, Risk, Sequence
from cdtree._fit.settings import Settings
from cdtree._fit.sorters import AFRESH, Sorter
from cdtree._fit.training import rescale

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.cart_folds import Fold
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

Pruning = Literal["cv", "reduced_error"] | None
MissingPolicy = Literal["auto", "surrogate", "learn", "mode"]
ENOUGH_MISSING = 10  # in a column, to learn where they belong


class CART(HoldsRowsOut):
    _missing_policies = get_args(MissingPolicy)
    _criteria: tuple[str, ...]
    criterion: str
    min_samples_split: float
    min_samples_leaf: float
    max_depth: int | None
    cp: float
    max_surrogates: int
    category_penalty: float
    max_free_levels: int
    pruning: str | None
    cv: Any
    se_rule: float
    validation_fraction: float
    random_state: Any
    pruning_path_: dict[str, NDArray[Any]]

    def _make_risk(self, training: Training) -> Risk:
        return IMPURITY

    def _grow(self, training: Training, threads: Threads, sorter: Sorter = AFRESH) -> Fitted:
        pruning = parameters.choice("pruning", self.pruning, None, "cv", "reduced_error")
        se_rule = parameters.number("se_rule", self.se_rule, 0)
        cp = parameters.number("cp", self.cp, 0)
        max_surrogates = parameters.whole("max_surrogates", self.max_surrogates, 0)
        has_surrogates = self.missing == "surrogate" or (
            self.missing == "auto" and training.most_missing() < min(ENOUGH_MISSING, training.n_rows / 20)
        )
        settings = Settings(
            entropy=parameters.choice("criterion", self.criterion, *self._criteria) == "entropy",
            missing=Missing.SURROGATE if has_surrogates else Missing.LEARN,
            midpoint=Midpoint.CART_MIDPOINT,
            min_leaf=parameters.row_count("min_samples_leaf", self.min_samples_leaf, 1, training.n_rows),
            min_split=parameters.row_count("min_samples_split", self.min_samples_split, 2, training.n_rows),
            max_depth=parameters.depth_limit(self.max_depth),
            needs_gain=True,
            category_penalty=parameters.number("category_penalty", self.category_penalty, 0),
            max_free_levels=parameters.whole("max_free_levels", self.max_free_levels, 0),
            max_surrogates=max_surrogates if has_surrogates else 0,
        )
        risk = self._make_risk(training)
        grower = CartGrower(training, settings, risk.among(training.present), cp)
        folds = self._folds(training) if pruning == "cv" else []
        columns = sorter.sort(training, threads, settings)
        path: dict[str, NDArray[Any]] = {}

        def cut(sequence: Sequence, share: float = 1) -> Tree:
            alphas = sequence.steps(share * grower.least_alpha)
            path.update(sequence.table(alphas) | path)
            if not folds:
                return sequence.at(alphas[-1])
            best = np.argmax(path["cv_error"] <= path["cv_error"].min() + TOLERANCE)
            limit = path["cv_error"][best] + se_rule * path["cv_std"][best] + TOLERANCE
            return sequence.at(alphas[np.argmax(path["cv_error"] <= limit)])

        def grow_and_cut(rows: SortedColumns) -> Tree:
            tree = grower.grow(rows, threads, verbose=bool(self.verbose))
            return cut(Sequence(tree, grower.risk), rows.n_rows / training.n_rows)

        if pruning == "reduced_error":
            tree = grow_and_reduce_error(self, training, columns, grow_and_cut, grower.risk)
        elif pruning == "cv":
            sequence, errors = grower.cross_validate(columns, folds, threads, bool(self.verbose))
            path.update(errors)
            tree = cut(sequence)
        else:
            tree = grow_and_cut(columns)
        return Fitted(tree, risk, {"pruning_path_": path})

    def plot_pruning(self, ax: Axes | None = None) -> Axes:
        """Draw `pruning_path_`: each subtree's training and cross-validated risk, and where this tree stands."""
        with importing:
            from cdtree._draw.charts import plot_pruning

        n_leaves = self.get_n_leaves()
        return plot_pruning(self.pruning_path_, n_leaves, ax)

    def _folds(self, training: Training) -> list[Fold]:
        n_rows = training.n_rows
        if self.cv is None or np.isscalar(self.cv):
            held_out = deal_folds(training, parameters.whole("cv", self.cv, 2), self.random_state)
            return [(rows, rows) for rows in held_out]

        # A list of splits counts the user's rows, those of weight 0 included.
        numbers = np.arange(n_rows)
        if training.kept is not None and not hasattr(self.cv, "split"):
            numbers = np.where(training.kept, np.cumsum(training.kept) - 1, -1)
        try:
            splits = check_cv(self.cv).split(np.empty((n_rows, 0)), training.target, training.groups)
            folds = [(np.setdiff1d(np.arange(n_rows), numbers[train]), numbers[test]) for train, test in splits]
        except (ValueError, TypeError, IndexError) as error:
            raise ValueError(f"The 'cv' parameter does not give splits of the rows: {error}") from error
        if not folds or any(len(left_out) == n_rows for left_out, _ in folds):
            raise ValueError("The 'cv' parameter must give at least one split, and each must have rows to train on.")
        return [(left_out, scored[scored >= 0]) for left_out, scored in folds]


@public
class CARTClassifier(CART, TreeClassifier):
    """A CART classification tree, pruned by cross-validation. The defaults are meant to need no tuning.

    Parameters
    ----------
    criterion : "gini" or "entropy"
    min_samples_split, min_samples_leaf, max_depth
        As for `DecisionTreeClassifier`. They count rows, not weight.
    cp : float
        The least that a split must lower the risk, with the help of the splits below it, as a share of the root's.
    max_surrogates : int
        The most stand-in tests that a node keeps for rows that lack its column.
    category_penalty : float
        Scales the charge against a category test for the number of subsets searched. 0 is plain CART.
    max_free_levels : int
        A column with no more categories than this is not charged.
    pruning : "cv", "reduced_error" or None
        With None, the tree is pruned by `cp` alone.
    cv : int, splitter or list of (train, test) indices
        The folds. A number deals the rows at random, class by class; or the `groups` of `fit`, each as a whole.
    se_rule : float
        Take the smallest tree within this many standard errors of the least cross-validated error.
    validation_fraction : float
        The share of the rows that reduced-error pruning holds out.
    risk : "auto", "error", "brier" or "mixed"
        What pruning minimises: the cost of wrong answers, the squared error of the probabilities, or the first plus a
        tenth of the second. "auto" is "brier" if one class has three quarters of the weight, since few splits then
        change an answer. Otherwise it is "error" under `costs`, and "mixed" without them.
    priors : dict, sequence in the order of `classes_`, or None
        The classes' shares where the tree will be used, if not those of the training set.
    costs : square matrix or None
        `costs[k][j]` is the cost of answering class j when k is true. `predict` gives the cheapest answer.
    missing : "auto", "surrogate", "learn" or "mode"
        "auto" is "learn" if some column lacks ten values, or a twentieth of them, so that a value's being missing can
        decide the answer. Otherwise there is little to learn from, and it is "surrogate".
    categorical_features, n_jobs, verbose
        As for `DecisionTreeClassifier`.
    random_state : int, generator or None
        Seeds the folds, or the held-out rows. None is the same as 0.

    Attributes
    ----------
    pruning_path_ : dict of arrays
        The weakest-link sequence, from the root alone to the largest tree: `cp`, `n_splits` and `rel_error`, and
        after cross-validation `cv_error` and `cv_std`.
    """

    _criteria = ("gini", "entropy")
    risk: str
    priors: Any
    costs: Any

    def __init__(
        self,
        *,
        criterion: Literal["gini", "entropy"] = "gini",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_depth: int | None = None,
        cp: float = 0.0,
        max_surrogates: int = 5,
        category_penalty: float = 2.0,
        max_free_levels: int = 4,
        pruning: Pruning = "cv",
        cv: Any = 10,
        se_rule: float = 0.0,
        validation_fraction: float = 0.25,
        risk: Literal["auto", "error", "brier", "mixed"] = "auto",
        priors: Any = None,
        costs: Any = None,
        missing: MissingPolicy = "auto",
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _make_risk(self, training: Training) -> Risk:
        assert training.classes is not None
        classes = training.classes.tolist()
        kind = parameters.choice("risk", self.risk, "auto", "error", "brier", "mixed")
        present = np.ones(len(classes), bool) if training.present is None else training.present
        shares = np.bincount(training.target, training.weights) / training.total_weight
        scale = costs = None
        if self.priors is not None:
            given = [self.priors.get(c) for c in classes] if isinstance(self.priors, Mapping) else self.priors
            expected = f"a positive number for each of the classes {classes}"
            if isinstance(self.priors, Mapping) and None in given:
                raise parameters.refuse("priors", self.priors, expected)
            priors = parameters.array("priors", given, (len(classes),), expected)
            if not priors.all():
                raise parameters.refuse("priors", self.priors, expected)
            scale = np.ones(len(classes))
            scale[present] = priors[present] / priors[present].sum() / shares
        if self.costs is not None:
            expected = f"a matrix over the classes {classes}, with 0 on its diagonal and a positive cost in each row"
            costs = parameters.array("costs", self.costs, (len(classes), len(classes)), expected)
            if costs.diagonal().any() or not costs.any(axis=1).all():
                raise parameters.refuse("costs", self.costs, expected)
            costs = rescale(costs)[0]
        if kind == "auto":
            shares = shares if scale is None else shares * scale[present]
            kind = "brier" if shares.max() >= 0.75 - TOLERANCE else "mixed" if costs is None else "error"
        return Risk(kind, scale, costs)


@public
class CARTRegressor(CART, TreeRegressor):
    """A CART regression tree, pruned by cross-validation. The defaults are meant to need no tuning.

    `criterion` is "squared_error". The other parameters are those of `CARTClassifier`.
    """

    _criteria = ("squared_error",)

    def __init__(
        self,
        *,
        criterion: Literal["squared_error"] = "squared_error",
        min_samples_split: float = 2,
        min_samples_leaf: float = 7,
        max_depth: int | None = None,
        cp: float = 0.0,
        max_surrogates: int = 5,
        category_penalty: float = 2.0,
        max_free_levels: int = 4,
        pruning: Pruning = "cv",
        cv: Any = 10,
        se_rule: float = 0.0,
        validation_fraction: float = 0.25,
        missing: MissingPolicy = "auto",
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())
