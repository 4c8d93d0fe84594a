"""Tables with which many shallow trees, as boosting grows, predict without being walked.

A cell is first reduced to its *state*: its rank among the model's thresholds on that column, or its category. Each
test sends each state to its *low* or its *high* branch.

- A batch goes in blocks of 256 rows. A *line* holds a byte for each. Every test of a tree is evaluated, from the leaves
  up, by comparing a line and blending two others, which leaves each row's leaf in the root's line.
- For one row, each state has a mask for each tree, which clears the leaves that the state rules out. The lowest leaf
  that all of a row's masks leave is its own. This is the idea of QuickScorer (Lucchese and others, 2015).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.predict.shallow import MASK_WORDS, MAX_INPUTS, ByteLines, LeafMasks, count_leaves

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._core.predict.ensemble import Ensemble
    from cdtree._tree.data import ModelData

    Integers = NDArray[Any]

MOST_ANSWERS = 1 << 26  # states times tests, of all inputs
MOST_MASK_BYTES = 1 << 26
THRESHOLDS_PER_LINE = 253
BITS_PER_LINE = 7
TREES_PER_GROUP = MASK_WORDS // 2  # Each group has its own masks, so that their size is linear in the trees.


class Input(NamedTuple):
    """One column's tests of one kind. Its last state is that of a missing value."""

    feature: int
    n_states: int
    tests: Integers  # rising
    edges: NDArray[np.float64] | None  # the distinct thresholds; None for subsets of categories
    ranks: Integers  # of each test's threshold among those
    goes_high: NDArray[np.bool_]  # [state, test] for subsets; only the missing state's row for thresholds

    def answers(self, tests: slice) -> NDArray[np.bool_]:
        """[state, test]: whether it goes high."""
        if self.edges is None:
            return self.goes_high[:, tests]
        return np.vstack([np.arange(self.n_states - 1)[:, None] > self.ranks[tests], self.goes_high[:, tests]])


class Tests(NamedTuple):
    """All trees' tests, each before those below it. Nodes are numbered on from tree to tree."""

    inputs: list[Input]
    trees: Integers
    nodes: Integers
    low: Integers
    high: Integers
    leaves_below: Integers  # by node
    leaves_before: Integers  # by node, within its tree
    first_leaves: NDArray[np.int32]  # by tree
    values: NDArray[np.float64]  # by leaf
    most_leaves: int


