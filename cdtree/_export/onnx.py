"""A model as an ONNX graph. Cells are encoded as in `cdtree._schema`, and then follow `compiled.Jumps`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import TensorProto, helper

from cdtree._core.labels import CLASS_TOLERANCE, best_labels
from cdtree._export.compiled import claim, compile_tree, is_text, spell_levels, utf8
from cdtree._export.onnx_graph import ML, Graph

if TYPE_CHECKING:
    from onnx import ModelProto

    from cdtree._export.compiled import Jumps
    from cdtree._model import Model
    from cdtree._schema import Feature
    from cdtree._tree import Tree

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
# The first versions in which LabelEncoder takes doubles.
IR_VERSION, OPSETS = 9, {"": 19, ML: 4}
# ONNX Runtime recurses on depth when it loads the tree operator, whose output is a float32.
OPERATOR_DEPTH, OPERATOR_STATES = 200, 2**24
# Rows are blended in batches, which hold about this many numbers if every row reaches every leaf.
BLEND_NUMBERS = 2**25


def to_onnx(model: Model) -> ModelProto:
    tree, features = model._tree, model.schema.features
    jumps = compile_tree(tree)
    texts = [is_text(feature) for feature in features]
    is_matrix = not model.schema.named and not any(texts)
    # Columns keep their names where they can, and everything else makes way.
    taken = {"", *(feature.name for feature in features)}
    names = [feature.name or claim("_", taken) for feature in features]
    stem = "#"
    while any(name.startswith(stem) for name in taken):
        stem += "#"
    g = Graph(stem)

    if is_matrix:
        inputs = [helper.make_tensor_value_info("X", DOUBLE, ["N", len(features)])]
    else:
        kinds = [STRING if text else DOUBLE for text in texts]
        inputs = [helper.make_tensor_value_info(name, kind, ["N"]) for name, kind in zip(names, kinds, strict=True)]
    used, sources = np.unique(tree.feature, return_inverse=True)
    if is_matrix and not any(features[j].is_categorical for j in used):
        cells, width, sources = "X", len(features), tree.feature.astype(np.int64)
    else:
        columns = [_encode(g, g.Gather("X", j, axis=1) if is_matrix else names[j], features[j]) for j in used]
        cells, width = g.Concat(*(g.Unsqueeze(c, [1]) for c in columns), axis=1) if columns else "", len(columns)
    n_rows = g.Shape(inputs[0].name, end=1)

    blends = len(jumps.part_states) > 0
    if blends:
        values = _blend(g, _Walker(g, model, jumps, cells, sources), n_rows, width)
    else:
        if not len(sources):
            nodes = g.full(n_rows, 0)
        elif _fits_operator(tree):
            nodes = _tree_operator(g, tree, jumps, cells, sources)
        else:
            nodes = _descend(g, _Walker(g, model, jumps, cells, sources), n_rows, width)
        values = g.Gather(tree.value, nodes)

    results: list[tuple[str, str, int, list[Any]]]
    if model.classes_ is None:
        results = [("value", g.Squeeze(values, [1]), DOUBLE, ["N"])]
    else:
        if blends:
            tied = g.GreaterOrEqual(values, g.Sub(g.ReduceMax(values, [1]), CLASS_TOLERANCE))
            best = g.ArgMax(g.Cast(tied, to=TensorProto.INT32), axis=1, keepdims=0)
        else:
            best = g.take(best_labels(tree.value, model.costs).astype(np.int64), nodes)
        labels = _labels(model.classes_)
        results = [
            ("label", g.take(labels, best), helper.np_dtype_to_tensor_dtype(labels.dtype), ["N"]),
            ("probabilities", values, DOUBLE, ["N", len(labels)]),
        ]
    outputs = []
    for name, source, kind, shape in results:
        outputs.append(helper.make_tensor_value_info(claim(name, taken), kind, shape))
        g.nodes.append(helper.make_node("Identity", [source], [outputs[-1].name]))

    proto = helper.make_model(
        helper.make_graph(g.nodes, "cdtree", inputs, outputs, g.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="cdtree",
    )
    metadata = {
        "columns": [{"name": feature.name, "kind": feature.kind} for feature in features],
        "missing_text": claim("<missing>", {x for feature in features for x in feature.levels if isinstance(x, str)}),
        "classes": None if model.classes_ is None else model.classes_.tolist(),
    }
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return proto


def _labels(classes: np.ndarray) -> np.ndarray:
    items = classes.tolist()
    if isinstance(items[0], str) or any(isinstance(x, int) and not -(2**63) <= x < 2**63 for x in items):
        return np.array([utf8(str(item)) for item in items], object)
    return np.array(items)


def _encode(g: Graph, column: str, feature: Feature) -> str:
    if not feature.is_categorical:
        return column
    keys = np.array(spell_levels(feature), object) if is_text(feature) else np.array(feature.levels, np.float64)
    return g.look_up(column, keys, np.arange(len(keys), dtype=np.float64), np.nan)


def _fits_operator(tree: Tree) -> bool:
    """Whether each node is one comparison that sends gaps to one side."""
    inner = tree.n_children > 0
    return bool(
        not len(tree.levels)
        and len(tree.feature) == inner.sum()
        and (tree.fallback[inner] >= 0).all()
        and len(tree.feature) + len(inner) <= OPERATOR_STATES
        and tree.depths().max() <= OPERATOR_DEPTH
    )


def _tree_operator(g: Graph, tree: Tree, jumps: Jumps, cells: str, sources: np.ndarray) -> str:
    """Each row's leaf. The operator gives the leaf's number, because its output is too coarse for the value."""
    leaves = np.flatnonzero(tree.n_children == 0)
    states = np.concatenate([np.arange(len(sources)), len(sources) + leaves])
    gap, above, below = np.pad(np.searchsorted(states, jumps.targets), [(0, len(leaves)), (0, 0)]).T
    found = g.TreeEnsembleRegressor(
        cells,
        domain=ML,
        n_targets=1,
        nodes_treeids=[0] * len(states),
        nodes_nodeids=range(len(states)),
        nodes_modes=["BRANCH_LEQ"] * len(sources) + ["LEAF"] * len(leaves),
        nodes_featureids=np.pad(sources, (0, len(leaves))).tolist(),
        nodes_values_as_tensor=g.tensor(np.pad(tree.threshold, (0, len(leaves)))),
        nodes_truenodeids=below.tolist(),
        nodes_falsenodeids=above.tolist(),
        nodes_missing_value_tracks_true=((gap == below) & (gap != above)).astype(int).tolist(),
        target_treeids=[0] * len(leaves),
        target_nodeids=range(len(sources), len(states)),
        target_ids=[0] * len(leaves),
        target_weights_as_tensor=g.tensor(leaves.astype(np.float64)),
    )
    return g.Squeeze(g.integers(found), [1])


class _Walker:
    """Moves a vector of states on by one test. A state at rest stays."""

    def __init__(self, g: Graph, model: Model, jumps: Jumps, cells: str, sources: np.ndarray) -> None:
        self.g, self.tree, self.jumps, self.sources, self.n_tests = g, model._tree, jumps, sources, len(sources)
        self.stride = float(max(len(feature.levels) for feature in model.schema.features))
        self.cells = g.Reshape(cells, [-1])

    def step(self, states: str, offsets: str) -> str:
        """`offsets` says where each state's row begins among the cells."""
        g, tree, at_rest = self.g, self.tree, (0, len(self.tree.weight))
        n_levels = np.diff(tree.level_start)
        x = g.take(self.cells, g.Add(offsets, g.take(np.pad(self.sources, at_rest), states)))
        threshold = g.take(np.pad(np.where(n_levels > 0, 0, tree.threshold), at_rest), states)
        outcome = g.Add(g.integers(g.Greater(x, threshold)), g.Mul(g.integers(g.LessOrEqual(x, threshold)), 2))
        stay = np.repeat(self.n_tests + np.arange(len(tree.weight)), 3)
        following = g.take(np.concatenate([self.jumps.targets.ravel(), stay]), g.Add(g.Mul(states, 3), outcome))
        if not len(tree.levels):
            return following
        # One map serves all tests: the key is the test's base plus the level. NaN finds nothing.
        bases = np.where(n_levels > 0, np.cumsum(n_levels > 0) * self.stride, np.nan)
        key = g.Add(x, g.take(np.pad(bases, at_rest, constant_values=np.nan), states))
        listed = g.look_up(key, np.repeat(bases, n_levels) + tree.levels, self.jumps.level_targets, -1)
        return g.Where(g.Less(listed, 0), following, listed)


