import hashlib
import http.server
import resource
import signal
import subprocess
import threading
from types import SimpleNamespace

import psutil
import pytest

from models.registry import recommendation
from tests.support import (
    ONEPLY,
    get_fixture_path,
    run_oneply,
    run_oneply_error,
    run_oneply_json,
    wait_until,
)


class StaticFileHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        _, behavior, *_, name = self.path.split("/")
        directory = {"zip": "deepmind", "onnx": "leela"}.get(name.split(".")[-1], "data/syzygy")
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


def test_pulled_leela_network_loads_by_name(url, list_cached_files):
    run_oneply("pull", "BT3", "--url", f"{url}/ok/maia-1900.onnx")
    assert run_oneply_json("analyse", "--model", "bt3", "--leela-mode", "policy")["best"] == "e2e4"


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
    assert "did not load" in run_oneply_error("pull", "BT3", "--url", f"{url}/html/x.onnx")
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


@pytest.mark.parametrize(
    ("cuda_problem", "core_count", "memory_bytes", "expected", "mentions_270m"),
    [
        (None, 2, 16e9, "pull 270M", True),
        (None, 2, 2e9, "pull 9M", False),
        ("no driver", 1, 16e9, "pull 9M", False),
        ("no driver", 8, 16e9, "pull 9M", True),
        ("no driver", 8, 2e9, "pull 9M", False),
    ],
)
def test_recommendation_follows_the_hardware(
    monkeypatch, cuda_problem, core_count, memory_bytes, expected, mentions_270m
):
    monkeypatch.setattr(recommendation, "find_cuda_problem", lambda: cuda_problem)
    monkeypatch.setattr(recommendation, "count_available_cores", lambda: core_count)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory_bytes))
    advice = recommendation.recommend_network()
    assert expected in advice
    assert ("270M" in advice) == mentions_270m


def test_list_ends_with_a_recommendation():
    assert run_oneply("pull").splitlines()[-1].startswith("For this machine")
