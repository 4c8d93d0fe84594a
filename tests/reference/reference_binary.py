"""Checks a tree of `DecisionTree*` or of a forest against every test that it could have made.

Each possible test is a row of one Boolean matrix, which says of each training row whether it goes left. So a node's
gains are a few matrix products, with no sorting, no running sums and nothing skipped.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from cdtree._tree.tree import NO_BRANCH

CLOSE = 1e-9  # of a node's impurity. cdtree's gains are tied within 1e-10 of it
ROUNDING = 1e-13  # of the sums that a gain is a difference of


def all_tests(X, categorical):
    """Each test's column, and the rows that it sends left."""
    columns, lefts = [], []
    for j, x in enumerate(X.T):
        missing_cells = np.isnan(x)
        values = np.unique(x[~missing_cells])
        if j in categorical:
            subsets = np.array(list(itertools.product([0, 1], repeat=len(values))))
            left = subsets @ (x == values[:, None]) > 0
        else:
            left = x <= values[:, None]
        lefts.append(np.vstack([left, left | missing_cells]) if missing_cells.any() else left)
        columns += [j] * len(lefts[-1])
    return np.array(columns, int), np.vstack(lefts)


def route(tree, X):
    """For each node of a tree with one test a node, which rows reach it."""
    reaches = np.ones((len(tree.weight), len(X)), bool)
    for node in np.flatnonzero(tree.n_children):
        test, child = tree.test_start[node], tree.first_child[node]
        x, otherwise = X[:, tree.feature[test]], tree.otherwise[test]
        listed = range(tree.level_start[test], tree.level_start[test + 1])
        branch = np.full(len(X), otherwise) if listed else np.where(x > tree.threshold[test], otherwise, 1 - otherwise)
        for i in listed:
            branch[x == tree.levels[i]] = tree.branches[i]
        branch[np.isnan(x) | (branch == NO_BRANCH)] = tree.fallback[node]
        reaches[child], reaches[child + 1] = reaches[node] & (branch == 0), reaches[node] & (branch == 1)
    return reaches


def leaves(tree, X):
    return (route(tree, X) & (tree.n_children == 0)[:, None]).argmax(axis=0)


def medians(y, weights):
    """For each row of weights. Where the weight divides evenly, half way between two targets."""
    order = y.argsort()
    below = weights[:, order].cumsum(axis=1)
    half = below[:, -1:] / 2
    return y[order][(below >= half * (1 - 1e-12)).argmax(1)] / 2 + y[order][(below > half * (1 + 1e-12)).argmax(1)] / 2


def loss_of(criterion, y, w, value):
    """The total loss of predicting one value for all the rows."""
    if criterion == "entropy":
        return -(w @ xlogy(y, value)).sum()
    if criterion == "poisson":
        return (w @ (xlogy(y, y) - xlogy(y, value) - y + value)).sum()
    return (w @ np.abs(y - value) ** (1 if criterion == "absolute_error" else 2)).sum()


def summarise(criterion, y, weights):
    """The value and the total impurity for each row of weights. For classes, `y` has a 0/1 column for each."""
    total = weights.sum(axis=1, keepdims=True)
    if criterion == "absolute_error":
        values = np.column_stack([medians(output, weights) for output in y.T])
        return values, (np.abs(y - values[:, None]).sum(axis=2) * weights).sum(axis=1)
    sums = weights @ y
    values = sums / np.where(total > 0, total, 1)
    if criterion == "gini":
        return values, (sums * (1 - values)).sum(axis=1)
    if criterion == "entropy":
        return values, -xlogy(sums, values).sum(axis=1)
    if criterion == "poisson":
        return values, (weights @ xlogy(y, y) - xlogy(sums, values)).sum(axis=1)
    return values, (((y - values[:, None]) ** 2).sum(axis=2) * weights).sum(axis=1)


def least_cost(tree, alpha):
    """Of any subtree: its leaves' mean impurity, and alpha for each."""
    costs = tree.impurity * (tree.weight / tree.weight[0]) + alpha
    for node in np.flatnonzero(tree.n_children)[::-1]:
        costs[node] = min(costs[node], costs[tree.first_child[node] :][:2].sum())
    return costs[0]


