"""Random fits of gradient boosting and AdaBoost."""

import numpy as np
from scipy.special import expit, softmax

import reference_adaboost
import reference_boosting
from cdtree import AdaBoostClassifier, DecisionTreeClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from fuzz_tables import Table, assert_close, name_classes, pick

MOST_FREE_LEVELS = 3  # with the missing values as one more, subsets of these pay no penalty


def draw_weights(rng, n_rows):
    """Never whole, since a very small table's whole weights count rows."""
    weights = pick(rng, np.ones(n_rows), rng.uniform(0.5, 2, n_rows), rng.lognormal(0, 2, n_rows))
    weights[2:] *= rng.random(n_rows - 2) >= pick(rng, 0, 0, 0.2)
    return weights * pick(rng, 0.7, 0.7, 1.1e-100, 1.1e100)


def draw_regression(rng, table):
    """The parameters, the target, and the reference's loss with its parameter."""
    name = pick(rng, "squared_error", "squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie")
    quantile, power, y = rng.uniform(0.05, 0.95), rng.uniform(1, 2), table.signal(rng)
    options, scale = {"loss": name, "quantile": quantile, "tweedie_power": power}, pick(rng, 1, 1, 1e-30, 1e30)
    if name in ("poisson", "gamma", "tweedie"):
        y = np.exp(y / 3) * ((name == "gamma") | (y > 0) | (np.arange(len(y)) == 0))
        return options, y * scale, "tweedie", {"poisson": 1, "gamma": 2}.get(name, power)
    y = (pick(rng, y, y.round(), y**5) + pick(rng, 0, 0, 1e6)) * scale
    return options, y, name if name == "squared_error" else "quantile", quantile if name == "quantile" else 0.5


def gradient_boosting(rng):
    n_rows, n_columns = pick(rng, 3, 12, 40, 90), pick(rng, 1, 2, 3, 5, 9, 26)
    table = Table.draw(rng, n_rows, n_columns, plain=rng.random() < 0.7, may_be_sparse=True)
    weights, n_classes = draw_weights(rng, n_rows), pick(rng, 0, 0, 0, 2, 2, 4)
    if n_classes:
        options, y, loss, parameter = {}, table.labels(rng, n_classes), "log_loss", None
        weights[np.unique(y, return_index=True)[1]] = weights[0]
        if not y.any():
            return
    else:
        options, y, loss, parameter = draw_regression(rng, table)
    directions = np.zeros(n_columns, int)
    if n_classes <= 2 and rng.random() < 0.3:
        directions[:] = rng.integers(-1, 2, n_columns)
        directions[table.unordered] = 0
    limits = {"min_leaf": pick(rng, 1, 1, 2, 5), "max_depth": pick(rng, 1, 3, 20), "max_leaves": pick(rng, 2, 5, 12)}
    rate, l2 = pick(rng, 0.1, 0.5, 1), pick(rng, 0, 0, 1, 10)
    fitted = (GradientBoostingClassifier if n_classes else GradientBoostingRegressor)(
        n_estimators=pick(rng, 1, 3, 5),
        learning_rate=rate,
        l2_regularization=l2,
        min_samples_leaf=limits["min_leaf"],
        max_depth=limits["max_depth"],
        max_leaf_nodes=limits["max_leaves"],
        max_features=None,
        monotonic_cst=directions.tolist() if directions.any() else None,
        categorical_features=table.categorical or None,
        n_jobs=pick(rng, 1, 1, 3),
        **options,
    ).fit(table.dress(table.X), name_classes(rng, y) if n_classes else y, weights)

    model, kept = fitted.model_, weights > 0
    features, start = model.schema.features, np.array(fitted._data.rule.offset, float)
    X, y, weights = table.encode(table.X, features)[kept], y[kept], weights[kept] / weights[kept].mean()
    # Subsets are searched in the order of their steps, which finds the best only where nothing else limits them.
    has_subsets = limits["min_leaf"] == 1 and l2 == 0
    columns = [
        j
        for j in np.flatnonzero(directions == 0)
        if j not in table.unordered or (has_subsets and len(features[j].levels) <= MOST_FREE_LEVELS)
    ]
    rivals = reference_boosting.candidates(X, columns, table.unordered)
    reference_boosting.audit(
        model.trees, start, X, y, weights, loss, parameter, rivals, directions, rate=rate, l2=l2, **limits
    )

    new = table.new_rows(rng)
    scores = reference_boosting.scores_of(model.trees, start, table.encode(new, features))
    if n_classes:
        expected = softmax(scores, axis=1) if len(start) > 1 else expit(scores * [-1, 1])
        assert_close(fitted.predict_proba(table.dress(new)), expected, 1e-12, "probabilities")
    else:
        expected = np.exp(scores[:, 0]) if loss == "tweedie" else scores[:, 0]
        assert_close(fitted.predict(table.dress(new)), expected, 1e-12 * abs(expected).max(), "predictions")
    for j in np.flatnonzero(directions):
        swept = np.tile(new[-1], (n_rows, 1))
        swept[:, j] = np.sort(table.X[:, j])
        swept = table.encode(swept[~np.isnan(swept[:, j])], features)
        if len(swept):
            rises = np.diff(reference_boosting.scores_of(model.trees, start, swept)[:, 0])
            assert (rises * directions[j] >= 0).all(), f"column {j} breaks its constraint"


def adaboost(rng):
    n_rows = pick(rng, 20, 60)
    table = Table.draw(rng, n_rows, pick(rng, 1, 3, 5), plain=True, may_be_sparse=True)
    X, y, weights = (
        table.dress(table.X),
        name_classes(rng, table.labels(rng, pick(rng, 2, 3))),
        rng.uniform(1, 3, n_rows),
    )
    tree = DecisionTreeClassifier(
        max_depth=pick(rng, 1, 2), min_samples_leaf=pick(rng, 1, 4), categorical_features=table.categorical or None
    )
    rate, n_rounds = rng.uniform(0.2, 0.9), pick(rng, 1, 4)
    fitted = AdaBoostClassifier(tree, n_estimators=n_rounds, learning_rate=rate, random_state=0).fit(X, y, weights)
    seeds = [each.random_state for each in fitted.estimators_]
    rounds = reference_adaboost.boost(tree, X, y, weights, rate, seeds)
    assert_close(fitted.estimator_errors_[: len(seeds)], [error for _, error, _ in rounds], 1e-9, "errors")
    assert_close(fitted.estimator_weights_[: len(seeds)], [weight for _, _, weight in rounds], 1e-7, "weights")
    new = table.dress(table.new_rows(rng))
    assert_close(fitted.predict_proba(new), reference_adaboost.probabilities(rounds, new), 1e-7, "probabilities")
