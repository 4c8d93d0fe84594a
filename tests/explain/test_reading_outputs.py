"""Reading, drawing and scoring a tree with several outputs."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cdtree
import figures
import graphviz_layout
import zoo

X = [{"x": 0}, {"x": 0}, {"x": 1}, {"x": 1}]


@pytest.fixture
def classifier():
    return zoo.with_two_outputs(cdtree.DecisionTreeClassifier().fit(X, ["a,b", "a,b", "c", "c"]).model_)


@pytest.fixture
def regressor():
    return cdtree.DecisionTreeRegressor().fit(X, np.outer([1, 2, 4, 4], [1, -1000]))


def test_text_and_rules_give_each_outputs_answer(classifier, regressor):
    assert classifier.to_text() == "x <= 0.5 or missing: ['a,b', True] (n=2)\nx > 0.5: [c, False] (n=2)"
    assert repr(regressor.rules()[0]) == "IF x <= 0.5 THEN [1.5, -1500] (support 2)"
    assert [rule.prediction for rule in classifier.rules()] == [["a,b", True], ["c", False]]


def test_plain_data_has_a_list_for_each_output(classifier, regressor):
    data = json.loads(json.dumps(classifier.to_dict()))
    assert data["classes"] == [["a,b", "c"], [False, True]]
    assert data["nodes"][2]["prediction"] == ["c", False]
    assert data["nodes"][2]["probabilities"] == [[0, 1], [1, 0]]
    assert regressor.to_dict()["nodes"][1]["prediction"] == [1.5, -1500]


def test_an_explanation_has_a_sum_for_each_output(classifier):
    assert str(classifier.explain([1])).splitlines() == [
        "Prediction: [c, False]",
        "Path:",
        "  x > 0.5 (it is 1)",
        "Contributions to the probability of c in output 0:",
        *(lines := ["   0.500  baseline", "  +0.500  x", "   1.000  total"]),
        "Contributions to the probability of False in output 1:",
        *lines,
    ]


@pytest.mark.parametrize("name", ["c45", "surrogate-regression"])
def test_contributions_add_up_to_every_outputs_numbers(name):
    fitted, rows = zoo.case(name)
    model = zoo.with_two_outputs(fitted.model_)
    expected = model.predict(rows) if model.classes_ is None else np.hstack(model.predict_proba(rows))
    for row, numbers in zip(rows[::40], expected[::40], strict=True):
        explanation = model.explain(row)
        np.testing.assert_allclose(explanation.baseline + sum(explanation.contributions.values()), numbers, atol=1e-9)


def test_pictures_show_the_answers_without_bars(classifier, regressor):
    for model, answer in ((classifier, "[c, False]"), (regressor, "[4, -4000]")):
        ax = model.plot()
        assert answer in figures.texts(ax)
        figures.assert_nothing_overlaps(ax)
        plt.close(ax.figure)
        assert answer in model.to_html()
        assert 'class="bar"' not in model.to_html()


def test_graphviz_draws_the_answers(classifier):
    assert graphviz_layout.words(graphviz_layout.render(classifier.to_dot())["n2"]) == "[c,False]2rows"


def test_evaluate_gives_a_report_for_each_output(classifier, regressor):
    reports = cdtree.evaluate(classifier, X, [["a,b", True], ["c", True], ["c", False], ["c", False]])
    assert [(report.accuracy, report.positive_class) for report in reports] == [(0.75, "a,b"), (1, True)]
    reports = cdtree.evaluate(regressor, X, np.add(regressor.predict(X), [1, 3]))
    assert [report.mae for report in reports] == [1, 3]
    with pytest.raises(ValueError, match="2 outputs, so y needs as many columns"):
        cdtree.evaluate(regressor, X, [1, 2, 3, 4])


def test_a_data_frame_of_targets_can_be_fitted_and_scored():
    y = pd.DataFrame({"word": ["a", "a", "b", "b"], "number": [7, 7, 7, 8]})
    fitted = cdtree.DecisionTreeClassifier().fit(X, y)
    assert "[b, 7]" in fitted.to_text()
    assert [report.accuracy for report in cdtree.evaluate(fitted, X, y)] == [1, 0.75]


def test_sql_and_c_are_refused_with_another_way(regressor):
    for export in (regressor.to_c, lambda: regressor.to_sql("t")):
        with pytest.raises(ValueError, match="limited to one output.*to_onnx"):
            export()
