"""One pool of games: python -m benchmarks.performance.pool GAMES.jsonl OPENINGS PAIRS NAME...

Each named player meets players and Stockfish levels near its rating, until it has PAIRS pairs of
games in GAMES.jsonl. Several processes may append to one file.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import chess
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from benchmarks.performance.players import STOCKFISH_LEVELS, configure_stockfish, list_players
from lab.game_runner import play_game
from lab.openings import read_openings
from lab.players import UciPlayer

ANCHORS = {f"Stockfish {elo}": elo for elo in STOCKFISH_LEVELS}
OPPONENT_CHOICE_COUNT = 3
PRIOR_RATING, PRIOR_DEVIATION = 1850, 600  # Keeps the rating of an unbeaten player finite.
LOGITS_PER_ELO = np.log(10) / 400


def read_pairs(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def fit_ratings(pairs):
    """Return the ratings, and the Elo of results for one point of Stockfish's scale.

    Stockfish's levels are further apart than their numbers, so that slope is fitted too.
    """
    names = sorted({name for pair in pairs for name in pair["names"]} - {*ANCHORS})
    indices = {name: index for index, name in enumerate([*names, *ANCHORS])}
    first, second = np.array([[indices[name] for name in pair["names"]] for pair in pairs]).T
    scores = np.array([sum(pair["scores"]) for pair in pairs])

    def compute_loss(parameters):
        slope, free_ratings = parameters[0], 100 * parameters[1:]
        ratings = np.concatenate([free_ratings, STOCKFISH_LEVELS])
        logits = slope * LOGITS_PER_ELO * (ratings[first] - ratings[second])
        prior = (((free_ratings - PRIOR_RATING) / PRIOR_DEVIATION) ** 2).sum() + (slope - 1) ** 2
        return prior / 2 - scores @ log_expit(logits) - (2 - scores) @ log_expit(-logits)

    slope, *ratings = minimize(compute_loss, [1, *[PRIOR_RATING / 100] * len(names)]).x
    return dict(zip(names, 100 * np.array(ratings), strict=True)) | ANCHORS, slope


def play_pair(players, opening):
    """The scores of the first of `players`, and each one's moves by source."""
    scores, sources = [], [Counter(), Counter()]
    for color in chess.COLORS:
        game = play_game(opening, {color: players[0], not color: players[1]}, None)
        scores.append(game.get_score(color))
        for counter, side in zip(sources, (color, not color), strict=True):
            counter.update(result.source for result in game.list_move_results(side))
    return {"scores": scores, "sources": sources}


def fill_pool(path, openings_path, pair_count, names):
    configs = list_players() | {name: configure_stockfish(elo) for name, elo in ANCHORS.items()}
    openings = list(read_openings(openings_path, chess960=False, report_skipped=print))
    players = {}
    try:
        while True:
            pairs = read_pairs(path)
            counts = Counter(name for pair in pairs for name in pair["names"])
            name = min(names, key=counts.__getitem__)
            if counts[name] >= pair_count:
                return
            ratings = dict.fromkeys(names, PRIOR_RATING) | ANCHORS
            ratings |= fit_ratings(pairs)[0] if pairs else {}
            others = sorted(
                {*names, *ANCHORS} - {name}, key=lambda n: abs(ratings[n] - ratings[name])
            )
            pair_names = name, random.choice(others[:OPPONENT_CHOICE_COUNT])
            players |= {n: UciPlayer(configs[n]) for n in pair_names if n not in players}
            pair = play_pair([players[n] for n in pair_names], random.choice(openings))
            with path.open("a") as file:
                print(json.dumps({"names": pair_names} | pair), file=file)
    finally:
        for player in players.values():
            player.close()


if __name__ == "__main__":
    fill_pool(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
