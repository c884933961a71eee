"""A move flows one way: the network's evaluation, an ordered list of safeguards, a decision."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import chess

from common.deadline import Deadline
from common.errors import OneplyError
from engine.decision import Decision, MoveValues
from engine.evaluator import MoveEvaluator
from engine.opening import OpeningBook, OpeningVariety
from engine.profile.model import ProfileBias, load_profile
from engine.safeguards.base import MoveRequest, Safeguard
from engine.safeguards.draw_rules import RuleOutcomes, is_game_over
from engine.safeguards.finisher.builtin import MateFinisher, ProgressFinisher, SolvedEndgameFinisher
from engine.safeguards.finisher.endgames import MateDistances, complete_mate_line
from engine.safeguards.finisher.stockfish import StockfishFinisher
from engine.safeguards.rule_safeguards import (
    BestValueSelector,
    DrawPenalties,
    MaterialBounds,
    TerminalMoves,
    TerminalReplies,
)
from engine.safeguards.syzygy import SyzygyProber
from engine.settings import EngineSettings
from engine.strength_limit import (
    BUNDLED_ELO,
    SAMPLED_MOVE_COUNT,
    StrengthLimit,
    compute_temperature,
    get_temperature_table,
)
from models.network import Network
from models.options import BUNDLED_MODEL_NAME
from models.registry.selection import DOWNLOAD_HINT, select_model

logger = logging.getLogger(__name__)

VARIATION_PLIES = 6
VARIATION_CANDIDATE_COUNT = 4


def select_playing_model(settings: EngineSettings, is_chess960: bool = False) -> str:
    """The name or path of the network that plays, without loading it."""
    return BUNDLED_MODEL_NAME if _needs_bundled(settings, is_chess960) else select_model(settings)


def _needs_bundled(settings: EngineSettings, is_chess960: bool) -> bool:
    """With Model auto, it plays Chess960, and the levels that it reaches, since it is faster."""
    return settings.is_model_automatic and (
        is_chess960 or (settings.elo_limit or BUNDLED_ELO) < BUNDLED_ELO
    )


class Engine:
    """Holds no game state, so one engine serves many games on many threads."""

    def __init__(
        self,
        settings: EngineSettings,
        evaluator: MoveEvaluator,
        *,
        ignore_file_errors: bool = False,
    ) -> None:
        self._pipelines = _build_pipelines(settings, ignore_file_errors=ignore_file_errors)
        self.settings, self.evaluator = settings, evaluator
        self.network, self._chess960_network = (
            evaluator.bundled_network
            if _needs_bundled(settings, is_chess960)
            else evaluator.network
            for is_chess960 in (False, True)
        )
        self._has_logged_chess960 = False
        self.model_name = self.get_model_name(chess.Board())

    @classmethod
    def load(cls, settings: EngineSettings) -> "Engine":
        return cls(settings, MoveEvaluator.load(settings.network_options))

    def __str__(self) -> str:
        return self.describe_player(chess.Board())

    def describe_player(self, board: chess.Board, *, is_analysis: bool = False) -> str:
        config = self._select_network(board, is_analysis).session.config
        return f"{self.get_model_name(board, is_analysis=is_analysis)} on {config}"

    @property
    def supports_chess960(self) -> bool:
        return self._chess960_network.supports_chess960

    @property
    def elo_limit(self) -> int | None:
        """The level of standard games, or None if that is the network's full strength."""
        elo = self.settings.elo_limit
        return elo if compute_temperature(self.network, elo) else None

    @property
    def max_elo(self) -> int:
        """The lowest level that is full strength."""
        return max(get_temperature_table(self.evaluator.network))

    @property
    def download_hint(self) -> str | None:
        """Advice for a user who has the bundled network only for lack of another."""
        is_default = self.settings.is_model_automatic and not self.elo_limit
        return DOWNLOAD_HINT if is_default and self.network.name == BUNDLED_MODEL_NAME else None

    def check_chess960_support(self) -> None:
        self._chess960_network.check_chess960_support()

    def get_model_name(self, board: chess.Board, *, is_analysis: bool = False) -> str:
        """The name of what plays or analyses the game on `board`."""
        network = self._select_network(board, is_analysis)
        name = network.name
        if is_analysis:
            return name
        if compute_temperature(network, self.settings.elo_limit):
            name += f" (UCI_Elo {self.settings.elo_limit})"
        if self._pipelines.has_profile:
            name += f" (profile {PurePath(self.settings.profile).stem})"
        return name

    def select_move(
        self,
        board: chess.Board,
        deadline: Deadline | None = None,
        *,
        moves: Sequence[chess.Move] = (),
        multipv: int = 1,
        is_analysis: bool = False,
    ) -> Decision:
        """Select one of `moves`, or of all legal moves. `board` is in use until this returns.

        With `is_analysis` the move is the one with the best value. With that or a `multipv` above
        1, every move is scored and gets its exact value.
        """
        shows_all_values = is_analysis or multipv > 1
        network = self._select_network(board, is_analysis)
        temperature = compute_temperature(network, self.settings.elo_limit)
        request = _make_request(
            board, moves, deadline, shows_all_values or temperature > 0, temperature
        )
        # The calibration of the strength limit holds for one count only.
        count = SAMPLED_MOVE_COUNT if temperature else self.settings.candidates
        return self._make_decision(request, 0 if shows_all_values else count, is_analysis)

    def estimate_values(self, board: chess.Board) -> MoveValues:
        """The value of every legal move by one row."""
        return self.evaluator.estimate_values(self._select_network(board), board)

    def build_variation(
        self,
        board: chess.Board,
        decision: Decision,
        move: chess.Move,
        deadline: Deadline | None = None,
    ) -> tuple[chess.Move, ...]:
        """`move` and its continuation, for display: a proven mate, or the network's own play."""
        if move in decision.mates:
            return complete_mate_line(board, decision.mates[move])
        board = board.copy()
        board.push(move)
        line, deadline = [move], deadline or Deadline()
        while len(line) < VARIATION_PLIES and deadline.remaining and not is_game_over(board):
            request = _make_request(board, (), deadline, shows_all_values=False)
            move = self._make_decision(request, VARIATION_CANDIDATE_COUNT, is_analysis=True).move
            board.push(move)
            line.append(move)
        return tuple(line)

    def close(self) -> None:
        for safeguard in self._pipelines.play:
            safeguard.close()

    def _select_network(self, board: chess.Board, is_analysis: bool = False) -> Network:
        # Nibbler sets UCI_Chess960 for standard games too, so the first position's rights decide.
        if board.chess960 and board.root().has_chess960_castling_rights():
            return self._chess960_network
        return self.evaluator.network if is_analysis else self.network

    def _make_decision(
        self, request: MoveRequest, candidate_count: int, is_analysis: bool
    ) -> Decision:
        start_time = time.perf_counter()
        network = self._select_network(request.board, is_analysis)
        is_substitute = network not in (self.network, self.evaluator.network)
        if is_substitute and not self._has_logged_chess960:
            self._has_logged_chess960 = True
            logger.warning(
                f"{self.network.name} cannot play Chess960, so {network.name} plays those games"
            )
        evaluation = self.evaluator.evaluate_moves(network, request, candidate_count)
        decision = Decision.from_evaluation(evaluation)
        for safeguard in self._pipelines.analysis if is_analysis else self._pipelines.play:
            decision = safeguard.apply(request, decision)
        return replace(decision, seconds=time.perf_counter() - start_time)


