"""SAMME, slow and obvious: each round fits a tree from the raw table, and each row's vote is found by its own walk."""

import math

import numpy as np
from sklearn.base import clone


def votes(fitted, X):
    """Each class's share of each row's vote. A row that visits several children is divided by their weights."""
    (tree,), costs = fitted.model_.trees, fitted.model_.costs
    merits = tree.value if costs is None else -tree.value @ costs

    def vote(node, visited):
        first = tree.first_child[node]
        children = [child for child in range(first, first + tree.n_children[node]) if visited[child]]
        if not children:
            return np.eye(merits.shape[1])[np.argmax(merits[node] >= merits[node].max() - 1e-12)]
        if len(children) == 1:
            return vote(children[0], visited)
        return sum(vote(child, visited) * tree.weight[child] / tree.weight[node] for child in children)

    return np.array([vote(0, visited) for visited in fitted.decision_path(X).toarray()])


def boost(estimator, X, y, weights, learning_rate, seeds):
    """Each round's (tree, error, weight)."""
    classes, labels = np.unique(y, return_inverse=True)
    rounds, total = [], weights.sum()
    for seed in seeds:
        tree = clone(estimator).set_params(random_state=seed).fit(X, y, weights)
        missed = (votes(tree, X) * (labels[:, None] != np.arange(len(classes)))).sum(axis=1)
        error = np.average(missed, weights=weights)
        if error == 0:
            return [*rounds, (tree, 0.0, 1.0)]
        if error > 1 - 1 / len(classes) - 1e-12:
            break
        weight = learning_rate * math.log((len(classes) - 1) * (1 - error) / error)
        rounds.append((tree, error, weight))
        weights = weights * np.exp(weight * missed)
        weights *= total / weights.sum()
    return rounds


def probabilities(rounds, X):
    shares = sum(weight * votes(tree, X) for tree, _, weight in rounds) / sum(weight for _, _, weight in rounds)
    k = shares.shape[1]
    odds = np.exp((shares - (1 - shares) / (k - 1)) / (k - 1))
    return odds / odds.sum(axis=1, keepdims=True)
