import chess
import numpy as np
import pytest

from engine.decision import MoveSource, sort_moves
from engine.evaluator import MoveEvaluator
from models.network import Prior, logit
from models.options import NetworkOptions
from models.runtime.session import OnnxSession
from tests.support import generate_random_positions, get_fixture_path, make_board

MIDDLEGAME = "r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R2QKB1R w KQ - 3 9"
MOVE_COUNT = chess.Board(MIDDLEGAME).legal_moves.count()


def get_node_count(lines):
    words = lines[-2].split()
    return int(words[words.index("nodes") + 1])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], 8),
        (["Candidates value 1"], 1),
        (["Candidates value 0"], MOVE_COUNT),
        (["Candidates value 256"], MOVE_COUNT),
        (["Candidates value 0", "Candidates value -1"], 8),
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


def test_candidates_get_the_same_values_as_in_a_full_batch(make_engine, evaluator):
    engine = make_engine(candidates=3, safeguards=False)
    for board in generate_random_positions(21, 8):
        evaluation = engine.select_move(board).evaluation
        moves = [move for move in evaluation.scored_moves if not board.gives_checkmate(move)]
        expected = evaluator.network.evaluate(board, moves)
        assert [evaluation.values[move] for move in moves] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("sacrifice_value", "expected"), [(0.3, "Bxf7+"), (0.2, "a3")])
def test_a_forcing_move_is_a_candidate_unless_it_is_far_worse(
    make_engine, evaluator, monkeypatch, sacrifice_value, expected
):
    board = make_board("e4 e5 Bc4 Nc6")
    moves = [board.parse_san(san) for san in ("a3", "Bxf7+", "h3")]
    values = np.array([0.5, sacrifice_value, 0.49])
    prior = Prior(values, values, logit(values))
    monkeypatch.setattr(evaluator.network, "compute_prior", lambda *_: prior)
    assert board.san(make_engine(candidates=1).select_move(board, moves=moves).move) == expected


@pytest.mark.parametrize(("clock", "scores_every_move"), [(0, False), (20, True)])
def test_a_decided_position_scores_every_move_once_it_drifts(make_engine, clock, scores_every_move):
    board = chess.Board(f"4k3/p7/8/8/8/8/PPP5/RQ2K3 w - - {clock} 30")
    node_count = make_engine(candidates=2).select_move(board).evaluation.node_count
    assert node_count == (board.legal_moves.count() if scores_every_move else 2)


def test_a_move_that_the_draw_rules_lower_does_not_count_as_a_candidate(make_engine):
    board = chess.Board("r3k3/pp3pp1/2n4p/8/8/2N2N1P/PP3PP1/R3K3 w - - 10 40")
    engine = make_engine(candidates=1, finisher="off")
    moves = [move for move in board.legal_moves if not board.is_zeroing(move)]
    first = engine.select_move(board, moves=moves)
    assert first.evaluation.node_count == 1
    undo = chess.Move(first.move.to_square, first.move.from_square)
    for move in [first.move.uci(), "a8b8", undo.uci(), "b8a8"] * 2:
        board.push_uci(move)
    second = engine.select_move(board, moves=moves)
    assert second.move != first.move
    assert second.move in second.evaluation.scored_moves
    assert second.win_probability > 0.6


@pytest.mark.slow
def test_bundled_network_selects_candidates_for_a_family_without_a_prior(make_engine):
    path = str(get_fixture_path("leela/maia-1900.onnx"))
    maia = MoveEvaluator.load(NetworkOptions(model=path, device="cpu", leela_mode="value"))
    board = make_board("Nf3 Nf6 g3 g6")
    assert make_engine(maia).select_move(board).evaluation.node_count == board.legal_moves.count()
    decision = make_engine(maia, candidates=3).select_move(board)
    candidates = sort_moves(board.legal_moves, make_engine().estimate_values(board))[:3]
    values = maia.network.score_moves(board, candidates).values
    assert (decision.move, decision.source) == (candidates[values.argmax()], MoveSource.NETWORK)
    assert decision.win_probability == pytest.approx(values.max(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("leela_mode", [None, "mixed", "value"])
def test_no_position_is_scored_twice(make_engine, evaluator, monkeypatch, leela_mode):
    if leela_mode:
        path = str(get_fixture_path("leela/maia-1900.onnx"))
        options = NetworkOptions(model=path, device="cpu", leela_mode=leela_mode)
        evaluator = MoveEvaluator.load(options)
    row_counts, run = [], OnnxSession.run

    def count_rows(session, batches, deadline=None):
        row_counts.append(sum(len(next(iter(batch.values()))) for batch in batches))
        return run(session, batches, deadline)

    monkeypatch.setattr(OnnxSession, "run", count_rows)
    engine = make_engine(evaluator, candidates=4)
    for board in generate_random_positions(8, 30):
        board.halfmove_clock += 20
        row_counts.clear()
        node_count = engine.select_move(board).evaluation.node_count
        assert row_counts == [1, node_count]
