import shlex
import shutil
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import chess
import pytest

from engine.settings import EngineSettings
from lab import match
from lab.match import MatchConfig, MatchPlayers
from lab.players import Clocks, UciEngineConfig, UciPlayer, open_player
from models.bundled import BUNDLED_WEIGHTS
from models.runtime.conversion_cache import get_derived_directory
from tests.lab.support import build_engine_command
from tests.support import ONEPLY_UCI, get_fixture_path

pytestmark = pytest.mark.slow

SCRIPTED = build_engine_command()


@pytest.fixture
def open_players(monkeypatch):
    monkeypatch.setattr(match, "count_available_cores", lambda: 2)
    with ExitStack() as stack:

        def open_players(engine, opponent, **fields):
            config = MatchConfig(engine=engine, opponent=opponent, game_count=10, **fields)
            return MatchPlayers(config, stack)

        yield open_players


@pytest.mark.parametrize(("threads", "expected"), [("1", 2), ("2", 1), ("0", 1)])
def test_default_concurrency_fits_the_cores(open_players, threads, expected):
    opponent = UciEngineConfig(SCRIPTED, {"threads": threads})
    assert len(open_players(EngineSettings(device="cpu"), opponent).pairs) == expected


def test_requested_oversubscription_is_reported(open_players, caplog):
    open_players(*[UciEngineConfig(SCRIPTED)] * 2, concurrency=3)
    assert caplog.messages[0].startswith("Up to 3 threads will compete for 2 core(s)")


def test_large_network_is_loaded_once(open_players, monkeypatch):
    configs = []
    monkeypatch.setattr(match, "open_player", lambda c: configs.append(c) or open_player(c))
    monkeypatch.setattr(match, "MIN_SHARED_NETWORK_BYTES", 1)
    settings, opponent = EngineSettings(device="cpu"), UciEngineConfig(SCRIPTED)
    first, second = open_players(settings, opponent, concurrency=2).pairs
    assert first.engine is second.engine
    assert [config.threads for config in configs] == [1]  # The other game's opponent has one core.


def test_names_show_the_networks(open_players):
    for name in ("old", "new"):
        Path(name).mkdir()
        shutil.copy(BUNDLED_WEIGHTS, f"{name}/network.onnx")
    oneply = UciEngineConfig(ONEPLY_UCI, {"Model": "old/network.onnx"})
    players = open_players(EngineSettings(model="new/network.onnx", device="cpu"), oneply)
    assert players.engine_name == "Oneply network (new/network.onnx)"
    assert players.select_level(None).endswith(" network (old/network.onnx)")
    other = UciEngineConfig(SCRIPTED, {"WeightsFile": "nets/maia.pb"})
    players = open_players(UciEngineConfig(ONEPLY_UCI), other, concurrency=1)
    assert players.engine_name.endswith(" bundled")
    assert players.select_level(1500) == "Scripted maia at 1500"


def test_hung_engine_exceeds_its_clock_and_is_restarted(monkeypatch):
    board, config = chess.Board(), UciEngineConfig(build_engine_command(hang_game=2))
    long_clocks, short_clocks = (Clocks(dict.fromkeys(chess.COLORS, s), 0) for s in (600, 0.01))
    monkeypatch.setattr("lab.players.CLOCK_TIMEOUT_MARGIN_SECONDS", 0.01)
    with closing(UciPlayer(config)) as player:
        assert player.select_move(board, long_clocks, game=1).move.uci() == "a2a3"
        result = player.select_move(board, short_clocks, game=2)
        assert (result.move, result.seconds > 0.01) == (chess.Move.null(), True)
        assert player.select_move(board, long_clocks, game=3).move.uci() == "a2a3"


def test_player_waits_until_oneply_uci_has_loaded_its_network():
    shutil.copy(get_fixture_path("leela/tinygyal-8.pb.gz"), "network.pb.gz")  # Not yet converted.
    script = "from engine.uci import loader, main; loader.LOAD_TIMEOUT_SECONDS = 0; main.main()"
    command = shlex.join([sys.executable, "-c", script])
    with closing(UciPlayer(UciEngineConfig(command, {"Model": "network.pb.gz"}))) as player:
        derived_directory = get_derived_directory(Path("network.pb.gz"))
        assert list(derived_directory.glob("*.calibration.json"))
        clocks = Clocks(dict.fromkeys(chess.COLORS, 3600), 0)
        assert player.select_move(chess.Board(), clocks).source == "network"


def test_automatic_model_is_selected_for_each_level(monkeypatch):
    shutil.copy(BUNDLED_WEIGHTS, "large.onnx")
    monkeypatch.setattr("engine.engine.select_model", lambda _: "large.onnx")
    config = UciEngineConfig(ONEPLY_UCI, {"model": "auto", "UCI_LimitStrength": "true"})
    with closing(UciPlayer(config)) as player:
        assert player.network == "large.onnx"
        player.configure({"UCI_Elo": "800"})
        assert player.name.endswith(" bundled at 800")
