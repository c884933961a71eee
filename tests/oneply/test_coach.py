"""`oneply profile` and `oneply drills`, on generated games of a player who likes captures."""

import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import chess
import chess.engine
import chess.pgn
import pytest

from common.score_conversion import convert_to_win_probability
from engine.profile.model import load_profile
from lab.coach import probes
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader
from tests.lab.support import read_pgn
from tests.support import require_stockfish

pytestmark = pytest.mark.slow

GAME_COUNT = 10
PLY_COUNT = 36


@pytest.fixture(scope="module")
def games_path(tmp_path_factory, evaluator):
    """Both sides play one of the network's five best moves, but Greedy captures if possible."""
    generator, path = random.Random(1), tmp_path_factory.mktemp("coach") / "games.pgn"
    with path.open("w", encoding="utf-8") as file:
        for index in range(GAME_COUNT):
            color, board = chess.COLORS[index % 2], chess.Board()
            node = game = chess.pgn.Game()
            names = ["Greedy, Zoë" if index else "Greedy,Z", "Other \x1b[2J } {"]
            game.headers["White"], game.headers["Black"] = names if color else names[::-1]
            while board.ply() < PLY_COUNT and not board.is_game_over():
                values = evaluator.estimate_values(evaluator.network, board)
                captures = list(board.generate_legal_captures()) if board.turn == color else []
                move = generator.choice(captures or sorted(values, key=values.get)[-5:])
                node = node.add_variation(move)
                node.set_clock(max(90 - 3 * board.ply(), 1))
                board.push(move)
            print(game, end="\n\n", file=file)
    return path


@pytest.fixture
def _hide_stockfish(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)


@pytest.fixture(scope="module")
def _cache_small_probes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(probes, "SELF_PLAY_POSITION_COUNT", 900)
        patch.setattr(probes, "MAX_EXAMPLES_PER_CONCEPT", 60)
        probes.load_probes(ActivationReader(BUNDLED_WEIGHTS))


def test_profile_finds_the_bias_and_saves_it(games_path, run_in_process):
    flags = ["--against", games_path, "--output", "greedy.json", "--plot", "greedy.svg"]
    text = run_in_process("profile", games_path, "--player", "zoe greedy", *flags).out
    report = json.loads(Path("greedy.json").read_text())
    assert (report["games"], report["reference"]["games"]) == (GAME_COUNT, GAME_COUNT)
    capture = report["biases"]["capture"]
    assert 2 < capture["low"] < capture["weight"] < capture["high"]
    assert report["differences"]["capture"]["low"] > 1
    assert load_profile("greedy.json").biases["capture"] == capture["weight"]

    assert list(report["losses"]) == ["phase", "piece", "color", "time_left"]
    for table in report["losses"].values():
        assert sum(entry["moves"] for entry in table.values()) == report["moves"]
    assert list(report["losses"]["time_left"])[::3] == ["under 10 s", "1 to 3 min"]

    assert len(report["habits"]) == 3
    assert re.match("Playing (captures|sacrifices) when", report["habits"][0]["description"])
    example = report["habits"][0]["example"]
    assert "x" in example["played"]
    assert chess.Board(example["fen"]).parse_san(example["best"].split()[-1])
    assert f"{example['played']} lost" in text
    assert "\x1b" not in text
    assert "<svg" in Path("greedy.svg").read_text()


@pytest.mark.usefixtures("_hide_stockfish")
def test_second_run_needs_no_network_and_repairs_the_cache(games_path, run_in_process, monkeypatch):
    arguments = ["profile", games_path, "--player", "Greedy", "--json"]
    first = run_in_process(*arguments)
    assert "no error is confirmed" in first.err
    with monkeypatch.context() as patch:
        patch.delattr("engine.engine.Engine.load")
        assert run_in_process(*arguments).out == first.out
    for index, path in enumerate(Path(os.environ["ONEPLY_CACHE"], "features").rglob("*.npy")):
        path.write_bytes(path.read_bytes()[: 70 * (index % 4)])
    assert run_in_process(*arguments).out == first.out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("profile {0} --player Greedy --games 3", "Too few games: Greedy, Zoë has 3"),
        ("profile {0} --player Nobody", r"no player 'Nobody'.*Greedy, Zoë \(9\)"),
        ("profile {0} --player Greedy --output {0}", "would overwrite"),
        ("drills {0} --player Greedy --output {0}", "would overwrite"),
        ("profile {0} --player Greedy --stockfish-path absent", "not found at absent"),
        ("profile {0} --player Greedy --against short.pgn", "reference group in short.pgn has 2"),
        ("profile absent.pgn --player A", "absent.pgn"),
        ("profile many.pgn --player A", "Too few moves"),
        ("drills short.pgn --player A --output d.pgn", "no error with one clearly best"),
    ],
)
def test_unusable_input_is_refused(games_path, run_in_process, arguments, expected):
    game = '[White "A"]\n[Black "B"]\n\n1. e4 e5 *\n\n'
    Path("short.pgn").write_text(game)
    Path("many.pgn").write_text(game * 12 + '[White "A"]\n\n1. e4 e4 *\n')
    output = run_in_process(*arguments.format(games_path).split(), exit_code=1)
    assert re.search(expected, output.err.splitlines()[-1])


def check_drills(games_path, drills):
    played = {
        (node.parent.board().fen(), node.move)
        for game in read_pgn(games_path)
        for node in game.mainline()
    }
    assert len({drill.board().epd() for drill in drills}) == len(drills) <= 64
    assert Counter(drill.headers["Drill"] for drill in drills).keys() == {"study", "test"}
    for drill in drills:
        assert not drill.errors
        assert drill.headers["SetUp"] == "1"
        assert drill.headers["Concept"].capitalize() in drill.headers["ChapterName"]
        assert len(drill.variations) == 2 or drill.headers["Drill"] == "test"
        assert (drill.headers["FEN"], drill.variations[-1].move) in played


@pytest.mark.usefixtures("_cache_small_probes", "_hide_stockfish")
def test_drills_without_stockfish(games_path, run_in_process):
    output = run_in_process("drills", games_path, "--player", "Greedy", "--output", "d.pgn")
    assert "unconfirmed" in output.out
    drills = read_pgn("d.pgn")
    check_drills(games_path, drills)
    assert len({drill.headers["Concept"] for drill in drills}) > 1
    assert len(re.split(r"\n\n(?=\[)", Path("d.pgn").read_text())) == len(drills)  # As Lichess.


@pytest.mark.usefixtures("_cache_small_probes")
def test_stockfish_confirms_the_solutions(games_path, run_in_process):
    stockfish_path = require_stockfish()
    run_in_process("drills", games_path, "--player", "Greedy", "--output", "d.pgn", "--games", 3)
    drills = read_pgn("d.pgn")
    check_drills(games_path, drills)
    with chess.engine.SimpleEngine.popen_uci(stockfish_path) as stockfish:
        for drill in (drill for drill in drills if drill.headers["Drill"] == "study"):
            moves = [variation.move for variation in drill.variations]
            limit = chess.engine.Limit(depth=10)
            best, second = stockfish.analyse(drill.board(), limit, multipv=2, root_moves=moves)
            assert best["pv"][0] == moves[0]
            values = [convert_to_win_probability(line["score"]) for line in (best, second)]
            assert values[0] - values[1] > 0.02
