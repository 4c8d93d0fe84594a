"""Trees that are hard to draw, beyond those of the zoo."""

import functools

import numpy as np

import zoo
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

MARKUP = [
    "$x^2$",
    r"$\frac{$",
    r"\N \G \l \n",
    "end\\",
    'a"];b',
    "]",
    "]]>",
    "&lt;&#65;",
    "</details></iframe>",
    "<img src=x>",
    "<script>document.title=1</script>",
]
NAMES = [*zoo.NAMES, "markup", "long", "multiway", "balanced", "many-classes"]


def by_category(column, levels, classes):
    return ID3Classifier().fit([{column: level} for level in levels] * 2, classes * 2)


@functools.cache
def fitted(name):
    if name == "markup":
        return by_category(r"<i>$\N&amp;$", MARKUP, MARKUP)
    if name == "long":
        return by_category("W" * 20_000, [c + " wide" * 5000 + c for c in "abc"], [c * 20_000 for c in "MNO"])
    if name == "multiway":
        return by_category("town", [f"town {i}" for i in range(50)], [f"class {i % 7}" for i in range(50)])
    if name == "balanced":
        return DecisionTreeRegressor().fit([{"a": i // 7, "b": i % 7} for i in range(49)], np.arange(49))
    if name == "many-classes":
        return DecisionTreeClassifier().fit(np.arange(900.0)[:, None], np.arange(900) // 3)
    return zoo.case(name)[0]


@functools.cache
def chain():
    """Depth 9,999."""
    return DecisionTreeClassifier().fit(np.arange(10_000.0)[:, None], np.arange(10_000) % 2)
