import io
from compression import zstd
from pathlib import Path

import chess.pgn
import pytest

from common.pgn import create_game, open_pgn_appender, read_entries, read_game
from common.text_files import read_text_lines

GAME = read_game('[Event "New"] [White "Zoë"] 1. d4 d5 1-0')


@pytest.mark.parametrize(
    "existing_text",
    [
        "",
        "1. e4 e5 1-0",
        "1. e4 e5\n",
        "1. e4 (1. d4",
        "1. e4\n\0\0",
        "1. e4 ; no line break",
        "1. e4 { [%eval 0.",
        '[Site "Old"]\n',
        '[Site "Old"]\n[Bla',
    ],
)
@pytest.mark.parametrize(
    ("name", "encoding"), [("a.pgn", "utf-8"), ("a.pgn", "utf-16"), ("a.pgn.zst", "utf-8")]
)
def test_appended_game_is_readable(existing_text, name, encoding):
    content = existing_text.encode(encoding)
    path = Path(name)
    path.write_bytes(zstd.compress(content) if path.suffix == ".zst" else content)
    with open_pgn_appender(path) as append_game:
        append_game(GAME)
    assert str([entry.game for entry in read_entries(path) if entry.game][-1]) == str(GAME)
    file = io.StringIO("".join(read_text_lines(path)))
    assert file.getvalue().startswith(existing_text)
    assert str(list(iter(lambda: chess.pgn.read_game(file), None))[-1]) == str(GAME)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-be"])
def test_appended_game_has_the_encoding_of_the_file(encoding):
    path = Path("a.pgn")
    path.write_text('[White "Nuñez"]\n\n1. e4 *\n\n', encoding)
    with open_pgn_appender(path) as append_game:
        append_game(GAME)
    assert path.read_text(encoding).endswith(f"1. e4 *\n\n{GAME}\n\n")


def test_created_chess960_game_names_its_start_position():
    headers = create_game(chess.Board(chess960=True), {"White": "Ann"}).headers
    assert (headers["White"], headers["Variant"]) == ("Ann", "Chess960")
    assert headers["FEN"] == chess.STARTING_FEN


def test_brace_in_a_tag_is_not_an_open_comment():
    Path("a.pgn").write_text('[White "a{"]\n\n1. e4 *\n\n')
    with open_pgn_appender(Path("a.pgn")) as append_game:
        append_game(GAME)
    assert [entry.game.headers["White"] for entry in read_entries(Path("a.pgn"))] == ["a{", "Zoë"]
