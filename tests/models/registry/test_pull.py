import hashlib
import http.server
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import threading
from types import SimpleNamespace

import chess
import psutil
import pytest

from models.options import NetworkOptions
from models.registry import selection
from tests.support import (
    ONEPLY,
    T1_FILE,
    UciProcess,
    get_fixture_path,
    run_oneply,
    run_oneply_error,
    run_oneply_json,
    wait_until,
)

pytestmark = pytest.mark.slow


class StaticFileHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        _, behavior, *_, name = self.path.split("/")
        directory = {"zip": "deepmind", "gz": "leela"}.get(name.split(".")[-1], "data/syzygy")
        body = (
            b"<html>"
            if behavior == "html"
            else get_fixture_path(f"{directory}/{name}").read_bytes()
        )
        self.send_response(404 if behavior == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if behavior in ("truncated", "stall") else body)
        if behavior == "stall":
            self.rfile.read(1)

    def log_message(self, *_):
        pass


@pytest.fixture
def url():
    get_fixture_path("deepmind")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StaticFileHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def list_cached_files(tmp_path, monkeypatch):
    monkeypatch.setenv("ONEPLY_CACHE", str(tmp_path))
    return lambda: [p.name for p in tmp_path.rglob("*") if p.is_file() and p.suffix != ".lock"]


def make_tiny_arguments(url, behavior="ok"):
    digest = hashlib.sha256(get_fixture_path("deepmind/tiny.zip").read_bytes()).hexdigest()
    return "--url", f"{url}/{behavior}/tiny.zip", "--sha256", digest


def list_installed_names():
    return [row.split()[0] for row in run_oneply("pull").splitlines() if row.endswith("yes")]


def test_pulled_checkpoint_loads_by_name(url, list_cached_files):
    assert list_installed_names() == ["bundled"]
    assert "DeepMind" in run_oneply("pull", "136m", *make_tiny_arguments(url))
    assert list_installed_names() == ["bundled", "136M"]
    assert run_oneply_json("analyse", "--model", "136M")["best"] == "f2f4"


def test_pulled_t1_is_the_default_everywhere(url, list_cached_files, tmp_path):
    assert run_oneply_json("analyse")["model"] == "bundled"
    output = run_oneply("pull", "t1", "--url", f"{url}/ok/{T1_FILE}")
    assert "precision auto will use int8" in output
    assert "now plays it by default" in output
    assert run_oneply_json("analyse", "7k/8/8/8/8/8/PP6/K7 w")["model"] == "T1"
    assert run_oneply_json("bench", "--positions", "1")[0]["model"] == "T1"
    puzzles = get_fixture_path("data/puzzles.csv")
    assert run_oneply_json("puzzles", puzzles, "--limit", "1")["engine"] == "Oneply T1"
    with UciProcess() as uci:
        assert uci.wait_for_load().startswith("info string playing T1 on")
        position = f"position fen {chess.Board.from_chess960_pos(0).fen()}"
        lines = uci.go("setoption name UCI_Chess960 value true", position, "go")
        assert "info string T1 cannot play Chess960, so bundled plays those games" in lines
        assert "info string source network" in lines
        limit = "setoption name UCI_LimitStrength value true", "setoption name UCI_Elo value 900"
        assert "playing bundled (UCI_Elo 900)" in uci.wait_for_load(*limit)
    assert "Playing T1 on" in run_oneply("bot", "--local", "--games", "1")
    (record,) = map(json.loads, next(tmp_path.rglob("games.jsonl")).read_text().splitlines())
    assert (record["model"], record["rated"]) == ("T1", True)


def test_pulled_maia_plays_by_its_policy_and_only_by_name(url, list_cached_files):
    output = run_oneply("pull", "maia-1500", "--url", f"{url}/ok/maia-1500.pb.gz")
    assert "The default on this machine is bundled" in output
    assert run_oneply_json("analyse", "--model", "Maia-1500")["model"] == "maia-1500 (policy)"


def test_onnx_file_that_release_0_4_0_pulled_still_plays(list_cached_files, tmp_path):
    shutil.copy(get_fixture_path("leela/maia-1900.onnx"), tmp_path / "BT3.onnx")
    assert list_installed_names() == ["bundled", "BT3"]
    assert run_oneply_json("analyse", "--model", "bt3", "--leela-mode", "policy")["best"] == "e2e4"


