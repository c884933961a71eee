"""Opens a file as the network family that matches its inputs and outputs."""

import json
import random
from pathlib import Path

from common.errors import OneplyError
from models.bundled.network import BundledNetwork
from models.deepmind.network import DeepMindNetwork
from models.leela import is_lc0_file
from models.leela.calibration import Calibration, fit_calibration
from models.leela.format_check import check_input_format
from models.leela.network import (
    LeelaMixedNetwork,
    LeelaNetwork,
    LeelaPolicyNetwork,
    LeelaValueNetwork,
)
from models.move_text import find_model_directory
from models.move_text.decoder import Decoder
from models.move_text.network import MoveTextNetwork
from models.network import Network
from models.options import LeelaMode, count_available_cores
from models.runtime.conversion_cache import get_derived_file
from models.runtime.int8_range import get_max_int8_weight
from models.runtime.session import ExecutionConfig, OnnxSession, RuntimePrecision, Tensors
from models.sample_positions import read_labeled_positions, sample_positions

INT8_GAME_POSITION_COUNT = 32
_LEELA_CLASS_BY_MODE = {"policy": LeelaPolicyNetwork, "value": LeelaValueNetwork}


def open_network(path: Path, config: ExecutionConfig, leela_mode: LeelaMode = "mixed") -> Network:
    session = OnnxSession(get_onnx_path(path, config.precision), config)
    network = _match_family(session, path, leela_mode) if session.has_numeric_io else None
    if not network:
        inputs = ", ".join(f"{a.name!r} {a.type} {a.shape}" for a in session.inputs.values())
        raise OneplyError(
            f"{path} is not a bundled, DeepMind, Leela or move-text network: its inputs are "
            f"{inputs}. See docs/networks.md for the files that Oneply plays."
        )
    network.model_name = get_model_name(path)
    return network


def get_model_name(path: Path) -> str:
    """Language models have the same few file names, so their directory names them."""
    directory = find_model_directory(path)
    if directory and path.stem.startswith(("model", "decoder_model")):
        return directory.resolve().name
    return path.stem.removesuffix(".pb")


def get_onnx_path(path: Path, precision: RuntimePrecision) -> Path:
    """Return the ONNX file that runs `path` in `precision`, which is converted on first use."""

    def convert_format(target: Path) -> None:
        from models.leela.weights import convert_net  # Importing onnx is slow.

        convert_net(path, target)

    def convert_numbers(target: Path) -> None:
        from models.runtime.precision import convert_to_fp16, convert_to_int8

        if precision == "fp16":
            convert_to_fp16(get_onnx_path(path, "fp32"), target)
        else:
            convert_to_int8(get_onnx_path(path, "fp32"), target, _encode_samples(path))

    if precision != "fp32":
        # A CPU that saturates at the weights of another CPU's file gets its own.
        variant = f"max{get_max_int8_weight()}.int8" if precision == "int8" else precision
        return get_derived_file(
            path, f"{variant}.onnx", f"converting to {precision}", convert_numbers
        )
    if is_lc0_file(path):
        return get_derived_file(path, "fp32.onnx", "converting to ONNX", convert_format)
    return path


def _encode_samples(path: Path) -> list[Tensors]:
    """Batches on which int8 is calibrated: two moves each of games and of labeled positions."""
    network = open_network(path, ExecutionConfig(), "value")
    if isinstance(network, MoveTextNetwork):  # Its batches depend on its cached state.
        return []
    labeled_boards = [board for board, _ in read_labeled_positions()[::3]]
    rng, move_count = random.Random(0), min(network.session.fixed_batch_size or 2, 2)
    return [
        network.encode(board, rng.choices(list(board.legal_moves), k=move_count))
        for board in (*sample_positions(INT8_GAME_POSITION_COUNT, seed=1), *labeled_boards)
    ]


def _match_family(session: OnnxSession, path: Path, leela_mode: LeelaMode) -> Network | None:
    if Decoder.matches_signature(session):
        return MoveTextNetwork(session, path)
    if LeelaNetwork.matches_signature(session):
        network_class = _LEELA_CLASS_BY_MODE.get(leela_mode, LeelaMixedNetwork)
        return network_class(session, load_calibration(path))
    families = (BundledNetwork, DeepMindNetwork)
    return next((family(session) for family in families if family.matches_signature(session)), None)


def load_calibration(path: Path) -> Calibration:
    """It is fitted once, in fp32, so that every device and precision shares it."""

    def fit_curve() -> Calibration:
        config = ExecutionConfig(worker_count=count_available_cores())
        session = OnnxSession(get_onnx_path(path, "fp32"), config)
        if not is_lc0_file(path):  # An export does not name its input format.
            check_input_format(session, path)
        return fit_calibration(session)

    try:
        cached_path = get_derived_file(
            path,
            "calibration.json",
            "calibrating its values",
            lambda target: target.write_text(json.dumps(fit_curve())),
        )
        return Calibration(*json.loads(cached_path.read_bytes()))
    except (OSError, ValueError):  # The cache is read-only or corrupt.
        return fit_curve()
