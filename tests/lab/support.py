import json
import shlex
import subprocess
import sys
from pathlib import Path

import chess.pgn

from tests.support import ONEPLY, TIMEOUT_SECONDS


def build_engine_command(**faults):
    script = Path(__file__).with_name("scripted_engine.py")
    return shlex.join([sys.executable, str(script), json.dumps(faults)])


def read_pgn(path):
    with Path(path).open() as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


def run_failing_json(*arguments):
    """The report and the stderr of a command that exits with 1."""
    command = [ONEPLY, *arguments, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return json.loads(result.stdout), result.stderr
