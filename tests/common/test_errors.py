import importlib.util
import re
import sys

import pytest

from common.errors import SOURCE_DIRECTORY, OneplyError, build_install_command, require_extra

EXPORT_REQUIREMENTS = r'"tensorstore>=[\d.]+"'


def test_missing_package_in_a_clone_names_the_make_command(monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(SOURCE_DIRECTORY / ".venv"))
    expected = r"package absent_package\. Run: make -C .* install EXTRAS=train$"
    with pytest.raises(OneplyError, match=expected), require_extra("train"):
        importlib.import_module("absent_package")


@pytest.mark.parametrize(
    ("marker_file", "has_pip", "expected"),
    [
        ("pipx_metadata.json", True, "pipx runpip oneply install"),
        ("uv-receipt.toml", False, f'uv pip install --python "{sys.executable}"'),
        ("pyvenv.cfg", True, f'"{sys.executable}" -m pip install'),
    ],
    ids=["pipx", "uv", "pip"],
)
def test_install_command_matches_the_installer(
    tmp_path, monkeypatch, marker_file, has_pip, expected
):
    environment = tmp_path / "oneply"
    environment.mkdir()
    (environment / marker_file).touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "prefix", str(environment))
        patch.setattr(importlib.util, "find_spec", lambda name: has_pip)
        command = build_install_command("export")
    assert re.fullmatch(f"{re.escape(expected)} {EXPORT_REQUIREMENTS}", command)
