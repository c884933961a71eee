"""`oneply status`"""

import datetime
from dataclasses import asdict
from typing import TYPE_CHECKING

from oneply.flags import ConfigFlag, JsonFlag
from oneply.output import format_percent, print_json, print_lines, print_table

if TYPE_CHECKING:
    from bot.status import ArenaStatus, BotStatus, ChallengeStatus, GameStatus


def show_status(*, config: ConfigFlag = None, local: bool = False, json: JsonFlag = False) -> None:
    """Show the running bot's games, queue, quotas and results for today.

    Args:
        local: Show the bot that plays on the practice server instead.
    """
    from bot.control import BotNotRunningError, fetch_status
    from oneply.config import find_data_directory

    try:
        status = fetch_status(find_data_directory(config, is_local=local))
    except BotNotRunningError:
        if json:
            print_json({"running": False, "online": False})
        raise
    if json:
        print_json({"running": True} | asdict(status))
    else:
        _print_status(status)


def _print_status(status: BotStatus) -> None:
    states = ["online" if status.online else "offline, reconnecting"]
    states += ["stopping"] if status.stopping else ["paused"] if status.paused else []
    uptime = datetime.timedelta(seconds=round(status.taken_at - status.started_at))
    ratings = (
        f"{speed} {item.rating}{'?' * item.provisional}" for speed, item in status.ratings.items()
    )
    today, quotas = status.today, status.quotas
    print_lines(
        f"{status.account}: {', '.join(states)}; up {uptime}; {status.engine}",
        f"Ratings: {', '.join(ratings) or 'none'}",
        f"Today: +{today.wins} ={today.draws} -{today.losses}, rating {today.rating_diff:+}",
        f"Last 24 hours: {quotas.challenges.used} of {quotas.challenges.limit} challenges, "
        f"{quotas.bot_games.used} of {quotas.bot_games.limit} games against bots",
        f"Matchmaking: {status.matchmaking}",
        f"Queue: {_format_challenges(status.queue)}",
        f"Outgoing challenges: {_format_challenges(status.outgoing_challenges)}",
        *(_format_arena(arena, status.taken_at) for arena in status.arenas),
        f"Games: {len(status.games)} (concurrency {status.concurrency})",
    )
    if status.games:
        header = ["Opponent", "Color", "Game", "Move", "Own clock", "Opponent clock", "Win", "URL"]
        print_table(header, map(_format_game, status.games))


def _format_challenges(challenges: list[ChallengeStatus]) -> str:
    return ", ".join(f"{item.opponent} ({item.clock})" for item in challenges) or "none"


def _format_arena(arena: ArenaStatus, now: float) -> str:
    notes = ["joined" if arena.joined else "not joined"]
    if arena.starts_at and arena.starts_at > now:
        notes.append(f"starts in {_format_seconds(arena.starts_at - now)}")
    notes += ["slot reserved"] if arena.reserves_slot else []
    notes += [arena.error] if arena.error else []
    return f"Arena: {arena.name or arena.id} ({', '.join(notes)}) {arena.url}"


def _format_game(game: GameStatus) -> list[object]:
    clocks = [game.white_seconds, game.black_seconds]
    return [
        f"{game.opponent} ({game.opponent_rating or '?'})",
        game.color,
        f"{game.clock or game.speed} {'rated' if game.rated else 'casual'}",
        game.ply_count // 2 + 1,
        *map(_format_seconds, clocks if game.color == "white" else reversed(clocks)),
        format_percent(game.win_probability),
        game.url,
    ]


def _format_seconds(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, remainder = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{remainder:02}" if hours else f"{minutes}:{remainder:02}"
