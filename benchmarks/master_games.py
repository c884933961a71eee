"""The eight masters' games, split for the profile and drill benchmarks."""

from pathlib import Path

import numpy as np

from common.elo import Z_SCORE_95
from lab.coach.selection import select_player_games

DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "players"
PLAYERS = ("Andersson", "Capablanca", "Karpov", "Kasparov", "Morphy", "Petrosian", "Shirov", "Tal")
TRAINING = slice(0, 100)  # Also the games on which the features and thresholds were tuned.
HELD_OUT = slice(100, 200)


def read_master_games(player, split):
    _, games = select_player_games(DIRECTORY / f"{player}.pgn", player, split.stop)
    return games[split]


def format_mean(values, digits=3):
    """The mean of independent `values`, with its 95% margin."""
    margin = Z_SCORE_95 * np.std(values, ddof=1) / len(values) ** 0.5
    return f"{np.mean(values):+.{digits}f} +- {margin:.{digits}f}"
