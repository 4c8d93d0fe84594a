"""Gradient boosting, slow and obvious: replays a model's trees, and judges each choice by exact gradients.

The kernels round each row's gradient and hessian, so every figure here is a range that allows for that rounding.
"""

import numpy as np
from scipy.special import expit, softmax

import reference

ROUNDING = 1 / 150  # of the mean size: half of the coarsest unit. Rounding at random errs by twice that


def derivatives(loss, parameter, y, scores, k):
    """The negated gradient and the hessian of score k. `parameter` is the quantile or Tweedie's power."""
    score = scores[:, k]
    if loss == "squared_error":
        return y - score, np.ones(len(y))
    if loss == "quantile":
        return parameter * (y > score) + (parameter - 1) * (y < score), np.ones(len(y))
    if loss == "tweedie":
        first, second = y * np.exp((1 - parameter) * score), np.exp((2 - parameter) * score)
        damping = 2 if parameter == 1 else 1  # Poisson's steps are halved
        return first - second, damping * ((parameter - 1) * first + (2 - parameter) * second)
    if scores.shape[1] == 1:
        return y * expit(-score) - (1 - y) * expit(score), expit(score) * expit(-score)
    p = softmax(scores, axis=1)[:, k]
    return (y == k) - p, p * (1 - p) * scores.shape[1] / (scores.shape[1] - 1)


def quantiles(values, weights, share):
    """The lowest and highest value that minimise the pinball loss, or nearly."""
    shares = np.clip([share - 1e-3, share + 1e-3], 0, 1)
    return np.quantile(values, shares, method="inverted_cdf", weights=weights)


class Sums:
    """Ranges for sets of rows, which are masks along the last axis."""

    def __init__(self, gradients, hessians, gradient_errors, hessian_errors, l2):
        self.rows, self.l2 = np.column_stack([gradients, hessians, gradient_errors, hessian_errors]), l2

    def _ranges(self, rows):
        gradient, hessian, gradient_error, hessian_error = (rows @ self.rows).T
        weights = np.maximum([hessian - hessian_error, hessian + hessian_error], 1e-30) + self.l2
        return gradient, gradient_error, weights

    def step(self, rows):
        gradient, error, weights = self._ranges(rows)
        return np.array([min((gradient - error) / weights), max((gradient + error) / weights)])

    def score(self, rows):
        gradient, error, (least, most) = self._ranges(rows)
        return np.array([np.maximum(abs(gradient) - error, 0) ** 2 / most, (abs(gradient) + error) ** 2 / least])

    def gain(self, rows, left):
        low, high = self.score(rows & left) + self.score(rows & ~left)
        least, most = self.score(rows)
        return low - most, high - least


def candidates(X, columns, unordered):
    """The left side of every split of those columns, with the missing values on either side."""
    sides = [np.zeros(len(X), bool)]
    for j in columns:
        for left in reference.divisions(X[:, j], j in unordered):
            sides += [left, left | np.isnan(X[:, j])]
    return np.array(sides)


