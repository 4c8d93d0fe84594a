"""Every public name has a docstring: the package's, their members, and the objects that those return."""

import inspect

import pytest

import cdtree
from cdtree._base.caching import cached


def returned_classes():
    X, y = [[0], [1]], [0, 1]
    tree = cdtree.DecisionTreeClassifier().fit(X, y)
    rules, explanation, report = tree.rules(), tree.explain([0]), cdtree.evaluate(tree, X, y)
    schema = tree.model_.schema
    objects = [rules, rules[0], rules[0].conditions[0], explanation, explanation.steps[0], report, report.by_class[0]]
    objects += [cdtree.evaluate(cdtree.DecisionTreeRegressor().fit(X, y), X, y), tree.tree_, tree.to_html()]
    return [type(each) for each in [*objects, schema, schema.features[0]]]


def is_documented(thing):
    # Named tuples, dataclasses and compiled functions are given their signature in place of a docstring.
    text = (thing.__doc__ or "").strip()
    return bool(text) and not text.startswith(f"{getattr(thing, '__name__', None)}(")


def own_members(cls):
    """The public methods and properties that cdtree defines. Fields are described by their class."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        member = vars(owner)[name]
        # scikit-learn adds its `set_*_request` methods to each subclass.
        if name.startswith("_") or not owner.__module__.startswith("cdtree") or name.endswith("_request"):
            continue
        if isinstance(member, property | cached) or callable(member):
            yield name, member


@pytest.mark.parametrize(
    "public", [getattr(cdtree, name) for name in cdtree.__all__] + returned_classes(), ids=lambda each: each.__name__
)
def test_it_and_its_members_have_docstrings(public):
    named = [(public.__name__, public), *(own_members(public) if inspect.isclass(public) else ())]
    assert [name for name, thing in named if not is_documented(thing)] == []
