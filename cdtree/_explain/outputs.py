"""A model's outputs, one by one."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cdtree._model.model import Model


def outputs_of(model: Model) -> list[tuple[slice, Any]]:
    """Each output's columns among a node's values, and its classes, which are None for regression."""
    if model.classes_ is None:
        return [(slice(k, k + 1), None) for k in range(model.n_outputs)]
    ends = itertools.accumulate(map(len, model._class_lists))
    return [(slice(end - len(classes), end), classes) for end, classes in zip(ends, model._class_lists, strict=True)]


def plain_classes(model: Model) -> list[Any] | None:
    """`classes_` as lists."""
    lists = [classes.tolist() for classes in model._class_lists]
    return lists[0] if len(lists) == 1 else lists or None
