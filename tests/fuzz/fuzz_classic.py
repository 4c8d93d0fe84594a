"""The fuzzer's cases for ID3, C4.5, CART and ID4. Each has a slow version that grows its own tree."""

import numpy as np

import cdtree
import reference
import reference_c45
import reference_cart
import reference_id4
from fuzz_tables import Table, assert_close, filled, fills, name_classes, pick


def draw_case(rng, missing, most_rows):
    """A table and its weights; then its rows and some new ones, as a reference reads them; and those new ones raw."""
    is_long = rng.random() < 0.02  # enough for a scan in blocks
    n_rows, n_columns = (rng.integers(100, 140), 1) if is_long else (rng.integers(4, most_rows), rng.integers(1, 4))
    table = Table.draw(rng, int(n_rows), int(n_columns), plain=True)
    weights, rows = pick(rng, np.ones(n_rows), rng.choice([0.25, 1, 1.75, 3], n_rows)), table.new_rows(rng, 8)
    fill_values = fills(table, table.X, weights) if missing == "mode" else np.nan
    return table, weights, filled(table.X, fill_values), filled(rows, fill_values), rows


def fit(rng, estimator, table, y, weights):
    estimator.set_params(categorical_features=table.categorical, n_jobs=pick(rng, 1, 2, 3))
    return estimator.fit(table.dress(table.X), y, None if (weights == 1).all() else weights)


def check_routing(fitted, table, rows):
    """For options that no slow version has: the answers are those of the routing rule, on whatever tree was grown."""
    values = reference.values(fitted.model_.trees[0], table.encode(rows, fitted.model_.schema.features))
    method = fitted.predict if fitted.model_.classes_ is None else fitted.predict_proba
    assert_close(method(table.dress(rows)).reshape(values.shape), values, 1e-12, "the answers")


def c45(rng):
    options = {
        "criterion": pick(rng, "gain_ratio", "gain_ratio", "entropy"),
        "pruning": pick(rng, "pessimistic", "pessimistic", None),
        "confidence": pick(rng, 0.05, 0.25, 0.5),
        "min_cases": pick(rng, 1, 2, 2.5),
        "subtree_raising": pick(rng, True, True, False),
    }
    quinlan(rng, cdtree.C45Classifier, reference_c45.C45, options, 36)


def id3(rng):
    quinlan(rng, cdtree.ID3Classifier, reference_c45.ID3, {"pruning": pick(rng, None, None, "pessimistic")}, 24)


def quinlan(rng, make, make_slow, options, most_rows):
    missing = pick(rng, "fractional", "fractional", "mode")
    table, weights, X, slow_rows, rows = draw_case(rng, missing, most_rows)
    y, weights = table.labels(rng, pick(rng, 2, 3, 11)), weights * pick(rng, 1, 1, 8, 2.0**-900)
    options["max_depth"] = 2 if len(X) > most_rows else pick(rng, None, None, 3)
    fitted = fit(rng, make(missing=missing, **options), table, name_classes(rng, y), weights)
    n_levels = {j: 2 if table.dtypes[j].kind == "b" else int(np.nan_to_num(X[:, j]).max()) + 1 for j in table.unordered}
    slow = make_slow(X, y, weights, n_levels, y.max() + 1, **options)
    root = slow.fit()
    assert fitted.get_n_leaves() == sum(leaf.weight > 0 for leaf in root.leaves()), "the number of leaves"
    shares = np.array([sum(share * value for share, _, value in slow.ends(root, row)) for row in slow_rows])
    assert_close(fitted.predict_proba(table.dress(rows)), shares, 1e-9, "predict_proba")
    likeliest = (shares > shares.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)
    assert (fitted.predict(table.dress(rows)) == fitted.classes_[likeliest]).all(), "predict"
    if rng.random() < 0.2:
        check_routing(fit(rng, fitted.set_params(pruning="reduced_error"), table, y, weights), table, rows)