@dataclass
class Audit:
    """The training rows of weight above 0, and an estimator's parameters."""

    X: np.ndarray
    y: np.ndarray  # a column for each output, or for each class of each
    w: np.ndarray
    categorical: list
    n_outputs: int
    tries_subsets: bool  # otherwise only the prefixes of one ranking of the levels
    learns_missing: bool
    ties_go_first: bool
    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_features: int | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    monotonic_cst: np.ndarray | None

    def __post_init__(self):
        self.columns, self.lefts = all_tests(self.X, self.categorical)
        self.is_classes = self.criterion in ("gini", "entropy")
        self.unit = self.n_outputs * (np.log(2) if self.criterion == "entropy" else 1)  # of `Tree.impurity`
        self.min_gain = self.min_impurity_decrease * self.w.sum() * self.unit
        self.min_weight = self.min_weight_fraction_leaf * self.w.sum()
        self.draws = self.max_features is not None and self.max_features < self.X.shape[1]
        self.is_limited = self.min_samples_leaf > 1 or self.min_weight > 0 or self.criterion == "poisson"
        # One ranking holds the best subset only if nothing forbids a side, and the loss is not absolute error.
        finds_subset = self.criterion != "absolute_error" and (self.tries_subsets or not self.is_limited)
        self.is_searched = finds_subset | ~np.isin(self.columns, self.categorical)

    def span(self, size):
        """The scale of the loss that the rounding of a clipped value can add."""
        return float(np.max(size)) ** (2 if self.criterion == "squared_error" else 1)

    def check(self, tree, reaches, has_impurity):
        """`reaches` says which rows reach each node."""
        # Per node: the bounds on its prediction, its depth, and the least gain on the way to it, less and plus margin.
        states, made, forgone = {0: (-np.inf, np.inf, 0, np.inf, np.inf)}, [np.inf], [-np.inf]
        is_full = tree.n_leaves == self.max_leaf_nodes
        assert tree.n_leaves <= (self.max_leaf_nodes or np.inf)
        for node, rows in enumerate(reaches):
            low, high, depth, at_least, at_most = states[node]
            y, w = self.y[rows], self.w[rows]
            assert len(w) == tree.n_rows[node] > 0, f"rows of node {node}"
            assert abs(tree.weight[node] - w.sum()) <= ROUNDING * w.sum(), f"weight of node {node}"
            centre = y[w.argmax()] * (self.criterion in ("squared_error", "absolute_error"))
            y = y - centre
            (value,), (impurity,) = summarise(self.criterion, y, w[None])
            value += centre
            if self.monotonic_cst is not None:
                value[-1] = np.clip(value[-1], low, high)
                value[0] = 1 - value[1] if self.is_classes else value[0]
            size = 1 if self.is_classes else np.abs(self.y[rows]).max() + (low > -np.inf or high < np.inf) * abs(value)
            assert (np.abs(tree.value[node] - value) <= ROUNDING * size).all(), f"value of node {node}"
            noise = ROUNDING * (w @ np.abs(y).sum(axis=1) if self.is_classes or self.criterion == "poisson" else 0)
            margin = CLOSE * impurity + 10 * noise
            if has_impurity:
                found = tree.impurity[node] * w.sum() * self.unit
                loss = impurity if low == -high == -np.inf else loss_of(self.criterion, y, w, value - centre)
                slack = margin + (low > -np.inf or high < np.inf) * (
                    CLOSE * loss + ROUNDING * w.sum() * self.span(size)
                )
                assert abs(found - loss) <= slack, f"impurity of node {node}: {found}, not {loss}"

            if depth == self.max_depth or len(w) < self.min_samples_split or (y == y[0]).all():
                assert not tree.n_children[node], f"node {node} should be a leaf"
                continue
            child = tree.first_child[node]
            feature = tree.feature[tree.test_start[node]] if child else 0
            # The tree's own test is judged along with the others, as the last.
            lefts, columns = np.vstack([self.lefts[:, rows], reaches[child, rows]]), np.append(self.columns, feature)
            gains, allowed, surely = self.judge(lefts, columns, y, w, impurity, low - centre[-1], high - centre[-1])
            if (
                self.monotonic_cst is not None
            ):  # missing values that stand alone go right, and only here does the side matter
                surely &= (lefts & ~np.isnan(self.X[rows].T)[columns]).any(axis=1)
            gain, gains = gains[-1], np.where(surely[:-1] & self.is_searched, gains[:-1], -np.inf)
            if not child:
                best = self.least_found(gains, lefts[:-1])
                if best >= self.min_gain + margin * (self.min_gain > 0) or (best > -np.inf and not self.min_gain):
                    assert is_full, f"node {node} could gain {best}"
                    forgone.append(min(at_least, best - margin))
                continue

            assert allowed[-1] and gain >= self.min_gain - margin, f"the split of node {node} is not allowed"
            if self.splitter == "best":
                best = gains[self.columns == feature if self.draws else slice(None)].max(initial=-np.inf)
                assert gain >= best - margin, f"node {node} gains {gain}, not {best}"
            if self.criterion == "absolute_error":  # A running sum of all the weights is multiplied by a target.
                noise = np.finfo(float).eps * w.sum() * np.abs(y).max()
            if self.ties_go_first and self.splitter == "best" and not self.draws and noise < 1e-11 * impurity:
                earlier = gains[self.columns < feature].max(initial=-np.inf)
                assert earlier < max(gain, best) - 1e-11 * impurity, f"an earlier column is as good at node {node}"
            if self.learns_missing and not np.isnan(self.X[rows, feature]).any():
                assert tree.weight[child + tree.fallback[node]] >= w.sum() * (0.5 - CLOSE), (
                    f"missing values at node {node}"
                )

            made.append(min(at_most, gain + margin))
            at_least = min(at_least, gain - margin)
            bounds = [(low, high)] * 2
            if self.monotonic_cst is not None and (direction := self.monotonic_cst[feature]):
                sides = summarise(self.criterion, y, np.array([lefts[-1], ~lefts[-1]]) * w)[0][:, -1] + centre[-1]
                middle = np.clip(sides.mean(), low, high)
                bounds = [(low, middle), (middle, high)][::direction]
            states[child], states[child + 1] = ((*each, depth + 1, at_least, made[-1]) for each in bounds)
        assert min(made) >= max(forgone), "the splits were not made best first"

    def judge(self, lefts, columns, y, w, impurity, low, high):
        """Each test's gain; whether it is allowed, give or take rounding; and whether it surely is."""
        n_left = lefts.sum(axis=1)
        fits = np.minimum(n_left, len(w) - n_left) >= self.min_samples_leaf
        gains, allowed, surely = np.full(len(lefts), -np.inf), fits.copy(), fits.copy()
        left, right = lefts[fits] * w, ~lefts[fits] * w
        (a, left_impurity), (b, right_impurity) = (summarise(self.criterion, y, side) for side in (left, right))
        gains[fits] = impurity - left_impurity - right_impurity
        # How far each test is within the limits, as a share.
        slack = np.full(len(left), np.inf)
        if self.min_weight:
            slack = (np.minimum(left.sum(axis=1), right.sum(axis=1)) - self.min_weight) / w.sum()
        if self.criterion == "poisson":  # no side may predict 0, unless the node does
            slack[(y.any(axis=0) & ((a == 0) | (b == 0))).any(axis=1)] = -np.inf
        if self.monotonic_cst is not None:
            a, b, directions = a[:, -1], b[:, -1], self.monotonic_cst[columns[fits]]
            room = np.min([(b - a) * directions, np.minimum(a, b) - low, high - np.maximum(a, b)], axis=0)
            slack = np.where(directions, np.minimum(slack, room / np.abs(self.y).max()), slack)
        allowed[fits], surely[fits] = slack >= -CLOSE, slack > CLOSE
        return gains, allowed, surely

    def least_found(self, gains, lefts):
        """What the search of a node gains at the least, whatever it draws."""
        if self.splitter == "random":
            is_free = not (self.is_limited or self.min_gain or self.monotonic_cst is not None)
            return 0 if is_free and gains.max(initial=-np.inf) > -np.inf else -np.inf
        if not self.draws:
            return gains.max(initial=-np.inf)
        varying = set(self.columns[lefts.any(axis=1) & ~lefts.all(axis=1)].tolist())
        return min((gains[self.columns == j].max() for j in varying), default=-np.inf)
