"""Flags that several commands share. `--help` imports them, so they import nothing slow."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_origin

from cyclopts import Parameter, Token
from cyclopts.validators import Number

from common.errors import OneplyError
from common.settings import Setting, list_settings
from engine.settings import EngineSettings

if TYPE_CHECKING:
    from lab.players import PlayerConfig, UciEngineConfig

DEFAULT_MAX_GAME_COUNT = 1000
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def parse_with(parse: Callable[[str], object], metavar: str) -> Parameter:
    """A flag that applies `parse` to its value, or to each value if its type is a list."""

    def convert(hint: object, tokens: Sequence[Token]) -> object:
        values = [parse(token.value) for token in tokens]
        return values if get_origin(hint) is list else values[-1]

    return Parameter(converter=convert, metavar=metavar, n_tokens=1, accepts_keys=False)


def _parse_integer(text: str) -> int:
    """cyclopts' own converter would round 2.7."""
    if not re.fullmatch(r"-?\d{1,30}", text):
        raise ValueError(f"takes an integer, not {text!r}")
    return int(text)


def limit_integer(minimum: int, maximum: int = 10**18, metavar: str = "N") -> Parameter:
    validator = Parameter(validator=Number(gte=minimum, lte=maximum))
    return Parameter.combine(parse_with(_parse_integer, metavar), validator)


def parse_output_path(text: str) -> Path:
    """Validated before the command runs, so that a typo does not waste a long measurement."""
    path = Path(text)
    if not path.parent.is_dir():
        raise ValueError(f"the directory {str(path.parent)!r} does not exist")
    if path.is_dir():
        raise ValueError(f"takes a file, but {text!r} is a directory")
    return path


def _parse_plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"takes a file that ends in {', '.join(PLOT_SUFFIXES)}, not {text!r}")
    return parse_output_path(text)


POSITIVE_INTEGER = limit_integer(1)
NON_NEGATIVE_INTEGER = limit_integer(0)
PORT_PARAMETER = limit_integer(0, 65535, "PORT")
FILE_PARAMETER = parse_with(Path, "FILE")  # cyclopts' own converter reads the name "none" as None.
DIRECTORY_PARAMETER = parse_with(Path, "DIR")

JsonFlag = Annotated[bool, Parameter(help="Print the report as JSON.")]
ConfigFlag = Annotated[
    Path | None,
    FILE_PARAMETER,
    Parameter(help="The config file.", show_default="./config.yaml, if any"),
]
OptionalFileFlag = Annotated[Path | None, FILE_PARAMETER, Parameter(show_default="none")]
StockfishFlag = Annotated[str, Parameter(metavar="PATH", show_default="search the PATH")]
PlotFlag = Annotated[
    Path | None, parse_with(_parse_plot_path, "FILE"), Parameter(show_default="none")
]
PgnOutputFlag = Annotated[OptionalFileFlag, Parameter(help="Append the games to this PGN file.")]
GamesFileArgument = Annotated[
    Path, parse_with(Path, "GAMES"), Parameter(name="GAMES", help="A PGN file.")
]
PlayerFlag = Annotated[
    str, Parameter(help="The player's surname, full name or account.", metavar="NAME")
]
MaxGamesFlag = Annotated[
    int, POSITIVE_INTEGER, Parameter(help="Use at most this many games: the first in the file.")
]


def _build_setting_parameter(setting: Setting) -> Parameter:
    if isinstance(setting.default, bool):
        negative, default = _format_flag(setting.name, False), "on" if setting.default else "off"
        return Parameter(help=setting.description, negative=negative, show_default=default)
    description, metavar = setting.description, "|".join(setting.choices) or "TEXT"
    if setting.bounds:
        description, metavar = "{} [range: {} to {}]".format(description, *setting.bounds), "N"
    return Parameter.combine(
        parse_with(setting.parse_unclamped_value, metavar),
        Parameter(help=description, show_default=str(setting.default) or '""'),
    )


def _format_flag(name: str, value: object) -> str:
    return f"--{'no-' if value is False else ''}{name.replace('_', '-')}"


def _declare_field(setting: Setting) -> tuple[str, Any, None]:
    value_type: Any = type(setting.default)
    return setting.name, Annotated[value_type | None, SETTING_PARAMETERS[setting.name]], None