def test_init_offers_a_download_only_on_a_terminal(list_cached_files, tmp_path):
    assert "Download" not in run_oneply("init", stdin=subprocess.DEVNULL)
    (tmp_path / "config.yaml").unlink()
    controller, terminal = pty.openpty()
    os.write(controller, b"\n")
    subprocess.run([ONEPLY, "init"], stdin=terminal, stdout=terminal, check=True)
    output = b""
    while b"[y/N]" not in output:
        output += os.read(controller, 1000)
    assert b"Download T1 (37 MB)" in output
    assert list_cached_files() == ["config.yaml"]
    os.close(controller)
    os.close(terminal)


def test_pulled_tables_are_used_without_a_setting(url, list_cached_files):
    assert "not a Syzygy table" in run_oneply_error("pull", "syzygy", "--url", f"{url}/html")
    run_oneply("pull", "syzygy", "--url", f"{url}/ok")
    assert len(list_cached_files()) == 70
    assert run_oneply_json("analyse", "8/8/8/4k3/8/8/8/KR6 w")["source"] == "tablebase"


def test_failures_leave_no_files(url, list_cached_files):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert "does not match" in run_oneply_error("pull", "9M", *make_tiny_arguments(url)[:2])
    assert "This is not 9M" in run_oneply_error("pull", "9M", *make_tiny_arguments(url))
    assert "404" in run_oneply_error("pull", "136M", *make_tiny_arguments(url, "missing"))
    assert "could not be downloaded" in run_oneply_error(
        "pull", "136M", *make_tiny_arguments(url, "truncated")
    )
    assert "does not match" in run_oneply_error("pull", "BT3", "--url", f"{url}/html/x.gz")
    html_arguments = "--url", f"{url}/html/x.gz", "--sha256", hashlib.sha256(b"<html>").hexdigest()
    assert "not an Lc0 network" in run_oneply_error("pull", "BT3", *html_arguments)
    assert "too large" in run_oneply_error(
        "pull", "136M", *make_tiny_arguments(url), preexec_fn=limit_file_size
    )
    assert "Choose one of" in run_oneply_error("pull", "1B")
    assert list_cached_files() == []


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_no_files(url, list_cached_files, interruption):
    with subprocess.Popen(
        [ONEPLY, "pull", "136M", *make_tiny_arguments(url, "stall")], stderr=subprocess.PIPE
    ) as pull:
        pull.stderr.read(1)  # The progress bar.
        wait_until(list_cached_files)
        pull.send_signal(interruption)
        assert b"Traceback" not in pull.stderr.read()
    assert list_cached_files() == []


@pytest.fixture
def set_hardware(monkeypatch):
    def set_values(has_gpu, core_count, memory_bytes):
        monkeypatch.setattr(
            selection, "find_cuda_problem", lambda: None if has_gpu else "no driver"
        )
        monkeypatch.setattr(selection, "count_available_cores", lambda: core_count)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory_bytes))

    return set_values


@pytest.mark.parametrize(
    ("hardware", "expected"),
    [((True, 2, 16e9), "BT4"), ((True, 2, 1e9), "BT3"), ((False, 8, 16e9), "T1")],
)
def test_recommendation_follows_the_hardware(set_hardware, hardware, expected):
    set_hardware(*hardware)
    assert f"`oneply pull {expected}`" in selection.recommend_network()


@pytest.mark.parametrize(
    ("files", "hardware", "options", "expected"),
    [
        ("9M.onnx T1.pb.gz BT4.pb.gz", (True, 2, 16e9), {}, "BT4"),
        ("9M.onnx T1.pb.gz BT4.pb.gz", (True, 2, 16e9), {"device": "cpu"}, "T1"),
        ("9M.onnx 270M.onnx", (True, 2, 4e9), {}, "9M"),
        ("T1.pb.gz T1-512.pb.gz", (False, 8, 16e9), {}, "T1-512"),
        ("T1.pb.gz T1-512.pb.gz", (False, 8, 16e9), {"threads": 1}, "T1"),
        ("maia-1900.pb.gz BT4.onnx", (False, 2, 16e9), {}, "bundled"),
        ("T1.pb.gz", (False, 2, 16e9), {"model": "bundled"}, "bundled"),
    ],
)
def test_auto_selects_the_strongest_network_that_suits_the_hardware(
    list_cached_files, tmp_path, set_hardware, files, hardware, options, expected
):
    set_hardware(*hardware)
    for name in files.split():
        (tmp_path / name).touch()
    assert selection.select_model(NetworkOptions(**options)) == expected


def test_list_ends_with_a_recommendation():
    assert run_oneply("pull").splitlines()[-1].startswith("For this machine")


@pytest.mark.parametrize(("model", "expected"), [("auto", True), ("bundled", False)])
def test_the_download_hint_is_only_for_the_automatic_choice(make_engine, model, expected):
    assert ("oneply pull T1" in (make_engine(model=model).download_hint or "")) == expected
