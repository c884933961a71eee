"""The figures of a match, from the side of the engine under test, updated after each game."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import chess

from common.elo import (
    EloEstimate,
    ScoreEstimate,
    compute_elo_difference,
    compute_performance_rating,
    estimate_score,
    normalize_counts,
    shift_estimate,
)
from lab.match import MatchGame
from lab.sprt import Sprt

# A position counts as won after this many consecutive own evaluations above the threshold.
WON_THRESHOLD = 0.95
WON_MOVE_COUNT = 3
MAX_CONSECUTIVE_REPEATED_PAIRS = 20  # Then an SPRT is unlikely to get another sample.
COUNT_KEYS = (
    *("games", "wins", "draws", "losses"),
    *("losses_on_time", "opponent_losses_on_time", "draws_on_time"),
    *("repeated_games", "won_positions", "won_then_not_won"),
)
OUTCOME_KEYS = {1: "wins", 0.5: "draws", 0: "losses"}
TIMEOUT_KEYS = {1: "opponent_losses_on_time", 0.5: "draws_on_time", 0: "losses_on_time"}


class MatchStatistics:
    """A pair that contains a repeated game is no new sample, so every estimate omits it."""

    def __init__(
        self, engine_name: str, opponent_name: str, level: int | None, sprt: Sprt | None = None
    ) -> None:
        self.engine_name, self.opponent_name, self.level = engine_name, opponent_name, level
        self.counts: Counter[str] = Counter()
        self._sprt = sprt
        self._sources: Counter[str] = Counter()
        self._game_hashes: set[int] = set()
        self._sampled_hashes: set[int] = set()
        self._incomplete_pairs: dict[int, tuple[float, int]] = {}  # A game's score and hash.
        self._pairs: list[tuple[float, ...]] = []
        self._pentanomial = [0] * 5
        self._consecutive_repeated_pairs = 0

    def add_game(self, game: MatchGame) -> None:
        score, is_won = game.engine_score, _reached_won_position(game)
        game_hash = _hash_game(game)
        self.counts["repeated_games"] += game_hash in self._game_hashes
        self._game_hashes.add(game_hash)
        self.counts.update(["games", OUTCOME_KEYS[score]])
        self.counts[TIMEOUT_KEYS[score]] += game.result.timed_out_color is not None
        self.counts["won_positions"] += is_won
        self.counts["won_then_not_won"] += is_won and score < 1
        self._sources.update(move.source for move in game.result.move_results[game.engine_color])
        self._add_to_pair(game.number // 2, score, game_hash)

    def is_sprt_finished(self) -> bool:
        return self._sprt is not None and (
            self._consecutive_repeated_pairs >= MAX_CONSECUTIVE_REPEATED_PAIRS
            or self._sprt.summarize(self._pentanomial)["accepted"] is not None
        )

    def list_samples(self) -> list[tuple[float, ...]]:
        """The scores of each distinct pair, then of each distinct game without its partner."""
        singles = {game_hash: (score,) for score, game_hash in self._incomplete_pairs.values()}
        return self._pairs + [singles[key] for key in singles if key not in self._sampled_hashes]

    def compute_score_history(self) -> list[tuple[int, ScoreEstimate]]:
        """The number of games and the estimate, after each sample."""
        pair_counts: Counter[tuple[float, ...]] = Counter()
        history, game_count = [], 0
        for sample in self.list_samples():
            pair_counts[sample] += 1
            game_count += len(sample)
            history.append((game_count, estimate_score(pair_counts)))
        return history

    def summarize(self) -> dict[str, Any]:
        samples = self.list_samples()
        elo = compute_elo_difference(Counter(samples))
        report = {
            "engine": self.engine_name,
            "opponent": self.opponent_name,
            **{key: self.counts[key] for key in COUNT_KEYS},
            "score": (self.counts["wins"] + self.counts["draws"] / 2) / self.counts["games"],
            "elo": elo,
            "counted_games": sum(map(len, samples)),
            "pentanomial": self._pentanomial,
            "sources": normalize_counts(self._sources),
        }
        if self.level:
            report |= {"level": self.level, "rating": shift_estimate(elo, self.level)}
        if self._sprt:
            report["sprt"] = self._sprt.summarize(self._pentanomial)
        return report

    def _add_to_pair(self, pair_index: int, score: float, game_hash: int) -> None:
        if pair_index not in self._incomplete_pairs:
            self._incomplete_pairs[pair_index] = (score, game_hash)
            return
        other_score, other_hash = self._incomplete_pairs.pop(pair_index)
        if self._sampled_hashes & {game_hash, other_hash}:
            self._consecutive_repeated_pairs += 1
            return
        self._consecutive_repeated_pairs = 0
        self._sampled_hashes |= {game_hash, other_hash}
        self._pairs.append((other_score, score))
        self._pentanomial[round(2 * (other_score + score))] += 1


def summarize_ladder(matches: Sequence[MatchStatistics]) -> dict[str, Any]:
    return {
        "engine": matches[0].engine_name,
        **{key: sum(match.counts[key] for match in matches) for key in COUNT_KEYS},
        "rating": _compute_combined_rating(matches),
        "ladder": [match.summarize() for match in matches],
    }


def _compute_combined_rating(matches: Sequence[MatchStatistics]) -> EloEstimate:
    """The performance rating over all levels, on the scale of the opponent's UCI_Elo."""
    games = [
        (match.level or 0, score)
        for match in matches
        for score in itertools.chain.from_iterable(match.list_samples())
    ]
    return compute_performance_rating([level for level, _ in games], [score for _, score in games])


def _hash_game(game: MatchGame) -> int:
    """Equal for the same color and moves from the same position, however it was reached."""
    move_results = game.result.move_results
    moves = tuple(result.move.uci() for color in chess.COLORS for result in move_results[color])
    return hash((game.engine_color, game.opening.epd(), moves))


def _reached_won_position(game: MatchGame) -> bool:
    results = game.result.move_results[game.engine_color]
    runs = itertools.groupby((result.win_probability or 0) > WON_THRESHOLD for result in results)
    return any(is_winning and len(list(run)) >= WON_MOVE_COUNT for is_winning, run in runs)
