"""The tutorial, the README's code and the first example run as written."""

import contextlib
import io
import json
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from test_service import post, running_service

ROOT = Path(__file__).parent.parent


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_the_tutorial_prints_what_it_shows_and_its_service_answers():
    # Not doctest, which would need a marker in the text for each blank line of output.
    names = {}
    steps = re.findall(
        r"^>>> (.*\n(?:\.\.\. .*\n)*)((?:(?!>>> ).*\n)*)", "".join(blocks("docs/tutorial.md", "pycon")), re.M
    )
    assert len(steps) > 20
    for source, shown in steps:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source.replace("\n... ", "\n"), "tutorial", "single"), names)
        assert printed.getvalue() == shown, source

    request, reply = re.search(r"-d '(.*)'\n(.*)", blocks("docs/tutorial.md", "console")[0], re.DOTALL).groups()
    with running_service("penguins.cdtree") as port:
        assert post(port, request) == (200, json.loads(reply))


def test_the_readmes_code_runs(capsys):
    exec("".join(blocks("README.md", "python")), {})
    assert "flipper_length_mm" in capsys.readouterr().out


def test_the_first_example_prints_a_good_tree(capsys):
    runpy.run_path(str(ROOT / "examples" / "penguins.py"), run_name="__main__")
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 90


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [link for page, link in links if not (page.parent / link).exists()] == []