def _make_request(
    board: chess.Board,
    moves: Sequence[chess.Move],
    deadline: Deadline | None,
    shows_all_values: bool,
    temperature: float = 0,
) -> MoveRequest:
    moves = moves or list(board.legal_moves)
    return MoveRequest(
        board=board,
        moves=moves,
        outcomes=RuleOutcomes(board, moves),
        deadline=deadline or Deadline(),
        shows_all_values=shows_all_values,
        temperature=temperature,
    )


class _Pipelines(NamedTuple):
    play: list[Safeguard]
    analysis: list[Safeguard]  # Exact knowledge only.
    has_profile: bool


def _build_pipelines(settings: EngineSettings, *, ignore_file_errors: bool) -> _Pipelines:
    """An unreadable book or profile raises OneplyError, or is logged with `ignore_file_errors`."""

    def open_file[T](name: str, path: str, open_path: Callable[[str], T]) -> T | None:
        try:
            return open_path(path) if path else None
        except OneplyError as error:
            if not ignore_file_errors:
                raise
            logger.warning(f"{error}. Playing without a {name}.")
            return None

    # These come first, so that an error leaves no table or process open.
    profile = open_file("profile", settings.profile, load_profile)
    book = open_file("book", settings.book, OpeningBook)
    has_finisher = settings.safeguards and settings.finisher != "off"
    play: list[Safeguard] = [TerminalMoves()]
    analysis = play.copy()
    if settings.safeguards:
        tables = SyzygyProber(settings.syzygy_path)
        exact = [MaterialBounds(), TerminalReplies(), tables]
        play += [DrawPenalties(), *exact]
        analysis += exact
    if book:
        play.append(book)
    if has_finisher:
        if settings.finisher == "stockfish":
            play.append(StockfishFinisher(settings.stockfish_path))
        proofs = [MateFinisher(), SolvedEndgameFinisher()]
        play += [*proofs, ProgressFinisher()]
        analysis += [*proofs, MateDistances(is_analysis=True)]
    if profile:
        play.append(ProfileBias(profile))
    play += [StrengthLimit(), OpeningVariety(settings.variety)]
    if has_finisher:
        play.append(MateDistances(is_analysis=False))
    return _Pipelines(play, [*analysis, BestValueSelector()], has_profile=profile is not None)
