"""The fraction of a move spent outside ONNX Runtime: python -m benchmarks.python_overhead"""

import queue
import time
from statistics import median

import onnxruntime

from engine.uci.session import UciSession
from models.sample_positions import sample_positions

positions = sample_positions(300)
original_run, runtime_seconds = onnxruntime.InferenceSession.run, []


def run_with_timing(*arguments):
    started = time.perf_counter()
    outputs = original_run(*arguments)
    runtime_seconds.append(time.perf_counter() - started)
    return outputs


onnxruntime.InferenceSession.run = run_with_timing
responses = queue.SimpleQueue()
session = UciSession(lambda *lines: lines[-1].startswith("bestmove") and responses.put(lines))
session.handle_line("isready")
move_seconds, fractions = [], []
for board in positions:
    session.handle_line(f"position startpos moves {' '.join(map(str, board.move_stack))}")
    runtime_seconds.clear()
    started = time.perf_counter()
    session.handle_line("go depth 1")
    responses.get()
    move_seconds.append(time.perf_counter() - started)
    fractions.append(1 - sum(runtime_seconds) / move_seconds[-1])
session.close()
print(
    f"median {1000 * median(move_seconds):.1f} ms; "
    f"outside ONNX Runtime, median {median(fractions):.1%}"
)
