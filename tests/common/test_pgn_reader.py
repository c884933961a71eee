import io
import itertools
import random
import re
from compression import zstd
from pathlib import Path

import chess
import chess.pgn
import pytest

from common.errors import OneplyError
from common.pgn import read_entries, read_game, read_games
from tests.support import get_fixture_path


def list_moves(game):
    return " ".join(node.san() for node in game.mainline())


def summarize_games(source):
    return [(game.headers["White"], list_moves(game)) for game in read_games(source)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('1. e4 e5 1-0\n[White "Bob"]\n\n1. d4 *', [("?", "e4 e5"), ("Bob", "d4")]),
        ('1. e4 e5 1-0[White "Bob"] 1. d4 * 1. c4', [("?", "e4 e5"), ("Bob", "d4"), ("?", "c4")]),
        ('1. e4\n[white "Bob"]\n1. d4', [("?", "e4"), ("Bob", "d4")]),
        ('2024 games {best\n=====\n[White "Bob"]\n1. d4 *\nThe end', [("Bob", "d4")]),
        ('1. Club games\n[Round one]\n{ note }\n[White "Bob"]\n1. d4 *', [("Bob", "d4")]),
        ('[White "Bob"]\n\n\n\n1. d4\n\n\nd5 *', [("Bob", "d4 d5")]),
        ('[White "Bob"]\n{comment}\n\n1. d4 *', [("Bob", "d4")]),
        ('[White "Ann"]\n\n[White "Bob"]\n1. d4 *', [("Ann", ""), ("Bob", "d4")]),
        ('[Event "a"]\n\n\n[ White “Bob” ]\n1. d4 *', [("Bob", "d4")]),
        ('[White "a "b" \\"c\\" \\\\"]\n1. d4 *', [('a "b" "c" \\', "d4")]),
        ("Openings\n1. e4\n1... e5\n\n1. d4\n1. c4", [("?", "e4 e5"), ("?", "d4"), ("?", "c4")]),
        ('1. e4 {see\n[White "Bob"]\n\n1. d4} e5 *', [("?", "e4 e5")]),
        ("1. e4 e5 {sad :-{ } 2. Nf3 *", [("?", "e4 e5 Nf3")]),
        ("1. e4 (1. d4 1-0) e5 ; 0-1 {\n%2. a3\n2. Nf3 *", [("?", "e4 e5 Nf3")]),
        ("1.E4, e7-e5 2 nf3 NC6 3.bc4 f8c5 4.OO", [("?", "e4 e5 Nf3 Nc6 Bc4 Bc5 O-O")]),
        ("1. e4 a6 2. e5 d5 3. exd6 e.p. c\u00d7d6", [("?", "e4 a6 e5 d5 exd6 cxd6")]),
        (
            "1. E4 D5 2. EXD5 C6 3. DXC6 BXC6 4. BA6 BXA6",
            [("?", "e4 d5 exd5 c6 dxc6 bxc6 Ba6 Bxa6")],
        ),
        ("1. b4 a5 2. bxa5 e6 3. a3 bxa3", [("?", "b4 a5 bxa5 e6 a3 Bxa3")]),
        ('[FEN "8/P6k/8/8/8/8/8/K7 W"] 1. a8q (1. a8=♘) *', [("?", "a8=Q")]),
    ],
)
def test_game_boundaries_and_notation(text, expected):
    assert summarize_games(text) == expected
    assert "".join(entry.text for entry in read_entries(text)) == text


def test_glyphs_and_comments_are_kept():
    game = read_game("1. e4!? ± e5 $4 +- 2. Qh5 N {a {b} ; c\n½\u2013½ {agreed}")
    assert [node.nags for node in game.mainline()] == [{5, 16}, {4, 18}, {146}]
    assert game.end().comments == ["a (b", "c", "agreed"]
    assert game.headers["Result"] == "1/2-1/2"


