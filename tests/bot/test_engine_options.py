"""The engine settings that change which games the bot plays, and how it records them."""

import chess
import chess.pgn
import pytest

from engine.engine import Engine
from tests.support import StubEvaluator, get_fixture_path, run_oneply_error

CHESS960_FEN = "1r2k2r/pppppppp/8/8/8/8/PPPPPPPP/1R2K2R w KQkq - 0 1"


@pytest.mark.parametrize("variant", ["chess960", "fromPosition"])
def test_chess960_challenge_is_accepted_only_with_the_setting(harness, variant):
    harness.start_bot()
    harness.wait_until_online()
    challenge_id = harness.send_challenge(variant=variant, fen=CHESS960_FEN)
    assert harness.wait_for_decline_reason(challenge_id) == "standard"
    harness.sections["engine"] = {"chess960": True}
    harness.send_control("reload")
    challenge_id = harness.send_challenge(variant=variant, fen=CHESS960_FEN)
    assert harness.wait_for_decline_reason(challenge_id) is None


def test_chess960_game_castles_onto_the_rook_and_has_its_own_report(
    harness, make_engine, read_rating_report
):
    engine = make_engine(StubEvaluator(0.4, e1h1=0.6))
    harness.start_bot(load_engine=lambda *_: engine, engine={"chess960": True})
    harness.wait_until_online()
    game = harness.start_game(variant="chess960", fen=CHESS960_FEN, challenger_color=chess.BLACK)
    assert harness.play_until_opponent_resigns(game)["variant"] == "chess960"
    with (harness.data_directory / f"pgn/{game.id}.pgn").open() as file:
        pgn = chess.pgn.read_game(file)
    assert (pgn.headers["Variant"], pgn.next().san()) == ("Chess960", "O-O")
    harness.write_config()
    assert list(read_rating_report()) == ["chess960"]


def test_chess960_setting_needs_a_network_that_supports_it(harness):
    engine = {"chess960": True, "model": str(get_fixture_path("leela/maia-1900.onnx"))}
    assert "cannot play Chess960" in run_oneply_error(
        "bot", env=harness.write_config(engine=engine)
    )


def test_limited_games_are_never_reported_with_full_strength(harness, read_rating_report):
    harness.start_bot(load_engine=lambda settings, _: Engine(settings, harness.engine.evaluator))
    harness.wait_until_online()
    assert harness.play_until_opponent_resigns(harness.start_game())["uci_elo"] is None
    harness.sections["engine"] = {"uci_elo": 1200}
    harness.send_control("reload")
    record = harness.play_until_opponent_resigns(harness.start_game())
    assert record["uci_elo"] == 1200
    harness.stop_bot()
    harness.write_config()
    reports = read_rating_report()
    full, limited = reports["blitz"], reports["blitz at UCI_Elo 1200"]
    assert (full["games"], limited["games"]) == (1, 1)
    assert full["rating"] == record["rating_before"]
    assert (full["deviation"], limited["deviation"]) == (
        None,
        round(harness.state.account.deviation),
    )
