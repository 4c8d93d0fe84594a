"""A small builder of ONNX graphs."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

if TYPE_CHECKING:
    from collections.abc import Callable

    from onnx import NodeProto

ML = "ai.onnx.ml"
MAX_BYTES = 2**31 - 2**24  # protobuf's limit on a message, less room for the operators


class Graph:
    """`graph.Add(a, 1)` appends an operator and returns its output's name. An input that is no name is a constant."""

    def __init__(self, stem: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"{stem}{i}" for i in itertools.count())
        self._n_bytes = 0

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def append(*inputs: Any, **attributes: Any) -> str:
            output = next(self._names)
            self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), [output], **attributes))
            return output

        return append

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(self.tensor(value))
        return self.constants[-1].name

    def tensor(self, value: Any) -> TensorProto:
        array = np.asarray(value)
        self._n_bytes += sum(len(text) + 6 for text in array) if array.dtype == object else array.nbytes
        if self._n_bytes > MAX_BYTES:
            raise ValueError("This model is past ONNX's size limit of 2 GiB. Prune it, or use to_c.")
        return numpy_helper.from_array(array, next(self._names))

    def take(self, vector: Any, positions: str) -> str:
        return self.GatherElements(vector, positions)  # several times faster than Gather in ONNX Runtime

    def integers(self, flags: str) -> str:
        return self.Cast(flags, to=TensorProto.INT64)

    def full(self, shape: str, value: float) -> str:
        return self.ConstantOfShape(shape, value=self.tensor([value]))

    def look_up(self, wanted: str, keys: Any, values: Any, default: float) -> str:
        tensors = {"keys_tensor": keys, "values_tensor": values, "default_tensor": [default]}
        return self.LabelEncoder(wanted, domain=ML, **{name: self.tensor(x) for name, x in tensors.items()})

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
