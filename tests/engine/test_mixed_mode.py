"""Leela's mixed mode and its calibration, on the real T1."""

import math
import shutil

import chess
import numpy as np
import pytest

from common.deadline import Deadline
from common.score_conversion import convert_to_centipawns
from engine.decision import MoveSource
from engine.evaluator import MoveEvaluator
from engine.time_management import LatencyEstimate
from models.factory import open_network
from models.loader import load_network
from models.options import NetworkOptions
from models.runtime.session import ExecutionConfig
from models.sample_positions import sample_positions
from tests.support import T1_FILE, get_fixture_path, make_board, run_oneply_json

pytestmark = pytest.mark.slow

QUIET_BOARD = make_board("d4 d5 Nf3 Nf6 e3 e6 Be2 Be7 O-O O-O")
# Stockfish 15.1's centipawns at a million nodes, with a pawn, a knight and a rook more.
CENTIPAWNS_BY_FEN = {
    "r1bq1rk1/pp2bppp/2n1pn2/8/2BP4/2N2N2/PPP2PPP/R1BQ1RK1 w - - 0 10": 137,
    "r1bq1rk1/pp2bppp/4pn2/3p4/2PP4/2N2N2/PP2BPPP/R1BQ1RK1 w - - 0 10": 534,
    "2bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R1BQ1RK1 w - - 0 10": 595,
}


@pytest.fixture(scope="module")
def t1():
    options = NetworkOptions(model=str(get_fixture_path(T1_FILE)), device="cpu", threads=1)
    return MoveEvaluator.load(options)


@pytest.mark.parametrize("mode", ["mixed", "policy"])
@pytest.mark.parametrize("name", [T1_FILE, "leela/703810.pb.gz", "leela/maia-1500.pb.gz"])
def test_centipawns_are_on_the_scale_of_stockfish(name, mode):
    network = open_network(get_fixture_path(name), ExecutionConfig(), mode)
    centipawns = [
        convert_to_centipawns(network.score_moves(board, list(board.legal_moves)).values.max())
        for board in map(chess.Board, CENTIPAWNS_BY_FEN)
    ]
    assert sum(centipawns) == pytest.approx(sum(CENTIPAWNS_BY_FEN.values()), rel=0.35)


def test_json_reports_raw_and_calibrated_values_separately():
    fen = next(iter(CENTIPAWNS_BY_FEN))
    report = run_oneply_json("analyse", fen, "--model", get_fixture_path("leela/703810.pb.gz"))
    assert report["moves"][report["best"]] > report["values"][report["best"]] + 0.05
    assert report["values"][report["best"]] == max(report["values"].values())


def test_a_move_takes_at_most_eight_rows_on_average(make_engine, t1):
    engine = make_engine(t1)
    counts = [
        engine.select_move(board).evaluation.node_count for board in sample_positions(32, seed=5)
    ]
    assert 3 < 1 + np.mean(counts) <= 8


def test_the_clock_sets_the_number_of_candidates(make_engine, t1, monkeypatch):
    monkeypatch.setattr(LatencyEstimate, "predict_seconds", lambda _, row_count: 1000 * row_count)
    monkeypatch.setattr("engine.evaluator.MAX_OVERTIME_SECONDS", 5000)
    monkeypatch.setattr("engine.evaluator.MAX_UNINTERRUPTED_SECONDS", 10_000)
    engine = make_engine(t1)
    decisions = [engine.select_move(QUIET_BOARD, Deadline(s)) for s in (0, 5500, math.inf, 600_000)]
    assert [decision.evaluation.node_count for decision in decisions] == [1, 4, 8, 16]
    assert {decision.source for decision in decisions} == {MoveSource.NETWORK}
    estimates = engine.estimate_values(QUIET_BOARD)
    assert decisions[0].move == max(estimates, key=estimates.get)


def test_analysis_agrees_with_play_over_every_move(make_engine, t1):
    engine = make_engine(t1, candidates=0)
    for board in sample_positions(3, seed=6):
        assert engine.select_move(board, is_analysis=True).move == engine.select_move(board).move


def test_the_values_correct_the_policy(make_engine, t1):
    engine = make_engine(t1, safeguards=False)
    board = chess.Board("8/8/R7/7p/6pP/6P1/2r1k2K/8 b - - 14 67")
    assert board.san(max(board.legal_moves, key=engine.estimate_values(board).get)) != "Kf3+"
    assert board.san(engine.select_move(board).move) == "Kf3+"


def test_bound_buffers_score_every_move_and_the_policy_in_one_batch(monkeypatch):
    path = get_fixture_path("leela/maia-1500.pb.gz")
    network = open_network(path, ExecutionConfig(use_io_binding=True))
    moves = list(QUIET_BOARD.legal_moves)
    batch_sizes, run = [], network.session.run

    def record_batches(batches):
        batch_sizes.extend(len(planes) for batch in batches for planes in batch.values())
        return run(batches)

    monkeypatch.setattr(network.session, "run", record_batches)
    network.score_moves(QUIET_BOARD, moves)
    assert batch_sizes == [1 + len(moves)]


@pytest.mark.parametrize(
    ("name", "copy_name", "expected"),
    [
        ("maia-1500.pb.gz", "weights.pb.gz", "weights (policy)"),
        ("maia-1900.onnx", "Maia.onnx", "Maia (policy)"),
        ("tinygyal-8.pb.gz", "weights.pb.gz", "weights"),
    ],
)
def test_automatic_mode_is_policy_only_for_maia(name, copy_name, expected):
    shutil.copy(get_fixture_path(f"leela/{name}"), copy_name)
    assert load_network(NetworkOptions(model=copy_name, device="cpu")).name == expected
