import random

import chess
import pytest

from engine.decision import MoveSource
from engine.safeguards import draw_rules
from engine.safeguards.draw_rules import RuleOutcomes
from engine.safeguards.finisher.builtin import is_won
from models.sample_positions import sample_positions
from tests.support import StubEvaluator, generate_random_positions, make_board

REPEATING_MOVES = "Nf3 Nf6 Ng1 Ng8 "

DRAWING_MOVES = {
    "third occurrence": (make_board(REPEATING_MOVES + "Nf3 Nf6 Ng1"), "f6g8"),
    "fifty moves": (chess.Board("4k3/p7/8/8/8/8/P7/R3K3 w - - 99 80"), "a1b1"),
    "stalemate": (chess.Board("7k/p7/P7/6Q1/8/8/8/K7 w - - 0 1"), "g5g6"),
    "insufficient material": (chess.Board("4k3/8/8/8/8/8/1p6/2B1K3 w - - 0 1"), "c1b2"),
}
MOVES_THAT_ALLOW_A_DRAW = {
    "third occurrence": (make_board(REPEATING_MOVES + "Nf3 Nf6"), "f3g1"),
    "fifty moves": (chess.Board("4k3/p7/8/8/8/8/P7/R3K3 w - - 98 80"), "a1b1"),
    "stalemate": (chess.Board("2q5/8/8/p7/8/P7/3k4/K7 w - - 0 1"), "a3a4"),
    "insufficient material": (chess.Board("4k3/8/2n5/8/1P6/8/8/4K3 w - - 0 1"), "e1e2"),
}


@pytest.mark.parametrize("safeguards", [True, False])
@pytest.mark.parametrize("rule", DRAWING_MOVES)
def test_drawing_move_is_avoided_when_ahead_and_selected_when_behind(make_engine, rule, safeguards):
    board, move = DRAWING_MOVES[rule]
    ahead = make_engine(StubEvaluator(0.7, **{move: 0.8}), safeguards=safeguards).select_move(board)
    assert (ahead.move.uci() != move, ahead.source) == (True, MoveSource.REPETITION)
    assert ahead.values[chess.Move.from_uci(move)] == 0.5
    draws = RuleOutcomes(board, board.legal_moves).terminal_values
    stub = StubEvaluator(0.3, **{draw.uci(): 0.1 for draw in draws})
    behind = make_engine(stub, safeguards=safeguards).select_move(board)
    assert (behind.win_probability, behind.source) == (0.5, MoveSource.REPETITION)
    assert behind.move in draws


@pytest.mark.parametrize("rule", MOVES_THAT_ALLOW_A_DRAW)
def test_move_that_allows_a_draw_has_at_most_the_draw_value(make_engine, rule):
    board, uci = MOVES_THAT_ALLOW_A_DRAW[rule]
    move = chess.Move.from_uci(uci)

    def get_value(network_value, **settings):
        return (
            make_engine(StubEvaluator(0.1, **{uci: network_value}), **settings)
            .select_move(board)
            .values[move]
        )

    assert get_value(0.8) == 0.5
    assert get_value(0.3) == 0.3
    assert get_value(0.8, safeguards=False) == 0.8


def test_a_second_occurrence_is_avoided_only_when_ahead_and_at_a_small_cost(make_engine):
    board = make_board("Nf3 Nf6 Ng1")
    assert make_engine(StubEvaluator(0.75, f6g8=0.8)).select_move(board).move.uci() != "f6g8"
    assert make_engine(StubEvaluator(0.7, f6g8=0.8)).select_move(board).move.uci() == "f6g8"
    assert make_engine(StubEvaluator(0.3, f6g8=0.4)).select_move(board).move.uci() == "f6g8"


@pytest.mark.parametrize(("clock", "move"), [(10, "a1b1"), (70, "a2a3")])
def test_zeroing_move_is_preferred_as_the_halfmove_clock_grows(make_engine, clock, move):
    board = chess.Board(f"4k3/p7/8/8/8/8/P7/R3K3 w - - {clock} 80")
    assert (
        make_engine(StubEvaluator(0.4, a1b1=0.85, a2a3=0.8)).select_move(board).move.uci() == move
    )


