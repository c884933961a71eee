"""Selecting the games of one player, or of a reference group, from a PGN file."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chess
import chess.pgn

from common.pgn import read_games
from lab.coach.names import format_players, is_same_player, may_match, resolve_player

logger = logging.getLogger(__name__)


class PlayerGame(NamedTuple):
    game: chess.pgn.Game
    color: chess.Color

    @property
    def name(self) -> str:
        return self.game.headers["White" if self.color == chess.WHITE else "Black"].strip()


def select_player_games(
    path: Path, typed_name: str, max_game_count: int
) -> tuple[str, list[PlayerGame]]:
    """Return the player's most frequent spelling, and their first `max_game_count` games."""
    game_counts, candidates = Counter[str](), []
    for side in _read_sides(path):
        game_counts[side.name] += 1
        if game_counts[side.name] <= max_game_count and may_match(typed_name, side.name):
            candidates.append(side)
    spellings, other_matches = resolve_player(typed_name, game_counts, str(path))
    if len(spellings) > 1 or other_matches:
        excluded = f", and not {format_players(other_matches)}" if other_matches else ""
        logger.warning(f"Using the games of {format_players(spellings)}{excluded}.")
    if spellings.total() > max_game_count:
        logger.warning(f"Using the first {max_game_count} of {spellings.total()} games (--games).")
    games = [side for side in candidates if side.name in spellings]
    return spellings.most_common(1)[0][0], games[:max_game_count]


def select_reference_games(path: Path, excluded_name: str, max_game_count: int) -> list[PlayerGame]:
    """Return the first `max_game_count` sides of games that `excluded_name` did not play."""
    sides = _read_sides(path)
    others = (side for side in sides if not is_same_player(excluded_name, side.name))
    return list(islice(others, max_game_count))


def _read_sides(path: Path) -> Iterator[PlayerGame]:
    for game in read_games(path, lambda error: logger.warning(f"Skipped: {error}")):
        if game.variations:
            yield from (PlayerGame(game, color) for color in chess.COLORS)
