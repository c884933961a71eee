"""Runs `oneply` (with arguments) or `oneply-uci` (without), and logs the time of each decision."""

import os
import sys
import time

from engine.engine import Engine

original_select_move = Engine.select_move
output_descriptor = os.open(os.environ["DECISION_TIMES"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def select_move_with_timing(*arguments, **keywords):
    started = time.monotonic()
    decision = original_select_move(*arguments, **keywords)
    os.write(output_descriptor, f"{started} {time.monotonic()}\n".encode())
    return decision


Engine.select_move = select_move_with_timing
if sys.argv[1:]:
    from oneply.cli import main
else:
    from engine.uci.main import main
sys.exit(main())
