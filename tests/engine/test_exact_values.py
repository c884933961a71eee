"""The values that users see: exact knowledge is applied to every move, and no penalty is."""

import random
import shutil
import struct

import chess
import chess.polyglot
import chess.syzygy
import numpy as np
import pytest

from common.deadline import Deadline
from common.errors import OneplyError
from engine.decision import MoveSource
from engine.safeguards.draw_rules import is_game_over
from models.training.data.start_positions import generate_random_position
from tests.support import StubEvaluator, get_fixture_path, make_board

KPK_FEN = "8/8/4k3/8/8/4K3/4P3/8 w - - 0 1"
SHUFFLING_FEN = "6k1/5pp1/7p/8/8/7P/5PP1/3Q2K1 w - - 0 40"


def parse_info_lines(lines):
    """The score and the PV of each scored line, by its first move."""
    scored = [line.split(" score ")[1].split() for line in lines if " pv " in line]
    return {t[t.index("pv") + 1]: (" ".join(t[:2]), t[t.index("pv") + 1 :]) for t in scored}


def write_book(path, board, *moves):
    key = chess.polyglot.zobrist_hash(board)
    raw_moves = [move.to_square | move.from_square << 6 for move in map(board.parse_san, moves)]
    path.write_bytes(b"".join(struct.pack(">QHHI", key, raw, 1, 0) for raw in raw_moves))
    return str(path)


@pytest.mark.slow
@pytest.mark.parametrize("is_analysis", [False, True])
@pytest.mark.parametrize(
    "fen", [KPK_FEN, "8/8/8/1k6/8/1r6/3K4/5Q2 b - - 0 1", "7k/8/6K1/8/8/8/n7/1Q6 w"]
)
def test_every_move_has_its_tablebase_value(make_engine, fen, is_analysis):
    directory, board = get_fixture_path("data/syzygy"), chess.Board(fen)
    decision = make_engine(syzygy_path=str(directory)).select_move(board, is_analysis=is_analysis)
    with chess.syzygy.open_tablebase(directory) as tables:
        for move in list(board.legal_moves):
            board.push(move)
            assert decision.values[move] == (2 - tables.probe_wdl(board)) / 4, move
            board.pop()
    assert decision.win_probability == max(decision.values.values())


def test_multipv_shows_tablebase_values(uci):
    uci.sync(f"setoption name SyzygyPath value {get_fixture_path('data/syzygy')}")
    lines = uci.go("setoption name MultiPV value 9", f"position fen {KPK_FEN}", "go wtime 3600000")
    scores = {move: score for move, (score, _) in parse_info_lines(lines).items()}
    assert scores["e3d3"] == "cp 0"
    assert scores["e3f4"].startswith("mate") or scores["e3f4"] == "cp 2501"


@pytest.mark.slow
def test_wdl_tables_without_dtz_keep_the_win(make_engine, tmp_path):
    for path in get_fixture_path("data/syzygy").glob("K?vK.rtbw"):
        shutil.copy(path, tmp_path)
    stub = StubEvaluator(0.3, e3d3=0.8, e3f4=0.4)
    decision = make_engine(stub, syzygy_path=str(tmp_path), finisher="off").select_move(
        chess.Board(KPK_FEN)
    )
    assert (decision.move.uci(), decision.source) == ("e3f4", MoveSource.TABLEBASE)
    assert (decision.win_probability, decision.values[chess.Move.from_uci("e3d3")]) == (1, 0.5)


def test_penalties_lower_the_preference_but_not_the_value(make_engine):
    board, move = make_board("Nf3 Nf6 Ng1"), chess.Move.from_uci("f6g8")
    engine = make_engine(StubEvaluator(0.7, f6g8=0.8))
    decision = engine.select_move(board)
    assert (decision.values[move], decision.preferences[move]) == (0.8, pytest.approx(0.74))
    assert engine.select_move(board, is_analysis=True).move == move


def test_analysis_values_a_move_that_allows_a_threefold_as_a_draw(make_engine):
    board = make_board("Qd2 Kh7 Qd1 Kg8 Qe2 Kf8", SHUFFLING_FEN)
    assert make_engine().select_move(board, is_analysis=True).values[board.parse_san("Qd1")] == 0.5


@pytest.mark.parametrize("clock", [98, 99])
def test_moves_that_all_draw_keep_the_network_order(make_engine, clock):
    board = chess.Board(f"4k3/8/8/8/8/8/8/R3K3 w - - {clock} 80")
    engine = make_engine(StubEvaluator(0.6, a1a4=0.8, e1d1=0.7))
    assert engine.select_move(board).move.uci() == "a1a4"
    assert [*map(str, engine.select_move(board, is_analysis=True).rank_moves()[:2])] == [
        "a1a4",
        "e1d1",
    ]


