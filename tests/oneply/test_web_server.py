"""The page's server as a process: its port, and its refusal of foreign or invalid requests."""

import os
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import chess
import pytest
import requests

from common.pgn import read_game
from oneply.web.server import open_listener
from tests.oneply.web_support import start_server
from tests.support import ONEPLY, wait_until

pytestmark = pytest.mark.slow


def get_result(server):
    return read_game(requests.get(f"{server.url}api/game.pgn").text).headers["Result"]


def test_busy_port_is_an_error_only_if_it_was_requested(run_in_process, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        output = run_in_process("play", "--port", port, exit_code=1)
        assert f"Port {port} is already in use" in output.err
        with open_listener(None, default_port=port) as other_listener:
            assert other_listener.getsockname()[1] != port
    assert f"Port {port} is already in use" in capsys.readouterr().err


def test_browser_is_opened_and_network_without_chess960_refuses_it(tmp_path, tiny_onnx):
    script, url_path = tmp_path / "browser", tmp_path / "url"
    script.write_text(f'#!/bin/sh\necho "$1" > {url_path}\n')
    script.chmod(0o755)
    command = (ONEPLY, "play", "--port", "0", "--model", tiny_onnx)
    with start_server(command=command, env=os.environ | {"BROWSER": str(script)}) as server:
        wait_until(lambda: url_path.exists() and url_path.read_text() == f"{server.url}\n")
        response = requests.post(f"{server.url}api/game/new", json={"chess960": True})
        assert "cannot play Chess960" in response.json()["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid", "Origin": "http://localhost.other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_foreign_host_or_origin_is_refused(server, headers):
    requests.post(f"{server.url}api/game/new", json={})
    assert requests.post(f"{server.url}api/game/resign", headers=headers).status_code == 403
    assert get_result(server) == "*"
    for path in ("api/events", "api/game.pgn"):
        assert requests.get(server.url + path, headers=headers).status_code == 403


def test_page_of_another_origin_can_only_link_to_the_server(server, page, tmp_path):
    requests.post(f"{server.url}api/game/new", json={})
    (tmp_path / "index.html").write_text(f'<a href="{server.url}">link</a>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as other_server:
        threading.Thread(target=other_server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other_server.server_port}/")
        script = """async (url) => {
            await fetch(`${url}api/game/resign`, {method: "POST", mode: "no-cors"}).catch(() => {});
            const socket = new WebSocket(`${url}api/events`);
            return new Promise((end) => socket.onmessage = socket.onerror = (e) => end(e.type));
        }"""
        assert page.evaluate(script, server.url) == "error"
        assert get_result(server) == "*"
        page.get_by_role("link").click()
        page.get_by_role("heading", name="Your move").wait_for()
        other_server.shutdown()


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("game/new", "[" * 100_000, "Invalid request"),
        ("game/new", '{"elo": 5}', "Invalid request: elo"),
        ("game/new", '{"seconds": NaN}', "Invalid request: seconds"),
        ("game/move", '{"uci": "e2e4", "revision": -1}', "The position has changed"),
        ("game/takeback", "", "no move to take back"),
        ("position", f'{{"fen": "{chess.STARTING_FEN}", "moves": ["e2e5"]}}', "illegal move"),
        ("evaluation", '{"fen": "7k/8/6Q1/8/8/8/8/K7 b"}', "stalemate"),
        ("review", '{"fen": "nonsense"}', "bad FEN"),
        ("parse", "\0\1\2\3\4", "binary data"),
        ("drills/0", '{"uci": null}', "index 0"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_request_names_its_cause(server, path, body, expected):
    requests.post(f"{server.url}api/game/new", json={})
    response = requests.post(f"{server.url}api/{path}", data=body)
    assert response.status_code == 400
    assert expected in response.json()["error"]


def test_random_color_gives_both_colors(server):
    names = set()
    for _ in range(30):
        requests.post(f"{server.url}api/game/new", json={"color": "random"}).raise_for_status()
        names.add(read_game(requests.get(f"{server.url}api/game.pgn").text).headers["White"])
    assert names == {"You", "Oneply bundled"}


def test_size_limits(server):
    chunks = (b" " * 100_000 for _ in range(11))
    assert requests.post(f"{server.url}api/game/new", data=chunks).status_code == 413
    assert requests.get(server.url, headers={"Cookie": "x" * 20_000}).status_code == 400
    report = requests.post(f"{server.url}api/parse", data="1. e4 *\n\n" * 101).json()
    assert len(report["games"]) == 100
    assert "first 100 games" in report["errors"][0]
    long_games = f"{'Nf3 Nf6 Ng1 Ng8 ' * 1000}*\n\n" * 7
    assert len(requests.post(f"{server.url}api/parse", data=long_games).json()["games"]) == 5


def test_only_static_files_are_served(server):
    assert requests.get(f"{server.url}static/..%2fserver.py").status_code in (403, 404)
    assert "frame-ancestors 'none'" in requests.get(server.url).headers["Content-Security-Policy"]
