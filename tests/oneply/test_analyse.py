"""`oneply analyse`"""

import io
import json
import os
import signal
import subprocess
from compression import zstd
from pathlib import Path
from xml.etree import ElementTree

import chess.pgn
import pytest

from tests.support import ONEPLY, TIMEOUT_SECONDS

QUEEN_BLUNDER = "1. e4 e5 2. Nf3 Qg5 3. Nxg5 1-0"
BACK_RANK_FEN = "6k1/5ppp/8/8/8/8/8/R3K3 w"
CHESS960_FEN = "1r4kr/pp4pp/8/8/8/8/PP4PP/1R4KR w HBhb - 0 1"


@pytest.fixture
def run_analyse(run_in_process, evaluator, monkeypatch):
    monkeypatch.setattr("engine.evaluator.MoveEvaluator.load", lambda _: evaluator)

    def run(*arguments, stdin="", exit_code=0):
        Path("stdin").write_text(stdin)
        with Path("stdin").open() as file:
            monkeypatch.setattr("sys.stdin", file)
            return run_in_process("analyse", *arguments, exit_code=exit_code)

    return run


def test_position_is_printed_and_drawn(run_analyse):
    output = run_analyse(*BACK_RANK_FEN.split(), "--svg", "board.svg").out
    assert "White plays Ra8# (source: forced" in output
    assert "mate in 1" in output
    svg = ElementTree.parse("board.svg")
    labels = [int(text.text.split()[-1][:-1]) for text in svg.findall("{*}text")]
    opacities = [float(arrow.get("opacity")) for arrow in svg.findall("{*}polygon")][::-1]
    assert labels[0] == 100
    assert len(labels) == len(opacities) == 4
    assert opacities[0] - opacities[1] > opacities[1] - opacities[3] >= 0


def test_position_json_from_stdin(run_analyse):
    report = json.loads(run_analyse("--json", stdin="f3 e5\n").out)
    assert (report["values"]["g2g4"], report["mates"]) == (0, {"g2g4": -1})
    assert report["moves"]["g2g4"] > 0  # The network's own value.
    assert len(report["line"]) > 2
    assert report["line"][0] == report["best"] == next(iter(report["values"]))


def test_epd_file_with_an_invalid_record(run_analyse):
    Path("a.epd").write_text(f'8/8/8/8/8/8/8/K7 w - -\n{BACK_RANK_FEN} - - id "mate";\n')
    result = run_analyse("a.epd", "--json", exit_code=1)
    report = json.loads(result.out)
    assert [(p["id"], p["best"]) for p in report["positions"]] == [("mate", "a1a8")]
    assert "a.epd, line 1: bad FEN" in result.err


def test_chess960_position_and_game(run_analyse):
    assert "g1h1" in json.loads(run_analyse(CHESS960_FEN, "--chess960", "--json").out)["values"]
    pgn = f'[Variant "Chess960"]\n[FEN "{CHESS960_FEN}"]\n\n1. O-O-O O-O *\n'
    game = chess.pgn.read_game(io.StringIO(run_analyse("-", stdin=pgn).out))
    assert [node.san() for node in game.mainline() if node.eval()] == ["O-O-O", "O-O"]


@pytest.mark.slow
def test_review_json_and_plot(run_analyse):
    Path("a.pgn").write_text(f'[White "$\\frac$"]\n{QUEEN_BLUNDER}')
    (game,) = json.loads(run_analyse("a.pgn", "--plot", "graph.svg", "--json").out)["games"]
    assert [move["judgement"] for move in game["moves"]] == [None, None, None, "blunder", None]
    assert game["black"]["counts"] == {"inaccuracy": 0, "mistake": 0, "blunder": 1}
    assert game["white"]["accuracy"] > 90 > 60 > game["black"]["accuracy"]
    assert "Blunder" in Path("graph.svg").read_text()


@pytest.mark.slow
def test_in_place_annotation_is_lossless(run_analyse):
    invalid_game = '[Variant "Atomic"]\n\n1. e4  {open\n'
    text = f'My games\n[White "Zoë"]\n{QUEEN_BLUNDER}\n{invalid_game}[White "Bob"]\n1. d4 *\nEnd'
    target, link = Path("games.pgn.zst"), Path("link.pgn.zst")
    target.write_bytes(zstd.compress(text.encode("utf-16")))
    target.chmod(0o640)
    link.symlink_to(target)
    result = run_analyse(link, "--output", link, exit_code=1)
    assert "game 2, line 6: unclosed comment" in result.err
    assert "Zoë - ?  1-0\n  White: accuracy" in result.out
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    output = zstd.decompress(target.read_bytes()).decode()
    assert all(part in output for part in ("% My games", "Zoë", invalid_game, "1. d4 {", "% End"))
    run_analyse(link, "--output", link, exit_code=1)
    assert zstd.decompress(target.read_bytes()).decode() == output


@pytest.mark.parametrize(("name", "encoding"), [("Zoë", "latin-1"), ("Таль", "cp1251")])
def test_file_in_an_8_bit_encoding_is_not_overwritten(run_analyse, name, encoding):
    path, content = Path("games.pgn"), f'[White "{name}"]\n1. d4 *'.encode(encoding)
    path.write_bytes(content)
    assert "is not UTF-8" in run_analyse(path, "--output", path, exit_code=1).err
    assert path.read_bytes() == content


@pytest.mark.slow
def test_partial_result_never_replaces_the_input(run_analyse):
    content = zstd.compress(b"1. e4 *\n1. d4 *\n" + b"\n" * 300_000) + zstd.compress(b"c4")[:-2]
    Path("a.pgn.zst").write_bytes(content)
    result = run_analyse("a.pgn.zst", "--output", "a.pgn.zst", "--json", exit_code=1)
    assert json.loads(result.out)["partial"]
    assert "a.pgn.zst is truncated" in result.err
    assert Path("a.pgn.zst").read_bytes() == content
    assert b"1. e4 { [%eval" in zstd.decompress(Path("partial-1-a.pgn.zst").read_bytes())


@pytest.mark.slow
def test_signal_keeps_finished_games():
    Path("a.pgn").write_text(
        "1. e4 e5 *\n\n" * 5000
    )  # Their output exceeds the capacity of a pipe.
    command = [ONEPLY, "analyse", "a.pgn"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for _ in range(30):
            process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 130
    assert b"accuracy" in errors
    assert b"This report is partial" in errors


@pytest.mark.slow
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
def test_invalid_arguments_are_named(run_analyse, arguments, message):
    assert message in run_analyse(*arguments, exit_code=1).err
