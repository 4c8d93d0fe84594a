"""The nodes that a text or a picture shows, already in words."""

from __future__ import annotations

import heapq
import math
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base.parameters import whole
from cdtree._explain.wording import (
    Wording,
    figure_sentences,
    format_answers,
    observed_figures,
    quote,
    unmentioned_sentences,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cdtree._tree.data import ModelData

    Fields = tuple[Iterable[Any], ...]


class Item(NamedTuple):
    """A node, or the sum of the branches of a multiway node that did not fit."""

    node: int  # for a sum of branches, the node that they leave
    parent: int  # an index into the items; -1 for the root
    depth: int
    column: str | None  # the name that it tests; None for a leaf, or if it is cut off
    branch: str  # the condition that leads here, without the parent's column; "" for the root
    answer: str
    weight: float  # 0 for a branch that no training row took, which does not count as a leaf
    shares: tuple[float, ...]  # of the classes, as observed; empty for regression, or for several outputs
    adjusted: tuple[float, ...]  # the class probabilities, if they are not those shares
    value: float | None  # for regression with one output
    missing_note: str  # where it sends missing values, if no branch says so
    hidden_leaves: int  # 0 unless it is cut off


class Outline(NamedTuple):
    items: list[Item]  # depth first
    classes: tuple[str, ...]
    note: str  # a line each: where unmentioned missing values go, what the figures are, and what was shortened


def outline(model: ModelData, max_depth: int | None, max_leaves: int | None, max_levels: int | None) -> Outline:
    """Shortens the tree to the limits, keeping its heaviest nodes open. None lifts a limit."""
    fields, classes, note = outline_by_field(model, max_depth, max_leaves, max_levels)
    return Outline(list(map(Item._make, zip(*fields, strict=False))), classes, note)


def outline_by_field(
    model: ModelData, max_depth: int | None, max_leaves: int | None, max_levels: int | None
) -> tuple[Fields, tuple[str, ...], str]:
    """The outline with an iterable per field of `Item`, some endless. It spares a large tree an object per node."""
    depth_limit = math.inf if max_depth is None else whole("max_depth", max_depth, 0)
    leaf_limit = math.inf if max_leaves is None else whole("max_leaves", max_leaves, 1)
    words = Wording(model, None if max_levels is None else whole("max_levels", max_levels, 1))
    tree = words.tree
    fits = tree.n_leaves <= leaf_limit and (max_depth is None or tree.depths().max() <= depth_limit)
    opened = None if fits else _open_heaviest(words, depth_limit, leaf_limit)
    fields = _fields(model, words, opened)
    classes = tuple(map(quote, model.classes.tolist())) if isinstance(model.classes, np.ndarray) else ()
    notes = unmentioned_sentences(model) + figure_sentences(model)
    if not fits and (hidden := sum(fields[-1])):
        limits = {"max_depth": max_depth, "max_leaves": max_leaves}
        named = " and ".join(f"{name}={limit}" for name, limit in limits.items() if limit is not None)
        notes.append(f"Shortened to {named}: {hidden:,} of {tree.n_leaves:,} leaves are not shown.")
    return fields, classes, "\n".join(notes)


def _open_heaviest(words: Wording, max_depth: float, max_leaves: float) -> dict[int, list[int]]:
    """Maps each node to open to those of its children that do not fit."""
    weight = words.tree.weight.tolist()
    opened: dict[int, list[int]] = {}
    room = max_leaves - 1
    heap = [(0.0, 0, 0)]
    while heap and room > 0:
        _, node, depth = heapq.heappop(heap)
        if depth >= max_depth or not words.n_children[node]:
            continue
        children = sorted(words.children(node), key=weight.__getitem__, reverse=True)
        needed = sum(weight[child] > 0 for child in children) - 1
        n_kept = len(children) if needed <= room else int(room)
        opened[node] = sorted(children[n_kept:])
        room -= needed
        for child in children[:n_kept]:
            heapq.heappush(heap, (-weight[child], child, depth + 1))
    return opened


def _fields(model: ModelData, words: Wording, opened: dict[int, list[int]] | None) -> Fields:
    """`opened` is None to show every node."""
    tree = words.tree
    n_leaves = [] if opened is None else _leaves_below(words)
    places: list[tuple[int, int, int, str | None, str, str, int]] = []
    sums = {}  # by item, the children that it sums up
    pending = [(0, -1, 0, "")]  # ~node stands for the sum of a node's other branches
    while pending:
        node, parent, depth, branch = pending.pop()
        if node < 0:
            assert opened is not None
            sums[len(places)] = rest = opened[~node]
            places.append((~node, parent, depth, None, branch, "", sum(n_leaves[child] for child in rest)))
        elif not words.n_children[node]:
            places.append((node, parent, depth, None, branch, "", 0))
        elif opened is not None and node not in opened:
            places.append((node, parent, depth, None, branch, "", n_leaves[node]))
        else:
            branches = words.branches(node)
            item, child = len(places), words.first_child[node] + len(branches)
            left_out = set(opened[node]) if opened else ()
            if left_out:
                pending.append((~node, item, depth + 1, _rest_branch(words, node, sorted(left_out))))
            for condition in reversed(branches):
                child -= 1
                if child not in left_out:
                    pending.append((child, item, depth + 1, condition))
            column = words.names[words.feature[words.test_start[node]]]
            places.append((node, parent, depth, column, branch, words.missing_note(node, branches), 0))

    nodes, parents, depths, columns, conditions, missing_note, hidden = (
        list(map(itemgetter(k), places)) for k in range(7)
    )
    index = np.array(nodes)

    def pick(weight: Any, value: Any) -> tuple[Any, Any]:
        weights, values = weight[index], value[index]
        for item, rest in sums.items():
            with np.errstate(over="ignore"):
                weights[item] = weight[rest].sum()
            values[item] = (weight[rest] / weights[item]) @ value[rest]
        return weights, values

    weights, values = pick(tree.weight, tree.value)
    answers = format_answers(model, model.decide(values))
    shares: Iterable[Any] = repeat(())
    adjusted: Iterable[Any] = repeat(())
    means: Iterable[Any] = repeat(None)
    observed = values
    if tree.observed is not None:
        weights, observed = pick(*observed_figures(model))
    if isinstance(model.classes, np.ndarray):
        shares = zip(*observed.T.tolist(), strict=True)
        adjusted = adjusted if tree.observed is None else zip(*values.T.tolist(), strict=True)
    elif model.n_outputs == 1:
        means = values[:, 0].tolist()
    return (
        nodes,
        parents,
        depths,
        columns,
        conditions,
        answers,
        weights.tolist(),
        shares,
        adjusted,
        means,
        missing_note,
        hidden,
    )


def _leaves_below(words: Wording) -> list[int]:
    tree = words.tree
    n_leaves = ((tree.n_children == 0) & (tree.weight > 0)).astype(int).tolist()
    parents = tree.parents().tolist()
    for node in range(len(parents) - 1, 0, -1):
        n_leaves[parents[node]] += n_leaves[node]
    return n_leaves


def _rest_branch(words: Wording, node: int, children: list[int]) -> str:
    test = words.test_start[node]
    levels, listed = words.features[words.feature[test]].levels, words.listed(test, words.n_children[node])
    branches = [child - words.first_child[node] for child in children]
    text = words.one_of([levels[code] for branch in branches for code in listed[branch]])
    if words.otherwise[test] in branches and sum(map(len, listed)) < len(levels):
        text += " or any other"
    return text + (" or missing" if words.missing_branch[node] in branches and words.mentions_missing(node) else "")
