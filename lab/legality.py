"""How long a move-text model writes legal moves when nothing restricts it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from common.elo import Z_SCORE_95, compute_wilson_interval, round_interval
from common.errors import OneplyError
from common.reports import INLINE
from models.loader import load_network
from models.move_text.network import MoveTextNetwork
from models.move_text.text import read_san_games
from models.options import NetworkOptions

COMMON_OPENINGS = (
    "e4 e5 Nf3 Nc6",
    "d4 d5 c4 e6",
    "e4 c5 Nf3 d6",
    "d4 Nf6 c4 e6",
    "e4 e6 d4 d5",
    "d4 Nf6 c4 g6",
    "e4 c6 d4 d5",
    "d4 d5 c4 c6",
    "c4 e5 Nc3 Nf6",
    "Nf3 d5 g3 Nf6",
)
RESULT_WORDS = ("1-0", "0-1", "1/2-1/2", "*")
MOVE_NUMBER_REGEX = re.compile(r"^\d+\.+")


class SampledGame(NamedTuple):
    legal_count: int
    has_illegal_move: bool  # Otherwise the game, the model's text or its context ended.


@dataclass(frozen=True)
class LegalityEstimate:
    moves: int
    legal_moves: int
    legal_fraction: float | None
    interval: tuple[float, float]


@dataclass(frozen=True)
class PlySummary:
    ply: int
    legality: LegalityEstimate = field(metadata=INLINE)


@dataclass(frozen=True, kw_only=True)
class StartSummary:
    """The games from one type of start."""

    games: int
    games_without_illegal_move: int
    legality: LegalityEstimate = field(metadata=INLINE)
    mean_plies: float
    mean_plies_interval: tuple[float, float]
    by_ply: list[PlySummary]


@dataclass(frozen=True, kw_only=True)
class LegalityReport:
    model: str
    start_moves: int
    starts: dict[str, StartSummary]
    partial: bool


def load_move_text_network(options: NetworkOptions) -> MoveTextNetwork:
    network = load_network(options)
    if not isinstance(network, MoveTextNetwork):
        raise OneplyError(
            f"{network.model_name} reads the board and scores only legal moves, so it has no "
            "legality to measure. Give the directory of a move-text model."
        )
    return network


def generate_opening_starts() -> Iterator[list[str]]:
    return map(str.split, cycle(COMMON_OPENINGS))


def generate_random_starts(ply_count: int, rng: np.random.Generator) -> Iterator[list[str]]:
    while True:
        board, words = chess.Board(), list[str]()
        while moves := list(board.legal_moves):
            if len(words) == ply_count:
                yield words
                break
            words.append(board.san_and_push(moves[rng.integers(len(moves))]))


def read_starts(
    path: Path, ply_count: int, game_count: int, report_error: Callable[[str], None]
) -> list[list[str]]:
    """The first `ply_count` SAN moves of the first `game_count` games that are longer."""
    games = (words for words in read_san_games(path, report_error) if len(words) > ply_count)
    if starts := [words[:ply_count] for words in islice(games, game_count)]:
        return starts
    raise OneplyError(f"{path} has no game of more than {ply_count // 2} moves. Lower --moves.")


def sample_game(
    network: MoveTextNetwork, start: Sequence[str], rng: np.random.Generator
) -> SampledGame:
    """Continue the SAN moves `start` until a word does not denote exactly one legal move."""
    board, legal_count = chess.Board(), 0
    for word in start:
        board.push_san(word)
    for word in network.sample_words(start, rng):
        if word in RESULT_WORDS:
            break
        if not (san := MOVE_NUMBER_REGEX.sub("", word)) and word:
            continue
        try:
            is_legal = bool(board.push_san(san))  # A null move parses too.
        except ValueError:
            is_legal = False
        if not is_legal:
            return SampledGame(legal_count, has_illegal_move=True)
        legal_count += 1
        if board.is_game_over():
            break
    return SampledGame(legal_count, has_illegal_move=False)


def summarize_games(games: Sequence[SampledGame]) -> StartSummary:
    legal_counts = np.array([game.legal_count for game in games])
    move_counts = legal_counts + [game.has_illegal_move for game in games]
    mean = float(legal_counts.mean())
    # Equal counts would give an interval of zero width; 3 / n bounds the rate of an unseen event.
    margin = max(
        Z_SCORE_95 * legal_counts.std() / math.sqrt(max(len(games) - 1, 1)), 3 / len(games)
    )
    by_ply = [
        PlySummary(ply, _estimate_legality(legal_counts[reached] >= ply, reached[reached]))
        for ply in range(1, move_counts.max() + 1)
        for reached in [move_counts >= ply]
    ]
    return StartSummary(
        games=len(games),
        games_without_illegal_move=sum(not game.has_illegal_move for game in games),
        legality=_estimate_legality(legal_counts, move_counts),
        mean_plies=round(mean, 2),
        mean_plies_interval=round_interval((max(mean - margin, 0), mean + margin), digits=2),
        by_ply=by_ply,
    )


def _estimate_legality(legal_counts: np.ndarray, move_counts: np.ndarray) -> LegalityEstimate:
    """A Wilson interval, widened by the design effect, since one game's moves are correlated."""
    legal_count, move_count = int(legal_counts.sum()), int(move_counts.sum())
    if not move_count:
        return LegalityEstimate(0, 0, None, (0, 1))
    fraction = legal_count / move_count
    binomial_variance = legal_count * (1 - fraction)
    variance = float(np.square(legal_counts - fraction * move_counts).sum())
    design_effect = max(variance / binomial_variance, 1) if binomial_variance else 1
    interval = compute_wilson_interval(legal_count / design_effect, move_count / design_effect)
    return LegalityEstimate(move_count, legal_count, round(fraction, 4), round_interval(interval))
