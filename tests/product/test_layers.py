"""Cimports run one way. import-linter checks the same for Python, and cannot read Cython."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = ROOT / "src" / "cdtree" / "_core"
LAYERS = [
    "base",
    "tables",
    "predict",
    "shapley",
    "criteria",
    "search",
    "sorted",
    "counted",
    "grow",
    "boost",
    "small",
    "prune",
    "id4",
]


def cimports():
    """What each module imports from the package."""
    found = {}
    for path in CORE.rglob("*.p[xy][dx]"):
        names = re.findall(r"^\s*(?:from|c?import) (cdtree[\w.]*)", path.read_text(encoding="utf-8"), re.M)
        found.setdefault(f"cdtree._core.{path.parent.name}.{path.stem}", set()).update(names)
    return found


def test_a_kernel_cimports_only_from_its_own_folder_and_those_below():
    assert sorted(LAYERS) == sorted(folder.name for folder in CORE.iterdir())
    for module, names in cimports().items():
        for name in names:
            assert name.startswith("cdtree._core."), f"{module} imports the Python layer"
            assert LAYERS.index(name.split(".")[2]) <= LAYERS.index(module.split(".")[2]), f"{module} imports {name}"


def test_no_kernels_cimport_each_other():
    graph = cimports()
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_every_extension_has_a_stub():
    sources = {path.relative_to(CORE).with_suffix("") for path in CORE.rglob("*.pyx")}
    stubs = ROOT / "cdtree" / "_core"
    assert sources == {path.relative_to(stubs).with_suffix("") for path in stubs.rglob("*.pyi")}


def test_a_type_checker_knows_the_reports_and_the_choices(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "user.py"
    script.write_text(
        "import cdtree\n"
        "tree = cdtree.DecisionTreeClassifier(criterion='entropy').fit([[0], [1]], [0, 1])\n"
        "accuracy: float = cdtree.evaluate(tree, [[0]], [0]).accuracy\n"
        "error: float = cdtree.evaluate(cdtree.CARTRegressor(), [[0]], [0]).rmse\n"
        "cdtree.DecisionTreeClassifier(criterion='giny')\n"
        "tree.to_sql('rows', dialect='sqlight')\n"
    )
    command = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path, "--follow-imports", "silent", script]
    found = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    assert re.findall(r"user.py:(\d+): error", found) == ["5", "6"], found
