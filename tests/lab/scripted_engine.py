"""A deterministic UCI engine that plays the first legal move in alphabetical order.

Its one argument is a JSON object: `crash_game` and `hang_game` are game numbers, counted from 1.
"""

import json
import sys

import chess

faults = json.loads(sys.argv[1])
board, game_number, is_chess960 = chess.Board(), 0, False
for line in sys.stdin:
    match line.split():
        case ["uci"]:
            print("id name Scripted")
            print("option name UCI_LimitStrength type check default false")
            print("option name UCI_Elo type spin default 1000 min 1000 max 2000")
            print("option name Threads type spin default 1 min 0 max 1024")
            print("option name WeightsFile type string default <empty>")
            if faults.get("has_chess960", True):
                print("option name UCI_Chess960 type check default false")
            print("uciok", flush=True)
        case ["isready"]:
            print("readyok", flush=True)
        case ["setoption", "name", "UCI_Chess960", "value", value]:
            is_chess960 = value == "true"
        case ["ucinewgame"]:
            game_number += 1
        case ["position", *words]:
            start, _, moves = " ".join(words).partition(" moves ")
            fen = chess.STARTING_FEN if start == "startpos" else start.removeprefix("fen ")
            board = chess.Board(fen, chess960=is_chess960)
            for move in moves.split():
                board.push_uci(move)
        case ["go", *_] if game_number == faults.get("crash_game"):
            sys.exit(1)
        case ["go", *_] if game_number != faults.get("hang_game"):
            print("bestmove", min(move.uci() for move in board.legal_moves), flush=True)