def test_allowing_mate_is_shown_but_only_analysis_avoids_it(make_engine):
    board, engine = make_board("f3 e5"), make_engine(StubEvaluator(0.3, g2g4=0.4))
    decision = engine.select_move(board)
    assert (decision.move.uci(), decision.win_probability) == ("g2g4", 0)
    assert decision.mates[decision.move].move_count == -1
    assert engine.select_move(board, is_analysis=True).rank_moves()[-1] == decision.move


def test_uci_reports_being_mated(uci):
    fen = "1Q2kb1r/p2n1ppp/4q3/4p1B1/4P3/8/PPP2PPP/2KR4 b k - 1 16"
    lines = uci.go(f"position fen {fen}", "go depth 1")
    assert parse_info_lines(lines) == {"d7b8": ("mate -1", ["d7b8", "d1d8"])}


@pytest.mark.parametrize(
    "fen", ["7K/8/8/8/8/8/2k5/1R6 w - - 0 1", "8/8/8/8/4k3/8/1Q6/K7 w - - 0 1"]
)
def test_solved_endgame_reports_the_distance_and_the_line(uci, fen):
    board = chess.Board(fen)
    with chess.syzygy.open_tablebase(get_fixture_path("data/syzygy")) as tables:
        for _ in range(2):  # The winner's turn, then the loser's. With a bare king, DTZ is DTM.
            lines = uci.go(f"position fen {board.fen()}", "go depth 1")
            ((score, pv),) = parse_info_lines(lines).values()
            final_board = board.copy()
            for move in pv:
                final_board.push_uci(move)
            assert final_board.is_checkmate()
            assert score == f"mate {(len(pv) + 1) // 2 if board.turn else -len(pv) // 2}"
            board.push_uci(pv[0])
            assert len(pv) - 1 - abs(tables.probe_dtz(board)) in (0, 1)


def test_go_infinite_shows_a_legal_line_of_several_moves(uci):
    uci.send("setoption name MultiPV value 2", "go infinite")
    blocks = [uci.read_until("info depth 1 multipv 2") for _ in range(2)]  # Scores may come first.
    board = chess.Board()
    for move in blocks[1][-1].split(" pv ")[1].split():
        board.push_uci(move)
    assert board.ply() == 6
    assert uci.go("stop")[-1].startswith("bestmove")


def test_book_move_does_not_allow_a_draw_when_ahead(make_engine, tmp_path):
    board = make_board("Nf3 Nf6 Ng1 Ng8 Nf3 Nf6")
    book = write_book(tmp_path / "book.bin", board, "Ng1")
    assert make_engine(StubEvaluator(0.7), book=book).select_move(board).source != MoveSource.BOOK
    assert make_engine(StubEvaluator(0.3), book=book).select_move(board).source == MoveSource.BOOK


def test_book_does_not_reorder_analysis(make_engine, tmp_path):
    book = write_book(tmp_path / "book.bin", chess.Board(), "h4")
    decision = make_engine(StubEvaluator(0.4, d2d4=0.6), book=book).select_move(
        chess.Board(), is_analysis=True
    )
    assert decision.move.uci() == decision.rank_moves()[0].uci() == "d2d4"


@pytest.mark.parametrize(
    "content",
    [None, b"", b"1. e4 e5 *", bytes(64), random.Random(1).randbytes(4096)],
    ids=["missing", "empty", "text", "zeros", "random"],
)
def test_invalid_book_is_an_error(make_engine, tmp_path, content):
    path = tmp_path / "book.bin"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(OneplyError, match=r"book\.bin is not a"):
        make_engine(book=str(path))


@pytest.mark.slow
@pytest.mark.parametrize(
    "fen", [KPK_FEN, "8/8/8/8/2k5/8/3r4/K6Q w - - 0 1", "8/8/8/3k4/8/8/8/KBN5 b - - 0 1"]
)
def test_analysis_of_a_solved_endgame_agrees_with_syzygy_and_ends_in_mate(make_engine, fen):
    board, engine = chess.Board(fen), make_engine()
    decision = engine.select_move(board, is_analysis=True)
    line = engine.build_variation(board, decision, decision.move)
    move_count = decision.mates[decision.move].move_count
    assert move_count == min((m.move_count for m in decision.mates.values()), key=lambda n: -1 / n)
    assert len(line) == (2 * move_count - 1 if board.turn else -2 * move_count)
    with chess.syzygy.open_tablebase(get_fixture_path("data/syzygy")) as tables:
        for move in list(board.legal_moves):
            board.push(move)
            is_white_win = tables.probe_wdl(board) == (2 if board.turn else -2)
            board.pop()
            assert (decision.values[move] == board.turn) == is_white_win, move
    assert make_board(" ".join(map(str, line)), fen).is_checkmate()


