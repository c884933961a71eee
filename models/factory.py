"""Opens an ONNX file as the network family that matches its inputs and outputs."""

from pathlib import Path

from common.errors import OneplyError
from models.bundled.network import BundledNetwork
from models.deepmind.network import DeepMindNetwork
from models.leela.format_check import check_input_format
from models.leela.network import LeelaPolicyNetwork, LeelaValueNetwork
from models.move_text.decoder import Decoder
from models.move_text.network import MoveTextNetwork
from models.network import Network
from models.options import LeelaMode
from models.runtime.conversion_cache import get_converted_path
from models.runtime.session import ExecutionConfig, OnnxSession


def open_network(path: Path, config: ExecutionConfig, leela_mode: LeelaMode = "value") -> Network:
    session = OnnxSession(get_converted_path(path, config.precision), config)
    if session.has_numeric_io and Decoder.matches_signature(session):
        return MoveTextNetwork(session, path)
    leela = LeelaPolicyNetwork if leela_mode == "policy" else LeelaValueNetwork
    for family in (BundledNetwork, DeepMindNetwork, leela):
        if session.has_numeric_io and family.matches_signature(session):
            # The loader opens a CPU session before any CUDA session, so one check covers both.
            if family is leela and config.device == "cpu":
                check_input_format(session, path)
            return family(session)
    inputs = ", ".join(f"{arg.name!r} {arg.type} {arg.shape}" for arg in session.inputs.values())
    raise OneplyError(
        f"{path} is not a bundled, DeepMind, Leela or move-text network: its inputs are {inputs}. "
        "See docs/networks.md for the files that Oneply plays."
    )
