import os
import signal

import chess
import chess.engine
import chess.syzygy
import numpy as np
import psutil
import pytest

from common.deadline import Deadline
from engine.decision import MoveSource
from engine.safeguards.draw_rules import is_game_over
from engine.safeguards.finisher import stockfish
from engine.safeguards.finisher.mate_search import find_mate
from models.network import Scores
from models.training.data.start_positions import generate_random_position
from tests.support import (
    TIMEOUT_SECONDS,
    StubEvaluator,
    UciProcess,
    generate_random_positions,
    get_fixture_path,
    make_board,
    require_stockfish,
    wait_until,
)

CONSTANT_EVALUATOR = StubEvaluator(0.996)  # Like DeepMind's networks once a game is won.
THREE_QUEENS_FEN = "8/8/8/8/6k1/8/QQ6/KQR5 w - - 0 1"


@pytest.fixture(autouse=True)
def _extend_stockfish_start_timeout(monkeypatch):
    monkeypatch.setattr(stockfish, "START_TIMEOUT_SECONDS", TIMEOUT_SECONDS)


def select_longest_defense(tables, board):
    def get_dtz(move):
        child = board.copy(stack=False)
        child.push(move)
        return tables.probe_dtz(child) if tables.probe_wdl(child) > 0 else 1000

    return max(board.legal_moves, key=get_dtz)


def play_out_won_position(engine, material, seed):
    rng = np.random.default_rng(seed)
    with chess.syzygy.open_tablebase(get_fixture_path("data/syzygy")) as tables:
        board = generate_random_position(material, rng)
        while not board.turn or not 3 <= tables.probe_dtz(board) <= 90:
            board = generate_random_position(material, rng)
        board = board.mirror() if seed % 2 else board
        winner, sources = board.turn, set()
        while not is_game_over(board):
            if board.turn == winner:
                decision = engine.select_move(board)
                sources.add(decision.source)
            board.push(
                decision.move if board.turn == winner else select_longest_defense(tables, board)
            )
    assert board.is_checkmate(), board.root().fen()
    assert board.turn != winner
    return sources


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "material"), list(enumerate(["Q", "R", "RR", "P", "BB", "BN", "Qn", "Qr"]))
)
def test_finisher_mates_a_perfect_defender_with_constant_network_values(
    make_engine, material, seed
):
    assert MoveSource.FINISHER in play_out_won_position(
        make_engine(CONSTANT_EVALUATOR), material, seed
    )


@pytest.mark.slow
@pytest.mark.parametrize("fen", ["8/8/8/4k3/8/8/8/KQ6 w - - 0 1", "kr6/8/8/8/4K3/8/8/8 b - - 0 1"])
def test_bundled_network_mates_a_bare_king(make_engine, fen):
    engine, board = make_engine(), chess.Board(fen)
    while not is_game_over(board):
        board.push(engine.select_move(board).move)
    assert board.is_checkmate()
    assert len(board.move_stack) < 2 * 16


@pytest.mark.slow
def test_solved_endgame_is_won_despite_a_low_network_value(make_engine):
    assert MoveSource.FINISHER in play_out_won_position(make_engine(StubEvaluator(0.8)), "Qr", 3)


def test_finisher_acts_only_in_decided_positions(make_engine):
    board = chess.Board("r5k1/5ppp/8/8/8/8/4RPPP/4R1K1 w - - 0 1")
    assert make_engine(StubEvaluator(0.5, h2h3=0.9)).select_move(board).move.uci() == "h2h3"
    assert (
        make_engine(StubEvaluator(0.5, h2h3=0.95), finisher="off").select_move(board).move.uci()
        == "h2h3"
    )
    decision = make_engine(StubEvaluator(0.5, h2h3=0.95)).select_move(board)
    assert board.variation_san(decision.mates[decision.move].line) == "1. Re8+ Rxe8 2. Rxe8#"


