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
from onnx import helper

from models.runtime.graph_builder import CONTRIB_DOMAIN
from models.runtime.graph_editor import Floats, GraphEditor
from models.runtime.int8_range import get_max_int8_weight
from models.runtime.session import ExecutionConfig, OnnxSession, Tensors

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
    editor = GraphEditor(model)
    editor.replace_attention()
    products_by_input = _find_products(editor)
    statistics = _measure_channels(source, set(products_by_input), samples)
    # From the output backwards, since smoothing changes the matrices of earlier products.
    for name, products in reversed(products_by_input.items()):
        channels = statistics.get(name)
        if not channels or channels.peaks.max() <= MAX_PEAK_RATIO * np.median(channels.peaks):
            _quantize_products(editor, products, channels)
    editor.remove_unused_constants()
    if all(opset.domain != CONTRIB_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(CONTRIB_DOMAIN, 1))
    return bool(products_by_input)


def _find_products(editor: GraphEditor) -> dict[str, list[onnx.NodeProto]]:
    """The products with a large constant matrix, by the name of their input."""
    transposed = {n.output[0]: n.input[0] for n in editor.graph.node if n.op_type == "Transpose"}
    products = defaultdict[str, list[onnx.NodeProto]](list)
    for node in editor.graph.node:
        if node.op_type != "MatMul":
            continue
        name = transposed.get(node.input[1], node.input[1])
        if name in editor.constants and _is_large_matrix(editor.constants[name]):
            if name != node.input[1]:
                node.input[1] = editor.add_constant(editor.read_constant(name).T)
            products[node.input[0]].append(node)
    return products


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


def _select_smoothing(matrix: Floats, channels: ChannelStatistics) -> tuple[Floats, float]:
    """Return the divisor of each input channel, and the factor by which the error should fall."""
    limit = get_max_int8_weight()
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
    return divisors, predict_error(np.ones_like(peaks)) / predict_error(divisors)


def _quantize_products(
    editor: GraphEditor, products: Sequence[onnx.NodeProto], channels: ChannelStatistics | None
) -> None:
    """`products` share their input, which is smoothed and quantized once."""
    first, x = products[0], products[0].input[0]
    matrices = [editor.read_constant(product.input[1]) for product in products]
    mean = channels.mean if channels else np.zeros(len(matrices[0]), np.float32)
    if channels:
        divisors, gain = _select_smoothing(np.hstack(matrices), channels)
        is_smoothed = gain > 1 and editor.fold_scale(x, 1 / divisors, len(products))
        if not is_smoothed and (is_smoothed := gain > MIN_SMOOTHING_GAIN):
            inputs = [x, editor.add_constant(1 / divisors)]
            (x,) = editor.insert_node(first, helper.make_node("Mul", inputs, [f"{x}.smoothed"]))
        if is_smoothed:
            matrices, mean = [matrix * divisors[:, None] for matrix in matrices], mean / divisors
    outputs = [f"{x}.{suffix}" for suffix in ("uint8", "step", "zero")]
    x, x_step, x_zero = editor.insert_node(
        first, helper.make_node("DynamicQuantizeLinear", [x], outputs)
    )
    for product, matrix in zip(products, matrices, strict=True):
        steps = np.maximum(np.abs(matrix).max(axis=0), np.float32(1e-12)) / get_max_int8_weight()
        integers = np.rint(matrix / steps)
        # The first term cancels the mean error of the rounded weights.
        bias = mean @ (matrix - integers * steps) + _absorb_bias(editor, product, len(steps))
        constants = [editor.add_constant(a) for a in (integers.astype(np.int8), steps, bias)]
        product.op_type, product.domain = "MatMulIntegerToFloat", CONTRIB_DOMAIN
        product.input[:] = x, constants[0], x_step, constants[1], x_zero, "", constants[2]


def _absorb_bias(editor: GraphEditor, product: onnx.NodeProto, width: int) -> Floats:
    """If only an Add of a constant vector reads `product`, remove it and return that vector."""
    match editor.list_consumers(product.output[0]):
        case [node] if node.op_type == "Add" and node.input[1] in editor.constants:
            if (bias := editor.read_constant(node.input[1])).shape == (width,):
                product.output[:] = node.output
                editor.graph.node.remove(node)
                return bias
    return np.zeros(width, np.float32)
