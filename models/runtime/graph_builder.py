"""Builds an ONNX model node by node."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

OPSET_VERSION = 18
CONTRIB_DOMAIN = "com.microsoft"  # ONNX Runtime's fused operators.

Operand = str | ArrayLike  # The name of a tensor, or a constant.


class GraphBuilder:
    def __init__(self, name: str, name_prefix: str = "t") -> None:
        self.model: onnx.ModelProto = helper.make_model(
            helper.make_graph([], name, [], []),
            opset_imports=[
                helper.make_opsetid("", OPSET_VERSION),
                helper.make_opsetid(CONTRIB_DOMAIN, 1),
            ],
            ir_version=9,
        )
        self._names = (f"{name_prefix}{number}" for number in itertools.count())

    def add_input(self, name: str, element_type: int, shape: Sequence[int | str]) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_output(self, name: str, x: str, shape: Sequence[int | str]) -> None:
        """Rename `x`, which must be the result of the last node."""
        last_node = self.model.graph.node[-1]
        last_node.output[list(last_node.output).index(x)] = name
        output = helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        self.model.graph.output.append(output)

    def add_op(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        return self.add_node(op_type, *inputs, output_count=1, **attributes)[0]

    def add_node(
        self, op_type: str, *inputs: Operand, output_count: int, **attributes: Any
    ) -> list[str]:
        input_names = [x if isinstance(x, str) else self.add_constant(x) for x in inputs]
        output_names = [next(self._names) for _ in range(output_count)]
        self.model.graph.node.append(
            helper.make_node(op_type, input_names, output_names, output_names[0], **attributes)
        )
        return output_names

    def add_attention(
        self, x: str, matrix: ArrayLike, head_count: int, bias: Operand = "", logit_bias: str = ""
    ) -> str:
        """`matrix` and `bias` hold the projections of the queries, the keys and the values."""
        fused = self.add_op("MatMul", x, matrix)
        parts = self.add_node("Split", fused, output_count=3, axis=2, num_outputs=3)
        inputs = [*parts, bias, "", logit_bias]  # No padding mask.
        return self.add_op(
            "MultiHeadAttention", *inputs, domain=CONTRIB_DOMAIN, num_heads=head_count
        )

    def add_constant(self, value: ArrayLike) -> str:
        name = next(self._names)
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
