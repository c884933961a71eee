"""The UCI engines that are compared, by name.

The environment gives what this repository lacks: NETWORKS, a directory of Leela's files and
9M.onnx; LC0, Lc0's executable; and DEEPMIND, a command that runs deepmind_uci.py.
"""

import os
from pathlib import Path

from chess.engine import Limit

from lab.players import UciEngineConfig

STOCKFISH_LEVELS = (1350, 1500, 1650, 1800, 1950, 2100, 2250)
STOCKFISH_NODE_COUNT = 30_000  # About 50 ms, but independent of the load.
T1_FILE = "t1-256x10-distilled-swa-2432500.pb.gz"
MAIA_FILE = "maia-1900.pb.gz"


def list_players(thread_count=1):
    def get_path(file):
        return str(Path(os.environ["NETWORKS"], file))

    def configure_oneply(model, **options):
        options |= {"Model": model if model == "bundled" else get_path(model)}
        options |= {"Threads": str(thread_count), "Device": "cpu"}
        return UciEngineConfig("oneply-uci", options, Limit(depth=1))

    def configure_lc0(mode, file):
        backend = os.environ.get(f"LC0_BACKEND_{thread_count}", "")
        command = f"{os.environ['LC0']} {mode} --weights={get_path(file)} {backend}"
        return UciEngineConfig(command, {}, Limit(nodes=1))

    return {
        "bundled": configure_oneply("bundled"),
        "Maia 1900": configure_oneply(MAIA_FILE),
        "703810": configure_oneply("703810.pb.gz"),
        "791556": configure_oneply("791556.pb.gz"),
        "T1 policy": configure_oneply(T1_FILE, Precision="int8", LeelaMode="policy"),
        "T1": configure_oneply(T1_FILE, Precision="int8"),
        "T1 value": configure_oneply(T1_FILE, Precision="int8", LeelaMode="value"),
        "9M": configure_oneply("9M.onnx", Precision="int8"),
        "9M, 16 candidates": configure_oneply("9M.onnx", Precision="int8", Candidates="16"),
        "Lc0 Maia policyhead": configure_lc0("policyhead", MAIA_FILE),
        "Lc0 T1 policyhead": configure_lc0("policyhead", T1_FILE),
        "Lc0 T1 valuehead": configure_lc0("valuehead", T1_FILE),
        "DeepMind 9M": UciEngineConfig(os.environ["DEEPMIND"], {}, Limit(depth=1)),
        "DeepMind 9M, batched": UciEngineConfig(f"{os.environ['DEEPMIND']} 32", {}, Limit(depth=1)),
    }


def configure_stockfish(elo):
    options = {"UCI_LimitStrength": "true", "UCI_Elo": str(elo)}
    return UciEngineConfig("stockfish", options, Limit(nodes=STOCKFISH_NODE_COUNT))
