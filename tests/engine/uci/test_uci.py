import logging
import random
import re
import subprocess
import sys

import chess
import chess.engine
import pytest

from common.errors import OneplyError
from common.fen import IncrementalBoard, parse_fen
from engine.safeguards.draw_rules import is_game_over
from tests.support import (
    ONEPLY_UCI,
    TIMEOUT_SECONDS,
    generate_random_positions,
    require_stockfish,
    run_oneply_json,
)

pytestmark = pytest.mark.slow

SCORED_LINE_PATTERN = re.compile(
    r"info depth 1 multipv \d+ score (cp|mate) -?\d+( wdl \d+ \d+ \d+)? "
    r"nodes \d+ nps \d+ time \d+ pv( \w+)+"
)


def filter_scored_lines(lines):
    return [line for line in lines if SCORED_LINE_PATTERN.fullmatch(line)]


def test_uci_responds_without_importing_numpy():
    script = "import sys, engine.uci.main as m; m.main(); sys.exit('numpy' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], input=b"uci\n", capture_output=True)
    assert result.returncode == 0
    assert result.stdout.endswith(b"uciok\n")


def test_bestmove_has_a_source_and_a_score_and_agrees_with_analyse(uci):
    assert re.fullmatch("info string playing bundled on (cpu|cuda), .*", uci.sync()[-1])
    source, info, response = uci.go("position startpos moves e2e4", "go depth 1")
    assert source == "info string source network"
    assert SCORED_LINE_PATTERN.fullmatch(info)
    report = run_oneply_json(
        "analyse", "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
    )
    assert response.split()[1] == info.split()[-1] == report["best"]
    assert len(report["moves"]) == 20


def test_default_options_of_lichess_bot_are_accepted_and_idempotent(uci):
    values = {
        "Move Overhead": 100,
        "threads": 4,
        "HASH": 512,
        "SyzygyPath": "./syzygy/",
        "UCI_ShowWDL": "true",
    }
    options = [f"setoption name {name} value {value}" for name, value in values.items()]
    assert not any("error" in line for line in uci.sync(*options))
    assert uci.sync(*options) == []
    assert (
        sum(map(int, re.search(r"wdl (\d+) (\d+) (\d+)", uci.go("go wtime 1")[-2]).groups()))
        == 1000
    )


def test_multipv_and_searchmoves(uci):
    lines = filter_scored_lines(uci.go("setoption name MultiPV value 500", "go"))
    assert [int(line.split()[4]) for line in lines] == list(range(1, 21))
    scores = [int(line.split()[7]) for line in lines]
    assert scores == sorted(scores, reverse=True)
    lines = filter_scored_lines(uci.go("go searchmoves a2a3 e2e5 h2h4 a2a3 depth 1"))
    assert sorted(line.split()[-1] for line in lines) == ["a2a3", "h2h4"]
    assert len(filter_scored_lines(uci.go("go searchmoves 0000"))) == 20


@pytest.mark.parametrize(
    ("go", "release"),
    [("infinite", "stop"), ("ponder movetime 1", "ponderhit"), ("wtime 9000 ponder", "stop")],
)
@pytest.mark.parametrize("fen", ["6k1/5ppp/8/8/8/8/8/R3K3 w", "R5k1/5ppp/8/8/8/8/8/4K3 b"])
def test_bestmove_waits_for_stop_or_ponderhit(uci, fen, go, release):
    uci.send(f"position fen {fen}", f"go {go}")
    assert "score mate" in uci.read_until("info depth")[-1]
    assert not any("bestmove" in line for line in uci.sync())
    assert uci.go(release)[-1] == ("bestmove a1a8" if " w" in fen else "bestmove (none)")
    assert uci.sync("stop", "ponderhit") == []


def test_bestmove_has_a_ponder_move_if_ponder_is_enabled(uci):
    _, move, _, reply = uci.go("setoption name Ponder value true", "go")[-1].split()
    assert IncrementalBoard(chess.Board()).update([move, reply]).ply() == 2
    assert uci.go("position fen 6k1/5ppp/8/8/8/8/8/R3K3 w", "go")[-1] == "bestmove a1a8"


def test_stalemate_has_no_move_but_a_claimable_draw_has(uci):
    lines = uci.go("position fen 7k/8/6Q1/8/8/8/8/K7 b - - 0 1", "go")
    assert lines[-2:] == ["info depth 0 score cp 0", "bestmove (none)"]
    assert filter_scored_lines(uci.go("position fen 7k/8/8/8/8/8/8/K7 b - - 120 90", "go"))


def test_move_history_is_updated_after_a_takeback(uci):
    def get_score(moves):
        lines = uci.go(
            f"position fen 1n2k3/8/8/8/8/8/8/QN2K3 w moves {moves}", "go searchmoves c6b8"
        )
        return int(lines[-2].split()[7])

    once = "b1c3 b8c6 c3b1"
    assert get_score(f"{once} c6b8 {once}") == 0
    assert get_score(once) < -300


