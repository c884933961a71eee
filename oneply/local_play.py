"""`oneply bot --local`: running the bot against the local server, and printing its games."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import chess

from bot.game.context import GameObserver
from bot.game.state import GameState
from bot.lichess.client import LichessClient
from bot.local_server.server import LocalLichessServer
from bot.local_server.state import ServerState
from bot.local_server.users import NEW_BOT_RATING, create_bot_account, create_local_opponents
from bot.logging_config import configure_logging
from bot.runner import run_until_stopped
from bot.settings import BotOpponentSettings, ChallengeSettings, Config, MatchmakingSettings
from bot.storage.game_record import PRACTICE_DIRECTORY, GameRecord
from bot.storage.journal import Journal
from bot.storage.state import read_state
from bot.timeouts import RateLimits, Timeouts
from oneply.output import format_win_bar, print_lines

OPPONENT_MOVE_DELAY_SECONDS = 0.15  # Slow enough to watch.
LOCAL_RATE_LIMITS = RateLimits(challenges_per_day=1_000_000, bot_games_per_day=1_000_000)
WIN_BAR_WIDTH = 30


def run_local_bot(config: Config, load_config: Callable[[], Config], game_limit: float) -> None:
    """The caller holds the lock on the practice directory inside `config.data_dir`."""
    config = _build_local_config(config)
    with (
        closing(_start_server(config.data_dir)) as server,
        configure_logging(config.data_dir, server.token, config.log_level, "warning"),
        closing(ConsoleGameObserver()) as observer,
    ):
        run_until_stopped(
            config,
            LichessClient(server.url, server.token, Timeouts(matchmaking_backoff=0.1)),
            load_config=lambda: _build_local_config(load_config()),
            rate_limits=LOCAL_RATE_LIMITS,
            observer=observer,
            game_limit=game_limit,
        )


def _build_local_config(config: Config) -> Config:
    """Rated blitz games, one at a time and without limits, in a separate data directory."""
    unlimited = BotOpponentSettings(max_games_in_a_row=0, max_games_per_day=0)
    return Config(
        data_dir=config.data_dir / PRACTICE_DIRECTORY,
        log_level=config.log_level,
        challenges=ChallengeSettings(bots=unlimited),
        matchmaking=MatchmakingSettings(rating_range=10_000, pause_seconds=0),
        game=config.game.model_copy(update={"takebacks": "never"}),  # No opponent asks for one.
        engine=config.engine,
    )


def _start_server(data_directory: Path) -> LocalLichessServer:
    account = create_bot_account("Oneply")
    state, _ = read_state(data_directory)
    if rating := state.ratings.get("blitz"):
        account.rating, account.deviation = rating.rating, rating.deviation or account.deviation
    opponents = create_local_opponents()
    return LocalLichessServer(ServerState(account, opponents, OPPONENT_MOVE_DELAY_SECONDS))


class ConsoleGameObserver(GameObserver):
    """Prints on a thread of its own, so that a blocked pipe cannot stall the dispatcher."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._game_id: str | None = None

    def on_engine(self, description: str) -> None:
        self._print_lines(f"Playing {description}.")

    def on_position(self, state: GameState, journal: Journal) -> None:
        if state.id != self._game_id:
            self._game_id = state.id
            players = (state.players[color] for color in (chess.WHITE, chess.BLACK))
            names = " v ".join(f"{player.display_name} ({player.rating})" for player in players)
            self._print_lines("", f"Rated {state.speed} on the practice server: {names}")
        board = state.board.copy(stack=1)
        move = board.pop()
        dots = "." if board.turn == chess.WHITE else "..."
        line = f"{board.fullmove_number:3}{dots:3} {board.san(move):8}"
        entry = journal.entries.get(len(state.moves) - 1)
        if entry and (value := entry.win_probability) is not None:
            line += f"{value:6.1%} {format_win_bar(value, WIN_BAR_WIDTH)} {entry.source}"
        self._print_lines(line.rstrip())

    def on_record(self, record: GameRecord) -> None:
        rating, change = record.rating_before or 0, record.rating_diff or 0
        summary = f"Practice blitz rating: {rating} -> {rating + change} ({change:+})"
        if record.provisional:
            summary += f", provisional: every bot starts at {NEW_BOT_RATING}, whatever its strength"
        result = f"Result: {record.result} against {record.opponent} ({record.status})."
        self._print_lines(result, summary)

    def close(self) -> None:
        self._executor.shutdown()

    def _print_lines(self, *lines: str) -> None:
        self._executor.submit(print_lines, *lines)  # A closed pipe's error stays in the future.
