import itertools
from pathlib import Path

import pytest

from common.epd import read_epd
from common.errors import OneplyError
from lab.openings import generate_openings, load_openings, read_openings

AFTER_E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq"


def read_file(name, chess960=False):
    """The openings, and the messages about the skipped entries."""
    messages = []
    return list(read_openings(Path(name), chess960, messages.append)), messages


@pytest.mark.parametrize(
    "suffix", ['e3 bm Zz9 0-0!; id "a; b"; hmvc 7;', "- 7 1 ID “a; b”", '- 7 1; am; id "a; b"']
)
def test_epd_operations_are_not_interpreted(suffix):
    ((board, operations, line_number),) = read_epd(f"Title\n\n{AFTER_E4} {suffix}\n# end")
    assert (board.fen(), operations["id"], line_number) == (f"{AFTER_E4} - 7 1", "a; b", 3)


@pytest.mark.parametrize("name", ["openings.epd", "openings.txt"])
def test_epd_openings(name):
    Path(name).write_text(f"{AFTER_E4} e3\n8/8/8/8/8/8/8/K7 w - -\n")
    boards, messages = read_file(name)
    assert [board.epd() for board in boards] == [f"{AFTER_E4} -"]
    assert [error.split(":")[0] for error in messages] == [f"{name}, line 2"]


def test_invalid_and_finished_games_are_skipped():
    Path("a.pgn").write_text("1. e5 *\n1. f3 e5 2. g4 Qh4# 0-1\n1. e4 *\n")
    boards, messages = read_file("a.pgn")
    assert [board.epd() for board in boards] == [f"{AFTER_E4} -"]
    assert "game 1, line 1: illegal move" in messages[0]
    assert "game 2: the game is already over" in messages[1]


def test_result_tag_marks_a_finished_game_only_if_it_is_long_or_terminated():
    pawn_moves = " ".join(f"{f}{r} {f}{9 - r}" for r in (3, 4) for f in "abcdefgh") + " Nf3"
    Path("a.pgn").write_text(
        f'{pawn_moves} 1-0\n\n[Termination "Normal"]\n\n1. d4 0-1\n\n'
        f"1. e4 1/2-1/2\n\n{pawn_moves} *"
    )
    boards, messages = read_file("a.pgn")
    assert [board.ply() for board in boards] == [1, 33]
    assert [error.split(":")[0] for error in messages] == ["a.pgn, game 1", "a.pgn, game 2"]


def test_file_of_finished_games_is_an_error():
    Path("a.pgn").write_text("1. f3 e5 2. g4 Qh4# 0-1\n")
    with pytest.raises(OneplyError, match="no playable opening"):
        read_file("a.pgn")


@pytest.mark.slow
def test_seeded_openings_are_distinct_and_repeatable():
    get_opening = load_openings(None, False, 10**6, pytest.fail)
    positions = [get_opening(index).epd() for index in range(10)]
    assert len(set(positions)) == 10
    assert positions == [b.epd() for b in itertools.islice(generate_openings(chess960=False), 10)]


def test_openings_are_read_lazily_and_wrap_around():
    Path("a.pgn").write_text("1. e4 *\n\n1. e5 *\n\n1. d4 *\n")
    messages = []
    get_opening = load_openings(Path("a.pgn"), False, 2, messages.append)
    assert not messages
    assert [get_opening(index).peek().uci() for index in range(3)] == ["e2e4", "d2d4", "e2e4"]
    assert len(messages) == 1


CHESS960_FEN = "bbqnnrkr/pppppppp/8/8/8/8/PPPPPPPP/BBQNNRKR w KQkq - 0 1"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.epd", CHESS960_FEN),
        ("a.epd", CHESS960_FEN.replace("KQkq", "HFhf")),
        ("a.pgn", f'[Variant "Chess960"]\n[FEN "{CHESS960_FEN}"]\n\n*'),
        ("a.pgn", f'[FEN "{CHESS960_FEN}"]\n\n*'),
    ],
)
def test_chess960_opening_needs_the_flag(name, content):
    Path(name).write_text(content)
    (board,), _ = read_file(name, chess960=True)
    assert (board.chess960, board.fen()) == (True, CHESS960_FEN)
    with pytest.raises(OneplyError, match="--chess960"):
        read_file(name)


def test_chess960_openings_cover_every_start_position():
    numbers = [board.chess960_pos() for board in generate_openings(chess960=True)]
    assert numbers != sorted(numbers) == list(range(960))
