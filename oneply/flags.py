"""Flags that several commands share. `--help` imports them, so they import nothing slow."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, Self, cast, get_origin

from cyclopts import Parameter, Token

from common.settings import Setting, list_settings
from engine.settings import EngineSettings

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def parse_with(parse: Callable[[str], object], metavar: str) -> Parameter:
    """A flag that applies `parse` to its value, or to each value if its type is a list."""

    def convert(hint: object, tokens: Sequence[Token]) -> object:
        values = [parse(token.value) for token in tokens]
        return values if get_origin(hint) is list else values[-1]

    return Parameter(converter=convert, metavar=metavar, n_tokens=1, accepts_keys=False)


def parse_integer(text: str, minimum: int = 1, maximum: int = 10**18) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise ValueError(f"takes an integer of {minimum} or more, not {text!r}")
    if int(text) > maximum:
        raise ValueError(f"the limit is {maximum:,}, and {text} exceeds it")
    return int(text)


def parse_port(text: str) -> int:
    return parse_integer(text, minimum=0, maximum=65535)


def parse_positive_float(text: str) -> float:
    if not re.fullmatch(r"\d{0,18}\.?\d{1,18}", text) or not float(text):
        raise ValueError(f"takes a number above 0, not {text!r}")
    return float(text)


def parse_output_path(text: str) -> Path:
    """Validated before the command runs, so that a typo does not waste a long measurement."""
    path = Path(text)
    if not path.parent.is_dir():
        raise ValueError(f"the directory {str(path.parent)!r} does not exist")
    if path.is_dir():
        raise ValueError(f"takes a file, but {text!r} is a directory")
    return path


def parse_plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"takes a file that ends in {', '.join(PLOT_SUFFIXES)}, not {text!r}")
    return parse_output_path(text)


POSITIVE_INTEGER = parse_with(parse_integer, "N")
NON_NEGATIVE_INTEGER = parse_with(lambda text: parse_integer(text, minimum=0), "N")
PORT = parse_with(parse_port, "PORT")
FILE = parse_with(Path, "FILE")
DIRECTORY = parse_with(Path, "DIR")

JsonFlag = Annotated[bool, Parameter(help="Print the report as JSON.")]
ConfigFlag = Annotated[
    Path | None, FILE, Parameter(help="The config file.", show_default="./config.yaml, if any")
]
PlotFlag = Annotated[
    Path | None, parse_with(parse_plot_path, "FILE"), Parameter(show_default="none")
]
PgnOutputFlag = Annotated[
    Path | None, FILE, Parameter(help="Append the games to this PGN file.", show_default="none")
]


class SettingFlags:
    """The base of a generated dataclass. A field is None unless its flag was given."""

    def get_given_values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def list_given_flags(self) -> list[str]:
        return [
            _format_flag(f"no_{name}" if value is False else name)
            for name, value in self.get_given_values().items()
        ]

    def list_combinations(self) -> list[Self]:
        """One instance for each combination of the flags that took several values."""
        given = self.get_given_values()
        axes = [value if isinstance(value, list) else [value] for value in given.values()]
        return [
            type(self)(**dict(zip(given, values, strict=True)))
            for values in itertools.product(*axes)
        ]

    def build_settings(self, defaults: EngineSettings | None = None) -> EngineSettings:
        return dataclasses.replace(defaults or EngineSettings(), **self.get_given_values())


def add_setting_flags[T: SettingFlags](
    defaults: EngineSettings, list_names: Collection[str] = ()
) -> Callable[[type[T]], type[T]]:
    """A class decorator. `--help` shows `defaults`; those in `list_names` take several values."""

    def decorate(base: type[T]) -> type[T]:
        fields = [
            (setting.name, _build_annotation(setting, setting.name in list_names), None)
            for setting in list_settings(defaults)
        ]
        flags = dataclasses.make_dataclass(
            base.__name__, fields, bases=(base,), frozen=True, kw_only=True, module=base.__module__
        )
        return cast(type[T], Parameter(name="*", group="Oneply's settings")(flags))

    return decorate


def _build_annotation(setting: Setting, is_list: bool) -> Any:
    if isinstance(setting.default, bool):
        return Annotated[
            bool | None,
            Parameter(
                help=setting.description,
                negative=_format_flag(f"no_{setting.name}"),
                show_default="on" if setting.default else "off",
            ),
        ]
    description, metavar = setting.description, "|".join(setting.choices) or "TEXT"
    value_type = type(setting.default)
    if setting.bounds:
        description, metavar = "{} [range: {} to {}]".format(description, *setting.bounds), "N"
    return Annotated[
        (GenericAlias(list, value_type) if is_list else value_type) | None,
        parse_with(dataclasses.replace(setting, clamp=False).parse_value, metavar),
        Parameter(
            help=description,
            show_default=str(setting.default) or '""',
            consume_multiple=1 if is_list else False,
        ),
    ]


def _format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@add_setting_flags(EngineSettings())
class EngineFlags(SettingFlags):
    pass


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


COMMAND = parse_with(str, "COMMAND")
OptionFlag = Annotated[
    list[tuple[str, str]] | None,
    parse_with(_parse_option, "NAME=VALUE"),
    Parameter(help="Set one of its UCI options; repeat for more.", show_default="none"),
]
LimitFlag = Annotated[
    tuple[str, int] | None,
    parse_with(_parse_limit, "KIND=N"),
    Parameter(
        help="Limit each of its moves by depth, nodes or movetime (ms).",
        show_default="the clock in match, depth=1 in bench, otherwise movetime=50",
    ),
]


@Parameter(name="*", group="Another engine")
@dataclass(frozen=True, kw_only=True)
class UciEngineFlags:
    engine: Annotated[str | None, COMMAND, Parameter(show_default="Oneply")] = None
    "Measure this UCI engine."
    engine_option: OptionFlag = None
    engine_limit: LimitFlag = None


@Parameter(name="*", group="Opponent")
@dataclass(frozen=True, kw_only=True)
class OpponentFlags:
    opponent: Annotated[str | None, COMMAND, Parameter(show_default="stockfish")] = None
    "The UCI engine to play against."
    opponent_option: OptionFlag = None
    opponent_limit: LimitFlag = None


NO_UCI_ENGINE_FLAGS = UciEngineFlags()
NO_OPPONENT_FLAGS = OpponentFlags()


DEFAULT_MAX_GAME_COUNT = 1000

GamesFileArgument = Annotated[
    Path, parse_with(Path, "GAMES"), Parameter(name="GAMES", help="A PGN file.")
]
PlayerFlag = Annotated[
    str, Parameter(help="The player's surname, full name or account.", metavar="NAME")
]
MaxGamesFlag = Annotated[
    int, POSITIVE_INTEGER, Parameter(help="Use at most this many games: the first in the file.")
]
