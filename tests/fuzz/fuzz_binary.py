"""The fuzzer's cases for `DecisionTree*` and the forests."""

import copy

import numpy as np

import cdtree
import reference_binary as reference
from fuzz_tables import Table, assert_close, filled, fills, name_classes, pick


def draw_weights(rng, n_rows, exact):
    """`exact` weights have sums without rounding, so that a median or a mode has no doubtful ties."""
    options = [np.ones(n_rows), np.ones(n_rows), rng.choice([0, 0.25, 1, 3], n_rows)]
    options += [] if exact else [rng.choice([0.1, 1.7], n_rows), 10 ** rng.uniform(-3, 3, n_rows)]
    weights = pick(rng, *options)
    weights[0] = 1
    return weights


def draw_numbers(rng, table, criterion):
    y = table.signal(rng)
    y = pick(rng, y, y.round(1), y.round(), (y * 3).round() + pick(rng, 0, 0 if criterion == "poisson" else 1e9))
    if criterion == "poisson":
        y = np.maximum(y, 0)
        y[0] += 1
    return y


def draw_options(rng, n_columns, is_long):
    def sometimes(*values, otherwise=None):
        return pick(rng, *values) if rng.random() < 0.2 else otherwise

    return {
        "criterion": pick(rng, "gini", "gini", "entropy", "squared_error", "poisson", "absolute_error"),
        "max_depth": pick(rng, 1, 2) if is_long else sometimes(1, 3, 5),
        "min_samples_split": sometimes(3, 10, otherwise=2),
        "min_samples_leaf": sometimes(2, 3, 40 if is_long else 5, otherwise=1),
        "min_weight_fraction_leaf": sometimes(0.03, 0.2, 0.5, otherwise=0.0),
        "max_features": pick(rng, None, None, int(rng.integers(1, n_columns + 1))),
        "max_leaf_nodes": sometimes(2, 4, 7),
        "min_impurity_decrease": sometimes(0.003, 0.03, otherwise=0.0),
        "monotonic_cst": sometimes(rng.integers(-1, 2, n_columns)),
    }


def balanced(labels, weights):
    """Each row's factor, which gives the classes of each output equal weight."""
    totals = [np.bincount(y, weights) for y in labels.T]
    factors = [t.sum() / np.count_nonzero(t) / np.where(t > 0, t, 1) for t in totals]
    return np.prod([each[y] for each, y in zip(factors, labels.T, strict=True)], axis=0)


def decision_tree(rng):
    fit_and_check(rng, is_forest=False)


def forest(rng):
    fit_and_check(rng, is_forest=True)


