import chess
import numpy as np
import pytest

from common.deadline import Deadline
from engine.decision import MoveSource, sort_moves_by_value
from engine.evaluator import CPU_CANDIDATE_COUNT, MoveEvaluator
from engine.settings import EngineSettings
from tests.support import generate_random_positions, get_fixture_path, make_board, run_oneply_error

MIDDLEGAME = "r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R2QKB1R w KQ - 3 9"
MOVE_COUNT = chess.Board(MIDDLEGAME).legal_moves.count()


def get_node_count(lines):
    words = lines[-2].split()
    return int(words[words.index("nodes") + 1])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], CPU_CANDIDATE_COUNT),
        (["Candidates value 1"], 1),
        (["Candidates value 0"], MOVE_COUNT),
        (["Candidates value 256"], MOVE_COUNT),
        (["Candidates value 0", "Candidates value -1"], CPU_CANDIDATE_COUNT),
        (["MultiPV value 2"], MOVE_COUNT),
    ],
)
def test_uci_scores_the_requested_number_of_moves(uci, options, expected):
    uci.sync("setoption name Device value cpu", *(f"setoption name {o}" for o in options))
    lines = uci.go(f"position fen {MIDDLEGAME}", "go depth 1")
    assert get_node_count(lines) == expected
    assert "info string source network" in lines


def test_go_infinite_scores_every_move(uci):
    uci.send(f"position fen {MIDDLEGAME}", "go infinite")
    assert f" nodes {MOVE_COUNT} " in uci.read_until("info depth")[-1]


def test_candidates_get_the_same_values_as_in_a_full_batch(evaluator):
    for board in generate_random_positions(21, 8):
        values = evaluator.evaluate_moves(
            board, list(board.legal_moves), Deadline(), candidate_count=3
        ).values
        candidates = sort_moves_by_value(values)[:3]
        expected = evaluator.network.evaluate(board, candidates)
        assert [values[move] for move in candidates] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("sacrifice_value", "expected"), [(0.3, "Bxf7+"), (0.2, "a3")])
def test_a_forcing_move_is_a_candidate_unless_it_is_far_worse(
    evaluator, monkeypatch, sacrifice_value, expected
):
    board = make_board("e4 e5 Bc4 Nc6")
    moves = [board.parse_san(san) for san in ("a3", "Bxf7+", "h3")]
    first_row = np.array([0.5, sacrifice_value, 0.49])
    monkeypatch.setattr(evaluator, "_evaluate_first_row", lambda *_: first_row)
    scores = evaluator.evaluate_moves(board, moves, Deadline(), candidate_count=1)
    assert board.san(sort_moves_by_value(scores.values)[0]) == expected


def test_a_decided_position_scores_every_move(make_engine):
    board = chess.Board("4k3/p7/8/8/8/8/PPP5/RQ2K3 w - - 0 1")
    assert make_engine(candidates=2).decide(board).scored_count == board.legal_moves.count()


def test_every_move_is_scored_when_the_draw_rules_lower_the_candidates(make_engine):
    board = chess.Board("r3k3/pp3pp1/2n4p/8/8/2N2N1P/PP3PP1/R3K3 w - - 10 40")
    engine = make_engine(candidates=1, finisher="off")
    first = engine.decide(board, moves=[m for m in board.legal_moves if not board.is_zeroing(m)])
    assert first.scored_count == 1
    undo = chess.Move(first.move.to_square, first.move.from_square)
    for move in [first.move.uci(), "a8b8", undo.uci(), "b8a8"] * 2:
        board.push_uci(move)
    moves = [m for m in board.legal_moves if not board.is_zeroing(m)]
    second = engine.decide(board, moves=moves)
    assert second.scored_count == len(moves)
    assert second.move != first.move
    assert second.win_probability > 0.6


def test_the_bundled_network_picks_candidates_for_another_family(make_engine, evaluator):
    settings = EngineSettings(model=str(get_fixture_path("leela/maia-1900.onnx")), device="cpu")
    maia, board = MoveEvaluator.load(settings.network_options, print), make_board("Nf3 Nf6 g3 g6")
    assert make_engine(maia).decide(board).scored_count == board.legal_moves.count()
    decision = make_engine(maia, candidates=3).decide(board)
    candidates = sort_moves_by_value(evaluator.evaluate_single_row(board))[:3]
    values = maia.network.evaluate(board, candidates)
    assert (decision.move, decision.source) == (candidates[values.argmax()], MoveSource.NETWORK)
    assert decision.win_probability == pytest.approx(values.max(), abs=1e-5)


def test_out_of_range_candidates_are_rejected(uci, tmp_path):
    assert "Candidates takes -1 to 256" in uci.sync("setoption name Candidates value -2")[0]
    (tmp_path / "config.yaml").write_text("engine:\n  candidates: 257\n")
    assert "engine.candidates" in run_oneply_error("rating")
