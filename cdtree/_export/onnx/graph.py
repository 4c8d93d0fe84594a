"""A small builder of ONNX graphs."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

if TYPE_CHECKING:
    from collections.abc import Callable

    from onnx import NodeProto

ML = "ai.onnx.ml"
MAX_BYTES = 2**31 - 2**24  # protobuf's limit on a message, less room for the operators


class Graph:
    """`graph.Add(a, 1)` appends an operator and returns its output's name. An input that is no name is a constant.

    An attribute that is an array is a list of bytes, or of whole numbers from 0 up.
    """

    def __init__(self, stem: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"{stem}{i}" for i in itertools.count())
        self._n_bytes = 0

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def append(*inputs: Any, **attributes: Any) -> str:
            output = next(self._names)
            lists = {name: attributes.pop(name) for name, x in list(attributes.items()) if isinstance(x, np.ndarray)}
            self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), [output], **attributes))
            for name, array in lists.items():  # `make_node` would inspect each of millions of items
                if array.dtype == object:
                    self._count(len(array) * (2 + len(max(array, key=len))))
                    self.nodes[-1].attribute.add(name=name, type=AttributeProto.STRINGS, strings=array.tolist())
                else:
                    self._count(len(array) * (2 + int(array.max()).bit_length() // 7))
                    self.nodes[-1].attribute.add(name=name, type=AttributeProto.INTS, ints=array.tolist())
            return output

        return append

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(self.tensor(value))
        return self.constants[-1].name

    def tensor(self, value: Any) -> TensorProto:
        array = np.asarray(value)
        self._count(sum(len(text) + 6 for text in array) if array.dtype == object else array.nbytes)
        return numpy_helper.from_array(array, next(self._names))

    def _count(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise ValueError("This model is past ONNX's size limit of 2 GiB. Fit a smaller one, or use save.")

    def take(self, vector: Any, positions: str) -> str:
        return self.GatherElements(vector, positions)  # several times faster than Gather in ONNX Runtime

    def integers(self, flags: str) -> str:
        return self.Cast(flags, to=TensorProto.INT64)

    def full(self, shape: str, value: float) -> str:
        return self.ConstantOfShape(shape, value=self.tensor([value]))

    def look_up(self, wanted: str, keys: Any, values: Any, default: float) -> str:
        tensors = {"keys_tensor": keys, "values_tensor": values, "default_tensor": [default]}
        return self.LabelEncoder(wanted, domain=ML, **{name: self.tensor(x) for name, x in tensors.items()})

    def in_batches(self, body: Callable[[str, str, str], str], n_rows: str, limit: int, width: int) -> str:
        """Joins what `body(start, count, size)` gives: `size` rows of doubles, of which `count` are used."""
        size = self.Min(self.Add(n_rows, 1), limit)

        def batch(trip: str) -> list[str]:
            start = self.Mul(size, trip)
            return [self.Identity(True), body(start, self.Min(size, self.Sub(n_rows, start)), size)]

        batches = self.loop(batch, [], self.Squeeze(self.Add(self.Div(n_rows, size), 1)), stacked=True)[0]
        return self.Slice(self.Reshape(batches, [-1, width]), [0], n_rows)

    def loop(
        self, body: Callable[..., list[str]], carried: list[tuple[str, Any]], n_trips: str = "", stacked: bool = False
    ) -> list[str]:
        """Repeats `body(trip, *carried)`, which returns whether to go on and the new carried values.

        Those are given as (first value, element type). If `stacked`, it also returns doubles, stacked over the trips.
        """
        types = [kind for _, kind in carried]
        inputs = [next(self._names) for _ in range(2 + len(carried))]
        outer, self.nodes = self.nodes, []
        outputs = [self.Identity(output) for output in body(inputs[0], *inputs[2:])]
        inner, self.nodes = self.nodes, outer

        def declare(names: list[str], scalars: list[int], others: list[int]) -> list[Any]:
            shapes: list[Any] = [[]] * len(scalars) + [None] * len(others)
            return list(map(helper.make_tensor_value_info, names, scalars + others, shapes))

        graph = helper.make_graph(
            inner,
            next(self._names),
            declare(inputs, [TensorProto.INT64, TensorProto.BOOL], types),
            declare(outputs, [TensorProto.BOOL], types + [TensorProto.DOUBLE] * stacked),
        )
        results = [next(self._names) for _ in outputs[1:]]
        starts = [n_trips, self._name(True), *(first for first, _ in carried)]
        self.nodes.append(helper.make_node("Loop", starts, results, body=graph))
        return results