def audit_growth(tree, masks, sums, rivals, has_hessian, directions, *, min_leaf, max_depth, max_leaves):
    """Each split is nearly the best of any leaf. Returns the range of each node's Newton step, within its bounds."""
    depths, bounds, leaves, best, steps = tree.depths(), {0: (-np.inf, np.inf)}, [0], {}, {}

    def look_at(node):
        rows, n_left = masks[node], (rivals & masks[node]).sum(axis=1)
        allowed = rivals[(n_left >= min_leaf) & (rows.sum() - n_left >= min_leaf)]
        counted = rows & has_hessian  # Each side needs a row whose hessian is not rounded to 0.
        allowed = allowed[(allowed & counted).any(axis=1) & (~allowed & counted).any(axis=1)]
        is_free = depths[node] < max_depth and np.isinf(bounds[node]).all()
        best[node] = sums.gain(rows, allowed)[0].max(initial=0) if is_free else 0
        steps[node] = np.clip(sums.step(rows), *bounds[node])

    look_at(0)
    slack = 1e-9 * sums.score(np.eye(masks.shape[1]))[0].sum()
    while pending := [node for node in leaves if tree.n_children[node]]:
        node = max(pending, key=lambda node: tree.gain[tree.test_start[node]])
        left, right = tree.first_child[node] + np.arange(2)
        gain = sums.gain(masks[node], masks[left])[1]
        assert gain >= max(best[leaf] for leaf in leaves) - slack, f"node {node} is not the best split"
        assert min(masks[left].sum(), masks[right].sum()) >= min_leaf, f"node {node} has a small child"
        assert depths[node] < max_depth, f"node {node} is too deep"
        lowest, highest = bounds[left] = bounds[right] = bounds[node]
        if direction := directions[tree.feature[tree.test_start[node]]]:
            middle = sum(np.clip(sums.step(masks[child]), lowest, highest) for child in (left, right)) / 2
            bounds[left], bounds[right] = [(lowest, middle), (middle, highest)][::direction]
            bounds[left], bounds[right] = (np.broadcast_arrays(*bounds[child]) for child in (left, right))
        leaves = [leaf for leaf in leaves if leaf != node] + [left, right]
        look_at(left), look_at(right)
    assert len(leaves) <= max_leaves, "too many nodes"
    assert len(leaves) == max_leaves or max(best[leaf] for leaf in leaves) <= slack, "a node was left unsplit"
    return steps


def audit(trees, start, X, y, weights, loss, parameter, rivals, directions, *, rate, l2, **limits):
    """`X` is encoded, and the weights have a mean of 1."""
    scores = np.tile(start, (len(y), 1))
    may_vanish = loss == "tweedie" and l2 > 0  # Hessians then round at random, as weighted rows' do, and may give 0.
    rounding, spread = ROUNDING * (2 if np.ptp(weights) > 0 or may_vanish else 1), np.ptp(y)
    unit = np.exp(start[0] * (2 - parameter)) if loss == "tweedie" else 1  # L2 is for targets with a mean of 1
    longest = np.inf if loss in ("squared_error", "quantile") else 1
    for i, tree in enumerate(trees):
        if (k := i % len(start)) == 0:
            before = scores.copy()
        gradients, hessians = np.array(derivatives(loss, parameter, y, before, k)) * weights / unit
        residuals, noise = y - before[:, k], 1e-13 * (abs(y).max() + spread)
        doubt = {
            "squared_error": noise,
            "quantile": abs(residuals) <= noise + spread / 2**15,  # so near, a row may count as fitted
            "tweedie": 2e-4 * (abs(gradients) + hessians) / weights,
        }.get(loss, 5e-5) * weights
        errors = rounding * (abs(gradients) + doubt).mean() + doubt
        floor = np.where(hessians < 2 * rounding * hessians.mean(), 3, 1)  # a hessian is at least one unit
        sums = Sums(gradients, hessians, errors, floor * rounding * hessians.mean() + 1e-4 * weights, l2)
        masks = reference.rows_by_node(tree, X)
        assert (masks.sum(axis=1) == tree.n_rows).all(), "a node has the wrong number of rows"
        has_hessian = (hessians >= rounding * hessians.mean()) | (not may_vanish)
        steps = audit_growth(tree, masks, sums, rivals, has_hessian, directions, **limits)
        for leaf in np.flatnonzero(tree.n_children == 0):
            rows, step, value = masks[leaf], steps[leaf], tree.value[leaf, 0]
            scores[rows, k] += value
            if loss == "quantile":
                if np.any(directions):
                    continue
                step = quantiles(residuals[rows], weights[rows], parameter)
                step += np.array([-1, 1]) * (abs(step) / 16 + 2e-6 * spread + noise)
            low, high = np.clip(rate * step, -longest, longest)
            assert low - 1e-12 * spread <= value <= high + 1e-12 * spread, (
                f"node {leaf}: {value} is not {low} to {high}"
            )


def scores_of(trees, start, X):
    scores = np.tile(start, (len(X), 1))
    for i, tree in enumerate(trees):
        scores[:, i % len(start)] += reference.values(tree, X)[:, 0]
    return scores
