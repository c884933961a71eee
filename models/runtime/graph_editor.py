"""Rewrites of an ONNX graph that keep its result."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from models.runtime.graph_builder import OPSET_VERSION

Floats = NDArray[np.float32]

ATTENTION_OPSET_VERSION, ATTENTION_IR_VERSION = 23, 11


class GraphEditor:
    """Constants are never changed in place, because several nodes may share one."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self.graph = model, model.graph
        self.constants = {tensor.name: tensor for tensor in self.graph.initializer}

    def read_constant(self, name: str) -> Floats:
        return numpy_helper.to_array(self.constants[name])

    def add_constant(self, array: NDArray[np.generic]) -> str:
        name = f"edited{len(self.constants)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        self.constants[name] = self.graph.initializer[-1]
        return name

    def insert_node(self, successor: onnx.NodeProto, node: onnx.NodeProto) -> list[str]:
        self.graph.node.insert(list(self.graph.node).index(successor), node)
        return list(node.output)

    def find_producer(self, name: str) -> onnx.NodeProto | None:
        return next((node for node in self.graph.node if name in node.output), None)

    def list_consumers(self, name: str) -> list[onnx.NodeProto]:
        return [node for node in self.graph.node if name in node.input]

    def remove_unused_constants(self) -> None:
        used_names = {name for node in self.graph.node for name in node.input}
        for tensor in [t for t in self.graph.initializer if t.name not in used_names]:
            tensor.Clear()
            self.graph.initializer.remove(tensor)

    def fold_scale(self, name: str, factors: Floats, consumer_count: int = 1) -> bool:
        """Multiply the channels of the tensor `name` by changing the weights that compute it.

        Return False, with nothing changed, if that is impossible. `factors` are positive.
        """
        node = self.find_producer(name)
        is_output = any(output.name == name for output in self.graph.output)
        if node is None or is_output or len(self.list_consumers(name)) != consumer_count:
            return False
        scaled_indices: list[int] = []
        match node.op_type, list(node.input):
            case "LayerNormalization", [_, scale, offset] if {scale, offset} <= {*self.constants}:
                scaled_indices = [1, 2]
            case "MatMul", [_, matrix] if matrix in self.constants:
                scaled_indices = [1]
            case "Add", [x, bias] if bias in self.constants and self.fold_scale(x, factors):
                scaled_indices = [1]
            case "Mul", [x, y]:
                return self.fold_scale(y, np.sqrt(factors) if x == y else factors)
            case ("Relu", [x]) | ("Attention", [_, _, x, *_]):
                return self.fold_scale(x, factors)
        for index in scaled_indices:
            node.input[index] = self.add_constant(self.read_constant(node.input[index]) * factors)
        return bool(scaled_indices)

    def replace_attention(self) -> None:
        """Rewrite `GraphBuilder.add_attention`'s nodes for a CPU.

        There ONNX's Attention takes half the time of MultiHeadAttention, and three products take
        less than one with a Split.
        """
        opset = next(opset for opset in self.model.opset_import if not opset.domain)
        if opset.version != OPSET_VERSION:
            return
        for attention in [node for node in self.graph.node if node.op_type == "MultiHeadAttention"]:
            split = self.find_producer(attention.input[0])
            if not split or split.op_type != "Split" or split.output != attention.input[:3]:
                continue
            product = self.find_producer(split.input[0])
            if not product or product.op_type != "MatMul":
                continue
            bias, _, logit_bias = [*attention.input[3:], "", "", ""][:3]
            matrices = np.hsplit(self.read_constant(product.input[1]), 3)
            for index, (name, matrix) in enumerate(zip(split.output, matrices, strict=True)):
                inputs = [product.input[0], self.add_constant(matrix)]
                self.insert_node(split, helper.make_node("MatMul", inputs, [name]))
                if bias:
                    inputs = [name, self.add_constant(np.split(self.read_constant(bias), 3)[index])]
                    addition = helper.make_node("Add", inputs, [f"{name}.biased"])
                    (attention.input[index],) = self.insert_node(split, addition)
            head_count = helper.get_node_attr_value(attention, "num_heads")
            attention.CopyFrom(
                helper.make_node(
                    "Attention",
                    [*attention.input[:3], logit_bias],
                    attention.output,
                    q_num_heads=head_count,
                    kv_num_heads=head_count,
                )
            )
            self.graph.node.remove(split)
            self.graph.node.remove(product)
            opset.version, self.model.ir_version = ATTENTION_OPSET_VERSION, ATTENTION_IR_VERSION
