"""SAMME (Zhu, Zou, Rosset and Hastie, 2009), which for two classes is AdaBoost.

Each round grows a tree on weighted rows, weighs the tree by its error, and moves weight to the rows that it missed.
A leaf *votes* for one class. A row that a tree blends divides its vote as it is divided itself, so it can be missed in
part. That is the vote that the finished model counts.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._core.base.table import Table
from cdtree._core.predict.decide import best_labels
from cdtree._core.predict.router import Router
from cdtree._core.prune.flat import sum_upwards
from cdtree._predict.predictor import Predictor
from cdtree._tree.data import ModelData
from cdtree._tree.output_rule import OutputRule
from cdtree._tree.tree import BLEND, NO_BRANCH

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

    Floats = NDArray[np.float64]

LEAST_SHARE = float(np.finfo(np.float64).eps)  # of the total weight, that a row keeps
ROUNDING = 1e-12  # an error this close to that of guessing is no better


class Round(NamedTuple):
    votes: Tree  # a node's values are each class's share of its vote
    error: float
    weight: float


class Samme:
    """The rows' weights, and the rounds so far.

    The weights always add up to what they did at first, since C4.5 takes them for numbers of cases. Class weights
    count in growing a tree, and not in its error.
    """

    def __init__(self, training: Training, learning_rate: float) -> None:
        self.rounds: list[Round] = []
        self._training, self._learning_rate, self._n_classes = training, learning_rate, len(training.classes)
        self._cells = training.encoded.tocsr() if training.is_sparse else Table(training.encoded)
        present = np.arange(self._n_classes) if training.present is None else np.flatnonzero(training.present)
        self._labels = present[training.target]
        weights = np.ones(training.n_rows) if training.weights is None else training.weights
        self._factors = None
        if training.own_weights is not None:
            self._factors, weights = weights / training.own_weights, training.own_weights
        self._total = float(weights.sum())
        self._weights = np.maximum(weights, LEAST_SHARE * self._total)

    def sample(self) -> Training:
        """What the next tree is to be grown on."""
        if self._factors is None:
            return self._training._replace(weights=self._weights)
        return self._training._replace(weights=self._weights * self._factors, own_weights=self._weights)

    def add(self, tree: Tree, costs: Floats | None) -> bool:
        """Add a round, unless the tree is no better than guessing. Return whether another may follow."""
        votes = _as_votes(tree, costs)
        missed = self._missed(votes)
        error = float((self._weights * missed).sum() / self._weights.sum())
        if not error:
            self.rounds.append(Round(votes, 0.0, 1.0))
            return False
        if error >= 1 - 1 / self._n_classes - ROUNDING:
            return False
        weight = self._learning_rate * (math.log((1 - error) / error) + math.log(self._n_classes - 1))
        self.rounds.append(Round(votes, error, weight))
        # The other rows are made lighter, which cannot overflow.
        weights = self._weights * np.exp(weight * (missed - missed.max()))
        self._weights = np.maximum(weights / weights.sum(), LEAST_SHARE) * self._total
        return True

    def _missed(self, votes: Tree) -> Floats:
        """The share of each row's vote that goes to other classes than its own."""
        against, schema, labels = votes._replace(value=1 - votes.value), self._training.schema, self._labels
        if self._training.is_sparse:  # no tree that takes a sparse table blends
            return against.value[Predictor(ModelData(schema, [against])).respond(self._cells, "apply"), labels]
        router = Router(against, schema.features)
        nodes = router.find(self._cells)
        missed = against.value.take(nodes * self._n_classes + labels)
        if router.blends:
            rows = np.flatnonzero(against.fallback[nodes] == BLEND)
            missed[rows] = router.blend(self._cells, rows, nodes[rows])[0][np.arange(len(rows)), labels[rows]]
        return missed

    def model_parts(self) -> tuple[tuple[Tree, ...], OutputRule]:
        """Trees whose values add up to the scores, and whose gains add up to the columns' importances."""
        k, total = self._n_classes, math.fsum(each.weight for each in self.rounds)
        trees = []
        for votes, _, weight in self.rounds:
            # A vote counts 1 for its class, and -1 / (k - 1) for each other. The scores are the mean, over k - 1.
            scores = (k * votes.value - 1) * (weight / total / max(k - 1, 1) ** 2)
            if k == 2:
                scores = scores[:, 1:] - scores[:, :1]
            trees.append(votes._replace(value=scores, gain=votes.gain / (votes.gain.sum() or 1) * (weight / total)))
        return tuple(trees), OutputRule("sum", (0.0,), "logistic") if k == 2 else OutputRule(
            "sum", (0.0,) * k, "softmax"
        )


def _as_votes(tree: Tree, costs: Floats | None) -> Tree:
    """A node at which rows can end votes for its answer. Any other has the mean of its leaves, for explanations."""
    votes = np.zeros(tree.value.shape)
    votes[np.arange(len(votes)), best_labels(tree.value, costs)] = 1
    sums = votes * np.where(tree.n_children, 0, tree.weight)[:, None]
    sum_upwards(tree.first_child, tree.n_children, sums)
    passed = (tree.n_children > 0) & (tree.fallback != NO_BRANCH)
    votes[passed] = sums[passed] / sums[passed].sum(axis=1, keepdims=True)
    return tree._replace(value=votes, observed=None)