@pytest.mark.parametrize(
    "position",
    [
        "startpos moves a8a7",
        "startpos moves e2e4 0000",
        "fen nonsense",
        "fen 8/8/8/8/8/8/8/8 w",
        "fen 4k3/8/8/8/8/8/8/K3R3 w",
        "",
    ],
)
def test_invalid_position_does_not_reuse_the_previous_position(uci, position):
    uci.sync("position startpos moves e2e4")
    lines = uci.go(f"position {position}", "go")
    assert lines[0].startswith("info string error")
    assert lines[-1] == "bestmove (none)"
    assert filter_scored_lines(uci.go("position startpos moves e2e4", "go"))


def test_invalid_model_does_not_fall_back_to_another(uci):
    uci.sync()
    assert "'my  net.onnx'" in uci.sync("setoption name Model value my  net.onnx")[0]
    assert uci.go("go")[-1] == "bestmove (none)"
    assert filter_scored_lines(uci.go("setoption name Model value <empty>", "go"))


def test_invalid_commands_are_reported(uci):
    uci.sync()
    bad = [
        "xboard",
        "setoption name Color value red",
        "setoption name MultiPV value 0",
        "setoption",
        b"\xff\x1b[2J",
    ]
    lines = uci.sync(*bad, "", " \t")
    assert len(lines) == len(bad)
    assert all(line.startswith("info string") and line.isprintable() for line in lines)


@pytest.mark.parametrize("go", ["go", "go infinite", "go ponder"])
def test_piped_commands_get_a_bestmove(go):
    script = f"\ufeffuci\r\nposition\tfen 8/4P3/8/8/8/2k5/8/K7 w moves e7e8Q c3c2\r\n{go}".encode()
    result = subprocess.run([ONEPLY_UCI], input=script, capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
    assert re.search(rb"uciok\n.*\nbestmove (e8|a1)\w+\n$", result.stdout, re.DOTALL)


def test_mutated_fen_is_playable_or_rejected(make_engine):
    rng, engine, rejected_count = random.Random(12), make_engine(safeguards=False), 0
    for board in generate_random_positions(12, 200):
        assert parse_fen(board.fen()).fen() == board.fen()
        text = list(board.fen())
        text[rng.randrange(len(text))] = rng.choice("kKpPqQ18/ -wbe3²~")
        try:
            mutated = parse_fen("".join(text))
        except OneplyError:
            rejected_count += 1
        else:
            assert (
                not any(mutated.legal_moves)
                or engine.select_move(mutated).move in mutated.legal_moves
            )
    assert 50 < rejected_count < 190


@pytest.mark.parametrize("seed", range(2))
def test_random_commands_get_one_bestmove_for_each_go(uci, seed):
    rng = random.Random(seed)
    tokens = ["wtime", "btime", "winc", "movetime", "depth", "infinite", "ponder", "searchmoves"]
    tokens += ["e2e4", "e1h1", "-5", "0", "70", "1e99", "nan", "²", "moves", "fen"]
    options = [
        "MultiPV",
        "Ponder",
        "UCI_ShowWDL",
        "Safeguards",
        "Variety",
        "Book",
        "SyzygyPath",
        "Nope",
    ]
    values = ["true", "3", "", "\0", "x" * 300]
    positions = list(generate_random_positions(seed, 20))

    def generate_tokens():
        return " ".join(rng.choices(tokens, k=rng.randrange(5)))

    generators = [
        lambda: f"go {generate_tokens()}",
        lambda: f"go {generate_tokens()}",
        lambda: f"position startpos moves {' '.join(map(str, rng.choice(positions).move_stack))}",
        lambda: f"position fen {rng.choice(positions).fen()} {generate_tokens()}",
        lambda: f"setoption name {rng.choice(options)} value {rng.choice(values)}",
        lambda: rng.choice(
            ["stop", "ponderhit", "isready", "ucinewgame", "uci", generate_tokens()]
        ),
        lambda: b"#" + rng.randbytes(30).translate(None, b"\r\n"),
    ]
    commands = [rng.choice(generators)() for _ in range(150)]
    uci.send(*commands)
    lines = uci.read_remaining_lines()
    go_count = sum(isinstance(command, str) and command.startswith("go ") for command in commands)
    assert sum(line.startswith("bestmove") for line in lines) == go_count
    assert lines.count("readyok") == commands.count("isready")
    assert all(re.match("id|option|uciok|readyok|info|bestmove", line) for line in lines)


def test_python_chess_plays_a_whole_game_against_stockfish(caplog):
    limit = chess.engine.Limit(white_clock=60, black_clock=60, white_inc=1, black_inc=1)
    board = chess.Board()
    with (
        chess.engine.SimpleEngine.popen_uci(ONEPLY_UCI, timeout=TIMEOUT_SECONDS) as oneply,
        chess.engine.SimpleEngine.popen_uci(
            require_stockfish(), timeout=TIMEOUT_SECONDS
        ) as stockfish,
    ):
        while not is_game_over(board):
            if board.turn == chess.WHITE:
                result = oneply.play(board, limit, ponder=True, info=chess.engine.INFO_ALL)
                assert result.info["pv"][0] == result.move
                assert result.info["string"].startswith("source ")
            else:
                result = stockfish.play(board, chess.engine.Limit(nodes=200))
            board.push(result.move)
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
