"""The wheel, built and then installed outside the checkout, without a network."""

import os
import re
import subprocess
import sys
import sysconfig
import urllib.request
import venv
import zipfile
from itertools import takewhile
from pathlib import Path

import pytest

from tests.support import ROOT, TIMEOUT_SECONDS

pytestmark = pytest.mark.slow

PACKAGES = {"bot", "common", "engine", "lab", "models", "oneply"}
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run_command(*command, env=ENVIRONMENT, **options):
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=env, check=False, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory]
    run_command(*command, env=os.environ, cwd=ROOT)
    (path,) = directory.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def script_directory(wheel_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("venv")
    venv.create(directory, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": directory, "platbase": directory})
    # This reuses the installed dependencies. Python ignores the .pth files among them, so the
    # editable install of the checkout stays invisible.
    dependency_directories = [path for path in sys.path if path.endswith("site-packages")]
    Path(paths["purelib"], "dependencies.pth").write_text("\n".join(dependency_directories))
    scripts = Path(paths["scripts"])
    run_command(
        scripts / "python", "-m", "installer", "--no-compile-bytecode", wheel_path, cwd=directory
    )
    return scripts


def test_wheel_holds_only_the_product(wheel_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        names = [name for name in wheel.namelist() if ".dist-info/" not in name]
    assert {name.partition("/")[0] for name in names} == PACKAGES
    test_file_regex = re.compile(r"/(tests/|test_|conftest|harness|driver|faults|config\.yaml)")
    assert list(filter(test_file_regex.search, names)) == []


def test_packages_are_imported_from_the_installation(script_directory):
    script = "import oneply; print(oneply.__file__)"
    path = Path(run_command(script_directory / "python", "-c", script))
    assert path.is_relative_to(script_directory.parent)


def test_init_writes_the_template(script_directory):
    run_command(script_directory / "oneply", "init")
    assert Path("config.yaml").read_bytes() == (ROOT / "oneply/config_template.yaml").read_bytes()


def test_uci_plays_with_the_bundled_network(script_directory):
    pipe = subprocess.PIPE
    command = [script_directory / "oneply-uci"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=ENVIRONMENT) as process:
        print(
            "isready", "position startpos", "go depth 1", sep="\n", file=process.stdin, flush=True
        )
        lines = list(takewhile(lambda line: not line.startswith("bestmove"), process.stdout))
    assert "info string source network\n" in lines


def test_page_serves_every_static_file(script_directory):
    static_directory = ROOT / "oneply/web/static"
    command = [script_directory / "oneply", "play", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            for path in static_directory.rglob("[!.]*.*"):
                name = path.relative_to(static_directory).as_posix()
                route = "" if name == "index.html" else f"static/{name}"
                with urllib.request.urlopen(url + route, timeout=TIMEOUT_SECONDS) as response:
                    assert response.read() == path.read_bytes(), name
        finally:
            process.kill()
