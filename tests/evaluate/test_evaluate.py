"""Reports agree with scikit-learn's metrics, and their charts show what the reports hold."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cdtree

NAMES = np.array(["_low", "$\\mid$", "high"])


def fitted_case(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(600, 3))
    signal = X[:, 0] + rng.normal(size=600)
    y = NAMES[np.digitize(signal, [0.3, 1.2][: n_classes - 1])] if n_classes else signal
    make = cdtree.CARTClassifier if n_classes else cdtree.CARTRegressor
    return make().fit(X[:400], y[:400]), X[400:], y[400:]


def rendered(draw):
    ax = draw(Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 200)])
def test_class_scores_are_scikit_learns(n_classes, weights):
    tree, X, y = fitted_case(n_classes)
    report, predicted, shares = cdtree.evaluate(tree.model_, X, y, weights), tree.predict(X), tree.predict_proba(X)
    average = {"average": "macro"} if n_classes > 2 else {"average": "binary", "pos_label": report.positive_class}
    expected = metrics.precision_recall_fscore_support(y, predicted, sample_weight=weights, zero_division=0, **average)
    assert (report.precision, report.recall, report.f1) == pytest.approx(expected[:3])
    area = metrics.roc_auc_score(y, shares if n_classes > 2 else shares[:, 1], sample_weight=weights, multi_class="ovr")
    assert report.roc_auc == pytest.approx(area)
    assert report.accuracy == pytest.approx(tree.score(X, y, weights))
    np.testing.assert_allclose(report.confusion_matrix, metrics.confusion_matrix(y, predicted, sample_weight=weights))
    assert report.baseline_class == "_low"
    assert report.baseline_accuracy == pytest.approx(np.average(y == "_low", weights=weights))


def test_the_report_prints_compactly():
    tree = cdtree.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    report = cdtree.evaluate(tree, [[0], [0], [1], [1]], pd.Series(["no", "no", "no", "yes"]), positive_class="no")
    assert (report.precision, report.recall) == pytest.approx((1, 2 / 3))
    assert str(report).splitlines() == [
        "Accuracy 75.0% on 4 rows; always guessing no gives 75.0%",
        "The positive class is no.",
        "",
        "     precision  recall     F1  ROC AUC  rows  share",
        "no      100.0%   66.7%  0.800    0.833     3  75.0%",
        "yes      50.0%  100.0%  0.667    0.833     1  25.0%",
        "",
        "                         log loss  Brier score     KS",
        "model                       9.011        0.250  0.667",
        "always the class shares     0.562        0.188  0.000",
        "The true class had a probability of 0 in 1 row. Such a row's log loss counts as 36.",
        "",
        "true \\ predicted  no  yes",
        "no                 2    1",
        "yes                0    1",
    ]


def test_classes_that_only_the_model_or_only_y_has():
    tree = cdtree.DecisionTreeClassifier().fit([[0], [1], [2]], [5, 6, 7])
    report = cdtree.evaluate(tree, [[0], [1], [1]], [5.0, 6.0, 1.0])
    assert report.classes == [5, 6, 7, 1]
    assert report.confusion_matrix[3].tolist() == [0, 1, 0, 0]
    assert report.recall == pytest.approx(2 / 3)
    assert np.isnan(report.by_class[7].roc_auc)
    one_class = cdtree.evaluate(tree, [[0]], [5])
    assert one_class.accuracy == 1
    assert np.isnan(one_class.roc_auc)
    with pytest.raises(ValueError, match="two classes"):
        one_class.plot_roc()


def test_regression_is_scored_beside_the_mean():
    tree, X, y = fitted_case(0)
    report = cdtree.evaluate(tree, X, y)
    errors = np.abs(tree.predict(X) - y)
    assert (report.r2, report.baseline_rmse) == pytest.approx((tree.score(X, y), y.std()))
    assert (report.rmse**2, report.mae, report.max_error) == pytest.approx(
        ((errors**2).mean(), errors.mean(), errors.max())
    )
    assert f"{report.r2:.3f}" in str(report)


def test_a_pipeline_can_be_scored():
    _, X, y = fitted_case(2)
    pipeline = make_pipeline(StandardScaler(), cdtree.C45Classifier()).fit(X, y)
    assert cdtree.evaluate(pipeline, X, y).accuracy == pipeline.score(X, y)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0], {}, "2 rows and y has 1"),
        (["0", "1"], {}, "another type"),
        ([0, None], {}, "missing"),
        ([0, 1], {"positive_class": 2}, "positive_class"),
    ],
)
def test_bad_input_is_explained(y, options, message):
    with pytest.raises(ValueError, match=message):
        cdtree.evaluate(cdtree.ID3Classifier().fit([[0], [1]], [0, 1]), [[0], [1]], y, **options)


def test_the_charts_show_the_report_and_keep_names_as_text():
    report = cdtree.evaluate(*fitted_case(3))
    matrix = rendered(report.plot_confusion_matrix)
    assert [int(text.get_text()) for text in matrix.texts] == report.confusion_matrix.ravel().tolist()
    assert not any(label.get_parse_math() for label in matrix.get_xticklabels() + matrix.get_yticklabels())
    roc = rendered(report.plot_roc)
    assert [metrics.auc(*line.get_data()) for line in roc.lines[:3]] == [s.roc_auc for s in report.by_class.values()]
    assert any(text.get_text().startswith("_low") for text in roc.get_legend().get_texts())
    assert len(rendered(cdtree.evaluate(*fitted_case(2)).plot_roc).lines) == 2


def test_the_pruning_chart_shows_the_path_and_marks_the_tree():
    tree, X, y = fitted_case(3)
    training, validated, chosen = rendered(tree.plot_pruning).lines
    np.testing.assert_array_equal(training.get_xdata(), tree.pruning_path_["n_splits"] + 1)
    np.testing.assert_array_equal(validated.get_ydata(), tree.pruning_path_["cv_error"])
    assert chosen.get_xdata()[0] == tree.get_n_leaves()
    assert len(rendered(cdtree.CARTClassifier(pruning=None).fit(X, y).plot_pruning).lines) == 2


def test_a_class_that_neither_occurs_nor_is_predicted_prints_no_scores():
    fitted = cdtree.DecisionTreeClassifier().fit([[0], [1], [2]], list("abc"))
    lines = repr(cdtree.evaluate(fitted, [[0], [1]], list("ab"))).splitlines()
    assert lines[5].split() == ["c", "-", "-", "-", "-", "0", "0.0%"]
    assert lines[6].split()[:3] == ["mean", "100.0%", "100.0%"]