def cart(rng):
    missing, is_validated = pick(rng, "surrogate", "surrogate", "mode"), rng.random() < 0.15
    table, weights, X, slow_rows, rows = draw_case(rng, missing, 16 if is_validated else 26)
    n_classes = pick(rng, 0, 2, 2, 3, 4)
    y = table.labels(rng, n_classes) if n_classes else table.signal(rng).round(1)
    options = {
        "criterion": pick(rng, "gini", "entropy") if n_classes else "squared_error",
        "min_samples_split": pick(rng, 2, 6),
        "min_samples_leaf": pick(rng, 1, 1, 3),
        "max_depth": 2 if len(X) > 26 else pick(rng, None, None, 3),
        "cp": pick(rng, 0, 0.002, 0.02),
        "max_surrogates": pick(rng, 0, 1, 5) if missing == "surrogate" else 0,
    }
    if n_classes:
        k = y.max() + 1
        options["risk"], options["priors"] = pick(rng, "error", "brier"), pick(rng, None, None, rng.uniform(0.2, 1, k))
        options["costs"] = pick(rng, None, None, rng.integers(1, 5, (k, k)) * (1 - np.eye(k)) if k > 1 else None)
    fold_of = rng.permutation(len(y)) % 2
    folds = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(2)]
    make = cdtree.CARTClassifier if n_classes else cdtree.CARTRegressor
    fitted = make(missing=missing, category_penalty=0, pruning="cv" if is_validated else None, **options)
    fit(rng, fitted.set_params(cv=folds, se_rule=0), table, y, weights * pick(rng, 1, 1, 2.0**-900, 2.0**900))

    slow = reference_cart.CART(X, y, weights, table.unordered, **options, stops=missing == "surrogate")
    root = slow.fit(np.arange(len(y)))
    steps, margin = slow.steps(root), reference_cart.EPS * root.risk
    assert fitted.pruning_path_["n_splits"].tolist() == [len(root.splits(step + margin)) for step in steps], "the path"
    alpha = steps[-1]
    if is_validated and root.risk:
        errors = slow.cross_validate(steps, folds)[0]
        assert_close(fitted.pruning_path_["cv_error"], errors, 1e-9, "cv_error")
        alpha = steps[np.argmax(errors <= errors.min() + 1e-10)]
    assert fitted.get_n_leaves() == len(root.splits(alpha + margin)) + 1, "the number of leaves"
    values = np.array([root.end(row, alpha + margin, slow.stops).value for row in slow_rows])
    if n_classes:
        assert_close(fitted.predict_proba(table.dress(rows)), values, 1e-9, "predict_proba")
        assert fitted.predict(table.dress(rows)).tolist() == list(map(slow.label, values)), "predict"
    else:
        assert_close(fitted.predict(table.dress(rows)), values[:, 0], 1e-9, "predict")
    if rng.random() < 0.3:
        fitted.set_params(pruning=pick(rng, "cv", "reduced_error"), missing=pick(rng, "learn", "surrogate"), cv=3)
        check_routing(fit(rng, fitted.set_params(category_penalty=1), table, y, weights), table, rows)


def id4(rng):
    n_rows = int(rng.integers(20, 130))
    table = Table.draw(rng, n_rows, int(rng.integers(1, 4)), plain=True)
    y, weights = table.labels(rng, pick(rng, 2, 3)), pick(rng, np.ones(n_rows), rng.integers(1, 9, n_rows))
    options = {
        "significance": pick(rng, 0.05, 0.5),
        "margin": pick(rng, 0, 0.08),
        "window": pick(rng, None, 100),
        "max_nodes": pick(rng, 5, 100),
        "max_depth": pick(rng, None, 2),
    }
    kinds = [reference_id4.Categories if j in table.unordered else reference_id4.Numbers for j in range(len(table.X.T))]
    slow = reference_id4.ID4(kinds, **options)
    fitted = cdtree.ID4Classifier(categorical_features=table.categorical, **options)

    def plain(X):
        return [[None if np.isnan(value) else value for value in row] for row in X.tolist()]

    for row, label, weight in zip(plain(table.X), y.tolist(), weights.tolist(), strict=True):
        slow.learn(row, label, weight)
    for part in np.split(np.arange(n_rows), np.unique([*rng.integers(10, n_rows, 2), n_rows - 1])):
        fitted.partial_fit(table.dress(table.X[part]), y[part], None, None if weights.max() == 1 else weights[part])
    assert len(fitted.model_.trees[0].weight) == len(slow.root.family()), "the number of nodes"
    rows = table.new_rows(rng)
    shares = np.array([slow.shares(row) for row in plain(rows)])
    assert_close(fitted.predict_proba(table.dress(rows)), shares, 1e-9, "predict_proba")
