"""Runs Graphviz on a tree."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest


def render(dot):
    """The SVG's groups, by the name of their node or edge."""
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not done.stderr
    groups = ElementTree.fromstring(done.stdout).findall(".//{*}g")
    return {group.findtext("{*}title"): group for group in groups}


def words(group):
    """Without spaces, at which lines may have been broken."""
    return squeeze("".join(text.text or "" for text in group.findall("{*}text")))


def squeeze(text):
    return "".join(text.split())
