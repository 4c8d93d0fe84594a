"""A model as an ONNX graph. Cells are encoded as in `cdtree._tree.schema`, and then follow `jumps.Jumps`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from cdtree._core.predict.decide import CLASS_TOLERANCE, best_labels
from cdtree._export.jumps import claim, compile_tree, is_text, join, level_keys, utf8
from cdtree._export.onnx.ensemble import as_ensemble, find_leaves
from cdtree._export.onnx.graph import ML, Graph
from cdtree._tree.tree import BLEND

if TYPE_CHECKING:
    from collections.abc import Sequence

    from onnx import ModelProto

    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature
    from cdtree._tree.tree import Tree

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
# The first versions in which LabelEncoder takes doubles.
IR_VERSION, OPSETS = 9, {"": 19, ML: 4}
# Rows are blended or added up in batches, which hold about this many numbers if every row reaches every leaf.
BATCH_NUMBERS, BATCH_ROWS = 2**25, 8192


def to_onnx(model: ModelData) -> ModelProto:
    features = model.schema.features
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
    used = np.flatnonzero(model.is_required)
    if is_matrix and not any(features[j].is_categorical for j in used):
        cells = _Cells("X", len(features), np.arange(len(features)))
    else:
        columns = [_encode(g, g.Gather("X", j, axis=1) if is_matrix else names[j], features[j]) for j in used]
        matrix = g.Concat(*(g.Unsqueeze(c, [1]) for c in columns), axis=1) if columns else ""
        cells = _Cells(matrix, len(used), np.cumsum(model.is_required) - 1)
    results = _results(g, model, *_values(g, model, cells, g.Shape(inputs[0].name, end=1)))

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
        "classes": model.plain_classes,
    }
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return proto


class _Cells(NamedTuple):
    matrix: str
    width: int
    positions: np.ndarray  # of each of the model's columns in the matrix


def _values(g: Graph, model: ModelData, cells: _Cells, n_rows: str) -> tuple[str, tuple[np.ndarray, str] | None]:
    """Each row's values; and, if they are just a row of a table, that table and each row's place in it."""
    trees, features = model.terms, model.schema.features
    n_trees, width, n_scores = len(trees), model.tree_width, model.n_scores
    if not any(len(tree.feature) for tree in trees):
        sums = np.sum([tree.value for tree in _widened(model)], axis=0)
        if model.is_summed:
            return _link(g, model, g.Gather(sums, g.full(n_rows, 0))), None
        table, places = sums / n_trees, g.full(n_rows, 0)
        return g.Gather(table, places), (table, places)

    if ensemble := as_ensemble(trees, features, cells.positions):
        table = ensemble.values

        def find(start: str, count: str) -> str:
            rows = cells.matrix if model.is_one_tree else g.Slice(cells.matrix, start, g.Add(start, count))
            return find_leaves(g, ensemble, rows)
    else:
        blends = any((each.fallback == BLEND).any() for each in trees)
        parts = _widened(model) if blends else trees
        tree = parts[0] if n_trees == 1 else join(parts)
        walker = _Walker(g, tree, features, cells)
        if blends:
            means = _blend(g, walker, n_rows)
            return _link(g, model, g.Mul(means, float(n_trees))) if model.is_summed else means, None
        table = tree.value

        def find(start: str, count: str) -> str:
            return _descend(g, walker, start, count)

    if model.is_one_tree:
        places = g.Reshape(g.integers(find(g.Identity([0]), n_rows)), [-1])
        return g.Gather(table, places), (table, places)

    def total(start: str, count: str, size: str) -> str:
        values = g.Gather(table, g.Transpose(g.integers(find(start, count))))  # [tree, row, value]
        if model.is_rule_list:
            earlier = g.CumSum(g.Slice(values, [0], [1], [2]), 0, exclusive=1)  # 0 until a rule has fired
            values = g.Where(g.Equal(earlier, 0.0), values, 0.0)
        if width == n_scores:
            sums = g.ReduceSum(values, [0], keepdims=0)
        else:
            if n_trees % n_scores:
                values = g.Pad(values, [0, 0, 0, -n_trees % n_scores, 0, 0])
            rounds = g.Reshape(values, g.Concat([-(-n_trees // n_scores), n_scores], count, axis=0), allowzero=1)
            sums = g.Transpose(g.ReduceSum(rounds, [0], keepdims=0))
        return g.Pad(sums, g.Concat([0, 0], g.Sub(size, count), [0], axis=0))

    sums = g.in_batches(total, n_rows, _batch_rows(n_trees, width), n_scores)
    return _link(g, model, sums) if model.is_summed else g.Div(sums, float(model.rule.divisor(n_trees))), None


def _widened(model: ModelData) -> Sequence[Tree]:
    """The trees with a value for every score, which is 0 for the scores that a tree does not feed."""
    if model.tree_width == model.n_scores:
        return model.trees
    units = np.eye(model.n_scores)
    return [tree._replace(value=tree.value * units[model.rule.scores_fed(t, 1)]) for t, tree in enumerate(model.trees)]


def _link(g: Graph, model: ModelData, sums: str) -> str:
    """The probabilities or values of a summed model, from the sums of its trees."""
    scores, link = g.Add(sums, model.rule.start(model.tree_width)), model.rule.link
    if link == "logistic":  # the first class has a score of 0
        return g.Softmax(g.Mul(scores, [0.0, 1.0]), axis=1)
    if link == "softmax":
        return g.Softmax(scores, axis=1)
    return g.Exp(scores) if link == "exp" else scores


def _batch_rows(n_ends: int, n_values: int) -> int:
    return int(np.clip(BATCH_NUMBERS // (n_ends * (n_values + 8)), 1, BATCH_ROWS))


def _results(
    g: Graph, model: ModelData, values: str, looked_up: tuple[np.ndarray, str] | None
) -> list[tuple[str, str, int, list[Any]]]:
    """Each of the graph's outputs: its name, source, type and shape."""
    is_single = model.n_outputs == 1
    if model.classes is None:
        shape = ["N"] if is_single else ["N", model.n_outputs]
        return [("value", g.Squeeze(values, [1]) if is_single else values, DOUBLE, shape)]
    results: list[tuple[str, str, int, list[Any]]] = []
    for k, (span, classes) in enumerate(model.outputs):
        shares = values if is_single else g.Slice(values, [span.start], [span.stop], [1])
        if looked_up:
            best = g.take(best_labels(looked_up[0][:, span], model.costs).astype(np.int64), looked_up[1])
        else:
            merits = shares if model.costs is None else g.MatMul(shares, -model.costs / model.costs.max())
            tied = g.GreaterOrEqual(merits, g.Sub(g.ReduceMax(merits, [1]), CLASS_TOLERANCE))
            best = g.ArgMax(g.Cast(tied, to=TensorProto.INT32), axis=1, keepdims=0)
        labels, suffix = _labels(classes), "" if is_single else f"_{k}"
        results += [
            ("label" + suffix, g.take(labels, best), helper.np_dtype_to_tensor_dtype(labels.dtype), ["N"]),
            ("probabilities" + suffix, shares, DOUBLE, ["N", len(labels)]),
        ]
    return results