def test_progress_selects_only_among_moves_within_the_value_tolerance(make_engine):
    board = chess.Board("6k1/5pp1/7p/n7/8/8/5PPP/R2Q2K1 w - - 8 30")
    assert (
        make_engine(StubEvaluator(0.5, h2h3=0.98, a1a5=0.975)).select_move(board).move.uci()
        == "a1a5"
    )
    assert (
        make_engine(StubEvaluator(0.5, h2h3=0.98, a1a5=0.9)).select_move(board).move.uci() == "h2h3"
    )


def test_progress_waits_until_the_network_drifts(make_engine):
    board = chess.Board("6k1/5pp1/7p/n7/8/8/5PPP/R2Q2K1 w - - 7 30")
    assert (
        make_engine(StubEvaluator(0.5, h2h3=0.98, a1a5=0.975)).select_move(board).move.uci()
        == "h2h3"
    )


def test_progress_prefers_the_moves_left_head_to_its_search(make_engine, monkeypatch):
    board = chess.Board("6k1/5pp1/7p/n7/8/8/5PPP/R2Q2K1 w - - 8 30")
    evaluator = StubEvaluator(0.5, h2h3=0.98, a1a5=0.975, d1d7=0.975)

    def score_moves(board, moves, *_):
        plies = np.array([{"d1d7": 20, "g1h1": 1}.get(move.uci(), 30) for move in moves])
        values = evaluator.network.evaluate(board, moves)
        return Scores.from_values(values)._replace(moves_left=plies)

    monkeypatch.setattr(evaluator.network, "score_moves", score_moves)
    decision = make_engine(evaluator).select_move(board)
    assert (decision.move.uci(), decision.source) == ("d1d7", MoveSource.FINISHER)


@pytest.mark.slow
def test_every_mate_that_the_search_returns_is_forced():
    def is_forced_mate(board, moves):
        """Against every defense, after the move just played."""
        if board.is_checkmate() or not moves or is_game_over(board):
            return board.is_checkmate()
        return all(
            any(is_forced_mate(make_child(b, m), moves - 1) for m in b.legal_moves)
            for b in list_children(board)
        )

    def list_children(board):
        return [make_child(board, move) for move in board.legal_moves]

    def make_child(board, move):
        child = board.copy(stack=False)
        child.push(move)
        return child

    mate_count = 0
    for board in generate_random_positions(10, 250):
        line = find_mate(board, list(board.legal_moves), 400)
        if 0 < len(line) <= 3:
            assert is_forced_mate(make_child(board, line[0]), 1), board.fen()
            mate_count += 1
    assert mate_count >= 5


@pytest.mark.slow
def test_finisher_move_does_not_depend_on_earlier_games(make_engine):
    fen = "8/8/8/3k4/8/8/8/KBN5 w - - 0 1"
    with UciProcess() as uci:
        first = uci.go(f"position fen {fen}", "go")[-1]
        uci.go(f"position fen {fen.replace('0 1', '20 1')}", "go")
        assert uci.go(f"position fen {fen}", "go")[-1] == first


def test_expired_deadline_still_gives_a_legal_move(make_engine):
    board = chess.Board("8/8/8/3k4/8/8/8/KBN5 w - - 0 1")
    assert make_engine().select_move(board, Deadline(0)).move in board.legal_moves


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "material"), list(enumerate(["BN", "Qr", "Pp", "Rp", "Qp", "NP"]))
)
def test_tablebase_wins_regardless_of_the_network_values(make_engine, material, seed):
    engine = make_engine(StubEvaluator(0.2), syzygy_path=str(get_fixture_path("data/syzygy")))
    assert play_out_won_position(engine, material, seed) == {
        MoveSource.TABLEBASE,
        MoveSource.FORCED,
    }


