import io
import json
import os
import signal
import subprocess
from compression import zstd
from pathlib import Path
from xml.etree import ElementTree

import chess
import chess.engine
import chess.pgn
import pytest

from common.errors import OneplyError
from common.pgn import read_game
from lab.accuracy import compute_game_accuracy, compute_move_accuracy, compute_volatility_weights
from lab.analysis_input import GameInput, parse_analysis_input
from lab.annotation import annotate_game
from lab.review import analyse_positions, build_review, review_game
from tests.support import (
    ONEPLY,
    TIMEOUT_SECONDS,
    get_fixture_path,
    run_oneply,
    run_oneply_error,
    run_oneply_json,
)

OPERA_GAME = (
    "1. e4 e5 2. Nf3 d6 3. d4 Bg4 4. dxe5 Bxf3 5. Qxf3 dxe5 6. Bc4 Nf6 7. Qb3 Qe7 8. Nc3 c6 "
    "9. Bg5 b5 10. Nxb5 cxb5 11. Bxb5+ Nbd7 12. O-O-O Rd8 13. Rxd7 Rxd7 14. Rd1 Qe6 "
    "15. Bxd7+ Nxd7 16. Qb8+ Nxb8 17. Rd8# 1-0"
)
QUEEN_BLUNDER = "1. e4 e5 2. Nf3 Qg5 3. Nxg5 1-0"
BACK_RANK_FEN = "6k1/5ppp/8/8/8/8/8/R3K3 w"
CHESS960_FEN = "1r4kr/pp4pp/8/8/8/8/PP4PP/1R4KR w HBhb - 0 1"


def read_with_python_chess(text):
    file = io.StringIO(text)
    return list(iter(lambda: chess.pgn.read_game(file), None))