def _labels(classes: np.ndarray) -> np.ndarray:
    items = classes.tolist()
    if isinstance(items[0], str) or any(isinstance(x, int) and not -(2**63) <= x < 2**63 for x in items):
        return np.array([utf8(str(item)) for item in items], object)
    return np.array(items)


def _encode(g: Graph, column: str, feature: Feature) -> str:
    if not feature.is_categorical:
        return column
    codes = level_keys(feature)
    keys = np.array(list(codes), object if is_text(feature) else np.float64)
    return g.look_up(column, keys, np.array(list(codes.values()), np.float64), np.nan)


class _Walker:
    """Moves a vector of states on by one test. A state at rest stays."""

    def __init__(self, g: Graph, tree: Tree, features: tuple[Feature, ...], cells: _Cells) -> None:
        self.g, self.tree, self.jumps, self.n_tests = g, tree, compile_tree(tree), len(tree.feature)
        self.sources, self.width = cells.positions[tree.feature].astype(np.int64), cells.width
        self.is_forest = tree.test_start[1] == 0
        self.stride = float(max(len(feature.levels) for feature in features))
        self.cells = g.Reshape(cells.matrix, [-1])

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


def _descend(g: Graph, walker: _Walker, start: str, count: str) -> str:
    """For these rows, the node at which each ends in each tree."""
    roots = walker.jumps.part_states if walker.is_forest else [0]
    shape = g.Concat(count, [len(roots)], axis=0)
    rows = g.Unsqueeze(g.Add(g.Range(0, g.Squeeze(count), 1), start), [1])
    offsets = g.Reshape(g.Expand(g.Mul(rows, walker.width), shape), [-1])

    def step(_: str, states: str) -> list[str]:
        states = walker.step(states, offsets)
        lowest = g.ReduceMin(g.Concat(states, [walker.n_tests], axis=0), keepdims=0)  # there may be no rows
        return [g.Less(lowest, walker.n_tests), states]

    ends = g.loop(step, [(g.Reshape(g.Expand(roots, shape), [-1]), INT64)])[0]
    return g.Reshape(g.Sub(ends, walker.n_tests), shape, allowzero=1)


def _blend(g: Graph, walker: _Walker, n_rows: str) -> str:
    """Each row's values. A row is a set of pieces, each with a state and a share, which divide at nodes with parts."""
    tree, jumps, n_tests = walker.tree, walker.jumps, walker.n_tests
    n_values = tree.value.shape[1]
    # A test is its own single part, so one expansion keeps, divides and drops pieces.
    first_part = np.concatenate([np.arange(n_tests), n_tests + jumps.part_start])
    part_states = np.concatenate([np.arange(n_tests), jumps.part_states])
    part_shares = np.concatenate([np.ones(n_tests), jumps.part_shares])

    def batch(start: str, count: str, size: str) -> str:
        def step(_: str, rows: str, states: str, shares: str, sums: str) -> list[str]:
            states = walker.step(states, g.Mul(g.Add(rows, start), walker.width))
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

        rows, zeros = g.Range(0, g.Squeeze(count), 1), g.full(g.Concat(size, [n_values], axis=0), 0.0)
        states = g.full(count, n_tests if walker.is_forest else 0)
        return g.loop(step, [(rows, INT64), (states, INT64), (g.full(count, 1.0), DOUBLE), (zeros, DOUBLE)])[-1]

    return g.in_batches(batch, n_rows, _batch_rows(tree.n_leaves, n_values), n_values)
