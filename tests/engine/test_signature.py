"""Pins the moves of each family, so that a change in play is always deliberate.

After such a change, rewrite the file with ONEPLY_UPDATE_SIGNATURE=1, and review its diff.
"""

import json
import os

import chess
import pytest

from engine.engine import Engine
from engine.settings import EngineSettings
from tests.support import ROOT, get_fixture_path

pytestmark = pytest.mark.slow

SIGNATURE_PATH = ROOT / "tests/data/signature.json"
# The network's file, the settings, the arguments of `select_move`, and the step between positions.
SETUPS = {
    "bundled": (None, {}, {}, 1),
    "bundled, every move": (None, {"candidates": 0}, {}, 3),
    "bundled, no safeguards": (None, {"safeguards": False}, {}, 3),
    "bundled, analysis": (None, {}, {"is_analysis": True}, 3),
    "Maia, policy": ("leela/maia-1900.onnx", {"leela_mode": "policy"}, {}, 1),
    "Maia, value": ("leela/maia-1900.onnx", {"leela_mode": "value"}, {}, 3),
    "Maia, 3 candidates": ("leela/maia-1900.onnx", {"leela_mode": "value", "candidates": 3}, {}, 3),
}


def list_positions(games):
    """Every third position of `games`, with its history."""
    positions = []
    for game in games:
        board = chess.Board()
        for move in game.split():
            if board.ply() % 3 == 0:
                positions.append(board.copy())
            board.push_uci(move)
    return positions


@pytest.mark.parametrize("name", SETUPS)
def test_moves_match_the_signature(name):
    fixture, settings, arguments, step = SETUPS[name]
    model = str(get_fixture_path(fixture)) if fixture else "bundled"
    engine = Engine.load(EngineSettings(model=model, device="cpu", threads=1, **settings))
    signature = json.loads(SIGNATURE_PATH.read_text())
    positions = list_positions(signature["games"])[::step]
    decisions = [engine.select_move(board, **arguments) for board in positions]
    moves = [f"{decision.move} {decision.source}" for decision in decisions]
    if os.environ.get("ONEPLY_UPDATE_SIGNATURE"):
        SIGNATURE_PATH.write_text(json.dumps(signature | {name: moves}, indent=0) + "\n")
        pytest.skip("the signature was rewritten")
    assert moves == signature[name]