@pytest.mark.parametrize(
    ("movetext", "message"),
    [
        ("1. e4 {open e5 1-0", "unclosed comment"),
        ("1. e4 {open e5 2. Nf3 {closed} Nc6 1-0", "unclosed comment"),
        ("1. e4 (1. d4 e5 1-0", "unclosed variation"),
        ("1. e4 ) e5 *", "unexpected ')'"),
        ("(1. e4) *", "unexpected '('"),
        ("1. e4 e4 2. d4 *", "illegal move 'e4'"),
        ("1. e4 e5 2. Sf3 *", "illegal move 'Sf3'"),
        ("e4 c5 Nf3 Nc6 d4 Cxd4 *", "illegal move 'Cxd4'"),
        ("1. Pf3 *", "illegal move 'Pf3'"),
        ("1. a4 b5 2. a5 b4 3. c3 Bxc3 *", "illegal move 'Bxc3'"),
        ("1. e4 e5 2. b1c4 *", "illegal move 'b1c4'"),
        ("1. e4 {a {b} c} *", "unexpected text 'c}'"),
        ("1. e4 ((1. d4)) *", "unexpected '('"),
        ("1. e4 {" + "x" * 100_000 + "} *", "within 100,000 characters"),
        ('[Black "' + "x" * 2001 + '"] *', "malformed tag"),
        ('[Variant "Crazyhouse"] 1. N@e4 *', "unsupported variant 'Crazyhouse'"),
        ("1. e4 e5 2. Nf33 *", "unexpected text 'Nf33'"),
        ("1. e4 f5 2. Qh5+ -- *", "illegal move '--'"),
        ("1. Nf3 e5 2. d4 e4 3. Nd2 *", "ambiguous move 'Nd2'"),
        ("1. e4 resigns", "unexpected text 'resigns'"),
        ('[Variant "Atomic"] 1. e4 *', "unsupported variant 'Atomic'"),
        ('[FEN "8/8/8/8/8/8/8/K7 w"] *', "no king"),
        ("[Black Carl] 1. e4 *", "malformed tag"),
        ("1. e4 " + "(1. d4 " * 101, "nesting limit of 100"),
        ("Nf3 Nf6 Ng1 Ng8 " * 1251, "limit of 5,000 plies"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_game_is_reported_with_its_line_and_text(movetext, message):
    invalid_text = f'[White "Bob"]\n{movetext}\n\n'
    text = f'[White "Ann"]\n1. c4 *\n{invalid_text}[White "Cy"]\n\n1. d4 {{fine}} *\n'
    first, invalid, last = read_entries(text)
    assert (list_moves(first.game), list_moves(last.game)) == ("c4", "d4")
    assert invalid.error.startswith("input, game 2, line 4: ")
    assert message in invalid.error
    assert invalid.text == invalid_text


def test_moves_after_a_result_are_not_a_new_game():
    _, fragment = read_entries("1. e4 e5 1-0 2. Nf3 Nc6")
    assert "starts at move '2.'" in fragment.error


def test_chess960_castling():
    text = '[FEN "1r4kr/8/8/8/8/8/8/1R4KR w KQkq - 0 1"]\n1. o-o-o O-O *'
    board = read_game('[Variant "Chess960"]\n' + text).end().board()
    assert (board.chess960, board.board_fen()) == (True, "1r3rk1/8/8/8/8/8/8/2KR3R")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16", "utf-16-be", "utf-16-le"])
def test_encodings_in_files_and_streams(encoding):
    content = '[White "Zoë"]\r\n\r\n1. e4 *\r\n'.encode(encoding)
    Path("a.pgn").write_bytes(content)
    Path("a.pgn.zst").write_bytes(zstd.compress(content))
    stream = io.BytesIO(content)
    for source in (Path("a.pgn"), Path("a.pgn.zst"), stream):
        assert summarize_games(source) == [("Zoë", "e4")]
    assert not stream.closed


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [2**16 - 1, 2**16, 300_000])
def test_encoding_is_detected_after_a_long_ascii_prefix(encoding, offset):
    text = "%".ljust(offset - 11) + '\r[White "Nuñez"]\r1. e4 *\r'
    assert summarize_games(io.BytesIO(text.encode(encoding))) == [("Nuñez", "e4")]


def test_reading_is_lazy():
    stream = io.BytesIO(b"1. e4 *\n" * 100_000)
    assert len(list(itertools.islice(read_games(stream), 2))) == 2
    assert stream.tell() < 100_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zstd.compress(b"1. e4 *\n" * 100)[:-3], "a.pgn.zst is truncated"),
        (zstd.compress(b"x" * 5_000_000), "line 1: exceeds the limit of 1,000,000"),
        (zstd.compress((b" " * 999 + b"\n") * 2000), "exceeds the limit of 1,000,000"),
        (zstd.compress((b"x" * 999 + b"\n") * 2000), "outside a game exceeds the limit"),
        (zstd.compress(b"PK\x03\x04\x00\x00\x08\x00"), "binary data"),
        (zstd.compress("%ë\n".encode() * 50_000 + b"\xeb\n"), "Save it as UTF-8"),
        (zstd.compress('[White "Bob"]'.encode("utf-16")[:-1]), "not valid UTF-8, UTF-16"),
        (zstd.compress(b"Only a title\n"), "contains no games"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_an_error(content, message):
    Path("a.pgn.zst").write_bytes(content)
    with pytest.raises(OneplyError, match=message):
        list(read_games(Path("a.pgn.zst")))


def generate_game(rng):
    board = chess.Board()
    if rng.random() < 0.2:
        board = chess.Board.from_chess960_pos(rng.randrange(960))
    for _ in range(rng.randrange(1, 120)):
        if moves := list(board.legal_moves):
            special_moves = [m for m in moves if board.is_castling(m) or m.promotion]
            board.push(rng.choice(special_moves or moves))
    game = chess.pgn.Game.from_board(board)
    game.headers["White"] = "".join(rng.choices('ab ë{};%"\\[(1-0', k=6))
    game.headers["Result"] = rng.choice(["1-0", "0-1", "1/2-1/2", "*"])
    return game


def reformat_game(game, rng):
    def choose_space():
        return rng.choice([" ", " ", "\t", "\u00a0", "\n", "\r\n", "\n\n\n", " \r"])

    text = rng.choice(["", "\n% note\n", "\n\n"])
    text += "".join(line + choose_space() for line in str(game).splitlines() if line[:1] == "[")
    board = game.board()
    for move in game.mainline_moves():
        text += rng.choice([""] * 6 + ["{1-0\n\n(a} ", "; e4 {\n"])
        if rng.random() < 0.7:
            dots = rng.choice([".", ". "] if board.turn else ["...", "… ", ". ... "])
            text += f"{board.fullmove_number}{dots}"
        san = rng.choice([board.san(move), board.lan(move)])
        san = san.replace("O", rng.choice("Oo0")).replace("-", rng.choice("-\u2013\u2011"))
        if rng.random() < 0.3:
            san = san.translate(str.maketrans("KQRBN", rng.choice(["♔♕♖♗♘", "♚♛♜♝♞"])))
        text += san + rng.choice([""] * 6 + ["!?", " $1", " ±"]) + choose_space()
        board.push(move)
    return text + rng.choice(
        ["\n", game.headers["Result"] + rng.choice(["\n", " ", "\nRound 3\n"])]
    )


@pytest.mark.parametrize("seed", range(15))
def test_reformatting_never_changes_tags_or_moves(seed):
    rng = random.Random(seed)
    games = [generate_game(rng) for _ in range(4)]
    text = "My games\n" + "".join(reformat_game(game, rng) for game in games)
    actual_games = read_games(io.BytesIO(text.encode(rng.choice(["utf-8", "utf-16"]))))
    for actual, expected in zip(actual_games, games, strict=True):
        assert dict(actual.headers) == dict(expected.headers)
        assert list(actual.mainline_moves()) == list(expected.mainline_moves())


@pytest.mark.parametrize("seed", range(15))
def test_entries_cover_corrupt_input(seed):
    rng = random.Random(seed)
    characters = list("".join(f"{generate_game(rng)}\n\n" for _ in range(3)))
    for _ in range(5):
        characters[rng.randrange(len(characters))] = rng.choice('{}()[]";%\n$0@ ')
    text = "".join(characters)
    entries = list(read_entries(text))
    assert "".join(entry.text for entry in entries) == text
    assert all(re.search(r"line \d+: ", entry.error) for entry in entries if entry.error)


@pytest.mark.slow
def test_clean_file_reads_as_in_python_chess():
    path = get_fixture_path("data/openings.pgn")
    with path.open() as file:
        expected = [str(game) for game in iter(lambda: chess.pgn.read_game(file), None)]
    assert [str(game) for game in read_games(path)] == expected
