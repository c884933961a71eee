"""Selecting games from a PGN file: a player's, under any spelling, or a reference group's."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chess
import chess.pgn

from common.errors import OneplyError
from common.files import is_same_file
from common.pgn import read_games

logger = logging.getLogger(__name__)

MAX_ABBREVIATION_LENGTH = 3  # Databases shorten "Karpov, Anatoly" to "Karpov,Ana".
MIN_TRANSLITERATION_SIMILARITY = 0.82  # Mihail is Mikhail, but Mario is not Maria.
MIN_DOMINANT_FRACTION = 0.9  # Of the games that an ambiguous name matches.
MIN_PREFIX_LENGTH = 3
MAX_LISTED_COUNT = 20
# These letters have no Unicode decomposition.
_BASE_LETTERS = str.maketrans("łøđı", "lodi")


class PlayerGame(NamedTuple):
    game: chess.pgn.Game
    color: chess.Color

    @property
    def name(self) -> str:
        return self.game.headers["White" if self.color == chess.WHITE else "Black"].strip()


def check_output_path(output_path: Path | None, *games_paths: Path | None) -> None:
    for path in games_paths:
        if is_same_file(output_path, path):
            raise OneplyError(f"--output would overwrite the games in {path}.")


def select_player_games(
    path: Path, player_query: str, max_game_count: int
) -> tuple[str, list[PlayerGame]]:
    """Return the player's most frequent spelling, and their first `max_game_count` games."""
    game_counts, candidates = Counter[str](), []
    for side in _read_sides(path):
        game_counts[side.name] += 1
        if game_counts[side.name] <= max_game_count and _may_match(player_query, side.name):
            candidates.append(side)
    spellings, other_matches = resolve_player(player_query, game_counts, str(path))
    if len(spellings) > 1 or other_matches:
        excluded = f", and not {_format_players(other_matches)}" if other_matches else ""
        logger.warning(f"Using the games of {_format_players(spellings)}{excluded}.")
    if spellings.total() > max_game_count:
        logger.warning(f"Using the first {max_game_count} of {spellings.total()} games (--games).")
    games = [side for side in candidates if side.name in spellings]
    return spellings.most_common(1)[0][0], games[:max_game_count]


def select_reference_games(path: Path, excluded_name: str, max_game_count: int) -> list[PlayerGame]:
    """Return the first `max_game_count` sides of games that `excluded_name` did not play."""
    sides = _read_sides(path)
    others = (side for side in sides if not _is_same_player(excluded_name, side.name))
    return list(islice(others, max_game_count))


def resolve_player(
    player_query: str, game_counts: Counter[str], source_name: str
) -> tuple[Counter[str], Counter[str]]:
    """Return the player's spellings, and the other spellings that match `player_query`.

    Raise OneplyError, which lists the players, if there is no match or no dominant one.
    """
    related = Counter({n: c for n, c in game_counts.items() if _may_match(player_query, n)})
    players = _group_spellings(related)
    words = sorted(_split_words(player_query))
    matches = (
        [p for p in players if any(sorted(_split_words(name)) == words for name in p)]
        or [p for p in players if all(_is_same_player(player_query, name) for name in p)]
        or [p for p in players if any(_matches_prefixes(player_query, name) for name in p)]
    )
    if not matches:
        raise OneplyError(
            f"{source_name} has no player {player_query!r}. "
            f"Its players are: {_format_players(game_counts)}."
        )
    all_spellings = sum(matches, Counter[str]())
    if not (player := _find_dominant(matches)):
        raise OneplyError(
            f"{player_query!r} matches several players in {source_name}: "
            f"{_format_players(all_spellings)}. Give one of these names to --player."
        )
    return player, all_spellings - player


def _read_sides(path: Path) -> Iterator[PlayerGame]:
    for game in read_games(path, lambda error: logger.warning(f"Skipped: {error}")):
        if game.variations:
            yield from (PlayerGame(game, color) for color in chess.COLORS)


def _may_match(player_query: str, name: str) -> bool:
    """A fast test that is true for every spelling that `resolve_player` may return."""
    query_words = _split_words(player_query)
    return any(word.startswith(query_words) for word in _split_words(name))


def _is_same_player(first: str, second: str) -> bool:
    """Whether each word of the shorter name pairs with one of the other, one pair exactly."""
    if "," in first and "," in second:
        first_surname, second_surname = (_split_words(n.split(",")[0]) for n in (first, second))
        if first_surname != second_surname:
            return False
    shorter, longer = sorted((Counter(_split_words(n)) for n in (first, second)), key=Counter.total)
    unpaired = list((longer - shorter).elements())
    for word in (shorter - longer).elements():
        if not (partner := next((w for w in unpaired if _is_variant(word, w)), None)):
            return False
        unpaired.remove(partner)
    return shorter == longer or any(len(word) > 1 for word in shorter & longer)


def _format_players(game_counts: Counter[str]) -> str:
    names = [f"{name[:60]} ({count})" for name, count in game_counts.most_common(MAX_LISTED_COUNT)]
    omitted_count = len(game_counts) - len(names)
    return "; ".join(names) + (f"; and {omitted_count} more" if omitted_count else "")


def _group_spellings(game_counts: Counter[str]) -> list[Counter[str]]:
    """One counter per player, with spellings that are pairwise compatible."""
    players: list[Counter[str]] = []
    for name in sorted(game_counts, key=lambda n: len("".join(_split_words(n))), reverse=True):
        compatible = [p for p in players if all(_is_same_player(name, other) for other in p)]
        if len(words := _split_words(name)) == 1:  # "smith" is "Smith, John", but "john" is not.
            compatible = [
                p for p in compatible if any(_split_words(n.split(",")[0]) == words for n in p)
            ]
        if player := _find_dominant(compatible):
            player[name] = game_counts[name]
        else:
            players.append(Counter({name: game_counts[name]}))
    return players


def _find_dominant(players: list[Counter[str]]) -> Counter[str] | None:
    min_count = MIN_DOMINANT_FRACTION * sum(player.total() for player in players)
    return next((player for player in players if player.total() >= min_count), None)


def _is_variant(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    if not (first + second).isalpha():
        return False
    if len(shorter) <= MAX_ABBREVIATION_LENGTH:
        return longer.startswith(shorter)
    return SequenceMatcher(a=shorter, b=longer).ratio() >= MIN_TRANSLITERATION_SIMILARITY


def _matches_prefixes(player_query: str, name: str) -> bool:
    return len(player_query.strip()) >= MIN_PREFIX_LENGTH and all(
        any(word.startswith(prefix) for word in _split_words(name))
        for prefix in _split_words(player_query)
    )


@lru_cache(maxsize=10_000)
def _split_words(name: str) -> tuple[str, ...]:
    """Without case and accents. An account name such as `bob_99` is one word."""
    letters = unicodedata.normalize("NFKD", name[:200].casefold()).translate(_BASE_LETTERS)
    unaccented = "".join(c for c in letters if not unicodedata.combining(c))
    folded = re.sub(r"(?<=[aou])e(?=[a-z])", "", unaccented)  # Huebner is Hübner.
    return tuple(re.findall(r"[^\s,.()-]+", folded))
