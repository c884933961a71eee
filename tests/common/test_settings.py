import dataclasses

import pytest

from common.settings import SettingValueError, declare_setting, list_settings


@dataclasses.dataclass
class ExampleSettings:
    strict: int = declare_setting(5, "Strict", "", bounds=(1, 9))
    clamped: int = declare_setting(5, "Clamped", "", bounds=(1, 9), clamp=True)


STRICT, CLAMPED = list_settings(ExampleSettings())


@pytest.mark.parametrize(("text", "expected"), [("-3", 1), ("10", 9)])
def test_value_outside_the_bounds_is_rejected_or_clamped(text, expected):
    assert CLAMPED.parse_value(text) == expected
    with pytest.raises(SettingValueError, match="takes 1 to 9"):
        STRICT.parse_value(text)


def test_clamped_setting_rejects_other_text():
    with pytest.raises(SettingValueError, match="not 'high'"):
        CLAMPED.parse_value("high")
