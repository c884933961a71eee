import dataclasses
import importlib.metadata
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from cyclopts import App

from common.settings import declare_setting, list_settings
from engine.settings import EngineSettings
from oneply.cli import COMMANDS, build_app, main, parse_command
from oneply.flags import SettingFlags, add_setting_flags
from tests.support import ONEPLY_UCI, ROOT, run_oneply, run_oneply_error


def parse_flags(command_line):
    return parse_command(shlex.split(command_line)).keywords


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


def test_version_is_the_installed_version():
    assert run_oneply("--version") == f"oneply {importlib.metadata.version('oneply')}\n"


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("match --elo 1500 1800 --games=4", {"elo": [1500, 1800], "games": 4}),
        ("match --tc 60 --games 2 --games 6", {"tc": (60, 0), "games": 6}),
        ("match --conc=3 --tc .5+0.1", {"concurrency": 3, "tc": (0.5, 0.1)}),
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


def test_uci_options_accumulate():
    flags = parse_flags(
        "match --engine 'a --b' --engine-option A=1 --engine-option='B C=x=y' "
        "--engine-limit nodes=5"
    )["uci_flags"]
    assert dataclasses.astuple(flags) == ("a --b", [("A", "1"), ("B C", "x=y")], ("nodes", 5))


def test_fen_may_be_separate_words():
    words = ["8/8/8/4k3/8/8/8/KQ6", "w", "-", "-", "0", "1"]
    assert list(parse_command(["analyse", "--json", *words, "--threads", "1"]).args) == words


def test_new_setting_becomes_a_flag():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class ExtendedSettings(EngineSettings):
        ply_count: int = declare_setting(1, "PlyCount", "Plies.", bounds=(1, 9))
        mode960: bool = declare_setting(False, "Mode960", "A mode.")

    @add_setting_flags(ExtendedSettings())
    class Flags(SettingFlags):
        pass

    app = App(result_action="return_value")

    no_flags = Flags()

    @app.default
    def build_settings(*, flags: Flags = no_flags):
        return flags.build_settings(ExtendedSettings())

    assert app("--ply-count 9 --mode960") == ExtendedSettings(ply_count=9, mode960=True)


@pytest.mark.parametrize("setting", [s for s in list_settings(EngineSettings()) if s.bounds])
def test_engine_flags_enforce_the_declared_bounds(setting, capsys):
    flag = "--" + setting.name.replace("_", "-")
    assert main(["bench", flag, str(setting.bounds[1] + 1)]) == 2
    assert "{}: takes {} to {}".format(flag, *setting.bounds) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("", "A command is required"),
        ("mach", 'Did you mean "match"'),
        ("match --colour", "--colour"),
        ("match --games 0", "--games"),
        ("match --elo", "--elo"),
        ("match --games 1000001", "the limit is 1,000,000"),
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


@pytest.mark.parametrize("flag", ["--profile", "--book"])
@pytest.mark.parametrize(
    "command", [["bench"], ["match", "--opponent", ONEPLY_UCI], ["play", "--no-browser"]]
)
def test_unreadable_book_or_profile_is_an_error(command, flag):
    assert "absent.file" in run_oneply_error(*command, flag, "absent.file")


def test_init_writes_the_annotated_config():
    run_oneply("init")
    assert Path("config.yaml").read_bytes() == (ROOT / "config.yaml").read_bytes()


@pytest.mark.parametrize("name", ["config.yaml", "config.yml", "Config.YAML", "config.yaml.txt"])
def test_init_keeps_an_existing_config(name):
    Path(name).write_text("log_level: debug\n")
    assert f"{name} already exists" in run_oneply_error("init")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        name: "log_level: debug\n"
    }