@pytest.mark.slow
@pytest.mark.parametrize(("clock", "expected"), [(0, 1), (90, 0.5)])
def test_tablebase_value_depends_on_the_halfmove_clock(make_engine, clock, expected):
    engine = make_engine(syzygy_path=str(get_fixture_path("data/syzygy")))
    assert (
        engine.select_move(chess.Board(f"8/8/8/4k3/8/8/8/KR6 w - - {clock} 80")).win_probability
        == expected
    )


def test_corrupt_table_is_reported_and_disabled(make_engine, tmp_path, caplog):
    for name in ("KRvK.rtbw", "KRvK.rtbz"):
        (tmp_path / name).write_bytes(b"x" * 80)
    engine = make_engine(syzygy_path=str(tmp_path))
    assert (
        engine.select_move(chess.Board("8/8/8/4k3/8/8/8/KR6 w - - 0 1")).source
        == MoveSource.FINISHER
    )
    assert "corrupt" in caplog.messages[0]


@pytest.mark.slow
def test_network_plays_once_the_position_is_out_of_book(make_engine):
    engine = make_engine(book=str(get_fixture_path("data/book.bin")))
    assert engine.select_move(chess.Board()).source == MoveSource.BOOK
    assert engine.select_move(make_board("a4 h5 Ra3 Rh6")).source == MoveSource.NETWORK


def test_variety_stays_near_the_best_move_and_in_the_opening(make_engine):
    engine = make_engine(StubEvaluator(0.4, e2e4=0.55, d2d4=0.548, c2c4=0.53), variety=10)
    assert {engine.select_move(chess.Board()).move.uci() for _ in range(60)} == {"e2e4", "d2d4"}
    later = chess.Board(chess.STARTING_FEN.replace("0 1", "0 20"))
    assert {engine.select_move(later).move.uci() for _ in range(30)} == {"e2e4"}


@pytest.mark.slow
def test_stockfish_selects_only_above_the_minimum_win_probability(make_engine, monkeypatch):
    monkeypatch.setattr(stockfish, "RESPONSE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(stockfish, "SEARCH_LIMIT", chess.engine.Limit(depth=8))

    def get_source(stub, fen):
        engine = make_engine(stub, finisher="stockfish", stockfish_path=require_stockfish())
        return engine.select_move(chess.Board(fen)).source

    assert get_source(CONSTANT_EVALUATOR, THREE_QUEENS_FEN) == MoveSource.STOCKFISH
    assert get_source(StubEvaluator(0.98), THREE_QUEENS_FEN) == MoveSource.FINISHER
    assert get_source(CONSTANT_EVALUATOR, chess.STARTING_FEN) != MoveSource.STOCKFISH


@pytest.mark.slow
@pytest.mark.parametrize(
    "signal_number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"]
)
def test_builtin_finisher_replaces_a_failed_stockfish(make_engine, signal_number, caplog):
    before = psutil.Process().children()
    engine = make_engine(
        CONSTANT_EVALUATOR,
        finisher="stockfish",
        stockfish_path=require_stockfish(),
    )
    (child,) = set(psutil.Process().children()) - set(before)
    os.kill(child.pid, signal_number)
    assert engine.select_move(chess.Board(THREE_QUEENS_FEN)).source == MoveSource.FINISHER
    assert "Using the built-in finisher" in caplog.messages[0]
    wait_until(lambda: not child.is_running())


def test_missing_stockfish_is_reported_at_startup(uci):
    lines = uci.sync(
        "setoption name Finisher value stockfish", "setoption name StockfishPath value /no"
    )
    assert "Stockfish was not found at /no" in lines[0]


@pytest.mark.parametrize("exit_method", ["quit", "kill"])
def test_stockfish_exits_with_the_engine_process(uci, exit_method):
    require_stockfish()
    uci.sync("setoption name Finisher value stockfish")
    (child,) = psutil.Process(uci.process.pid).children()
    uci.send("quit") if exit_method == "quit" else uci.process.kill()
    uci.process.wait(60)
    wait_until(lambda: not child.is_running() or child.status() == "zombie")