def list_tests(model: ModelData) -> Tests | None:
    """None unless every node sends every row down one of two branches by one test, and the tables would pay."""
    trees, features = model.trees, model.schema.features

    def join(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    n_children, feature = join("n_children"), join("feature")
    nodes, sizes = np.flatnonzero(n_children), np.array([len(tree.n_children) for tree in trees])
    fallback, otherwise = join("fallback")[nodes], join("otherwise")
    if not 0 < len(feature) == len(nodes) or (n_children[nodes] != 2).any() or fallback.min() < 0:
        return None
    n_listed = np.concatenate([tree.level_start[1:] - tree.level_start[:-1] for tree in trees])
    keys = 2 * feature.astype(np.intp) + (n_listed > 0)
    order = keys.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    if len(groups) > 2 * len(trees):
        return None

    high_branch = np.where(n_listed > 0, 1, otherwise)
    thresholds, levels, branches, ends = join("threshold"), join("levels"), join("branches"), n_listed.cumsum()
    inputs, n_answers = [], 0
    for tests in groups:
        j, counts = int(feature[tests[0]]), n_listed[tests]
        edges, ranks = (None, tests) if counts[0] else np.unique(thresholds[tests], return_inverse=True)
        n_states = len(features[j].levels) + 1 if edges is None else len(edges) + 2
        if (n_answers := n_answers + n_states * len(tests)) > MOST_ANSWERS:
            return None
        goes_high = (fallback[tests] == high_branch[tests])[None]
        if edges is None:
            unlisted = np.where(otherwise[tests] < 0, goes_high, otherwise[tests] == 1)
            goes_high = np.vstack([unlisted.repeat(n_states - 1, axis=0), goes_high])
            listed = np.repeat(ends[tests] - counts.cumsum(), counts) + np.arange(counts.sum())
            goes_high[levels[listed], np.repeat(np.arange(len(tests)), counts)] = branches[listed] == 1
        inputs.append(Input(j, n_states, tests, edges, ranks, goes_high))

    tree_of, roots = np.repeat(np.arange(len(trees)), sizes), sizes.cumsum() - sizes
    first_child = join("first_child")[nodes] + roots[tree_of[nodes]]
    low, high = (first_child + 1 - high_branch).astype(np.int32), (first_child + high_branch).astype(np.int32)
    below, before = count_leaves(low, high, nodes, len(n_children))
    first_leaves, leaves = (below[roots].cumsum() - below[roots]).astype(np.int32), np.flatnonzero(n_children == 0)
    values = np.empty((len(leaves), model.tree_width))
    values[first_leaves[tree_of[leaves]] + before[leaves]] = join("value")[leaves]
    return Tests(inputs, tree_of[nodes], nodes, low, high, below, before, first_leaves, values, int(below.max()))


def byte_lines(tests: Tests, ensemble: Ensemble) -> ByteLines:
    """The lines are a constant one for each leaf's number, one for each test of a tree, and then the inputs' own."""
    starts = tests.trees.searchsorted(np.arange(len(tests.first_leaves) + 1))
    places = np.arange(len(tests.nodes)) - starts[tests.trees]
    line_of = tests.leaves_before.copy()
    line_of[tests.nodes] = tests.most_leaves + places
    choices = np.zeros((len(places), 6), np.int32)
    choices[:, 1:4] = line_of[np.column_stack([tests.low, tests.high, tests.nodes])]
    tables, n_lines = [], 2 * tests.most_leaves
    for source in tests.inputs:
        by_state, lines, masks, above = _bit_lines(source) if source.edges is None else _rank_lines(source)
        choices[source.tests, 0], choices[source.tests, 4], choices[source.tests, 5] = n_lines + lines, masks, above
        padded = np.zeros((source.n_states, -(-by_state.shape[1] // 4) * 4), np.int8)
        padded[:, : by_state.shape[1]] = by_state
        tables.append(padded.view("<u4").T.astype(np.uint32, order="C"))
        n_lines += padded.shape[1]
    upwards = starts[tests.trees + 1] - 1 - places
    return ByteLines(ensemble, tests, tables, choices[upwards], starts.astype(np.int32), 2 * tests.most_leaves)


def _rank_lines(source: Input) -> tuple[Integers, Integers, Any, Any]:
    """[state, line], and each test's line, mask and bound. A run of thresholds has two lines: in one a missing value is
    lowest, and in the other highest."""
    runs, within = np.divmod(source.ranks, THRESHOLDS_PER_LINE)
    shifted = np.arange(source.n_states)[:, None] - np.arange(runs.max() + 1) * THRESHOLDS_PER_LINE
    by_state = (shifted.clip(0, THRESHOLDS_PER_LINE) - 127).repeat(2, axis=1)
    by_state[-1, ::2], by_state[-1, 1::2] = -128, 127
    return by_state, 2 * runs + source.goes_high[0], -1, within - 127


def _bit_lines(source: Input) -> tuple[Integers, Integers, Any, Any]:
    """Each distinct subset is a bit."""
    patterns = np.ascontiguousarray(np.packbits(source.goes_high, axis=0).T)
    _, firsts, subsets = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), True, True)
    bits = source.goes_high[:, firsts].astype(np.uint8) << (np.arange(len(firsts)) % BITS_PER_LINE).astype(np.uint8)
    by_state = np.bitwise_or.reduceat(bits, np.arange(0, len(firsts), BITS_PER_LINE), axis=1)
    return by_state, subsets // BITS_PER_LINE, 1 << subsets % BITS_PER_LINE, 0


def leaf_masks(tests: Tests, ensemble: Ensemble) -> LeafMasks | None:
    n_trees = len(tests.first_leaves)
    if tests.most_leaves > 64 or len(tests.inputs) > MAX_INPUTS:
        return None
    dtype = np.dtype(np.uint32 if tests.most_leaves <= 32 else np.uint64)
    n_low, first_low = (array[tests.low].astype(dtype) for array in (tests.leaves_below, tests.leaves_before))
    cleared = ((dtype.type(1) << n_low) - dtype.type(1)) << first_low  # by going high
    width = min(-(-n_trees // 8) * 8, TREES_PER_GROUP)
    blocks, places, n_rows = [], [], 0
    for first in range(0, n_trees, TREES_PER_GROUP):
        for source in tests.inputs:
            span = slice(*tests.trees[source.tests].searchsorted([first, first + TREES_PER_GROUP]))
            answers, own = source.answers(span), source.tests[span]
            differs = np.append(True, (answers[1:] != answers[:-1]).any(axis=1))
            trees, starts = np.unique(tests.trees[own] - first, return_index=True)
            blocks.append(np.zeros((np.count_nonzero(differs), width), dtype))
            blocks[-1][:, trees] = np.bitwise_or.reduceat(answers[differs] * cleared[own], starts, axis=1)
            places.append(n_rows + differs.cumsum() - 1)
            n_rows += len(blocks[-1])
            if n_rows * width * dtype.itemsize > MOST_MASK_BYTES:
                return None
    masks, words = (~np.concatenate(blocks)).view(np.uint32), dtype.itemsize // 4
    first_states = np.cumsum([0] + [source.n_states for source in tests.inputs], dtype=np.int32)
    offsets = (np.concatenate(places) * width * words).astype(np.int32)
    return LeafMasks(ensemble, tests, masks, offsets, first_states, TREES_PER_GROUP, words)
