"""The scores and charts of probabilities agree with scikit-learn and SciPy."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics

import cdtree

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
SIGNAL = X[:, 0] + RNG.normal(size=3000)
COPIES = RNG.integers(0, 4, 3000)


def fitted(model, cuts):
    y = np.digitize(SIGNAL, cuts)
    return model.fit(X[:1000], y[:1000]), y


def drawn(plot):
    ax = plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.parametrize("model", [cdtree.DecisionTreeClassifier(), cdtree.GradientBoostingClassifier(n_estimators=5)])
@pytest.mark.parametrize(("cuts", "positive"), [([0], 0), ([3], 1), ([0, 3], None)])
@pytest.mark.parametrize("weights", [None, COPIES])
def test_scores_agree_with_scikit_learn_and_scipy(model, cuts, positive, weights):
    model, y = fitted(model, cuts)
    report, shares = cdtree.evaluate(model, X, y, weights, positive_class=positive), model.predict_proba(X)
    scored = range(3) if positive is None else [positive]
    prior = np.tile(np.bincount(y, weights) / np.bincount(y, weights).sum(), (len(y), 1))
    for p, scores in [
        (shares, (report.log_loss, report.brier)),
        (prior, (report.baseline_log_loss, report.baseline_brier)),
    ]:
        brier = sum(metrics.brier_score_loss(y == k, p[:, k], sample_weight=weights) for k in scored)
        assert scores == pytest.approx((metrics.log_loss(y, p, sample_weight=weights), brier))
    y, shares = (np.repeat(each, 1 if weights is None else weights, axis=0) for each in (y, shares))
    distances = [stats.ks_2samp(shares[y == k, k], shares[y != k, k], method="asymp").statistic for k in scored]
    assert report.ks == pytest.approx(np.mean(distances))


def test_a_class_that_the_model_never_saw_has_no_probability():
    tree = cdtree.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    report = cdtree.evaluate(tree, [[0], [1], [1], [1]], ["a", "b", "c", "c"], [1, 1, 1, 0])
    assert report.n_ruled_out == 1
    assert report.log_loss == pytest.approx(metrics.log_loss(list("abc"), [[1, 0, 0], [0, 1, 0], [0, 1, 0]]))
    assert (report.brier, report.ks) == pytest.approx((2 / 3, (1 + 0.5 + 0) / 3))
    assert drawn(report.plot_calibration).lines[2].get_xydata().tolist() == [[0, pytest.approx(1 / 3)]]


def test_rows_of_one_class_cannot_be_ranked():
    report = cdtree.evaluate(cdtree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), [[0]], [0])
    assert (report.log_loss, report.brier) == (0, 0)
    assert np.isnan(report.ks)
    assert drawn(report.plot_calibration).lines[0].get_xydata().tolist() == [[0, 0]]
    with pytest.raises(ValueError, match="two classes"):
        report.plot_gains()


def test_a_small_tree_has_a_point_for_each_probability_with_wilsons_interval():
    tree, y = fitted(cdtree.DecisionTreeClassifier(max_leaf_nodes=6), [2])
    ax, shares = drawn(cdtree.evaluate(tree, X, y).plot_calibration), tree.predict_proba(X)[:, 1]
    for value, point, bar in zip(
        np.unique(shares), ax.lines[0].get_xydata(), ax.collections[0].get_segments(), strict=True
    ):
        group = y[shares == value]
        assert point == pytest.approx((value, group.mean()))
        assert bar[:, 1] == pytest.approx(stats.binomtest(group.sum(), len(group)).proportion_ci(method="wilson"))


def test_charts_treat_weights_as_copies_of_rows():
    model, y = fitted(cdtree.GradientBoostingClassifier(n_estimators=20), [2.5])
    weighted = cdtree.evaluate(model, X, y, COPIES)
    X_copied, y = np.repeat(X, COPIES, axis=0), np.repeat(y, COPIES)
    points = drawn(weighted.plot_calibration).lines[0].get_xydata()
    assert 5 < len(points) <= 10
    np.testing.assert_allclose(
        points, drawn(cdtree.evaluate(model, X_copied, y).plot_calibration).lines[0].get_xydata()
    )
    gains, shares = drawn(weighted.plot_gains).lines[0].get_data(), model.predict_proba(X_copied)[:, 1]
    for cut in np.unique(shares)[::20]:
        assert np.interp(np.mean(shares >= cut), *gains) == pytest.approx(y[shares >= cut].sum() / y.sum())


@pytest.mark.parametrize("scale", [1e-9, 39080, 1e14])
def test_no_figure_has_an_exponent(scale):
    tree, y = fitted(cdtree.DecisionTreeClassifier(max_depth=2), [2])
    regressor = cdtree.DecisionTreeRegressor(max_depth=2).fit(X, SIGNAL * scale)
    for report in cdtree.evaluate(tree, X, y, scale), cdtree.evaluate(regressor, X, SIGNAL * scale):
        assert not re.search(r"\de[-+]\d", f"{report}{report.by_leaf}")
    assert len({line.split()[3] for line in str(report.by_leaf).splitlines()[3:7]}) == 4


def test_a_rare_class_does_not_round_to_nothing():
    report = cdtree.evaluate(cdtree.DecisionTreeClassifier().fit([[0], [0]], [0, 1]), [[0], [0]], [0, 1], [99996, 4])
    assert "99.9960%" in str(report)
    assert " 0.0040%" in str(report.by_leaf)