def test_four_piece_distance_is_solved_in_play_only_without_a_time_limit(uci):
    position = "position fen 8/8/8/8/2k5/8/3r4/K6Q w - - 0 1"
    scores = [
        score.split()[0]
        for command in ("go wtime 600000", "go depth 1")
        for score, _ in parse_info_lines(uci.go(position, command)).values()
    ]
    assert scores == ["cp", "mate"]


@pytest.mark.slow
@pytest.mark.parametrize("material", ["Q", "R", "P", "BB", "BN", "Qr", "Qn"])
def test_solved_endgames_agree_with_syzygy_near_the_fifty_move_limit(make_engine, material):
    rng, engine = np.random.default_rng(4), make_engine(StubEvaluator(0.95))
    results = set()
    with chess.syzygy.open_tablebase(get_fixture_path("data/syzygy")) as tables:
        for _ in range(30):
            board = generate_random_position(material, rng)
            dtz, winner = tables.probe_dtz(board), chess.WHITE
            if abs(dtz) < 3 or (dtz > 0) != (board.turn == winner):
                continue
            # Syzygy may round a distance by one ply.
            for margin, expected in ((2, float(dtz > 0)), (-2, 0.5)):
                board.halfmove_clock = 100 - abs(dtz) - margin
                for deadline, is_analysis in ((None, True), (Deadline(600), False)):
                    value = engine.select_move(
                        board, deadline, is_analysis=is_analysis
                    ).win_probability
                    if is_analysis or dtz > 0:  # In play, the loser need not find the best defence.
                        assert value == pytest.approx(expected, abs=0.002), board.fen()
                        results.add(expected)
    assert results >= {0.5, 1}


@pytest.mark.parametrize(
    ("fen", "expected"),
    [
        ("8/8/8/4k3/8/8/8/KR6 w - - 90 80", "score cp 0 wdl 0 1000 0"),
        ("8/8/8/4k3/8/8/8/KB6 w - - 0 1", "score cp 0 wdl 0 1000 0"),
        ("8/8/8/4k3/8/8/8/KN6 b - - 0 1", "score cp 0 wdl 0 1000 0"),
        ("r3k3/p7/8/8/8/8/8/R3K3 w - - 99 80", "score cp 0 wdl 0 1000 0"),
        ("k7/8/8/8/8/8/P7/K7 w - - 0 1", "score cp 0 wdl 0 1000 0"),
        ("8/8/8/3k4/8/8/PP6/K7 w - - 0 1", " 0 nodes"),
        ("8/8/8/3k4/8/8/PP6/K7 b - - 0 1", " wdl 0 "),
    ],
)
def test_wdl_gives_an_impossible_result_zero_probability(uci, fen, expected):
    lines = uci.go(
        "setoption name UCI_ShowWDL value true", f"position fen {fen}", "go wtime 3600000"
    )
    assert expected in lines[-2]


@pytest.mark.parametrize("fen", ["8/8/8/8/8/8/k6K/2R5 w", "8/8/8/8/2k5/8/8/K6R w"])
def test_mate_line_never_passes_a_third_occurrence(make_engine, fen):
    engine, board = make_engine(StubEvaluator(0.95)), chess.Board(fen)
    decision = engine.select_move(board, is_analysis=True)
    line = engine.build_variation(board, decision, decision.move)[:4]
    undo = [chess.Move(move.to_square, move.from_square) for move in line]
    board = make_board(" ".join(map(str, line)), fen)
    board.clear_stack()
    # The position four plies into the line occurs twice, and then the game moves away from it.
    for _ in range(2):
        board.push(min(board.generate_legal_moves(board.kings), key=str))
    detour_undo = [chess.Move(move.to_square, move.from_square) for move in board.move_stack]
    for move in [*detour_undo, *undo[2:], *undo[:2]]:
        board.push_uci(move.uci())
    assert board.board_fen() == fen.split()[0]
    decision = engine.select_move(board, is_analysis=True)
    assert decision.win_probability > 0.99
    for move in decision.mates:
        final_board = board.copy()
        for next_move in engine.build_variation(board, decision, move):
            assert not is_game_over(final_board)
            final_board.push(next_move)
