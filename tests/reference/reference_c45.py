"""C4.5 and ID3, slow and obvious. A node's rows are a weight for every training row, most of them 0."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

EPS = 1e-6


class Test(NamedTuple):
    column: int
    threshold: float | None  # None for a branch per level
    gain: float
    ratio: float


@dataclass
class Node:
    counts: np.ndarray
    test: Test | None = None
    children: list = field(default_factory=list)

    @property
    def weight(self):
        return self.counts.sum()

    @property
    def errors(self):
        return self.weight - self.counts.max()

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


def information(weights):
    weights = np.asarray(weights)
    weights = weights[weights > 0]
    return -weights @ np.log2(weights / weights.sum())


def added_errors(n, e, confidence):
    z, g = NormalDist().inv_cdf(1 - confidence), e + 0.5
    if e < 1:
        at_zero = n * (1 - confidence ** (1 / n))
        return at_zero + e * (added_errors(n, 1, confidence) - at_zero)
    if g >= n:
        return max(n - e, 0)
    return n * (g + z * z / 2 + z * np.sqrt(g * (1 - g / n) + z * z / 4)) / (n + z * z) - e


@dataclass
class C45:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    n_levels: dict  # declared, by column
    n_classes: int  # declared
    criterion: str = "gain_ratio"
    pruning: str | None = "pessimistic"
    confidence: float = 0.25
    min_cases: float = 2
    subtree_raising: bool = True
    max_depth: int | None = None

    def fit(self):
        self.weights = self.weights / min(self.weights.mean(), 1)
        root = self.grow(self.weights, 0)
        self.collapse(root)
        return self.prune(root, self.weights) if self.pruning else root

    def counts(self, w):
        return np.bincount(self.y, w, self.n_classes)

    def branches(self, column, threshold, x):
        return [x == i for i in range(self.n_levels[column])] if threshold is None else [x <= threshold, x > threshold]

    def score(self, column, threshold, w):
        """The gain, the split information and the known weight of each branch."""
        table = np.array([self.counts(w * mask) for mask in self.branches(column, threshold, self.X[:, column])])
        sizes = table.sum(axis=1)
        gain = information(table.sum(axis=0)) - sum(map(information, table))
        return gain / w.sum(), information([*sizes, w[np.isnan(self.X[:, column])].sum()]) / w.sum(), sizes

    def midpoints(self, column, w):
        x = self.X[:, column]
        values = np.unique(x[(w > 0) & ~np.isnan(x)])
        return (values[:-1] + values[1:]) / 2

    def candidate(self, column, w):
        if column in self.n_levels:
            gain, split, sizes = self.score(column, None, w)
            return Test(column, None, gain, gain / split) if (sizes > self.min_cases - EPS).sum() >= 2 else None
        x = self.X[:, column]
        least = max(self.min_cases, min(25, 0.1 * w[~np.isnan(x)].sum() / self.n_classes))
        cuts = [(h, *self.score(column, h, w)) for h in self.midpoints(column, w)]
        cuts = [cut for cut in cuts if cut[3].min() > least - EPS]
        if not cuts:
            return None
        best = max(cut[1] for cut in cuts)
        midpoint, gain, split, _ = next(cut for cut in cuts if cut[1] > best - EPS)
        gain -= np.log2(len(cuts)) / w.sum()
        return Test(column, x[x <= midpoint].max(), gain, gain / split) if gain > EPS else None

    def choose(self, node, w):
        if 2 * self.min_cases > node.weight + EPS or node.errors < EPS:
            return None
        many = {j for j, n in self.n_levels.items() if n > 0.3 * self.weights.sum() - EPS}
        tests = [test for j in range(self.X.shape[1]) if (test := self.candidate(j, w))]
        if tests and self.criterion == "entropy":
            return next(test for test in tests if test.gain > max(each.gain for each in tests) - EPS)
        gains = [test.gain for test in tests if test.column not in many or len(many) == self.X.shape[1]]
        if not gains:
            return None
        tests = [test for test in tests if test.gain >= np.mean(gains) - 0.001]
        scores = np.array([test.ratio for test in tests])
        return tests[np.argmax(scores > scores.max() - EPS)]

    def divide(self, test, w):
        x = self.X[:, test.column]
        known = [w * mask for mask in self.branches(test.column, test.threshold, x)]
        total = np.sum(known)
        return [part + w * np.isnan(x) * (part.sum() / total if total else 1 / len(known)) for part in known]

    def grow(self, w, depth):
        node = Node(self.counts(w))
        if depth != self.max_depth and (test := self.choose(node, w)):
            node.test, node.children = test, [self.grow(part, depth + 1) for part in self.divide(test, w)]
        return node

    def collapse(self, node):
        if sum(leaf.errors for leaf in node.leaves()) >= node.errors - 0.001:
            node.test, node.children = None, []
        for child in node.children:
            self.collapse(child)

    def estimate(self, node):
        leaves = [leaf for leaf in node.leaves() if leaf.weight > 0]
        return sum(leaf.errors + added_errors(leaf.weight, leaf.errors, self.confidence) for leaf in leaves)

    def refill(self, node, w):
        """A copy of a subtree that holds these rows."""
        parts = self.divide(node.test, w) if node.test else []
        return Node(self.counts(w), node.test, list(map(self.refill, node.children, parts)))

    def prune(self, node, w):
        if not node.test:
            return node
        node.children = list(map(self.prune, node.children, self.divide(node.test, w)))
        heaviest = max(child.weight for child in node.children)
        raised = self.refill([child for child in node.children if child.weight > heaviest - EPS][-1], w)
        as_tree, as_leaf = self.estimate(node), self.estimate(Node(node.counts))
        as_raised = self.estimate(raised) if self.subtree_raising else np.inf
        if min(as_tree, as_raised) + 0.1 > as_leaf - EPS:
            return Node(node.counts)
        return self.prune(raised, w) if as_tree + 0.1 > as_raised - EPS else node

    def ends(self, node, row, share=1.0):
        """Where a row's parts end: each one's share, its leaf and its probabilities."""
        if not node.test:
            return [(share, node, node.counts / node.weight)]
        x = row[node.test.column]
        if np.isnan(x):
            filled = [child for child in node.children if child.weight > 0]
            return [end for child in filled for end in self.ends(child, row, share * child.weight / node.weight)]
        child = node.children[np.argmax(self.branches(node.test.column, node.test.threshold, x))]
        return self.ends(child, row, share) if child.weight > 0 else [(share, child, node.counts / node.weight)]


class ID3(C45):
    def collapse(self, node):
        pass

    def choose(self, node, w):
        if np.count_nonzero(node.counts) < 2:
            return None
        tests = []
        for j in range(self.X.shape[1]):
            for threshold in [None] if j in self.n_levels else self.midpoints(j, w):
                gain, _, sizes = self.score(j, threshold, w)
                if (sizes >= self.weights.min() * (1 - EPS)).sum() >= 2:
                    tests.append(Test(j, threshold, gain, gain))
        best = max((test.gain for test in tests), default=0)
        return next((test for test in tests if test.gain >= best - 1e-10 * information(node.counts) / w.sum()), None)
