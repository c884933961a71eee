"""Quantizes a network's matrix products to int8, calibrated on sample inputs.

ONNX Runtime quantizes each activation tensor with one range, which a few large channels waste. So
each input channel is scaled first, and the matrix gets the inverse (SmoothQuant, Xiao et al. 2022).
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from models.runtime.graph_builder import CONTRIB_DOMAIN
from models.runtime.int8_range import get_max_int8_weight
from models.runtime.session import ExecutionConfig, OnnxSession, Tensors

Floats = NDArray[np.float32]

MIN_INT8_DIMENSION = 32
SMOOTHING_EXPONENTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MIN_SMOOTHING_GAIN = 1.25  # Less is not worth a multiplication at run time.
MAX_PEAK_RATIO = 50  # A product stays in fp32 if one channel's peak is this many medians.


class ChannelStatistics(NamedTuple):
    """Of each input channel of one product."""

    low: Floats
    high: Floats
    mean: Floats
    variance: Floats

    @property
    def peaks(self) -> Floats:
        return np.maximum(self.high, -self.low)


def quantize_model(model: onnx.ModelProto, source: Path, samples: Sequence[Tensors]) -> bool:
    """Quantize `model`, the content of `source`, in place. Return whether any product changed.

    ONNX Runtime's `quantize_dynamic` would hold several copies of the whole network.
    """
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    transposed = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "Transpose"}
    products = [
        (node, tensor)
        for node in graph.node
        if node.op_type == "MatMul"
        and (tensor := weights.get(transposed.get(node.input[1], node.input[1]))) is not None
        and _is_large_matrix(tensor)
    ]
    statistics = _measure_channels(source, {node.input[0] for node, _ in products}, samples)
    for node, tensor in products:
        matrix = numpy_helper.to_array(tensor)
        matrix = np.ascontiguousarray(matrix.T if node.input[1] in transposed else matrix)
        channels = statistics.get(node.input[0])
        if not channels or channels.peaks.max() <= MAX_PEAK_RATIO * np.median(channels.peaks):
            _quantize_product(graph, node, matrix, channels, get_max_int8_weight())
    _fuse_biases(graph)
    _fuse_attention(graph)
    used_names = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used_names]:
        tensor.Clear()
        graph.initializer.remove(tensor)
    if all(opset.domain != CONTRIB_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(CONTRIB_DOMAIN, 1))
    return bool(products)


def _is_large_matrix(tensor: onnx.TensorProto) -> bool:
    is_matrix = tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 2
    return is_matrix and min(tensor.dims) >= MIN_INT8_DIMENSION


def _measure_channels(
    source: Path, names: set[str], samples: Sequence[Tensors]
) -> dict[str, ChannelStatistics]:
    """Run `samples` through a copy of `source` that also outputs the tensors in `names`."""
    if not (names and samples):
        return {}
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copyfile(source, Path(directory, source.name)))
        with path.open("ab") as file:  # Protobuf merges concatenated messages.
            file.write(onnx.ModelProto(graph={"output": outputs}).SerializeToString())
        session = OnnxSession(path, ExecutionConfig())
    summaries = defaultdict[str, list[Floats]](list)
    for sample in samples:
        (tensors,) = session.run([sample])
        for name in names:
            x = tensors[name].reshape(-1, tensors[name].shape[-1])
            summaries[name].append(np.stack([x.min(0), x.max(0), x.mean(0), (x * x).mean(0)]))
    statistics = {}
    for name, rows in summaries.items():
        lows, highs, means, squares = np.stack(rows, axis=1)
        variance = np.maximum(squares.mean(0) - means.mean(0) ** 2, 0)
        statistics[name] = ChannelStatistics(lows.min(0), highs.max(0), means.mean(0), variance)
    return statistics


def _select_smoothing(matrix: Floats, channels: ChannelStatistics, limit: int) -> Floats | None:
    """Return the divisor of each input channel, unless it would gain too little."""
    magnitudes, row_energies = np.abs(matrix), np.einsum("ij,ij->i", matrix, matrix)

    def predict_error(divisors: Floats) -> float:
        """Up to a constant. Rounding adds uniform noise in proportion to its step."""
        input_range = (channels.high / divisors).max() - (channels.low / divisors).min(initial=0)
        weight_steps = (magnitudes * divisors[:, None]).max(axis=0) / limit
        input_noise = (input_range / 255) ** 2 * (row_energies @ divisors**2)
        weight_noise = (channels.variance / divisors**2).sum() * (weight_steps**2).sum()
        return float(np.sqrt(input_noise + weight_noise))

    # The samples may never activate a channel.
    peaks = np.maximum(channels.peaks, 0.2 * np.median(channels.peaks) + 1e-6)
    weight_peaks = magnitudes.max(axis=1) + np.float32(1e-6)
    options = [peaks**exponent / weight_peaks ** (1 - exponent) for exponent in SMOOTHING_EXPONENTS]
    divisors: Floats = min(options, key=predict_error)
    is_useful = predict_error(np.ones_like(peaks)) > MIN_SMOOTHING_GAIN * predict_error(divisors)
    return divisors if is_useful else None


def _quantize_product(
    graph: onnx.GraphProto,
    node: onnx.NodeProto,
    matrix: Floats,
    channels: ChannelStatistics | None,
    limit: int,
) -> None:
    """`limit` is the largest magnitude of a quantized weight."""

    def add_constant(suffix: str, array: NDArray[np.generic]) -> str:
        graph.initializer.append(numpy_helper.from_array(array, f"{node.output[0]}.{suffix}"))
        return str(graph.initializer[-1].name)

    x, mean = node.input[0], channels.mean if channels else np.zeros(len(matrix), np.float32)
    if channels and (divisors := _select_smoothing(matrix, channels, limit)) is not None:
        inputs, x = [x, add_constant("smoothing", 1 / divisors)], f"{node.output[0]}.smoothed"
        graph.node.insert(list(graph.node).index(node), helper.make_node("Mul", inputs, [x]))
        matrix, mean = matrix * divisors[:, None], mean / divisors
    steps = np.maximum(np.abs(matrix).max(axis=0), np.float32(1e-12)) / limit
    integers = np.rint(matrix / steps)
    bias = mean @ (matrix - integers * steps)  # Cancels the mean error of the rounded weights.
    node.op_type, node.domain = "DynamicQuantizeMatMul", CONTRIB_DOMAIN
    names = add_constant("int8", integers.astype(np.int8)), add_constant("steps", steps)
    node.input[:] = x, *names, "", add_constant("bias", bias)


def _fuse_biases(graph: onnx.GraphProto) -> None:
    """Move the constant of each Add that alone reads an int8 product into that product's bias."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    products = {n.output[0]: n for n in graph.node if n.op_type == "DynamicQuantizeMatMul"}
    used_names = [name for node in graph.node for name in node.input]
    for addition in [node for node in graph.node if node.op_type == "Add"]:
        product, addend = products.get(addition.input[0]), weights.get(addition.input[1])
        if product is None or addend is None or used_names.count(addition.input[0]) > 1:
            continue
        bias = weights[product.input[4]]
        if addend.dims == bias.dims:
            bias.raw_data = (numpy_helper.to_array(bias) + numpy_helper.to_array(addend)).tobytes()
            product.output[:] = addition.output
            graph.node.remove(addition)


def _fuse_attention(graph: onnx.GraphProto) -> None:
    """Replace each int8 QKV product, its Split and its MultiHeadAttention with QAttention.

    That operator has no input for a bias of the attention logits.
    """
    producers = {name: node for node in graph.node for name in node.output}
    for attention in [node for node in graph.node if node.op_type == "MultiHeadAttention"]:
        split = producers[attention.input[0]]
        if split.op_type != "Split" or split.output != attention.input:
            continue
        product = producers[split.input[0]]
        if product.op_type != "DynamicQuantizeMatMul":
            continue
        _, matrix, steps, _, bias = product.input
        x, x_scale, x_zero_point = (f"{matrix}.{suffix}" for suffix in ("x", "scale", "zero"))
        product.op_type, product.domain = "DynamicQuantizeLinear", ""
        del product.input[1:]
        product.output[:] = x, x_scale, x_zero_point
        attention.op_type = "QAttention"
        attention.input[:] = x, matrix, bias, x_scale, steps, "", x_zero_point
        graph.node.remove(split)
