"""Converts an ONNX network to int8 or fp16."""

from collections.abc import Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnxruntime.transformers import float16
from onnxruntime.transformers.onnx_model import OnnxModel

from models.runtime.int8 import quantize_model
from models.runtime.session import NetworkLoadError, QuantizationUnsupportedError, Tensors

# Older exporters build a norm from the first four, whose variance overflows fp16. The CUDA kernels
# of LayerNormalization and Softmax accumulate in fp32 by themselves. LogSoftmax is an output.
FP32_OP_TYPES = ["ReduceMean", "Pow", "Sqrt", "Reciprocal", "LogSoftmax"]


def convert_to_fp16(source: Path, target: Path) -> None:
    model = _load_model(source)
    outputs = {output.name for output in model.graph.output}
    converted = float16.convert_float_to_float16(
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
    save_model(converted, target)


def convert_to_int8(source: Path, target: Path, samples: Sequence[Tensors]) -> None:
    """`samples` are typical batches. Without any, the result is less accurate."""
    model = _load_model(source)
    if not quantize_model(model, source, samples):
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


def _load_model(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, format="protobuf")
    except DecodeError as error:
        raise NetworkLoadError(path, error) from error
