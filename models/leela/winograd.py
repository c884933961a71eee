"""Rewrites a convolutional Leela network so that a CPU evaluates a batch in half the time.

ONNX Runtime computes a 3x3 convolution directly. Winograd's F(4x4, 3x3) algorithm needs a quarter
of the multiplications, plus linear transforms, and all of it can be written as `MatMul` nodes.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.utils import Extractor

from models.runtime.graph_builder import GraphBuilder

_POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. Less rounding error than 0, 1, -1, 2, -2.
_REQUIRED_ATTRIBUTES = {"pads": [1, 1, 1, 1], "strides": [1, 1], "dilations": [1, 1], "group": 1}
_DEFAULT_ATTRIBUTES = _REQUIRED_ATTRIBUTES | {"pads": [0, 0, 0, 0]}


def _build_vandermonde(term_count: int) -> NDArray[np.float64]:
    """Return [6, term_count], which evaluates a polynomial at `_POINTS` and at infinity."""
    return np.vstack([np.vander(_POINTS, term_count, increasing=True), np.eye(term_count)[-1]])


# An axis of 8 squares is two tiles of 4. With its padding, a tile has 6 inputs.
_TILES = np.stack([np.eye(6, 8, offset) for offset in (-1, 3)], axis=1).reshape(6, -1)
_INPUT_TRANSFORM = (np.linalg.inv(_build_vandermonde(6)).T @ _TILES).reshape(12, 8)
_KERNEL_TRANSFORM = _build_vandermonde(3)
_OUTPUT_TRANSFORM = _build_vandermonde(4).T


def rewrite_convolutions(path: Path, input_name: str, output_names: list[str]) -> bytes:
    """Return the serialized model, without the nodes that only other outputs depend on."""
    source = onnx.load(path, format="protobuf")
    model = Extractor(source).extract_model([input_name], output_names)
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    builder = GraphBuilder("winograd", name_prefix="winograd/")
    for node in model.graph.node:
        if _is_supported_convolution(node, weights):
            _add_convolution(builder, node.input[0], *(weights[name] for name in node.input[1:]))
            builder.model.graph.node[-1].output[:] = node.output
        else:
            builder.model.graph.node.append(node)
    model.graph.ClearField("node")
    model.graph.MergeFrom(builder.model.graph)
    return bytes(model.SerializeToString())


def _is_supported_convolution(
    node: onnx.NodeProto, weights: dict[str, NDArray[np.float32]]
) -> bool:
    if node.op_type != "Conv" or [name in weights for name in node.input] != [False, True, True]:
        return False
    kernel = weights[node.input[1]]
    attributes = _DEFAULT_ATTRIBUTES | {
        attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute
    }
    is_3x3 = kernel.dtype == np.float32 and kernel.shape[2:] == (3, 3)
    return is_3x3 and _REQUIRED_ATTRIBUTES.items() <= attributes.items()


def _add_convolution(
    builder: GraphBuilder, x: str, kernel: NDArray[np.float32], bias: NDArray[np.float32]
) -> None:
    """Compute in [rank, file, row, channel]. ONNX Runtime cancels consecutive transposes."""

    def reshape(x: str, *shape: int) -> str:
        return builder.add_op("Reshape", x, shape)

    def transform(matrix: NDArray[np.float64], x: str) -> str:
        return builder.add_op("MatMul", matrix.astype(np.float32), x)

    output_channels, input_channels = kernel.shape[:2]
    matrices = (_KERNEL_TRANSFORM @ kernel @ _KERNEL_TRANSFORM.T).T.swapaxes(0, 1)[:, None]
    x = builder.add_op("Transpose", x, perm=[2, 3, 0, 1])
    x = transform(_INPUT_TRANSFORM, reshape(x, 8, -1))  # Along the rank axis.
    x = transform(_INPUT_TRANSFORM, reshape(x, 12, 8, -1))  # Along the file axis.
    x = reshape(x, 6, 2, 6, -1, input_channels)  # [point, tile, point, tile * row, channel]
    x = builder.add_op("MatMul", x, matrices.astype(np.float32))
    x = transform(_OUTPUT_TRANSFORM, reshape(x, 12, 6, -1))  # Along the file axis.
    x = transform(_OUTPUT_TRANSFORM, reshape(x, 6, -1))  # Along the rank axis.
    x = builder.add_op("Transpose", reshape(x, 4, 2, 4, 2, -1), perm=[1, 0, 3, 2, 4])
    # Add is faster when it broadcasts a longer vector.
    x = builder.add_op("Add", reshape(x, -1, 64 * output_channels), np.tile(bias, 64))
    builder.add_op("Transpose", reshape(x, 8, 8, -1, output_channels), perm=[2, 3, 0, 1])
