import pytest

from common.settings import extract_settings
from engine.settings import EngineSettings
from engine.uci.options import DEFAULT_SETTINGS, apply_option
from lab.bench import build_uci_options


@pytest.mark.parametrize("values", [{}, {"uci_elo": 800}, {"safeguards": False, "book": "a b.bin"}])
def test_uci_options_reproduce_the_settings(values):
    expected, uci_settings = EngineSettings(**values), DEFAULT_SETTINGS
    for name, text in build_uci_options(expected).items():
        uci_settings = apply_option(uci_settings, name, text)
    assert extract_settings(uci_settings, EngineSettings) == expected
