"""A small vocabulary for writing ONNX graphs: operators, constants and int8 linear layers."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from lqc_guard.runtime.arrays import Floats

_OPSET = 23
_IR_VERSION = 11
# Without VNNI, u8 x s8 products are summed in pairs into 16 bits. Seven-bit weights cannot saturate.
_WEIGHT_RANGE = 63
_TINY = 1e-8


class GraphBuilder:
    """Collects nodes, each named by the tensor that it produces."""

    def __init__(self, *, int8: bool) -> None:
        self._int8 = int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: type, shape: list[int | str]) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], name=name, **attributes))
        return name

    def split(self, x: str, widths: list[int]) -> list[str]:
        parts = [f"Split{len(self._nodes)}.{index}" for index in range(len(widths))]
        self._nodes.append(helper.make_node("Split", [x, self.integers(*widths)], parts, axis=-1))
        return parts

    def slice(self, x: str, start: str, end: str, *, axis: int) -> str:
        return self.op("Slice", x, start, end, self.integers(axis))

    def _row_peaks(self, x: str) -> str:
        """Each row's greatest magnitude, from two readings of `x` and no copy of it."""
        highest, lowest = (self.op(kind, x, self.integers(-1)) for kind in ("ReduceMax", "ReduceMin"))
        return self.op("Max", highest, self.op("Neg", lowest), self.constant(_TINY))

    def linear(self, x: str, weight: Floats, bias: Floats | None = None) -> str:
        """`x @ weight.T + bias`, with `weight` laid out as torch stores it."""
        if bias is None:
            bias = np.zeros(len(weight), np.float32)
        if not self._int8:
            return self.op("Add", self.op("MatMul", x, self.constant(weight.T)), self.constant(bias))
        scale = np.maximum(np.abs(weight).max(axis=1), _TINY) / _WEIGHT_RANGE
        levels = self.constant(np.round(weight.T / scale), np.int8)
        # ONNX Runtime picks one scale per tensor, so an outlying token would flatten all the others.
        peak = self._row_peaks(x)
        product = self.op(
            "DynamicQuantizeMatMul", self.op("Div", x, peak), levels, self.constant(scale), domain="com.microsoft"
        )
        return self.op("Add", self.op("Mul", product, peak), self.constant(bias))

    def save(self, output: str, path: Path) -> None:
        graph = helper.make_graph(
            self._nodes,
            "backbone",
            self._inputs,
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        model.graph.initializer.extend(self._constants)
        # Weights go beside the graph, because one protobuf message holds at most 2 GB.
        onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