def fit_and_check(rng, is_forest):
    is_long, is_wide = pick(rng, *[(False, False)] * 4, (True, False), (False, True))
    n_rows = int(rng.integers(100, 280) if is_long else rng.integers(1, 24 if is_wide or is_forest else 40))
    n_columns = int(rng.integers(16, 20) if is_wide else rng.integers(1, 4 if is_long else 6))
    table, options = Table.draw(rng, n_rows, n_columns, may_be_sparse=True), draw_options(rng, n_columns, is_long)
    criterion, missing = options["criterion"], pick(rng, "learn", "learn", "learn", "mode")
    is_classes, n_outputs = criterion in ("gini", "entropy"), pick(rng, 1, 1, 1, 1, 2, 3)
    if is_classes:
        y = np.column_stack([table.labels(rng, pick(rng, 2, 2, 2, 3, 5, 12)) for _ in range(n_outputs)])
    else:
        y = np.column_stack([draw_numbers(rng, table, criterion) for _ in range(n_outputs)])
    if n_outputs > 1 or (is_classes and y.max() != 1):
        options["monotonic_cst"] = None
    elif options["monotonic_cst"] is not None:
        options["monotonic_cst"][table.unordered] = 0

    # Powers of two change no digit, so the reference is spared them.
    weights, alpha = draw_weights(rng, n_rows, missing == "mode"), pick(rng, 0, 0, 0, 0, 0, rng.random() / 20)
    weight_unit, y_unit = pick(rng, 1, 1, 1, 2.0**-900, 2.0**900), pick(rng, 1, 1, 1, 2.0**-900, 2.0**900)
    y_unit = 1 if is_classes or alpha or options["min_impurity_decrease"] else y_unit
    given = None if weight_unit == 1 and (weights == 1).all() else weights * weight_unit
    labels = (name_classes(rng, y) if is_classes else y * y_unit).squeeze(1 if n_outputs == 1 else ())

    more = {"missing": missing, "categorical_features": table.categorical, "n_jobs": pick(rng, 1, 2, 3)}
    more["category_penalty"] = 0
    more["random_state"] = int(rng.integers(2**31))
    if is_classes and missing == "learn" and rng.random() < 0.15:
        more["class_weight"] = "balanced_subsample" if is_forest else "balanced"
    if is_forest:
        more |= {"n_estimators": pick(rng, 1, 2, 3), "bootstrap": pick(rng, True, True, False)}
        more["max_samples"] = pick(rng, None, None, 5, 100 * n_rows) if more["bootstrap"] else None
    else:
        more["splitter"] = pick(rng, "best", "best", "best", "random")
    name = ("RandomForest" if is_forest else "DecisionTree") + ("Classifier" if is_classes else "Regressor")
    fitted = getattr(cdtree, name)(**options, **more).fit(table.dress(table.X), labels, given)

    features, rows = fitted.model_.schema.features, table.new_rows(rng)
    X, encoded_rows = table.encode(table.X, features), table.encode(rows, features)
    fill_values = fills(table, X[weights > 0], weights[weights > 0]) if missing == "mode" else np.nan
    X, encoded_rows = filled(X, fill_values), filled(encoded_rows, fill_values)
    targets = np.hstack([np.eye(output.max() + 1)[output] for output in y.T]) if is_classes else y
    tries_subsets = n_outputs > 1 or (is_classes and len(np.unique(y[weights > 0])) > 2)
    if is_classes and len(np.unique(y[weights > 0])) == 1:
        options["monotonic_cst"] = None
    samples = fitted.estimators_samples_ if more.get("bootstrap") else [None] * len(fitted.model_.trees)
    for tree, sample in zip(fitted.model_.trees, samples, strict=True):
        w, unit = (weights, weight_unit) if sample is None else (np.bincount(sample, minlength=n_rows) * 1.0, 1)
        assert not w[weights == 0].any(), "a row of weight 0 was drawn"
        if "class_weight" in more:  # a single tree counts rows, not their weights
            w = w * balanced(y, w if is_forest else w > 0)
        audit = reference.Audit(
            *(each[w > 0] for each in (X, targets, w)),
            table.unordered,
            n_outputs,
            tries_subsets,
            learns_missing=missing == "learn",
            ties_go_first=not is_forest,
            splitter=more.get("splitter", "best"),
            **options,
        )
        in_plain_units = tree._replace(weight=tree.weight / unit, value=tree.value / y_unit)
        audit.check(in_plain_units, reference.route(tree, audit.X), has_impurity=y_unit == 1)

    if alpha:
        whole, fitted = fitted, copy.copy(fitted).set_params(ccp_alpha=alpha).fit(table.dress(table.X), labels, given)
        for tree, pruned in zip(whole.model_.trees, fitted.model_.trees, strict=True):
            cost = (pruned.impurity * (pruned.weight / pruned.weight[0]) + alpha)[pruned.n_children == 0].sum()
            assert_close(cost, reference.least_cost(tree, alpha), 1e-9 * cost, "the pruned tree's cost")
    check_answers(fitted, table, rows, encoded_rows)


def check_answers(fitted, table, rows, encoded_rows):
    trees, dressed = fitted.model_.trees, table.dress(rows)
    leaves = np.column_stack([reference.leaves(tree, encoded_rows) for tree in trees])
    assert (fitted.apply(dressed).reshape(leaves.shape) == leaves).all(), "apply"
    each = np.array([tree.value[nodes] for tree, nodes in zip(trees, leaves.T, strict=True)])
    values, margin = each.mean(axis=0), 1e-14 * np.abs(each).max()
    answers = fitted.predict(dressed).reshape(len(rows), -1)
    if fitted.model_.classes_ is None:
        assert_close(answers, values, margin, "predict")
    else:
        shares, classes = fitted.predict_proba(dressed), fitted.classes_
        shares, classes = (shares, classes) if fitted.n_outputs_ > 1 else ([shares], [classes])
        assert_close(np.hstack(shares), values, margin, "predict_proba")
        for output, names, answer in zip(shares, classes, answers.T, strict=True):
            assert (answer == names[(output > output.max(axis=1, keepdims=True) - 1e-12).argmax(1)]).all(), "predict"
    if isinstance(dressed, np.ndarray | list):
        assert (np.ravel(fitted.predict_one(dressed[-1])) == answers[-1]).all(), "predict_one"
