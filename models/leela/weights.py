"""Reads an Lc0 weights file, and converts it to ONNX."""

import gzip
import zlib
from enum import IntEnum
from pathlib import Path

import chess
from google.protobuf.message import DecodeError

from common.errors import OneplyError
from models.leela import GZIP_MAGIC, NET_MAGIC
from models.leela.calibration import evaluate_positions
from models.leela.graph import build_model
from models.leela.schema import InputFormat, Message, Net, Structure
from models.runtime.precision import save_model
from models.runtime.session import ExecutionConfig, OnnxSession, format_cause

MAX_NET_BYTES = 2**30  # Decompressed. The ONNX file is twice as large, and protobuf allows 2 GiB.
UNSUPPORTED_STRUCTURES = (
    Structure.NETWORK_UNKNOWN,
    Structure.NETWORK_ONNX,
    Structure.NETWORK_ATTENTIONBODY_V2,
)


def convert_net(source: Path, target: Path) -> None:
    net = read_net(source)
    try:
        save_model(build_model(net), target)
        # ONNX Runtime finds the layers whose sizes do not agree.
        evaluate_positions(OnnxSession(target, ExecutionConfig()), [chess.Board()])
    except OSError:
        raise
    except Exception as error:  # ONNX Runtime's exceptions have no other common base.
        cause = format_cause(error.__cause__ or error)
        raise OneplyError(f"{source} is not a valid Lc0 network: {cause}.") from error


def read_net(path: Path) -> Message:
    """Raise OneplyError unless `path` is a complete network in a supported format."""
    try:
        net = Net.FromString(_read_content(path))
    except (EOFError, gzip.BadGzipFile, zlib.error, DecodeError) as error:
        raise OneplyError(
            f"{path} is truncated or corrupt ({error}). Download it again."
        ) from error
    if feature := _find_unsupported_feature(net):
        raise OneplyError(f"{path} has {feature}, which Oneply does not support.")
    return net


def _read_content(path: Path) -> bytes:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file
        if stream.read(len(NET_MAGIC)) != NET_MAGIC:
            raise OneplyError(
                f"{path} is not an Lc0 network in protobuf format: its magic number is wrong."
            )
        chunks = [NET_MAGIC]
        while chunk := stream.read(MAX_NET_BYTES // 64):
            chunks.append(chunk)
            if sum(map(len, chunks)) > MAX_NET_BYTES:
                raise OneplyError(f"{path} exceeds the limit of {MAX_NET_BYTES:,} bytes.")
    return b"".join(chunks)


def _find_unsupported_feature(net: Message) -> str | None:
    if not net.format.HasField("network_format"):  # The oldest files, which are all classical.
        return None
    input_format, structure = net.format.network_format.input, net.format.network_format.network
    if input_format != InputFormat.INPUT_CLASSICAL_112_PLANE:
        return f"the input format {_get_enum_name(InputFormat, input_format)}"
    if structure in UNSUPPORTED_STRUCTURES or structure not in Structure:
        return f"the structure {_get_enum_name(Structure, structure)}"
    fields = ("rpe_q", "rpe_k", "rpe_v")
    if any(layer.mha.HasField(field) for layer in net.weights.encoder for field in fields):
        return "relative position encoding (RPE)"
    return None


def _get_enum_name(enumeration: type[IntEnum], value: int) -> str:
    return enumeration(value).name if value in enumeration else f"number {value}"
