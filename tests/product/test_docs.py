"""Every example in the README, the manual and examples/ runs as written, and every link leads somewhere."""

import contextlib
import io
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from manual import ROOT, blocks, read
from services import running_service

PAGES = ["README.md", "CHANGELOG.md", *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*/*.md"))]


def run_page(name):
    """Runs a page's Python in order. A block of text straight after some is what that prints."""
    names = {"__name__": "__main__"}
    for source, shown in re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", read(name), re.DOTALL):
        if "import onnxruntime" in source:
            pytest.importorskip("onnxruntime")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source, name, "exec"), names)
        assert not shown or printed.getvalue() == shown
    return names


def run_script(name, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / name), run_name="__main__")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def run_session(page):
    # Not doctest, which would need a marker in the text for each blank line of output.
    names = {}
    steps = re.findall(r"^>>> (.*\n(?:\.\.\. .*\n)*)((?:(?!>>> ).*\n)*)", "".join(blocks(page, "pycon")), re.M)
    for source, shown in steps:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source.replace("\n... ", "\n"), page, "single"), names)
        assert printed.getvalue() == shown, source
    return len(steps)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_a_pages_session_prints_what_it_shows(page):
    assert run_session(page) > 2


def test_the_tutorials_service_answers():
    assert run_session("docs/guide/tutorial.md") > 20
    request, reply = re.search(r"-d '(.*)'\n(.*)", blocks("docs/guide/tutorial.md", "console")[0], re.DOTALL).groups()
    with running_service("penguins.cdtree") as client:
        answer, shown = client.post("/predict", content=request).json(), json.loads(reply)
    assert answer == shown | {"probabilities": pytest.approx(shown["probabilities"], abs=1e-9)}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_python_runs_and_prints_what_it_shows(page):
    run_page("README.md")  # saves the model that other pages load
    assert len(run_page(page)) > 2


def test_no_example_escapes_by_its_label():
    labels = {(page, label) for page in PAGES for label in re.findall(r"^```(\w*)$", read(page), re.M)[::2]}
    assert {label for _, label in labels} <= {"python", "pycon", "c", "sh", "console", "text"}
    # service.py runs with the tutorial, and the others below.
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {"penguins", "draw_penguins", "service"}


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_the_c_example_names_its_penguin():
    run_page("README.md")
    run_page("docs/reference/c.md")
    Path("main.c").write_text(blocks("docs/reference/c.md", "c")[0])
    subprocess.run(["cc", "-std=c99", "main.c", "-o", "main"], check=True)
    assert subprocess.check_output([Path("main").resolve()], text=True) == "Chinstrap\n"


def test_the_first_example_prints_a_good_tree(capsys):
    run_script("examples/penguins.py")
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 90


@pytest.mark.parametrize("script", ["examples/draw_penguins.py", "bench/chart.py"])
def test_the_manuals_pictures_can_be_redrawn(script):
    run_script(script, "picture.png")
    assert plt.imread("picture.png").std() > 0.05


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in read("README.md")] == []
