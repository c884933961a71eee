"""Which incoming challenges the settings allow."""

from typing import NamedTuple

from bot.lichess.conventions import FROM_POSITION, SPEEDS, parse_start_position
from bot.lichess.schemas import Challenge, LichessPlayer
from bot.settings import ChallengeSettings

DEFAULT_RATING = 1500


class Rejection(NamedTuple):
    reason: str  # Lichess's key. `rated`, `casual` and `standard` name what would be accepted.
    detail: str  # For the log.


def find_rejection(
    challenge: Challenge, settings: ChallengeSettings, *, allow_chess960: bool
) -> Rejection | None:
    required_values = (challenge.challenger.id, challenge.variant, challenge.rated)
    if None in required_values or challenge.speed not in SPEEDS:
        return Rejection("generic", "the challenger, variant, mode or speed is unknown")
    return (
        _check_challenger(challenge.challenger, settings)
        or _check_variant(challenge, settings, allow_chess960)
        or _check_speed(challenge, settings)
        or _check_clock(challenge, settings)
        or _check_mode(challenge, settings)
    )


def _check_challenger(user: LichessPlayer, settings: ChallengeSettings) -> Rejection | None:
    if user.id in settings.block:
        return Rejection("generic", "challenges.block")
    if settings.allow and user.id not in settings.allow:
        return Rejection("generic", "challenges.allow")
    if ("bot" if user.is_bot else "human") not in settings.opponents:
        reason = "noBot" if user.is_bot else "onlyBot"
        return Rejection(reason if settings.opponents else "generic", "challenges.opponents")
    if not settings.min_rating <= (user.rating or DEFAULT_RATING) <= settings.max_rating:
        return Rejection("generic", "challenges.min_rating or max_rating")
    return None


def _check_variant(
    challenge: Challenge, settings: ChallengeSettings, allow_chess960: bool
) -> Rejection | None:
    if challenge.variant == FROM_POSITION and not settings.from_position:
        return Rejection("standard", "challenges.from_position")
    board = parse_start_position(
        challenge.variant or "", challenge.initial_fen, allow_chess960=True
    )
    if board is None:
        reason = "variant" if allow_chess960 else "standard"
        return Rejection(reason, "unsupported variant or position")
    if board.chess960 and not allow_chess960:
        return Rejection("standard", "engine.chess960")
    return None


def _check_speed(challenge: Challenge, settings: ChallengeSettings) -> Rejection | None:
    if challenge.speed in settings.speeds:
        return None
    index = SPEEDS.index(challenge.speed)
    accepted_indexes = list(map(SPEEDS.index, settings.speeds))
    reason = "timeControl"
    if accepted_indexes and index < min(accepted_indexes):
        reason = "tooFast"
    elif accepted_indexes and index > max(accepted_indexes):
        reason = "tooSlow"
    return Rejection(reason, "challenges.speeds")


def _check_clock(challenge: Challenge, settings: ChallengeSettings) -> Rejection | None:
    if challenge.is_correspondence:  # A game without a time limit might never end.
        return None if challenge.days_per_move else Rejection("timeControl", "no time limit")
    if not (clock := challenge.clock):
        return Rejection("timeControl", "the clock is unknown")
    is_bot = challenge.challenger.is_bot
    limits = settings.get_opponent_settings(is_bot=is_bot)
    prefix = f"challenges.{'bots' if is_bot else 'humans'}"
    if clock.base_seconds < limits.min_base_seconds:
        return Rejection("tooFast", f"{prefix}.min_base_seconds")
    if clock.base_seconds > limits.max_base_seconds:
        return Rejection("tooSlow", f"{prefix}.max_base_seconds")
    if clock.increment_seconds < limits.min_increment_seconds:
        return Rejection("tooFast", f"{prefix}.min_increment_seconds")
    if clock.increment_seconds > limits.max_increment_seconds:
        return Rejection("tooSlow", f"{prefix}.max_increment_seconds")
    return None


def _check_mode(challenge: Challenge, settings: ChallengeSettings) -> Rejection | None:
    if ("rated" if challenge.rated else "casual") in settings.modes:
        return None
    return Rejection(settings.modes[0] if settings.modes else "generic", "challenges.modes")
