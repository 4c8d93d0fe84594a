"""AdaBoost over any of the single classification trees, with scikit-learn's parameters."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score

from cdtree._base import parameters
from cdtree._base.progress import progress_bar
from cdtree._base.public import public
from cdtree._base.threads import Threads
from cdtree._estimators.base import Classifier
from cdtree._estimators.cart import CARTClassifier
from cdtree._estimators.decision_tree import DecisionTreeClassifier
from cdtree._estimators.quinlan import C45Classifier, ID3Classifier
from cdtree._estimators.summed import SummedClassifier
from cdtree._fit.adaboost import Samme
from cdtree._fit.limits import MAX_TREES
from cdtree._fit.observed import class_counts, with_observed
from cdtree._fit.pruning import Risk
from cdtree._fit.seeds import random_source
from cdtree._fit.sorters import SharedSorter
from cdtree._fit.training import Training, fill_missing, read_training_set
from cdtree._model.model import as_model
from cdtree._tree.data import ModelData

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray
    from sklearn.utils import Tags

Member = DecisionTreeClassifier | CARTClassifier | C45Classifier | ID3Classifier
MAX_LEARNING_RATE = 1000


@public
class AdaBoostClassifier(SummedClassifier, Classifier):
    """A weighted vote of trees, each grown with more weight on the rows that the earlier ones got wrong (SAMME).

    Parameters
    ----------
    estimator : DecisionTreeClassifier, CARTClassifier, C45Classifier, ID3Classifier or None
        The tree to grow in each round. None is `DecisionTreeClassifier(max_depth=1)`. Its own `n_jobs`, `verbose` and
        `random_state` are not used.
    n_estimators : int
        The most rounds. Boosting ends sooner at a tree that makes no error, or is no better than guessing.
    learning_rate : float
        Multiplies each tree's weight.
    categorical_features : "from_dtype", or names, positions or a mask
        As for `DecisionTreeClassifier`. With "from_dtype", the `estimator`'s own setting holds.
    n_jobs : int or None
        Threads, which share the sort and each deep tree. The model does not depend on it.
    verbose : bool
        Show a progress bar.
    random_state : int, generator or None
        Seeds each tree's `random_state`.

    Attributes
    ----------
    estimator_ : estimator
        The unfitted tree that each round copies.
    estimators_ : list of estimators
        The fitted trees.
    estimator_weights_, estimator_errors_ : arrays of length `n_estimators`
        Each tree's weight in the vote, and the share of its rows' weight that it got wrong. A round that was not
        reached has 0 and 1.
    """

    estimator: Member | None
    n_estimators: int
    learning_rate: float
    random_state: Any
    estimator_: Member
    estimators_: list[Member]
    estimator_weights_: NDArray[np.float64]
    estimator_errors_: NDArray[np.float64]

    def __init__(
        self,
        estimator: Member | None = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.estimator is None or isinstance(self.estimator, DecisionTreeClassifier)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees. If this fails or is interrupted, the estimator stays as it was.

        `groups` is for a tree that holds rows out to prune on. Rows with one label are held out together.
        """
        n_rounds = parameters.whole("n_estimators", self.n_estimators, 1)
        if n_rounds > MAX_TREES:
            raise parameters.refuse("n_estimators", self.n_estimators, f"at most {MAX_TREES:,}")
        learning_rate = parameters.number("learning_rate", self.learning_rate, 0, MAX_LEARNING_RATE, above=True)
        n_jobs, template = parameters.job_count(self.n_jobs), self._template()
        seeds = np.frombuffer(random_source(self.random_state).bytes(4 * n_rounds), "<u4")
        training = _read_for(template, X, y, sample_weight).with_groups(groups)

        samme, sorter, members = Samme(training, learning_rate), SharedSorter(n_rounds), []
        with (
            Threads(n_jobs, training.work) as threads,
            progress_bar(bool(self.verbose), n_rounds, " trees", lambda: len(samme.rounds)) as update,
        ):
            for seed in seeds:
                members.append(member := _grow_member(template, int(seed), samme.sample(), threads, sorter))
                if not samme.add(member._data.tree, member._data.costs):
                    break
                if update:
                    update()
        if not samme.rounds:
            raise ValueError(
                "The first tree is no better than random guessing, so there is nothing to boost. Give 'estimator' a "
                "deeper tree, or X a column that tells the classes apart."
            )

        trees, rule = samme.model_parts()
        weights, errors = np.zeros(n_rounds), np.ones(n_rounds)
        _, errors[: len(trees)], weights[: len(trees)] = zip(*samme.rounds, strict=True)
        self._keep(
            {
                "model_": self._new_model(training, trees, rule=rule),
                "estimator_": template,
                "estimators_": members[: len(trees)],
                "estimator_weights_": weights,
                "estimator_errors_": errors,
            }
        )
        return self

    def _template(self) -> Member:
        given = DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator
        if not isinstance(given, Member):
            kind = given if isinstance(given, type) else type(given)
            raise ValueError(
                "The 'estimator' parameter must be None or an instance of cdtree's DecisionTreeClassifier, "
                f"CARTClassifier, C45Classifier or ID3Classifier, not {'the class' if kind is given else 'a'} "
                f"{kind.__module__.partition('.')[0]}.{kind.__name__}. To boost any other classifier, use "
                "sklearn.ensemble.AdaBoostClassifier."
            )
        template = clone(given).set_params(verbose=0)
        if not (isinstance(self.categorical_features, str) and self.categorical_features == "from_dtype"):
            template.set_params(categorical_features=self.categorical_features)
        return template

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's mean vote; for two classes, the second's less the first's.

        With K classes, that is K - 1 times `model_.decision_function`, which gives the scores that the softmax takes.
        """
        return super().decision_function(X) * (len(self.classes_) - 1)

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yields `decision_function` after each round."""
        return (scores * (len(self.classes_) - 1) for scores in self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yields the class probabilities after each round."""
        link = self._predictor.ensemble.apply_link
        return (link(scores[:, None] if scores.ndim == 1 else scores) for scores in self._staged_scores(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yields the share of rows that are predicted rightly, by weight, after each round."""
        return (accuracy_score(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))

    def _staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """The model divides each vote by the weight of all the trees, and a stage by that of the trees so far."""
        stages, totals = super().staged_decision_function(X), self.estimator_weights_.cumsum()
        return (scores * (totals[-1] / total) for scores, total in zip(stages, totals, strict=False))


def _read_for(tree: Member, X: Any, y: Any, sample_weight: Any) -> Training:
    """The training set as the tree's own `fit` would have it, but of one output only."""
    parameters.choice("missing", tree.missing, *tree._missing_policies)
    training = read_training_set(
        X,
        y,
        sample_weight,
        is_classifier=True,
        categorical_features=tree.categorical_features,
        class_factors=tree._class_factors,
        declared_levels=tree._keeps_declared_levels,
        ordered=not tree._keeps_declared_levels,
        takes_sparse=tree._takes_any_shape,
    )
    return tree._prepare(fill_missing(training) if tree.missing == "mode" else training)


def _grow_member(template: Member, seed: int, sample: Training, threads: Threads, sorter: SharedSorter) -> Member:
    member = copy.copy(template)
    member.random_state = seed
    tree, risk, attributes = member._grow(sample, threads, sorter)
    risk, tree = risk or Risk("error"), sample.in_user_units(tree)
    if member._is_adjusted(sample):
        tree = with_observed(tree, sample)
    data = ModelData(sample.schema, [tree], sample.classes, risk.costs, type(member).__name__, class_counts(sample))
    member._keep({"model_": as_model(data), "_risk": tuple(risk), **attributes})
    return member
