"""to_dot(), judged by what Graphviz renders."""

import pytest

import pictured
from cdtree._draw.colours import class_colours
from cdtree._explain.outline import outline
from graphviz_layout import render, squeeze, words


@pytest.mark.parametrize("name", [name for name in pictured.NAMES if name != "long"])
def test_graphviz_draws_every_node_and_branch_in_the_users_words(name):
    model = pictured.fitted(name)
    tree, groups = outline(model._data, None, 40, 8), render(model.to_dot(max_leaves=40))
    for i, item in enumerate(tree.items):
        assert words(groups[f"n{i}"]).startswith(squeeze(item.column or item.answer))
        assert squeeze(item.missing_note) in words(groups[f"n{i}"])
        if i:
            assert words(groups[f"b{i}"]) == squeeze(item.branch)
            assert {f"n{item.parent}->b{i}:w", f"b{i}->n{i}:w"} <= groups.keys()
    assert all(squeeze(text) in words(groups["tree"]) for text in [*tree.classes[:40], tree.note])


def test_names_past_graphvizs_limit_are_cut_short():
    title = words(render(pictured.fitted("long").to_dot())["n0"])
    assert title.startswith("W" * 200)
    assert "…" in title


def test_bars_show_the_shares():
    root = render(pictured.by_category("x", ["p", "q", "r", "s"], ["a", "b", "b", "b"]).to_dot())["n0"]
    widths = {}
    for cell in root.findall("{*}polygon"):
        xs = [float(point.split(",")[0]) for point in cell.get("points").split()]
        widths[cell.get("fill")] = max(xs) - min(xs)
    first, second = class_colours(2)
    assert widths[second] / widths[first] == pytest.approx(3, rel=0.1)


def test_a_very_deep_tree_is_written_whole():
    assert pictured.chain().to_dot(max_leaves=None).count(" -> n") == 19_998
