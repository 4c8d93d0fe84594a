"""to_html(), judged by what Chromium shows."""

import shutil

import numpy as np
import pytest

import pictured
from browser import chromium
from cdtree import DecisionTreeRegressor
from cdtree._explain.outline import outline

ROWS = "[...document.querySelectorAll('.row:not(.titles)')]"
N_VISIBLE = f"{ROWS}.filter(row => row.checkVisibility()).length"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.mark.parametrize("name", ["c45", "surrogate-regression", "id3", "leaf", "markup", "long", "balanced"])
def test_the_page_holds_every_node_in_the_users_words(browser, name):
    model = pictured.fitted(name)
    items = outline(model._data, None, None, 30).items
    browser.open(model.to_html())
    cells = browser.evaluate(f"{ROWS}.map(row => [...row.children].slice(0, 2).map(cell => cell.textContent))")
    expected = [[f"{items[item.parent].column} {item.branch}", item.answer] for item in items[1:]]
    assert cells == [["all rows", items[0].answer], *expected]
    assert browser.evaluate("document.querySelectorAll('script, img, link, iframe, [src]').length") == 0
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_node_closes_and_opens_by_mouse_and_by_keyboard(browser):
    browser.open(pictured.fitted("multiway").to_html())
    assert browser.evaluate(N_VISIBLE) == 51
    for _ in range(2):  # Past the checkbox, to the root.
        browser.press("Tab", 9)
    browser.press("Enter", 13, "\r")
    assert browser.evaluate(N_VISIBLE) == 1
    box = browser.evaluate("document.querySelector('summary').getBoundingClientRect().toJSON()")
    for kind in ("mousePressed", "mouseReleased"):
        browser.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + 9, y=box["y"] + 9, button="left", clickCount=1)
    assert browser.evaluate(N_VISIBLE) == 51


def test_a_thousand_leaves_start_as_a_screenful_and_can_all_be_shown(browser):
    x = np.arange(1000.0)
    browser.open(DecisionTreeRegressor().fit(x[:, None], x).to_html())
    assert 30 < browser.evaluate(N_VISIBLE) < 50
    browser.evaluate("document.querySelector('input').click()")
    assert browser.evaluate(N_VISIBLE) == 1999


def test_a_very_deep_tree_continues_in_linked_parts(browser):
    browser.open(pictured.chain().to_html(max_leaves=None))
    assert browser.evaluate("document.querySelectorAll('div.row:not(.titles, [id])').length") == 10_000
    assert browser.evaluate("document.querySelectorAll('details').length") == 9_999
    assert browser.evaluate("document.querySelector('details '.repeat(21))") is None
    assert browser.evaluate("[...document.links].every(a => document.getElementById(a.hash.slice(1)))")
    assert not browser.evaluate("from500.checkVisibility()")
    browser.evaluate("part500.querySelector('a').click()")
    assert browser.evaluate("from500.checkVisibility()")


def test_a_shortened_page_says_so():
    assert "Shortened to max_leaves=5" in pictured.fitted("c45").to_html(max_leaves=5)


def test_the_page_follows_the_readers_light_or_dark_setting(browser):
    browser.open(pictured.fitted("leaf").to_html())
    red = "parseInt(getComputedStyle(document.documentElement).{}.slice(4))"
    for scheme, sign in (("dark", 1), ("light", -1)):
        browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        assert sign * browser.evaluate(f"{red.format('color')} - {red.format('backgroundColor')}") > 150


def test_a_notebook_shows_the_page_without_sharing_its_styles_or_following_its_links(browser):
    page = pictured.fitted("deep").to_html(max_leaves=30)
    assert isinstance(page, str)
    browser.open(f"<!DOCTYPE html><meta charset=utf-8><div class=row>a cell</div>{page._repr_html_()}")
    assert browser.evaluate("getComputedStyle(document.querySelector('.row')).display") == "block"
    frame = browser.call("Page.getFrameTree")["frameTree"]["childFrames"][0]["frame"]["id"]
    context = browser.call("Page.createIsolatedWorld", frameId=frame)["executionContextId"]
    assert browser.evaluate("document.querySelectorAll('details').length", contextId=context) == 29
    browser.evaluate("document.links[0].click()", contextId=context)
    assert browser.evaluate("document.querySelector(':target').id", contextId=context) == "part2"
