"""Reviewing and annotating games."""

import math

import chess
import chess.engine
import chess.pgn
import numpy as np
import pytest

from common.pgn import read_game
from engine.evaluator import MoveEvaluator
from lab.annotation import annotate_game
from lab.review import (
    MoveReview,
    ScoredMove,
    analyse_positions,
    build_review,
    review_game,
    summarize_side,
)
from lab.scoring import POLICY_CANDIDATE_COUNT, score_turn
from models.network import CandidateLimit, CandidateRule, Prior
from tests.support import StubNetwork, make_board

OPERA_GAME = (
    "1. e4 e5 2. Nf3 d6 3. d4 Bg4 4. dxe5 Bxf3 5. Qxf3 dxe5 6. Bc4 Nf6 7. Qb3 Qe7 8. Nc3 c6 "
    "9. Bg5 b5 10. Nxb5 cxb5 11. Bxb5+ Nbd7 12. O-O-O Rd8 13. Rxd7 Rxd7 14. Rd1 Qe6 "
    "15. Bxd7+ Nxd7 16. Qb8+ Nxb8 17. Rd8# 1-0"
)
QUEEN_BLUNDER = "1. e4 e5 2. Nf3 Qg5 3. Nxg5 1-0"


class PolicyStubNetwork(StubNetwork):
    """Its policy favors the moves in the order of their UCI notation."""

    has_prior = plays_by_prior = True
    candidate_rule = CandidateRule(CandidateLimit(8))

    def compute_prior(self, board, moves, deadline=None):
        names = sorted(map(str, moves))
        values = np.array([0.6 - names.index(str(move)) / 1000 for move in moves])
        return Prior(values, values, values)


@pytest.fixture
def annotate_text(make_engine):
    engine = make_engine()

    def annotate(text):
        game = read_game(text)
        annotate_game(game, review_game(game, engine))
        return str(game)

    return annotate


def test_move_that_allows_threefold_repetition_is_a_marked_draw(annotate_text):
    text = '[FEN "6k1/5pp1/7p/8/8/7P/5PP1/3Q2K1 w - - 0 40"] Qd2 Kh7 Qd1 Kg8 Qe2 Kf8 Qd1'
    *earlier_nodes, last_node = read_game(annotate_text(text)).mainline()
    assert (last_node.eval().white().score(), last_node.nags) == (0, {chess.pgn.NAG_BLUNDER})
    assert all(node.eval().white().score(mate_score=9999) > 200 for node in earlier_nodes)


@pytest.mark.slow
def test_later_positions_prove_mate_scores(annotate_text):
    nodes = list(read_game(annotate_text(OPERA_GAME)).mainline())
    mate = chess.engine.Mate
    expected = [mate(2), mate(1), mate(1), chess.engine.MateGiven]
    assert [node.eval().white() for node in nodes[-4:]] == expected
    assert not nodes[-3].nags | nodes[-5].nags  # The network undervalues 15. Bxd7+ and 16. Qb8+.


def test_black_mate_scores(annotate_text):
    *_, allowing, mating = read_game(annotate_text("f3 e5 g4 Qh4#")).mainline()
    assert allowing.eval().white() == chess.engine.Mate(-1)
    assert mating.eval().black() == chess.engine.MateGiven


@pytest.mark.slow
def test_annotation_keeps_existing_comments_and_is_idempotent(annotate_text):
    first_pass = annotate_text(
        "{intro} 1. e4 {mine [%eval 9.123] [%clk 0:01:00]} {[%eval 1]} (1. d4 {other}) e5 "
        "2. Nf3 Qg5! $14 3. Nc3 Qd8 4. -- *"
    )
    game = read_game(first_pass)
    nodes = list(game.mainline())[:-2]
    assert (game.comments, game.variations[1].comments) == (["intro"], ["other"])
    assert nodes[0].comments[0] == "mine [%clk 0:01:00]"
    assert [" ".join(node.comments).count("%eval") for node in nodes] == [1] * 5
    assert [node.nags for node in nodes[3:]] == [{1, 14}, {chess.pgn.NAG_BLUNDER}]
    assert "Blunder. Nxg5 was better." in nodes[4].comments[-1]
    assert annotate_text(first_pass) == first_pass


def test_outdated_judgement_is_replaced(annotate_text):
    outdated = "1. e4 $4 {[%eval -3.00]} {Blunder. a3 was better.} (1. a3 {[%eval 0.10]}) *"
    assert annotate_text(outdated) == annotate_text("1. e4 *")


def test_review_needs_one_analysis_per_position_and_accepts_a_prefix(make_engine):
    game = read_game(QUEEN_BLUNDER)
    engine = make_engine()
    decisions = list(analyse_positions(game, engine))
    assert len(decisions) == 6
    partial, complete = (build_review(game, part, engine) for part in (decisions[:4], decisions))
    assert partial.moves[:3] == complete.moves[:3]


@pytest.mark.parametrize(
    ("centipawns", "expected_white", "expected_black", "tolerance"),
    [
        ([15, 15], 100, 100, 1),
        ([-900, 0], 10, 10, 5),
        ([15] * 20 + [-900], 50, 100, 5),
        ([-50, 15] * 50, 76, 76, 8),
        ([-135, 15] * 50, 54, 54, 8),
        ([-435, 15] * 50, 20, 20, 8),
    ],
)
def test_accuracy_matches_lichess(centipawns, expected_white, expected_black, tolerance):
    """The figures are those that lila's AccuracyPercentTest expects. A game starts at +15."""
    white_values = [1 / (1 + math.exp(-0.00368208 * score)) for score in [15, *centipawns]]
    reviews = []
    for index in range(len(centipawns)):
        color = index % 2 == 0
        best, played = (
            ScoredMove(chess.Move.null(), "", value if color else 1 - value, None)
            for value in white_values[index : index + 2]
        )
        reviews.append(MoveReview(index, 1, color, played, best, max(best.value - played.value, 0)))
    accuracies = [summarize_side(reviews, color).accuracy for color in (chess.WHITE, chess.BLACK)]
    assert accuracies == pytest.approx([expected_white, expected_black], abs=tolerance)


def test_policy_limits_a_turn_to_its_candidates_and_the_played_move(make_engine):
    evaluator, played_move = MoveEvaluator(PolicyStubNetwork(0.6)), chess.Move.from_uci("h2h4")
    scored = sorted(map(str, score_turn(make_engine(evaluator), chess.Board(), played_move).values))
    assert scored == [*sorted(map(str, chess.Board().legal_moves))[:POLICY_CANDIDATE_COUNT], "h2h4"]
    engine = make_engine(evaluator, candidates=0)
    assert len(score_turn(engine, chess.Board(), played_move).values) == 20


def test_mate_in_one_outside_the_candidates_is_found(make_engine):
    engine = make_engine(MoveEvaluator(PolicyStubNetwork(0.6)))
    assert score_turn(engine, make_board("f3 e5 g4"), None).move.uci() == "d8h4"


def test_mate_after_every_candidate_is_not_taken_as_forced(make_engine, monkeypatch):
    game = read_game('[FEN "1r4k1/5ppp/8/8/P7/P1P1P3/P4PPP/7K b - - 0 1"] 1... Kf8 2. c4 *')
    engine = make_engine(MoveEvaluator(PolicyStubNetwork(0.6)))
    monkeypatch.setattr("lab.scoring.POLICY_CANDIDATE_COUNT", 3)  # Each allows Rb1#.
    first, second = review_game(game, engine).moves
    assert (first.played.mate, second.played.mate, second.judgement) == (None, -1, "blunder")
