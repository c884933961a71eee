"""Each setting is declared once, and every interface derives from that declaration."""

import subprocess

import pytest
import yaml

from common.settings import list_settings
from engine.settings import EngineSettings
from engine.uci.options import OPTIONS
from tests.support import ONEPLY, ONEPLY_UCI, ROOT, run_oneply_error

SETTINGS = list_settings(EngineSettings())


def test_every_option_is_declared_and_documented(uci):
    uci.send("uci")
    declarations = "\n".join(uci.read_until("uciok"))
    usage = subprocess.run(
        [ONEPLY_UCI, "--help"], capture_output=True, text=True, check=True
    ).stdout
    manual = (ROOT / "docs/uci.md").read_text()
    for option in OPTIONS:
        assert f"option name {option.uci_name} type" in declarations
        assert option.description in usage
        assert f"| `{option.uci_name}` |" in manual


def test_config_template_shows_every_setting():
    text = (ROOT / "oneply/config_template.yaml").read_text()
    assert yaml.safe_load(text)["engine"].keys() == {setting.name for setting in SETTINGS}


@pytest.mark.parametrize("setting", [s for s in SETTINGS if s.bounds], ids=lambda s: s.name)
def test_every_interface_rejects_a_value_above_the_bounds(uci, tmp_path, setting):
    value = setting.bounds[1] + 1
    if not setting.clamp:
        uci.send(f"setoption name {setting.uci_name} value {value}")
        assert f"to {value - 1}, not '{value}'" in uci.read_until("info string")[0]
    flag = f"--{setting.name.replace('_', '-')}={value}"
    result = subprocess.run([ONEPLY, "analyse", flag], capture_output=True, text=True)
    assert (result.returncode, f"to {value - 1}" in result.stderr) == (2, True)
    (tmp_path / "config.yaml").write_text(f"engine:\n  {setting.name}: {value}\n")
    expected = "engine.{} is '{}': should be {} to {}.".format(setting.name, value, *setting.bounds)
    assert expected in run_oneply_error("rating")
