"""Remove duplicate games, and hold out a tenth of the others.

python -m benchmarks.split_games TRAINING.pgn HELD_OUT.pgn SOURCE.pgn...
"""

import random
import sys
from pathlib import Path

from models.move_text.text import join_moves, read_san_games

IDENTITY_PLIES = 30  # Sources record one game with different last moves.


def write_games(path: str, games: list[list[str]]) -> None:
    Path(path).write_text("".join(f'[Event "?"]\n\n{join_moves(game)} *\n\n' for game in games))
    print(f"{path}: {len(games)} games")


if __name__ == "__main__":
    training_path, held_out_path, *sources = sys.argv[1:]
    games_by_start = {
        tuple(game[:IDENTITY_PLIES]): game
        for source in sources
        for game in read_san_games(Path(source))
    }
    games = list(games_by_start.values())
    random.Random(0).shuffle(games)
    write_games(training_path, games[len(games) // 10 :])
    write_games(held_out_path, games[: len(games) // 10])
