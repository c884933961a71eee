import dataclasses
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from common.settings import list_settings
from engine.settings import EngineSettings
from oneply.cli import COMMANDS, build_app, main, parse_command
from tests.lab.support import build_engine_command, run_command, run_failing_command


def parse_flags(command_line):
    return parse_command(shlex.split(command_line)).keywords


@pytest.mark.slow
def test_help_imports_no_slow_package():
    script = (
        "import sys; from oneply.cli import COMMANDS, main\n"
        "assert not any(main([*name.split(), '--help']) for name in ['', *COMMANDS])\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    modules = set(result.stderr.decode().split())
    assert "oneply.commands.match" in modules
    assert not modules & {"chess", "matplotlib", "numpy", "onnxruntime", "pydantic", "torch"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_a_description_and_a_default(name):
    command = build_app([name])[name]
    assert command.help
    for argument in command.assemble_argument_collection(parse_docstring=True):
        if argument.show:
            assert argument.parameter.help, argument.name
            if argument.field_info.default in (None, "") and not argument.required:
                assert isinstance(argument.parameter.show_default, str), argument.name


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("match --elo 1500 1800 --games=4", {"elo": [1500, 1800], "games": 4}),
        ("match --tc 60 --games 2 --games 6", {"tc": (60, 0), "games": 6}),
        ("match --concurrency=3 --tc .5+0.1", {"concurrency": 3, "tc": (0.5, 0.1)}),
        ("match --pgn none", {"pgn": Path("none")}),
        ("train --new 64 2 --labellers 0", {"new": (64, 2), "label_worker_count": 0}),
        ("train --folder run --minutes .5", {"output_directory": Path("run"), "minutes": 0.5}),
        ("pull syzygy --men 3 --sha256 00ff", {"piece_count": 3, "sha256": "00ff"}),
        ("bot --local --games 1", {"local": True, "games": 1}),
    ],
)
def test_flags_parse_to_typed_values(command_line, expected):
    flags = parse_flags(command_line)
    assert {name: flags[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("bench --model a b --device CPU", {"model": ["a", "b"], "device": ["cpu"]}),
        ("match --no-safeguards --candidates -1", {"safeguards": False, "candidates": -1}),
        ("match --safeguards --no-safeguards", {"safeguards": False}),
        ("puzzles --safeguards a.csv --finisher=OFF", {"safeguards": True, "finisher": "off"}),
        ("analyse --model none --syzygy-path ''", {"model": "none", "syzygy_path": ""}),
    ],
)
def test_engine_flags_hold_only_the_given_values(command_line, expected):
    assert parse_flags(command_line)["engine_flags"].get_given_values() == expected


def test_version_names_the_program():
    assert re.fullmatch(r"oneply \d+\.\d+\.\d+\n", run_command("--version").stdout)


@pytest.mark.parametrize("name", ["match", "puzzles", "bench"])
def test_every_setting_has_a_flag(name):
    flags = {n for a in build_app([name])[name].assemble_argument_collection() for n in a.names}
    assert {f"--{s.name.replace('_', '-')}" for s in list_settings(EngineSettings())} <= flags


def test_puzzles_has_no_safeguards_by_default():
    assert not parse_flags("puzzles a.csv --threads 1")["engine_flags"].build_settings().safeguards


def test_uci_options_accumulate():
    flags = parse_flags(
        "match --engine 'a --b' --engine-option A=1 --engine-option='B C=x=y' "
        "--engine-limit nodes=5"
    )["uci_flags"]
    assert dataclasses.astuple(flags) == ("a --b", [("A", "1"), ("B C", "x=y")], ("nodes", 5))


def test_fen_may_be_separate_words():
    words = ["8/8/8/4k3/8/8/8/KQ6", "w", "-", "-", "0", "1"]
    assert list(parse_command(["analyse", "--json", *words, "--threads", "1"]).args) == words


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("", "A command is required"),
        ("mach", 'Did you mean "match"'),
        ("match --color", "--color"),
        ("match --conc 3", "--conc"),
        ("bench --uci-elo 799", "--uci-elo: takes 800 to"),
        ("bench --threads 1025", "--threads: takes 0 to 1024"),
        ("play --port 65536", "65535"),
        ("match --games 0", "--games"),
        ("match --elo", "--elo"),
        ("match --elo 1500 0", "--elo"),
        ("match --games 1000001", "<= 1000000"),
        ("match --sprt 5 0", "ELO0 must be below ELO1"),
        ("match --tc 0+1", "SECONDS+INCREMENT"),
        ("match --plot a.txt", ".png"),
        ("match --plot missing/a.png", "'missing' does not exist"),
        ("match --opponent-limit time=1", "movetime=N"),
        ("match --engine-option Hash", "NAME=VALUE"),
        ("match extra", "extra"),
        ("puzzles", "FILE"),
        ("export a.zip", "--output"),
        ("train --new 0 2", "--new"),
        ("train --minutes nan", "--minutes"),
        ("pull --men 7", "3, 4, 5"),
    ],
)
def test_usage_error_exits_with_2_and_names_the_cause(command_line, expected, capsys):
    assert main(shlex.split(command_line)) == 2
    output = capsys.readouterr()
    assert not output.out
    assert expected in output.err


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--profile", "--book"])
@pytest.mark.parametrize(
    "command",
    [
        ["bench", "--positions", "1"],
        ["match", "--opponent", build_engine_command()],
        ["play", "--no-browser", "--port", "0"],
    ],
)
def test_unreadable_book_or_profile_is_an_error(command, flag):
    assert "absent.file" in run_failing_command(*command, flag, "absent.file")


@pytest.mark.parametrize("name", ["config.yaml", "config.yml", "Config.YAML"])
def test_init_keeps_an_existing_config(name):
    Path(name).write_text("log_level: debug\n")
    assert f"{name} already exists" in run_failing_command("init")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        name: "log_level: debug\n"
    }
