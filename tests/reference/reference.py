"""Slow, obvious versions of what the kernels do, and random tables to compare them on."""

import itertools

import numpy as np
import pandas as pd

from cdtree._tree.tree import BLEND, NO_BRANCH


def random_table(rng, n_rows, n_classes, *, missing_cells=True, categories=True, weights=True):
    """A float array with ties, missing values and coded categories; its target, weights and categorical positions."""
    makers = [
        lambda: rng.normal(size=n_rows),
        lambda: rng.normal(size=n_rows).round(1),
        lambda: rng.integers(0, 4, n_rows),
        lambda: 1.7e9 + rng.integers(0, 500, n_rows),
    ]
    columns = [makers[i]().astype(float) for i in rng.integers(0, len(makers), rng.integers(1, 4))]
    categorical = list(range(len(columns), len(columns) + (rng.integers(0, 3) if categories else 0)))
    columns += [rng.integers(0, rng.integers(2, 7), n_rows).astype(float) for _ in categorical]
    X = np.column_stack(columns)
    signal = ((X - X.mean(0)) / (X.std(0) + 1e-9)) @ rng.normal(size=X.shape[1]) + rng.normal(size=n_rows)
    y = signal.round(1) if n_classes == 0 else signal.argsort().argsort() * n_classes // n_rows
    if missing_cells:
        X[rng.random(X.shape) < rng.choice([0, 0.05, 0.3], X.shape[1])] = np.nan
    sample_weight = rng.choice([0.25, 1.0, 1.7, 3.0], n_rows) if weights and rng.random() < 0.5 else None
    return X, y, sample_weight, categorical


def as_frame(X, n_levels):
    """`n_levels` maps the position of each categorical column to the number of levels that it declares."""
    codes = {j: np.nan_to_num(X[:, j], nan=-1).astype(int) for j in n_levels}
    levels = {j: pd.Categorical.from_codes(codes[j], [f"v{i:03}" for i in range(n)]) for j, n in n_levels.items()}
    return pd.DataFrame({f"x{j}": levels.get(j, x) for j, x in enumerate(X.T)})


def new_rows(rng, X, n_rows=60):
    """Some training rows, and rows that mix their values anew and have more missing values."""
    mixed = np.column_stack([rng.choice(x, n_rows) for x in X.T])
    mixed[rng.random(mixed.shape) < 0.2] = np.nan
    return np.vstack([X[:n_rows], mixed])


def impurity(criterion, y, weights):
    """A total over the rows and outputs, with entropy in nats."""
    if not len(y):
        return 0.0
    if y.ndim == 2:
        return sum(impurity(criterion, output, weights) for output in y.T)
    if criterion == "absolute_error":
        return (np.abs(y - y[:, None]) @ weights).min()
    if criterion == "poisson":
        return weights[y > 0] @ (y[y > 0] * np.log(y[y > 0] / np.average(y, weights=weights)))
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    counts = np.bincount(y, weights)
    shares = counts[counts > 0] / counts.sum()
    return counts.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log(shares))


def gain(criterion, y, weights, left):
    if criterion == "poisson" and (y.any(0) & ~(y[left].any(0) & y[~left].any(0))).any():
        return -np.inf  # a side would predict 0
    sides = impurity(criterion, y[left], weights[left]) + impurity(criterion, y[~left], weights[~left])
    return impurity(criterion, y, weights) - sides


def divisions(x, is_categorical):
    """Every way to send a column's known values left or right, as masks of the left side."""
    values = np.unique(x[~np.isnan(x)])
    if not is_categorical:
        return [x <= value for value in values]
    subsets = (itertools.combinations(values, size) for size in range(1, len(values) + 1))
    return [np.isin(x, subset) for subset in itertools.chain.from_iterable(subsets)]


def best_gain(criterion, X, y, weights, categorical, min_leaf=1):
    """The most that any split gains, with the missing values on either side; None if there is no split."""
    gains = [
        gain(criterion, y, weights, left)
        for j, x in enumerate(X.T)
        for known_left in divisions(x, j in categorical)
        for left in ([known_left, known_left | np.isnan(x)] if np.isnan(x).any() else [known_left])
        if min_leaf <= left.sum() <= len(x) - min_leaf
    ]
    return max((each for each in gains if each > -np.inf), default=None)


def encode(model, X):
    encoded = model._predictor.reader.read(X)
    return np.array(encoded if isinstance(encoded, np.ndarray) else np.column_stack(encoded), float)


def branch_of(tree, node, row):
    """The routing rule, as the docstring of `Tree` gives it."""
    for test in range(tree.test_start[node], tree.test_start[node + 1]):
        value = row[tree.feature[test]]
        listed = slice(tree.level_start[test], tree.level_start[test + 1])
        branches = dict(zip(tree.levels[listed].tolist(), tree.branches[listed].tolist(), strict=True))
        if np.isnan(value):
            continue
        if not branches:
            return tree.otherwise[test] if value > tree.threshold[test] else 1 - tree.otherwise[test]
        if (branch := branches.get(value, tree.otherwise[test])) != NO_BRANCH:
            return branch
    return tree.fallback[node]


def visits(tree, row):
    """Each node that a row reaches: its number, the row's share there, and whether the row ends there."""
    pending = [(0, 1.0)]
    while pending:
        node, share = pending.pop()
        branch = branch_of(tree, node, row) if tree.n_children[node] else NO_BRANCH
        yield node, share, branch == NO_BRANCH
        children = range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])
        if branch == BLEND:
            pending += [(child, share * tree.weight[child] / tree.weight[node]) for child in children]
        elif branch != NO_BRANCH:
            pending.append((children[branch], share))


def values(tree, encoded):
    return np.array([sum(s * tree.value[node] for node, s, ends in visits(tree, row) if ends) for row in encoded])


def rows_by_node(tree, encoded):
    masks = np.zeros((len(tree.weight), len(encoded)), bool)
    for i, row in enumerate(encoded):
        masks[[node for node, _, _ in visits(tree, row)], i] = True
    return masks


def assert_same_tree(first, second, *, exact=True):
    a, b = first.model_.trees[0], second.model_.trees[0]
    for name, x, y in zip(a._fields, a, b, strict=True):
        if name == "observed":
            continue
        if exact:
            np.testing.assert_array_equal(x, y, name)
        elif name != "n_rows":
            np.testing.assert_allclose(x, y, 1e-9, 1e-9, err_msg=name)