def test_mate_overrides_the_fifty_move_rule_and_the_network(make_engine):
    board = chess.Board("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80")
    decision = make_engine(StubEvaluator(0.9, a1a8=0.0), safeguards=False).select_move(board)
    assert (decision.move.uci(), decision.source, decision.win_probability) == (
        "a1a8",
        MoveSource.FORCED,
        1,
    )


@pytest.mark.slow
def test_safeguards_change_no_other_move(make_engine):
    guarded, unguarded = make_engine(), make_engine(safeguards=False)
    compared_count = 0
    for board in sample_positions(120, seed=1):
        decision = unguarded.select_move(board)
        approaches_draw = RuleOutcomes(board, [decision.move]).approaches_draw(decision.move)
        if not approaches_draw and not is_won(board, decision):
            guarded_decision = guarded.select_move(board)
            assert (guarded_decision.move, guarded_decision.source) == (
                decision.move,
                decision.source,
            )
            compared_count += 1
    assert compared_count > 80


# Black is far from stalemate, so that the move is selected by its geometry alone.
MATES = {
    "knight": ("6rk/ppp3pp/8/6N1/8/8/8/K7 w - - 0 1", "g5f7"),
    "discovered": ("R3N2k/ppp3pp/8/8/8/8/8/K7 w - - 0 1", "e8d6"),
    "underpromotion": ("6bq/5Ppk/6pp/ppp5/8/8/8/K7 w - - 0 1", "f7f8n"),
    "castling": ("4rkr1/ppp1p1p1/8/8/8/8/8/4K2R w K - 0 1", "e1g1"),
    "Chess960 castling": ("4rkr1/ppp1p1p1/8/8/8/8/8/6KR w H - 0 1", "g1h1"),
    "en passant": ("6bk/ppp4p/8/4pP2/8/8/1B6/K7 w - e6 0 1", "f5e6"),
}


@pytest.mark.parametrize("mate_type", MATES)
def test_move_filter_keeps_each_type_of_mate(mate_type):
    fen, move = MATES[mate_type]
    board = chess.Board(fen, chess960="Chess960" in mate_type)
    assert (
        len(draw_rules._filter_critical_moves(board, board.legal_moves)) < board.legal_moves.count()
    )
    assert RuleOutcomes(board, board.legal_moves).terminal_values[chess.Move.from_uci(move)] == 1


@pytest.mark.parametrize("chess960", [False, True])
def test_move_filter_keeps_every_check(chess960):
    rng, check_count = random.Random(5), 0
    for _ in range(6):
        board = chess.Board.from_chess960_pos(rng.randrange(960)) if chess960 else chess.Board()
        while board.ply() < 100 and (moves := list(board.legal_moves)):
            checks = set(filter(board.gives_check, moves))
            assert checks <= set(draw_rules._filter_critical_moves(board, moves)), board.fen()
            check_count += len(checks)
            board.push(rng.choice(moves))
    assert check_count > 100


@pytest.mark.slow
def test_the_move_filter_changes_no_result(monkeypatch):
    boards = list(generate_random_positions(3, 200))
    for board in boards[::2]:  # Random play seldom repeats, so each side reverses its last move.
        for move in board.move_stack[-2:]:
            if board.is_legal(reverse := chess.Move(move.to_square, move.from_square)):
                board.push(reverse)

    def compute_results():
        return [
            (
                outcomes.terminal_values,
                outcomes.advantage_factors,
                [(outcomes.allows_draw(m), outcomes.find_mating_reply(m)) for m in moves[:3]],
            )
            for board in boards
            for moves in [list(board.legal_moves)]
            for outcomes in [RuleOutcomes(board, moves)]
        ]

    filtered = compute_results()
    monkeypatch.setattr(draw_rules, "_filter_critical_moves", lambda _, moves: list(moves))
    assert filtered == compute_results()
