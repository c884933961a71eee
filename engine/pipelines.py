"""The ordered lists of safeguards for play and for analysis. The first final move is played."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from common.errors import OneplyError
from engine.opening import OpeningBook, OpeningVariety
from engine.profile.model import load_profile
from engine.profile.stage import ProfileBias
from engine.safeguards.base import Safeguard
from engine.safeguards.finisher.builtin import MateFinisher, ProgressFinisher, SolvedEndgameFinisher
from engine.safeguards.finisher.mate_distance import MateDistances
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
from engine.strength_limit import StrengthLimit

logger = logging.getLogger(__name__)


class Pipelines(NamedTuple):
    play: list[Safeguard]
    analysis: list[Safeguard]  # Exact knowledge only.
    has_profile: bool


def build_pipelines(settings: EngineSettings, *, ignore_file_errors: bool) -> Pipelines:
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
    return Pipelines(play, [*analysis, BestValueSelector()], has_profile=profile is not None)
