"""Converts an ONNX network to int8 or fp16."""

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnxruntime.transformers import float16
from onnxruntime.transformers.onnx_model import OnnxModel

from models.runtime.errors import NetworkLoadError, QuantizationUnsupportedError

# Older exporters build a norm from the first four, whose variance overflows fp16. The CUDA kernels
# of LayerNormalization and Softmax accumulate in fp32 by themselves. LogSoftmax is an output.
FP32_OP_TYPES = ["ReduceMean", "Pow", "Sqrt", "Reciprocal", "LogSoftmax"]
# Without VNNI, x86 adds pairs of products in 16 bits; weights of 7 bits can never saturate that.
MAX_INT8_MAGNITUDE = 64
MIN_INT8_DIMENSION = 32


def convert_precision(source: Path, target: Path, precision: str) -> None:
    """`precision` is fp16 or int8."""
    try:
        model = onnx.load(source, format="protobuf")
    except DecodeError as error:
        raise NetworkLoadError(source, error) from error
    if precision == "fp16":
        model = _convert_to_fp16(model)
    elif not _quantize_matrices(model):
        raise QuantizationUnsupportedError(
            f"{source} has no fp32 matrices to quantize to int8. Use precision auto."
        )
    save_model(model, target)


def save_model(model: onnx.ModelProto, path: Path) -> None:
    """Write `model` to `path`, and delete its initializers.

    Protobuf merges concatenated messages, so each initializer is serialized separately.
    Serializing the whole model would take three times its size in memory.
    """
    with path.open("wb") as file:
        for tensor in model.graph.initializer:
            file.write(onnx.ModelProto(graph={"initializer": [tensor]}).SerializeToString())
        del model.graph.initializer[:]
        file.write(model.SerializeToString())


def _convert_to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    outputs = {output.name for output in model.graph.output}
    converted: onnx.ModelProto = float16.convert_float_to_float16(
        model,
        keep_io_types=True,
        op_block_list=[*float16.DEFAULT_OP_BLOCK_LIST, *FP32_OP_TYPES],
        # fp16 would round the small probabilities that rank the moves of a won position.
        node_block_list=[
            node.name
            for node in model.graph.node
            if node.op_type == "Softmax" and node.output[0] in outputs
        ],
    )
    OnnxModel(converted).topological_sort()
    return converted


def _quantize_matrices(model: onnx.ModelProto) -> bool:
    """Quantize `model` in place, and return whether it had any matrix to quantize.

    ONNX Runtime's `quantize_dynamic` would hold several copies of the whole network.
    """
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    transposed = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "Transpose"}
    new_tensors = []
    for node in graph.node:
        if node.op_type != "MatMul":
            continue
        tensor = weights.get(transposed.get(node.input[1], node.input[1]))
        if tensor is None or not _is_large_matrix(tensor):
            continue
        matrix = numpy_helper.to_array(tensor)
        matrix = matrix.T if node.input[1] in transposed else matrix
        scales = np.maximum(np.abs(matrix).max(axis=0), np.float32(1e-12)) / MAX_INT8_MAGNITUDE
        node.op_type, node.domain = "DynamicQuantizeMatMul", "com.microsoft"
        node.input[1:] = f"{node.output[0]}.int8", f"{node.output[0]}.scales"
        new_tensors.append(
            numpy_helper.from_array(np.rint(matrix / scales).astype(np.int8), node.input[1])
        )
        new_tensors.append(numpy_helper.from_array(scales, node.input[2]))
    used_names = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used_names]:
        tensor.Clear()
        graph.initializer.remove(tensor)
    graph.initializer.extend(new_tensors)
    _fuse_int8_attention(graph)
    if all(opset.domain != "com.microsoft" for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return bool(new_tensors)


def _fuse_int8_attention(graph: onnx.GraphProto) -> None:
    """Replace each int8 QKV product, its Split and its MultiHeadAttention with QAttention."""
    producers = {name: node for node in graph.node for name in node.output}
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for attention in [node for node in graph.node if node.op_type == "MultiHeadAttention"]:
        split = producers[attention.input[0]]
        if split.op_type != "Split" or split.output != attention.input:
            continue
        product = producers[split.input[0]]
        if product.op_type != "DynamicQuantizeMatMul":
            continue
        _, matrix, scales = product.input
        x, x_scale, x_zero_point, bias = (f"{matrix}.{n}" for n in ("x", "scale", "zero", "bias"))
        graph.initializer.append(numpy_helper.from_array(np.zeros(shapes[scales], "f"), bias))
        product.op_type, product.domain = "DynamicQuantizeLinear", ""
        del product.input[1:]
        product.output[:] = x, x_scale, x_zero_point
        attention.op_type = "QAttention"
        attention.input[:] = x, matrix, bias, x_scale, scales, "", x_zero_point
        graph.node.remove(split)


def _is_large_matrix(tensor: onnx.TensorProto) -> bool:
    is_matrix = tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 2
    return is_matrix and min(tensor.dims) >= MIN_INT8_DIMENSION
