"""The bot at 1+0, two games at once on one core: python -m benchmarks.performance.bullet GAMES

It plays the default network. Its opponents reply at once, so both games compete for the core.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import chess.engine
import chess.pgn

from benchmarks.performance.players import configure_stockfish
from bot.local_server.server import LocalLichessServer
from bot.local_server.state import ServerState
from bot.local_server.users import User, create_bot_account
from common.uci_process import start_uci_process

os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # The server and Stockfish share it too.
with start_uci_process("stockfish") as stockfish, tempfile.TemporaryDirectory() as directory:
    stockfish.configure(configure_stockfish(2100).options | {"UCI_LimitStrength": True})

    def select_move(board):
        return stockfish.play(board, chess.engine.Limit(depth=6)).move

    opponents = [User(f"Opponent{index}", 2100, select_move=select_move) for index in range(20)]
    with closing(
        LocalLichessServer(ServerState(create_bot_account("Oneply"), opponents))
    ) as server:
        config = {
            "log_level": "warning",
            "lichess": {"url": server.url, "concurrency": 2},
            "matchmaking": {"clocks": ["1+0"], "pause_seconds": 0},
            "challenges": {"speeds": ["bullet"]},
        }
        Path(directory, "config.yaml").write_text(json.dumps(config))
        environment = os.environ | {"LICHESS_BOT_TOKEN": server.token}
        command = ["oneply", "bot", "--games", sys.argv[1]]
        subprocess.run(command, cwd=directory, env=environment, check=True)
    records = list(map(json.loads, Path(directory, "data/games.jsonl").read_text().splitlines()))
    for key in ("model", "status", "plies"):
        print(key, [record[key] for record in records])
    print("sources", sum((Counter(record["sources"]) for record in records), Counter()))
    clocks = []
    for path in Path(directory, "data/pgn").rglob("*.pgn"):
        with path.open() as file:
            while game := chess.pgn.read_game(file):
                clocks += [node.clock() for node in game.mainline() if node.clock() is not None]
    print("lowest clock", min(clocks))
