from pathlib import Path

from lab.endgames import read_endgames
from tests.lab.support import build_engine_command, read_pgn, run_failing_json
from tests.support import require_stockfish, run_oneply_error, run_oneply_json


def test_endgames_are_counted_by_class():
    require_stockfish()
    Path("few.epd").write_text(
        '8/8/8/4k3/8/8/8/KQ6 w - - id "queen"; c0 "basic";\n\n'
        'kr6/8/8/8/4K3/8/8/8 b - - 0 1 id "rook"; c0 "basic";\n'
        '7k/8/8/8/8/8/7P/K7 w - - id "rook pawn"; c0 "drawn";\n'
    )
    report = run_oneply_json("endgames", "few.epd", "--flatten")
    assert (report["classes"]["basic"]["converted"], report["missed"]) == (2, ["rook pawn"])
    assert "finisher" in report["sources"]


def test_endgame_file_accepts_fens_and_names_an_invalid_line():
    Path("a.epd").write_text("\ufeff8/8/8/4k3/8/8/8/KQ6 w - - 7 9\r\n8/8/8/4k3/8/8/8/KQ6 w\r\n")
    assert [endgame.board.halfmove_clock for endgame in read_endgames(Path("a.epd"))] == [7, 0]
    Path("b.epd").write_text("8/8/8/4k3/8/8/8/KQ6 w - -\n\nqueen endgames\n")
    assert "b.epd, line 3" in run_oneply_error("endgames", "b.epd")


def test_engine_crash_gives_a_partial_report():
    require_stockfish()
    Path("a.epd").write_text(
        '7k/8/5K2/8/8/8/8/6Q1 w - - hmvc 99; id "first";\n8/8/8/4k3/8/8/8/KQ6 w - -\n'
    )
    engine = build_engine_command(crash_game=2)
    report, stderr = run_failing_json("endgames", "a.epd", "--engine", engine, "--pgn", "a.pgn")
    assert (report["total"], report["partial"]) == (1, True)
    assert [game.headers["Event"] for game in read_pgn("a.pgn")] == ["first"]
    assert "Scripted failed in 8/8/8/4k3" in stderr