def _descend(g: Graph, walker: _Walker, n_rows: str, width: int) -> str:
    """The node at which each row ends."""
    offsets = g.Range(0, g.Squeeze(g.Mul(n_rows, width)), width)

    def step(_: str, states: str) -> list[str]:
        states = walker.step(states, offsets)
        lowest = g.ReduceMin(g.Concat(states, [walker.n_tests], axis=0), keepdims=0)  # there may be no rows
        return [g.Less(lowest, walker.n_tests), states]

    return g.Sub(g.loop(step, [(g.full(n_rows, 0), INT64)])[0], walker.n_tests)


def _blend(g: Graph, walker: _Walker, n_rows: str, width: int) -> str:
    """Each row's values. A row is a set of pieces, each with a state and a share, which divide at nodes with parts."""
    tree, jumps, n_tests = walker.tree, walker.jumps, walker.n_tests
    n_values = tree.value.shape[1]
    # A test is its own single part, so one expansion keeps, divides and drops pieces.
    first_part = np.concatenate([np.arange(n_tests), n_tests + jumps.part_start])
    part_states = np.concatenate([np.arange(n_tests), jumps.part_states])
    part_shares = np.concatenate([np.ones(n_tests), jumps.part_shares])
    size = g.Min(g.Add(n_rows, 1), int(np.clip(BLEND_NUMBERS // (tree.n_leaves * (n_values + 8)), 1, 8192)))

    def batch(trip: str) -> list[str]:
        start = g.Mul(size, trip)

        def step(_: str, rows: str, states: str, shares: str, sums: str) -> list[str]:
            states = walker.step(states, g.Mul(g.Add(rows, start), width))
            counts = g.take(np.diff(first_part), states)

            done = g.Squeeze(g.NonZero(g.Equal(counts, 0)), [0])
            terms = g.Gather(tree.value, g.Sub(g.take(states, done), n_tests))
            terms = g.Mul(terms, g.Unsqueeze(g.take(shares, done), [1]))
            places = g.Expand(g.Unsqueeze(g.take(rows, done), [1]), g.Shape(terms))
            sums = g.ScatterElements(sums, places, terms, reduction="add")

            # `origins` is np.repeat(range(len(counts)), counts).
            ends, total = g.CumSum(counts, 0), g.ReduceSum(counts)
            marks = g.ScatterElements(g.full(g.Add(total, 1), 0), ends, g.full(g.Shape(ends), 1), reduction="add")
            origins = g.CumSum(g.Slice(marks, [0], total), 0)
            shifts = g.Sub(g.take(first_part[1:], states), ends)
            parts = g.Add(g.take(shifts, origins), g.Range(0, g.Squeeze(total), 1))
            shares = g.Mul(g.take(shares, origins), g.take(part_shares, parts))
            return [g.Greater(g.Squeeze(total), 0), g.take(rows, origins), g.take(part_states, parts), shares, sums]

        count = g.Min(size, g.Sub(n_rows, start))
        rows, zeros = g.Range(0, g.Squeeze(count), 1), g.full(g.Concat(size, [n_values], axis=0), 0.0)
        carried = [(rows, INT64), (g.full(count, 0), INT64), (g.full(count, 1.0), DOUBLE), (zeros, DOUBLE)]
        return [g.Identity(True), g.loop(step, carried)[-1]]

    batches = g.loop(batch, [], g.Squeeze(g.Add(g.Div(n_rows, size), 1)), stacked=True)[0]
    return g.Slice(g.Reshape(batches, [-1, n_values]), [0], n_rows)
