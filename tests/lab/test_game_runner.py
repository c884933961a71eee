import chess
import pytest

from lab.game_runner import ClockedGame, TimeControl, play_game
from tests.lab.support import ScriptedPlayer
from tests.support import make_board


@pytest.mark.parametrize(("white_pieces", "expected"), [("4K2R", "1-0"), ("4K3", "1/2-1/2")])
def test_timeout_loses_unless_the_opponent_cannot_mate(white_pieces, expected):
    board = chess.Board(f"4k3/p7/8/8/8/8/8/{white_pieces} b - - 0 1")
    players = dict.fromkeys(chess.COLORS, ScriptedPlayer("a7a6", seconds=2))
    game = play_game(board, players, TimeControl(1, 5))
    headers = game.build_pgn("Test").headers
    assert (game.plies, headers["Result"], headers["Termination"]) == ([], expected, "time forfeit")


def test_pgn_annotates_only_the_moves_after_the_opening():
    players = {chess.WHITE: ScriptedPlayer("g2g4", 3), chess.BLACK: ScriptedPlayer("d8h4", 1)}
    pgn = play_game(make_board("f3 e5"), players, TimeControl(60, 2)).build_pgn('a"b', 7)
    assert [node.clock() for node in pgn.mainline()] == [None, None, 59, 61]
    assert [pgn.headers[tag] for tag in ("Event", "Round", "Result")] == ["a?b", "7", "0-1"]


def test_removing_a_ply_restores_both_clocks_and_reopens_the_game():
    game = ClockedGame(chess.Board(), {}, TimeControl(60, 2))
    game.add_ply(chess.Move.from_uci("e2e4"), 10, None)
    game.charge_clock(60)
    assert game.get_score(chess.WHITE) == 1
    game.remove_ply()
    assert (game.board, list(game.clocks.values()), game.outcome) == (chess.Board(), [60, 60], None)
