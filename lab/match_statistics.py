"""The figures of a match, from the side of the engine under test, updated after each game."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from common.elo import (
    EloEstimate,
    ScoreEstimate,
    compute_elo_difference,
    compute_performance_rating,
    estimate_score,
    normalize_counts,
    shift_estimate,
)
from common.reports import INLINE, OMIT_IF_NONE
from lab.match import MatchGame
from lab.sprt import Sprt, SprtReport

# A position counts as won after this many consecutive own evaluations above the threshold.
WON_THRESHOLD = 0.95
WON_MOVE_COUNT = 3
MAX_CONSECUTIVE_REPEATED_PAIRS = 20  # Then an SPRT is unlikely to get another sample.


@dataclass(frozen=True, kw_only=True)
class GameCounts:
    games: int = 0
    wins: int = 0
    draws: int = 0
    losses: int = 0
    losses_on_time: int = 0
    opponent_losses_on_time: int = 0
    draws_on_time: int = 0
    repeated_games: int = 0
    won_positions: int = 0
    won_then_not_won: int = 0

    def __add__(self, other: GameCounts) -> GameCounts:
        return GameCounts(**{name: n + getattr(other, name) for name, n in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class OpponentReport:
    """The games against one opponent, at one level."""

    engine: str
    opponent: str
    counts: GameCounts = field(metadata=INLINE)
    score: float
    elo: EloEstimate
    counted_games: int
    pentanomial: tuple[int, ...]
    sources: dict[str, float]
    level: int | None = field(metadata=OMIT_IF_NONE)
    rating: EloEstimate | None = field(metadata=OMIT_IF_NONE)
    sprt: SprtReport | None = field(metadata=OMIT_IF_NONE)


@dataclass(frozen=True, kw_only=True)
class LadderReport:
    engine: str
    counts: GameCounts = field(metadata=INLINE)
    rating: EloEstimate
    ladder: list[OpponentReport]


@dataclass(frozen=True)
class MatchReport:
    summary: OpponentReport | LadderReport = field(metadata=INLINE)
    partial: bool

    @property
    def opponents(self) -> list[OpponentReport]:
        return self.summary.ladder if isinstance(self.summary, LadderReport) else [self.summary]


class MatchStatistics:
    """A pair that contains a repeated game is no new sample, so every estimate omits it."""

    def __init__(
        self, engine_name: str, opponent_name: str, level: int | None, sprt: Sprt | None = None
    ) -> None:
        self.engine_name, self.opponent_name, self.level = engine_name, opponent_name, level
        self.counts = GameCounts()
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
        game_hash, is_timeout = _hash_game(game), game.record.is_timeout
        self.counts += GameCounts(
            games=1,
            wins=score == 1,
            draws=score == 0.5,
            losses=score == 0,
            losses_on_time=is_timeout and score == 0,
            opponent_losses_on_time=is_timeout and score == 1,
            draws_on_time=is_timeout and score == 0.5,
            repeated_games=game_hash in self._game_hashes,
            won_positions=is_won,
            won_then_not_won=is_won and score < 1,
        )
        self._game_hashes.add(game_hash)
        self._sources.update(move.source for move in game.engine_moves)
        self._add_to_pair(game.number // 2, score, game_hash)

    def is_sprt_finished(self) -> bool:
        return self._sprt is not None and (
            self._consecutive_repeated_pairs >= MAX_CONSECUTIVE_REPEATED_PAIRS
            or self._sprt.summarize(self._pentanomial).accepted is not None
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

    def summarize(self) -> OpponentReport:
        samples = self.list_samples()
        elo = compute_elo_difference(Counter(samples))
        return OpponentReport(
            engine=self.engine_name,
            opponent=self.opponent_name,
            counts=self.counts,
            score=(self.counts.wins + self.counts.draws / 2) / self.counts.games,
            elo=elo,
            counted_games=sum(map(len, samples)),
            pentanomial=tuple(self._pentanomial),
            sources=normalize_counts(self._sources),
            level=self.level,
            rating=shift_estimate(elo, self.level) if self.level else None,
            sprt=self._sprt.summarize(self._pentanomial) if self._sprt else None,
        )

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


def summarize_ladder(matches: Sequence[MatchStatistics]) -> LadderReport:
    """The rating is the performance over all levels, on the scale of the opponent's UCI_Elo."""
    games = [
        (match.level or 0, score)
        for match in matches
        for score in itertools.chain.from_iterable(match.list_samples())
    ]
    return LadderReport(
        engine=matches[0].engine_name,
        counts=sum((match.counts for match in matches), GameCounts()),
        rating=compute_performance_rating(*zip(*games, strict=True)),
        ladder=[match.summarize() for match in matches],
    )


def _hash_game(game: MatchGame) -> int:
    """Equal for the same color and moves from the same position, however it was reached."""
    moves = tuple(game.record.board.move_stack[len(game.opening.move_stack) :])
    return hash((game.engine_color, game.opening.epd(), moves))


def _reached_won_position(game: MatchGame) -> bool:
    values = (move.win_probability or 0 for move in game.engine_moves)
    runs = itertools.groupby(value > WON_THRESHOLD for value in values)
    return any(is_winning and len(list(run)) >= WON_MOVE_COUNT for is_winning, run in runs)
