"""From torch to ONNX and back: the file that plays is also the one that training continues from."""

import logging
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx.numpy_helper import to_array
from torch import Tensor, nn

from common.errors import OneplyError
from common.files import write_atomically
from models.runtime.session import NetworkLoadError
from models.training.model.transformer import Transformer, TransformerConfig
from models.training.stored_names import decode_keys, get_stored_name

_EXPORT_PREFIX = "network."  # From the attribute of `_ExportWrapper`, and stored in every file.


class _ExportWrapper(nn.Module):
    """The network as it plays: `moves` belong to row 0.

    The parameter names of `forward` are the ONNX input names, which `BundledNetwork` matches.
    """

    def __init__(self, network: Transformer) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, codes: Tensor, squares: Tensor, clocks: Tensor, moves: Tensor
    ) -> tuple[Tensor, Tensor]:
        states, actions = self.network(codes, squares, clocks, moves[None])
        return states, actions[0]


def save_onnx(model: Transformer, path: Path) -> None:
    example = (
        torch.ones(3, 5, dtype=torch.int64),
        torch.zeros(3, 5, dtype=torch.int64),
        torch.zeros(3),
        torch.zeros(7, 3, dtype=torch.int64),
    )
    token_axes = {0: "rows", 1: "pieces"}
    dynamic_shapes = (token_axes, token_axes, {0: "rows"}, {0: "moves"})
    export_onnx(_ExportWrapper(model), example, ["states", "actions"], dynamic_shapes, path)


def export_onnx(
    model: nn.Module,
    example: tuple[Tensor, ...],
    output_names: list[str],
    dynamic_shapes: tuple[dict[int, str], ...],
    path: Path,
) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.cpu().eval(),
            example,
            output_names=output_names,
            dynamic_shapes=dynamic_shapes,
            optimize=False,  # It would fold weights into new ones that `load_model` cannot name.
            verbose=False,
        )
    assert program
    proto = program.model_proto
    _replace_cast_like(proto)
    graph = proto.graph
    _rename_initializers(graph)
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # Stack traces, with local paths.
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(proto.SerializeToString())


def back_up_network(source: Path, destination: Path) -> None:
    """Copy `source`, if it exists. It is not moved, so that it remains if the next export fails."""
    if source.exists():
        with write_atomically(destination) as temporary_path:
            shutil.copyfile(source, temporary_path)


def load_onnx(path: Path) -> Transformer:
    return load_model(path, Transformer, TransformerConfig, _EXPORT_PREFIX)


def load_model[Model: nn.Module](
    path: Path, model_class: Callable[[Any], Model], config_class: type, prefix: str
) -> Model:
    """`prefix` precedes the name of each weight in the file."""
    try:
        tensors = onnx.load(path).graph.initializer
    except DecodeError as error:
        raise NetworkLoadError(path, error) from error
    weights = {t.name.removeprefix(prefix): torch.tensor(to_array(t)) for t in tensors}
    layer_count = sum(name.endswith(".qkv.weight") for name in weights)
    if not layer_count:
        raise OneplyError(f"{path} was not written by `oneply train`, so training cannot use it.")
    try:
        model = model_class(config_class(len(weights["norm.weight"]), layer_count))
        model.load_state_dict(decode_keys(weights, model.state_dict()))
    except KeyError as error:
        raise OneplyError(f"{path} lacks the weight {error}, so training cannot use it.") from error
    return model


def _rename_initializers(graph: onnx.GraphProto) -> None:
    stored_names = {tensor.name: get_stored_name(tensor.name) for tensor in graph.initializer}
    for value in (*graph.initializer, *graph.value_info):
        value.name = stored_names.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [stored_names.get(name, name) for name in node.input]


def _replace_cast_like(model: onnx.ModelProto) -> None:
    """A CastLike of a constant escapes constant folding, and then prevents CUDA graph capture."""
    values = (*model.graph.input, *model.graph.value_info)
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    for node in model.graph.node:
        if node.op_type == "CastLike" and node.input[1] in types:
            node.op_type = "Cast"
            node.attribute.append(onnx.helper.make_attribute("to", types[node.input.pop()]))
