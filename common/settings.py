"""Settings as dataclass fields. The UCI option, the flag and the YAML key derive from one field."""

import dataclasses
import re
from typing import Any, get_args

from common.errors import OneplyError

SettingValue = bool | int | str


def declare_setting[T](
    default: T,
    uci_name: str,
    description: str,
    bounds: tuple[int, int] | None = None,
    *,
    clamp: bool = False,
) -> T:
    """A dataclass field. An `int` needs inclusive `bounds`; a `Literal` type lists its choices.

    With `clamp`, `Setting.parse_value` replaces an integer outside `bounds` with the nearest bound.
    """
    metadata = {"uci_name": uci_name, "description": description, "bounds": bounds, "clamp": clamp}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Setting:
    """The declaration of one field."""

    name: str
    uci_name: str
    description: str
    default: SettingValue
    choices: tuple[str, ...]
    bounds: tuple[int, int] | None
    clamp: bool

    def parse_value(self, text: str) -> SettingValue:
        """Raise `SettingValueError` unless `text` is a valid value. Choices ignore letter case."""
        if isinstance(self.default, bool):
            return _parse_choice(text, ("true", "false")) == "true"
        if self.bounds:
            minimum, maximum = self.bounds
            if re.fullmatch(r"[-+]?\d{1,11}", text):
                value = min(max(int(text), minimum), maximum)
                if self.clamp or value == int(text):
                    return value
            raise SettingValueError(f"{minimum} to {maximum}", text)
        return _parse_choice(text, self.choices) if self.choices else text

    def parse_unclamped_value(self, text: str) -> SettingValue:
        """For flags and config.yaml, where an integer outside `bounds` is always an error."""
        return dataclasses.replace(self, clamp=False).parse_value(text)


class SettingValueError(OneplyError, ValueError):
    """The message continues a sentence that starts with the name of the option or flag."""

    def __init__(self, expected: str, text: str) -> None:
        super().__init__(f"takes {expected}, not {text!r}")
        self.expected = expected


def list_settings(defaults: Any) -> list[Setting]:
    """The fields of the dataclass instance `defaults`, with its values as their defaults."""
    return [
        Setting(
            name=field.name,
            default=getattr(defaults, field.name),
            choices=get_args(field.type),
            **field.metadata,
        )
        for field in dataclasses.fields(defaults)
    ]


def extract_settings[T](settings: object, base_class: type[T]) -> T:
    """A copy of `settings` with only the fields of its dataclass `base_class`."""
    names = [setting.name for setting in list_settings(base_class())]
    return base_class(**{name: getattr(settings, name) for name in names})


def _parse_choice(text: str, choices: tuple[str, ...]) -> str:
    if text.lower() not in choices:
        raise SettingValueError(" or ".join(choices), text)
    return text.lower()
