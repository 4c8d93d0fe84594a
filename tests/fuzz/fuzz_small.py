"""Random small trees and rule lists. Their search is a heuristic, so what is checked is what they promise."""

import numpy as np

import cdtree
import reference_binary as reference
from fuzz_tables import Table, assert_close, name_classes, pick


def draw_table(rng):
    return Table.draw(rng, pick(rng, 2, 10, 60, 200), pick(rng, 1, 2, 4, 9), plain=rng.random() < 0.5)


def small_tree(rng):
    table, n_classes = draw_table(rng), pick(rng, 0, 2, 2, 4)
    n_rows, n_columns = table.X.shape
    y = table.labels(rng, n_classes) if n_classes else table.signal(rng) * pick(rng, 1, 1, 1e-30, 1e30)
    directions = rng.integers(-1, 2, n_columns) * (rng.random() < 0.4 and (not n_classes or y.max() == 1))
    directions[table.unordered] = 0
    limits = {"max_leaf_nodes": pick(rng, 2, 5, 12), "max_depth": pick(rng, 2, 20), "min_samples_leaf": pick(rng, 1, 7)}
    fitted = (cdtree.SmallTreeClassifier if n_classes else cdtree.SmallTreeRegressor)(
        **limits,
        monotonic_cst=directions.tolist() if directions.any() else None,
        categorical_features=table.categorical or None,
        n_jobs=pick(rng, 1, 2),
        random_state=int(rng.integers(2**31)),
    )
    weights = pick(rng, None, rng.lognormal(0, 1, n_rows))
    fitted.fit(table.dress(table.X), name_classes(rng, y) if n_classes else y, weights)

    rows = table.new_rows(rng)
    for small in fitted, fitted.with_leaves(int(rng.choice(fitted.sizes_["n_leaves"]))):
        (tree,), features = small.model_.trees, small.model_.schema.features
        assert tree.n_leaves <= limits["max_leaf_nodes"]
        assert tree.depths().max() <= limits["max_depth"]
        assert tree.n_rows.min() >= min(limits["min_samples_leaf"], n_rows)
        assert (reference.route(tree, table.encode(table.X, features)).sum(axis=1) == tree.n_rows).all(), "counts"
        values = tree.value[reference.leaves(tree, table.encode(rows, features))]
        if n_classes:
            assert_close(small.predict_proba(table.dress(rows)), values, 0, "predict_proba")
            assert values.min() > 0
        else:
            assert_close(small.predict(table.dress(rows)), values[:, 0], 0, "predict")
        for j in np.flatnonzero(directions):
            swept = np.tile(rows[-1], (n_rows, 1))
            swept[:, j] = np.sort(table.X[:, j])
            swept = table.encode(swept[~np.isnan(swept[:, j])], features)
            rises = np.diff(tree.value[reference.leaves(tree, swept), -1])
            assert (rises * directions[j] >= 0).all(), f"column {j} breaks its constraint"


def rule_list(rng):
    table, budget = draw_table(rng), pick(rng, 1, 4, 12)
    y = name_classes(rng, table.labels(rng, pick(rng, 2, 3)))
    options = {"categorical_features": table.categorical or None, "random_state": int(rng.integers(2**31))}
    fitted = cdtree.RuleListClassifier(max_conditions=budget, **options).fit(table.dress(table.X), y)
    rules, trees, features = fitted.rules(), fitted.model_.trees, fitted.model_.schema.features
    assert sum(len(rule.conditions) for rule in rules) <= budget
    assert not rules[-1].conditions
    numbers = fitted.apply(table.dress(table.X))
    assert np.bincount(numbers, minlength=len(rules)).tolist() == [rule.support for rule in rules], "counts"

    rows = table.new_rows(rng)
    encoded = table.encode(rows, features)
    first = np.argmax([reference.route(tree, encoded)[-1] for tree in trees], axis=0)  # A match ends at the last node.
    assert (fitted.apply(table.dress(rows)) == first).all(), "apply"
    assert_close(fitted.predict_proba(table.dress(rows)), [trees[i].value[-1] for i in first], 0, "predict_proba")
