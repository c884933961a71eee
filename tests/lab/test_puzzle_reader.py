import csv
import itertools
from compression import zstd
from pathlib import Path

import pytest

from common.errors import OneplyError
from lab.puzzle_reader import read_puzzles
from tests.lab.support import BACK_RANK, PUZZLE_CSV, TWO_MATES
from tests.support import get_fixture_path


def read_content(content, name="puzzles.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    bad_rows = []
    return list(read_puzzles(Path(name), bad_rows.append)), bad_rows


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + PUZZLE_CSV.replace("\n", "\r\n"),
        PUZZLE_CSV.replace(",", ";"),
        PUZZLE_CSV.replace(",", "\t"),
        PUZZLE_CSV.replace("FEN,Moves,Rating", " fen , MOVES ,rating"),
        PUZZLE_CSV.encode("utf-16"),
        PUZZLE_CSV.replace(",", "|"),
        ("Zoë\n" + PUZZLE_CSV).encode("cp1252"),
        "My puzzles\n\n" + PUZZLE_CSV.replace("\n", "\n,,\n\n"),
    ],
)
def test_spreadsheet_formats_read_like_a_clean_file(content):
    assert read_content(content) == read_content(PUZZLE_CSV)


def test_compressed_files_and_pgn_column():
    assert read_content(zstd.compress(PUZZLE_CSV.encode()), "all.csv.zst") == read_content(
        PUZZLE_CSV
    )
    (puzzle,), _ = read_content(
        "PuzzleId,Rating,PGN,Solution,FEN,Moves\nx,900,1. f3 e5,Qh4#,,g2g4 d8h4\n"
    )
    assert (len(puzzle.board.move_stack), puzzle.ends_in_mate) == (3, True)


def test_zst_file_with_skippable_and_multiple_frames():
    skippable_frame = bytes.fromhex("502a4d18 04000000 00000000")  # pzstd writes these.
    parts = (PUZZLE_CSV[:30].encode(), PUZZLE_CSV[30:].encode())
    content = b"".join(skippable_frame + zstd.compress(part) for part in parts)
    assert read_content(content, "all.csv.zst") == read_content(PUZZLE_CSV)


@pytest.mark.parametrize(
    "content",
    [zstd.compress(PUZZLE_CSV.encode())[:-5], PUZZLE_CSV.encode()],
    ids=["truncated", "plain"],
)
def test_truncated_or_uncompressed_zst_file_is_an_error(content):
    with pytest.raises(OneplyError, match=r"all\.csv\.zst is truncated"):
        read_content(content, "all.csv.zst")


def test_bad_rows_are_reported_by_line_and_the_rest_are_kept():
    puzzles, bad_rows = read_content(
        f"Title\n{PUZZLE_CSV}nonsense\n{BACK_RANK.replace('e2e8', 'e2d8')}\n{BACK_RANK}x\n"
    )
    assert len(puzzles) == 2
    assert [row.split(":")[0] for row in bad_rows] == [f"puzzles.csv, line {n}" for n in (5, 6, 7)]


@pytest.mark.parametrize("rating", ['"1,200"', "1,200", "1.200"])
def test_rating_with_a_separator_is_reported(rating):
    _, (message,) = read_content(PUZZLE_CSV.replace("1200", rating))
    assert "line 3: Rating must be a plain number" in message


def test_missing_header_is_an_error():
    with pytest.raises(OneplyError, match="no header row"):
        read_content("a,b\n1,2\n")


@pytest.mark.slow
def test_both_published_files_are_read_completely():
    for name in ("data/puzzles.csv", "data/puzzles_paper_first1000.csv"):
        with get_fixture_path(name).open() as file:
            rows = list(csv.DictReader(file))
        for puzzle, row in itertools.zip_longest(
            read_puzzles(get_fixture_path(name), pytest.fail), rows
        ):
            assert list(map(str, puzzle.line)) == row["Moves"].split()[1:]


@pytest.mark.parametrize("note_length", [0, 70_000], ids=["short", "above_csv_field_limit"])
@pytest.mark.parametrize("last_note", ["", '"quoted"'])
def test_unclosed_quote_does_not_merge_rows(note_length, last_note):
    rows = f"{BACK_RANK},{'x' * note_length}\n" * 2
    puzzles, bad_rows = read_content(
        f'FEN,Moves,Rating,Note\n{TWO_MATES},"x\n{rows}{BACK_RANK},{last_note}'
    )
    assert len(puzzles) == 3
    (message,) = bad_rows
    assert message.startswith("puzzles.csv, line 2: ")
    assert "unclosed quote" in message


def test_multiline_pgn_cell_and_line_numbers():
    pgn = '"[White ""Zoë""]\n\n\n1. f3,\n e5"'
    puzzles, bad_rows = read_content(
        f"PGN,Moves\n{pgn},g2g4 d8h4\n1. f3 e5 x,g2g4 d8h4\n".encode("cp1252")
    )
    assert [len(puzzle.board.move_stack) for puzzle in puzzles] == [3]
    assert bad_rows[0].startswith("puzzles.csv, line 7: PGN")
