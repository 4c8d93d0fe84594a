"""CART, slow and obvious. A node's rows are an array of row numbers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

EPS = 1e-10


class Rule(NamedTuple):
    column: int
    threshold: float | None = None
    below: int = 0  # the side of the values under the threshold
    levels: dict | None = None  # each level's side

    def sides(self, X):
        """0 for left, 1 for right, -1 for no direction."""
        x = X[:, self.column]
        if self.levels is not None:
            return np.array([self.levels.get(value, -1) for value in x.tolist()], int)
        return np.where(np.isnan(x), -1, np.where(x < self.threshold, self.below, 1 - self.below))


@dataclass
class Node:
    rows: np.ndarray
    weight: float
    value: np.ndarray
    risk: float
    rules: list = field(default_factory=list)
    credits: list = field(default_factory=list)
    children: list = field(default_factory=list)
    alpha: float = np.inf

    def splits(self, alpha=-np.inf):
        if not self.children or self.alpha <= alpha:
            return []
        return [self, *(split for child in self.children for split in child.splits(alpha))]

    def leaf_risk(self, alpha):
        return sum(child.leaf_risk(alpha) for child in self.children) if self.splits(alpha) else self.risk

    def end(self, row, alpha, stops=True):
        """A row that no rule directs takes the heavier child. Between equal ones it stops, or takes the first."""
        if not self.children or self.alpha <= alpha:
            return self
        side = direct(self.rules, row[None])[0]
        left, right = (child.weight for child in self.children)
        if side < 0 and abs(left - right) <= EPS * self.weight:
            return self if stops else self.children[0].end(row, alpha, stops)
        return self.children[side if side >= 0 else int(right > left)].end(row, alpha, stops)


def direct(rules, X):
    sides = np.full(len(X), -1)
    for rule in rules:
        sides = np.where(sides < 0, rule.sides(X), sides)
    return sides


def larger_side(sides, w):
    return int(w[sides == 1].sum() > w[sides == 0].sum() + EPS * w.sum())


def midpoints(x):
    values = np.unique(x[~np.isnan(x)])
    return values[:-1] / 2 + values[1:] / 2


@dataclass
class CART:
    X: np.ndarray
    y: np.ndarray
    w: np.ndarray
    categorical: list
    criterion: str
    min_samples_split: int
    min_samples_leaf: int
    max_depth: int | None
    cp: float
    max_surrogates: int
    risk: str = "squared_error"
    priors: np.ndarray | None = None
    costs: np.ndarray | None = None
    stops: bool = True  # only under `missing="surrogate"`

    def __post_init__(self):
        self.n_classes = 0 if self.criterion == "squared_error" else self.y.max() + 1
        if self.n_classes:
            shares = np.bincount(self.y, self.w) / self.w.sum()
            priors = shares if self.priors is None else self.priors / self.priors.sum()
            self.u = self.v = priors / shares
            if self.costs is None:
                self.costs = 1 - np.eye(self.n_classes)
            else:
                self.v = self.u * self.costs.sum(axis=1) / (priors @ self.costs.sum(axis=1))
        self.root_risk = self.leaf(np.arange(len(self.y))).risk

    def counts(self, rows):
        return np.bincount(self.y[rows], self.w[rows], self.n_classes)

    def label(self, value):
        costs = value @ self.costs
        return np.argmax(costs <= costs.min() + 1e-12)

    def losses(self, value, rows):
        """Each row's loss, times its weight, at a node with this value."""
        y, w = self.y[rows], self.w[rows]
        if not self.n_classes:
            return w * (y - value[0]) ** 2
        if self.risk == "brier":
            return w * self.u[y] * ((np.eye(self.n_classes)[y] - value) ** 2).sum(axis=-1)
        return w * self.u[y] * self.costs[y, self.label(value)]

    def mean(self, rows):
        first = self.y[rows[0]]  # keeps the mean of equal values exact
        return first + np.average(self.y[rows] - first, weights=self.w[rows])

    def leaf(self, rows):
        if self.n_classes:
            value = self.u * self.counts(rows) / (self.u @ self.counts(rows))
        else:
            value = np.array([self.mean(rows)])
        return Node(rows, self.w[rows].sum(), value, self.losses(value, rows).sum())

    def impurity(self, rows):
        if not self.n_classes:
            return self.w[rows] @ (self.y[rows] - self.mean(rows)) ** 2
        a = self.v * self.counts(rows)
        a = a[a > 0]
        return a @ (1 - a / a.sum()) if self.criterion == "gini" else -a @ np.log(a / a.sum())

    def candidates(self, column, rows):
        x = self.X[rows, column]
        if column not in self.categorical:
            return [Rule(column, t) for t in midpoints(x)]
        levels = np.unique(x).tolist()
        if self.n_classes > 2:
            codes = [s ^ (s >> 1) for s in range(1, 2 ** len(levels) // 2)]
            subsets = [[level for i, level in enumerate(levels) if code >> i & 1] for code in codes]
        else:
            order = sorted(levels, key=lambda level: round(self.rank(rows[x == level]), 11))
            subsets = [order[:size] for size in range(1, len(levels))]
        return [Rule(column, levels={v: int((v in s) != (levels[0] in s)) for v in levels}) for s in subsets]

    def rank(self, rows):
        return self.v[0] * self.counts(rows)[0] / (self.v @ self.counts(rows)) if self.n_classes else self.mean(rows)

    def primary(self, rows):
        found = []
        for column in range(self.X.shape[1]):
            present = rows[~np.isnan(self.X[rows, column])]
            for rule in self.candidates(column, present):
                sides = rule.sides(self.X[present])
                left, right = present[sides == 0], present[sides == 1]
                if min(len(left), len(right)) >= self.min_samples_leaf:
                    found.append((self.impurity(present) - self.impurity(left) - self.impurity(right), rule))
        best, tolerance = max((gain for gain, _ in found), default=0), EPS * self.impurity(rows)
        return next(each for each in found if each[0] >= best - tolerance) if best > tolerance else None

    def surrogates(self, primary, rows):
        """The kept rules, each with its adjusted agreement."""
        directed = rows[primary.sides(self.X[rows]) >= 0]
        X, w = self.X[directed], self.w[directed]
        wanted = primary.sides(X)
        majority, found = w[wanted == larger_side(wanted, w)].sum(), []
        for column in sorted(set(range(X.shape[1])) - {primary.column}):
            x = X[:, column]
            known = ~np.isnan(x)
            if column in self.categorical:
                usual = larger_side(wanted[known], w[known])
                leans = {v: w[x == v] @ (2 * wanted[x == v] - 1) for v in np.unique(x[known]).tolist()}
                rules = [Rule(column, levels={v: usual if abs(d) < 1e-9 else int(d > 0) for v, d in leans.items()})]
            else:
                rules = [Rule(column, t, below) for t in midpoints(self.X[rows, column]) for below in (0, 1)]
            scored = [
                (round((w[sides == wanted].sum() - majority) / (w.sum() - majority), 11), rule)
                for rule in rules
                if min(((sides := rule.sides(X)) == 0).sum(), (sides == 1).sum()) >= 2
            ]
            found.append(max(scored, key=lambda each: each[0], default=(0, None)))
        return sorted((each for each in found if each[0] > 0), key=lambda each: -each[0])[: self.max_surrogates]

    def grow(self, rows, least, depth=0):
        node = self.leaf(rows)
        if len(rows) < self.min_samples_split or depth == self.max_depth or node.risk <= least:
            return node
        if split := self.primary(rows):
            gain, primary = split
            rules = [(1, primary), *self.surrogates(primary, rows)]
            node.rules, node.credits = [rule for _, rule in rules], [gain * share for share, _ in rules]
            sides = direct(node.rules, self.X[rows])
            sides[sides < 0] = larger_side(sides, self.w[rows])
            node.children = [self.grow(rows[sides == side], least, depth + 1) for side in (0, 1)]
        return node

    def fit(self, rows):
        """The grown tree, with each split's alpha from weakest-link pruning."""
        root = self.grow(rows, self.cp * self.root_risk * len(rows) / len(self.y))
        uncut = np.finfo(float).max
        while splits := root.splits(uncut):
            links = [(node.risk - node.leaf_risk(uncut)) / len(node.splits(uncut)) for node in splits]
            for node, link in zip(splits, links, strict=True):
                if link <= min(links) + EPS * root.risk:
                    for below in node.splits(uncut):
                        below.alpha = min(links)
        return root

    def steps(self, root):
        least = self.cp * self.root_risk
        return np.array([*sorted({node.alpha for node in root.splits(least + EPS * root.risk)}, reverse=True), least])

    def cross_validate(self, steps, folds):
        between = [np.inf, *np.sqrt(steps[1:] * steps[:-1])]
        errors = np.zeros((len(steps), len(self.y)))
        for train, test in folds:
            root = self.fit(train)
            for i, alpha in enumerate(between):
                for row in test:
                    end = root.end(self.X[row], alpha * len(train) / len(self.y) + EPS * root.risk, self.stops)
                    errors[i, row] = self.losses(end.value, row)
        spread = np.sqrt(((errors - errors.mean(axis=1, keepdims=True)) ** 2).sum(axis=1))
        return errors.sum(axis=1) / self.root_risk, spread / self.root_risk
