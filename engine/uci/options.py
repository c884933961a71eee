"""The UCI options: the engine's settings, and those that only the protocol has."""

from dataclasses import dataclass, replace
from typing import Any

from common.errors import OneplyError
from common.settings import Setting, SettingValueError, declare_setting, list_settings
from engine.settings import EngineSettings

EMPTY_STRING = "<empty>"


@dataclass(frozen=True, kw_only=True)
class UciSettings(EngineSettings):
    multipv: int = declare_setting(1, "MultiPV", "Lines to show.", bounds=(1, 500))
    move_overhead_ms: int = declare_setting(
        30, "Move Overhead", "Milliseconds reserved for the GUI on each move.", bounds=(0, 10_000)
    )
    ponder: bool = declare_setting(False, "Ponder", "Name an expected reply with each bestmove.")
    show_wdl: bool = declare_setting(False, "UCI_ShowWDL", "Add wdl to each info line.")
    hash_mb: int = declare_setting(
        16, "Hash", "Ignored: GUIs set it, but there is no hash table.", bounds=(1, 33_554_432)
    )


DEFAULT_SETTINGS = UciSettings(limit_strength=False)  # The protocol requires this default.
OPTIONS = list_settings(DEFAULT_SETTINGS)


def format_option(option: Setting) -> str:
    """The `option` line of the response to `uci`."""
    if isinstance(option.default, bool):
        details = f"check default {str(option.default).lower()}"
    elif option.bounds:
        details = "spin default {} min {} max {}".format(option.default, *option.bounds)
    elif option.choices:
        details = f"combo default {option.default} var {' var '.join(option.choices)}"
    else:
        details = f"string default {option.default or EMPTY_STRING}"
    return f"option name {option.uci_name} type {details}"


def apply_option(settings: UciSettings, name: str, text: str) -> UciSettings:
    option = _find_option(name)
    try:
        value: Any = option.parse_value(text)
    except SettingValueError as error:
        raise OneplyError(f"{option.uci_name} {error}") from error
    if value in ("", EMPTY_STRING):
        value = option.default
    return replace(settings, **{option.name: value})


def _find_option(name: str) -> Setting:
    for option in OPTIONS:
        if option.uci_name.lower() == " ".join(name.lower().split()):
            return option
    raise OneplyError(f"unknown option {name!r}")
