"""plot(), judged by what matplotlib renders."""

import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from matplotlib.colors import to_hex, to_rgb

import pictured
from cdtree import CARTRegressor, DecisionTreeClassifier, ID3Classifier
from cdtree._draw.colours import class_colours
from cdtree._draw.labels import Wrapper
from cdtree._explain.outline import outline
from figures import assert_nothing_overlaps, shapes, texts
from golf import GOLF

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", pictured.NAMES)
def test_nothing_overlaps_at_fifty_leaves(name):
    assert_nothing_overlaps(pictured.fitted(name).plot())


@pytest.mark.parametrize("name", ["learn", "c45", "surrogate-regression", "id3"])
def test_nothing_overlaps_among_the_boxes_of_a_shallow_tree(name):
    ax = pictured.fitted(name).plot(max_depth=2)
    assert len(shapes(ax, "boxes")) >= 2
    assert_nothing_overlaps(ax)


@pytest.mark.parametrize("name", ["balanced", "surrogate", "long"])
def test_the_picture_follows_the_size_of_the_users_axes(name):
    figure, (ax, other) = plt.subplots(1, 2, figsize=(9, 6), layout="constrained")
    assert pictured.fitted(name).plot(ax=ax) is ax
    assert_nothing_overlaps(ax)
    small = ax.texts[0].get_fontsize()
    figure.set_size_inches(18, 12)
    assert_nothing_overlaps(ax)
    assert ax.texts[0].get_fontsize() > 1.8 * small
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]


def test_each_branch_is_labelled_level_with_its_answer():
    ax = pictured.fitted("multiway").plot()
    rows = {}
    for text in ax.texts:
        rows.setdefault(text.get_position()[1], []).append(text.get_text())
    for i in range(50):
        assert any(any(f"= town {i}" in t for t in row) and f"class {i % 7}" in row for row in rows.values())


def test_bars_show_the_shares_in_the_legends_colours():
    ax = DecisionTreeClassifier().fit([[0]] * 4, ["a", "b", "b", "b"]).plot()
    bars = shapes(ax, "bars")
    assert (bars[1, 2] - bars[1, 0]) / (bars[0, 2] - bars[0, 0]) == pytest.approx(3)
    assert [to_hex(colour) for colour in ax.collections[-1].get_facecolor()] == class_colours(2) * 2
    assert texts(ax)[-2:] == ["a", "b"]


def test_a_regression_marker_lies_in_proportion_to_the_value():
    model = CARTRegressor(pruning=None, min_samples_leaf=1, min_samples_split=2, cp=0)
    ax = model.fit([[0], [1], [2]], [-1.0, 0.0, 3.0]).plot()
    low, middle, high = shapes(ax, "bars")[-5::2, 0]
    assert (middle - low) / (high - low) == pytest.approx(0.25)


def test_footnotes_say_where_missing_values_go():
    assert texts(pictured.fitted("c45").plot(max_depth=2)).count("if missing: blend the branches") == 1
    model = pictured.fitted("surrogate")
    shown = [text.replace("\n", " ") for text in texts(model.plot(max_depth=2))]
    assert "[1]" in shown
    assert f"[1] {outline(model._data, 2, None, 6).items[0].missing_note}" in shown


def test_dollars_and_backslashes_stay_text_even_when_tex_is_on():
    with mpl.rc_context({"text.usetex": True, "svg.fonttype": "none"}):
        ax = pictured.fitted("markup").plot()
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert r">= $x^2$<" in svg.getvalue()
    assert r"\N \G \l \n" in texts(ax)


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_a_character_that_the_font_lacks_does_not_stop_the_picture(kind):
    ax = pictured.by_category("天気", ["晴", "\0"], ["是", "否"]).plot()
    ax.figure.savefig(file := io.BytesIO(), format=kind, bbox_inches="tight")
    assert "天気" in texts(ax)
    assert file.tell() > 1000


def test_a_very_deep_tree_is_shortened_and_says_so():
    ax = pictured.chain().plot()
    assert "9,951 leaves not shown" in texts(ax)
    assert texts(ax)[-1].startswith("Shortened")
    assert ax.figure.get_figwidth() < 15


def test_a_bad_limit_leaves_no_figure_behind():
    with pytest.raises(ValueError, match="max_leaves"):
        pictured.fitted("c45").plot(max_leaves=0)
    assert not plt.get_fignums()


def test_every_class_has_a_colour_of_its_own():
    assert len({to_rgb(colour) for colour in class_colours(100)}) == 100
    assert class_colours(100)[:3] == class_colours(3)


@pytest.mark.parametrize("name", pictured.NAMES)
def test_nothing_overlaps_from_the_top_down(name):
    assert_nothing_overlaps(pictured.fitted(name).plot(max_leaves=9, layout="top-down"))


def test_the_top_down_layouts_show_the_books_entropy_and_gain():
    fitted = ID3Classifier().fit(GOLF.drop(columns="play"), GOLF.play)
    figures = ["14 rows", "yes 9 (64%)", "no 5 (36%)", "impurity 0.94", "gain 0.247"]
    assert texts(fitted.plot(layout="top-down"))[:6] == ["outlook", *figures]
    dot = fitted.to_dot(layout="top-down")
    assert "rankdir=TB" in dot and all(f">{text}<" in dot for text in figures)


@pytest.mark.parametrize("call", ["plot", "to_dot"])
def test_an_unknown_layout_is_refused(call):
    with pytest.raises(ValueError, match="layout"):
        getattr(pictured.fitted("leaf"), call)(layout="radial")
    assert not plt.get_fignums()


@pytest.mark.parametrize("n_common", [1, 6])
def test_every_leaf_shows_the_rate_of_a_rare_class(n_common):
    y = ["rare"] * 3 + [f"c{i % n_common}" for i in range(397)]
    fitted = DecisionTreeClassifier().fit({"x": [0] * 200 + [1] * 200}, y)
    assert {"3 (1.5%)", "0 (0%)"} <= set(texts(fitted.plot()))
    for shown in (fitted.to_text(), str(fitted.rules()), fitted.to_dot(), fitted.to_html()):
        assert "rare 3 (1.5%)" in shown and "rare 0 (0%)" in shown


def test_long_names_that_differ_never_look_alike():
    filler = "the same words " * 30
    names = [f"{filler}{first} {filler}{second} {filler}" for first in ("cat", "dog") for second in ("red", "blue")]
    tree = outline(pictured.by_category("x", [name.strip() for name in names], list("abcd"))._data, None, None, None)
    fit, branches = Wrapper(tree), [item.branch for item in tree.items[1:]]
    shown = [fit(text, 30, 3) for text in branches]
    assert len(set(shown)) == 4
    assert shown == [fit(text, 30, 3) for text in branches]
    assert "…blue" in shown[0] and "…red" in shown[1]