def run_analyse(*arguments):
    command = [ONEPLY, "analyse", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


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


def test_annotation_keeps_existing_notes_and_is_idempotent(annotate_text):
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


def test_accuracy_formula():
    accuracies = [compute_move_accuracy(loss) for loss in (0, 0.1, 1)]
    assert accuracies == pytest.approx([100, 64.58, 0], abs=0.01)
    assert compute_volatility_weights([0.5, 0.5, 0.6, 0.1]) == pytest.approx([0.5, 5, 12])
    assert compute_game_accuracy([100, 50], [1, 3]) == pytest.approx((62.5 + 200 / 3) / 2)


@pytest.mark.parametrize(
    "text",
    [
        "e4 e5 Nf3",
        "1.e4 e5 2.♘f3",
        "position startpos moves e2e4 e7e5 g1f3",
        f"{chess.STARTING_FEN} moves e2e4 e7e5 g1f3",
        "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 1. e4 e5 2. Nf3",
        'rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - c1 "x"; bm Zz9;',
    ],
)
def test_text_that_names_a_position(text):
    (position,) = parse_analysis_input(text).positions
    assert position.board.epd() == "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq -"


@pytest.mark.parametrize("text", ["1. e4 e5 *", '[White "Ann"] e4', "f3 e5 g4 Qh4#", "e4 {a}"])
def test_text_that_names_a_game(text):
    assert isinstance(parse_analysis_input(text), GameInput)


def test_illegal_move_in_text_is_named():
    with pytest.raises(OneplyError, match="illegal move 'Nf6'"):
        parse_analysis_input("e4 e5 Nf6")


def test_position_is_printed_and_drawn():
    output = run_oneply("analyse", *BACK_RANK_FEN.split(), "--svg", "board.svg")
    assert "White plays Ra8# (source: forced" in output
    assert "mate in 1" in output
    svg = ElementTree.parse("board.svg")
    labels = [int(text.text.split()[-1][:-1]) for text in svg.findall("{*}text")]
    opacities = [float(arrow.get("opacity")) for arrow in svg.findall("{*}polygon")][::-1]
    assert labels[0] == 100
    assert len(labels) == len(opacities) == 4
    assert opacities[0] - opacities[1] > opacities[1] - opacities[3] >= 0


def test_position_json_from_stdin():
    report = json.loads(run_oneply("analyse", "--json", input="f3 e5\n"))
    assert (report["values"]["g2g4"], report["mates"]) == (0, {"g2g4": -1})
    assert report["moves"]["g2g4"] > 0  # The network's own value.
    assert len(report["line"]) > 2
    assert report["line"][0] == report["best"] == next(iter(report["values"]))


def test_epd_file_with_an_invalid_record():
    Path("a.epd").write_text(f'8/8/8/8/8/8/8/K7 w - -\n{BACK_RANK_FEN} - - id "mate";\n')
    result = run_analyse("a.epd", "--json")
    report = json.loads(result.stdout)
    assert [(p["id"], p["best"]) for p in report["positions"]] == [("mate", "a1a8")]
    assert result.returncode == 1
    assert "a.epd, line 1: bad FEN" in result.stderr


def test_chess960():
    assert "g1h1" in run_oneply_json("analyse", CHESS960_FEN, "--chess960")["values"]
    pgn = f'[Variant "Chess960"]\n[FEN "{CHESS960_FEN}"]\n\n1. O-O-O O-O *\n'
    (game,) = read_with_python_chess(run_oneply("analyse", "-", input=pgn))
    assert [node.san() for node in game.mainline() if node.eval()] == ["O-O-O", "O-O"]


def test_review_json_and_plot():
    Path("a.pgn").write_text(f'[White "$\\frac$"]\n{QUEEN_BLUNDER}')
    (game,) = run_oneply_json("analyse", "a.pgn", "--plot", "graph.svg")["games"]
    assert [move["judgement"] for move in game["moves"]] == [None, None, None, "blunder", None]
    assert game["black"]["counts"] == {"inaccuracy": 0, "mistake": 0, "blunder": 1}
    assert game["white"]["accuracy"] > 90 > 60 > game["black"]["accuracy"]
    assert "Blunder" in Path("graph.svg").read_text()


def test_in_place_annotation_is_lossless():
    invalid_game = '[Variant "Atomic"]\n\n1. e4  {open\n'
    text = f'My games\n[White "Zoë"]\n{QUEEN_BLUNDER}\n{invalid_game}[White "Bob"]\n1. d4 *\nEnd'
    target, link = Path("games.pgn.zst"), Path("link.pgn.zst")
    target.write_bytes(zstd.compress(text.encode("utf-16")))
    target.chmod(0o640)
    link.symlink_to(target)
    result = run_analyse(link, "--output", link)
    assert result.returncode == 1
    assert "game 2, line 6: unclosed comment" in result.stderr
    assert "Zoë - ?  1-0\n  White: accuracy" in result.stdout
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    output = zstd.decompress(target.read_bytes()).decode()
    assert all(part in output for part in ("% My games", "Zoë", invalid_game, "1. d4 {", "% End"))
    run_analyse(link, "--output", link)
    assert zstd.decompress(target.read_bytes()).decode() == output


@pytest.mark.parametrize(("name", "encoding"), [("Zoë", "latin-1"), ("Таль", "cp1251")])
def test_file_in_an_8_bit_encoding_is_not_overwritten(name, encoding):
    path, content = Path("games.pgn"), f'[White "{name}"]\n1. d4 *'.encode(encoding)
    path.write_bytes(content)
    assert "is not UTF-8" in run_analyse(path, "--output", path).stderr
    assert path.read_bytes() == content


def test_partial_result_never_replaces_the_input():
    content = zstd.compress(b"1. e4 *\n1. d4 *\n" + b"\n" * 300_000) + zstd.compress(b"c4")[:-2]
    Path("a.pgn.zst").write_bytes(content)
    result = run_analyse("a.pgn.zst", "--output", "a.pgn.zst", "--json")
    assert (result.returncode, json.loads(result.stdout)["partial"]) == (1, True)
    assert "a.pgn.zst is truncated" in result.stderr
    assert Path("a.pgn.zst").read_bytes() == content
    assert b"1. e4 { [%eval" in zstd.decompress(Path("partial-1-a.pgn.zst").read_bytes())


def test_signal_keeps_finished_games():
    command = [ONEPLY, "analyse", get_fixture_path("data/openings.pgn")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for _ in range(30):
            process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 130
    assert b"accuracy" in errors
    assert b"This report is partial" in errors


@pytest.mark.parametrize("arguments", [["e4", "--svg", "a.svg"], ["e4", "--plot", "a.svg"]])
def test_files_are_written_when_stdout_is_closed(arguments):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as closed_pipe:
        subprocess.run([ONEPLY, "analyse", *arguments], stdout=closed_pipe, timeout=TIMEOUT_SECONDS)
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["8/8/8/8/8/8/8/K7 w"], "no king"),
        (["--svg", "board.png"], "--svg writes .svg, not .png"),
        ([BACK_RANK_FEN, "--output", "a.pgn"], "need a game"),
        (["missing.pgn"], "missing.pgn: No such file"),
        (["games"], "'games' is not a file"),
    ],
)
def test_invalid_arguments_are_named(arguments, message):
    assert message in run_oneply_error("analyse", *arguments)
