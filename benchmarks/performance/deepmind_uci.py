"""DeepMind's own 9M engine behind UCI: python deepmind_uci.py CLONE [BATCH_SIZE]

Run it in an environment with their JAX packages. CLONE is a directory named searchless_chess, with
checkpoints/9M in it. Their code scores one move a call, unless BATCH_SIZE is given.
"""

import os
import sys
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import chess


def build_engine(clone, batch_size):
    sys.path.append(str(clone.parent))
    sys.modules.update(apache_beam=MagicMock(), grain=MagicMock())  # Only training uses them.
    os.chdir(clone / "src")
    from searchless_chess.src.engines import constants, neural_engines

    wrap = partial(neural_engines.wrap_predict_fn, batch_size=batch_size)
    neural_engines.wrap_predict_fn = lambda predictor, params, **_: wrap(predictor, params)
    return constants.ENGINE_BUILDERS["9M"]()


engine = build_engine(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1)
for line in sys.stdin:
    match line.split():
        case ["uci"]:
            print("id name searchless_chess\nuciok", flush=True)
        case ["isready"]:
            print("readyok", flush=True)
        case ["position", origin, *_]:
            position, _, moves = line.partition("moves")
            board = chess.Board(position.partition("fen")[2]) if origin == "fen" else chess.Board()
            for move in moves.split():
                board.push_uci(move)
        case ["go", *_]:
            print(f"bestmove {engine.play(board)}", flush=True)