SETTING_PARAMETERS = {s.name: _build_setting_parameter(s) for s in list_settings(EngineSettings())}
_SettingFields: Any = dataclasses.make_dataclass(
    "_SettingFields", map(_declare_field, list_settings(EngineSettings())), frozen=True
)


@Parameter(name="*", group="Oneply's settings")
@dataclass(frozen=True)
class EngineFlags(_SettingFields):  # type: ignore[misc]
    """One field for each of `EngineSettings`, which is None unless its flag was given."""

    defaults: ClassVar[EngineSettings] = EngineSettings()

    def get_given_values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def build_settings(self) -> EngineSettings:
        return dataclasses.replace(self.defaults, **self.get_given_values())


NO_ENGINE_FLAGS = EngineFlags()


def _parse_option(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator:
        raise ValueError(f"takes NAME=VALUE, not {text!r}")
    return name, value


def _parse_limit(text: str) -> tuple[str, int]:
    if match := re.fullmatch(r"(depth|nodes|movetime)=(\d{1,18})", text.lower()):
        return match[1], int(match[2])
    raise ValueError(f"takes depth=N, nodes=N or movetime=N, not {text!r}")


COMMAND_PARAMETER = parse_with(str, "COMMAND")
OptionFlag = Annotated[
    list[tuple[str, str]] | None,
    parse_with(_parse_option, "NAME=VALUE"),
    Parameter(help="Set one of its UCI options; repeat for more.", show_default="none"),
]
LimitFlag = Annotated[
    tuple[str, int] | None,
    parse_with(_parse_limit, "TYPE=N"),
    Parameter(
        help="Limit each of its moves by depth, nodes or movetime (ms).",
        show_default="the clock in match, depth=1 in bench, otherwise movetime=50",
    ),
]


@Parameter(name="*", group="Another engine")
@dataclass(frozen=True, kw_only=True)
class UciEngineFlags:
    engine: Annotated[str | None, COMMAND_PARAMETER, Parameter(show_default="Oneply")] = None
    "Measure this UCI engine."
    engine_option: OptionFlag = None
    engine_limit: LimitFlag = None


NO_UCI_ENGINE_FLAGS = UciEngineFlags()


def build_player_config(
    engine_flags: EngineFlags, uci_flags: UciEngineFlags, *, supports_chess960: bool = False
) -> PlayerConfig:
    """The player that a lab command measures. A flag that would have no effect is an error."""
    given_flags = [_format_flag(*item) for item in engine_flags.get_given_values().items()]
    if "--chess960" in given_flags and not supports_chess960:
        raise OneplyError("--chess960 applies to match, not to this command.")
    if uci_flags.engine is None:
        if uci_flags.engine_option or uci_flags.engine_limit:
            raise OneplyError("--engine-option and --engine-limit need --engine COMMAND.")
        settings = engine_flags.build_settings()
        _reject_ineffective_flags(given_flags, settings)
        return settings
    if oneply_flags := [flag for flag in given_flags if not flag.endswith("-chess960")]:
        raise OneplyError(
            f"{', '.join(oneply_flags)} cannot be used with --engine, which replaces Oneply. "
            "Set that engine's options with --engine-option NAME=VALUE."
        )
    return build_uci_config(uci_flags.engine, uci_flags.engine_option, uci_flags.engine_limit)


def build_uci_config(command: str, options: OptionFlag, limit: LimitFlag) -> UciEngineConfig:
    from chess.engine import Limit

    from lab.players import UciEngineConfig

    move_limit = None
    match limit:
        case "movetime", milliseconds:
            move_limit = Limit(time=milliseconds / 1000)
        case "depth", depth:
            move_limit = Limit(depth=depth)
        case "nodes", nodes:
            move_limit = Limit(nodes=nodes)
    return UciEngineConfig(command, dict(options or ()), move_limit)


def _reject_ineffective_flags(given_flags: Sequence[str], settings: EngineSettings) -> None:
    for flag, has_effect, requirement in (
        ("--finisher", settings.safeguards or settings.finisher == "off", "--safeguards"),
        ("--syzygy-path", settings.safeguards or not settings.syzygy_path, "--safeguards"),
        ("--stockfish-path", settings.finisher == "stockfish", "--finisher stockfish"),
        ("--uci-elo", settings.limit_strength, "--limit-strength"),
    ):
        if flag in given_flags and not has_effect:
            raise OneplyError(f"{flag} has no effect without {requirement}.")
