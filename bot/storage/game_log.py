"""Writing `games.jsonl` and the PGN files, exactly once for each finished game."""

import asyncio
import datetime
import json
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import chess
import chess.variant
import structlog

from bot.concurrency import Worker
from bot.lichess.conventions import STANDARD_VARIANTS, Clock, parse_start_position
from bot.lichess.schemas import GameExport, LichessPlayer
from bot.storage.files import append_line, write_durably
from bot.storage.game_record import (
    GAMES_FILE,
    PGN_DIRECTORY,
    BotResult,
    GameLogContents,
    GameRecord,
)
from bot.storage.journal import Journal, JournalEntry
from common.pgn import RESULT_BY_WINNER, annotate_move, create_game, sanitize_pgn_text

log = structlog.get_logger()

MAX_RECENT_RECORDS = 5000
_LOGGED_FIELDS = {"result", "status", "opponent", "color", "rating_before", "rating_diff"}

type JournalEntries = Mapping[int, JournalEntry]


@dataclass(frozen=True, kw_only=True)
class FinishedGame:
    """A game from its stream or its export, to be converted to a log record and a PGN."""

    id: str
    color: chess.Color
    players: Mapping[chess.Color, LichessPlayer]
    rated: bool
    speed: str
    variant: str
    arena_id: str | None
    status: str
    winner: str | None
    rating_diff: int | None
    clock: Clock | None
    board: chess.Board  # With the game's moves on its stack.
    ply_count: int
    seconds_by_ply: Mapping[int, float]  # The mover's clock after each ply.
    finished_at: float

    @classmethod
    def from_export(cls, export: GameExport, account_id: str) -> Self:
        players = {chess.WHITE: export.white, chess.BLACK: export.black}
        color = export.white.id == account_id
        base_seconds = export.base_seconds
        return cls(
            id=export.id,
            color=color,
            players=players,
            rated=export.rated,
            speed=export.speed,
            variant=export.variant,
            arena_id=export.arena_id,
            status=export.status,
            winner=export.winner,
            rating_diff=players[color].rating_diff,
            clock=None if base_seconds is None else Clock(base_seconds, export.increment_seconds),
            board=_replay_moves(export),
            ply_count=len(export.moves.split()),
            seconds_by_ply=dict(enumerate(value / 100 for value in export.clock_centiseconds)),
            finished_at=export.last_move_at or export.created_at,
        )

    @property
    def result(self) -> BotResult:
        if self.winner is None:
            return "draw"
        return "win" if self.winner == chess.COLOR_NAMES[self.color] else "loss"

    def build_record(self, entries: JournalEntries, account_id: str) -> GameRecord:
        played_entries = self._select_played_entries(entries).values()
        own_player, opponent = self.players[self.color], self.players[not self.color]
        return GameRecord(
            game_id=self.id,
            finished_at=self._finish_time,
            rated=self.rated,
            speed=self.speed,
            color=chess.COLOR_NAMES[self.color],
            result=self.result,
            status=self.status,
            opponent=opponent.display_name,
            opponent_rating=opponent.rating,
            opponent_is_bot=opponent.type != "human",
            rating_before=own_player.rating,
            rating_diff=self.rating_diff,
            plies=self.ply_count,
            model="+".join(dict.fromkeys(entry.model for entry in played_entries)) or None,
            sources=Counter(entry.source for entry in played_entries),
            account=account_id,
            variant=self.variant,
            opponent_type=opponent.type,
            provisional=own_player.provisional,
            arena_id=self.arena_id,
            uci_elo=min(filter(None, (entry.uci_elo for entry in played_entries)), default=None),
        )

    def format_pgn(self, entries: JournalEntries, site_url: str) -> str:
        game = create_game(self.board, self._build_headers(site_url))
        played_entries = self._select_played_entries(entries)
        mover = game.turn()
        for ply, node in enumerate(game.mainline()):
            entry = played_entries.get(ply)
            value, source = (entry.win_probability, entry.source) if entry else (None, None)
            annotate_move(node, mover, value, source, self.seconds_by_ply.get(ply))
            mover = not mover
        return f"{game}\n\n"

    def _build_headers(self, site_url: str) -> dict[str, str]:
        category = self.speed if self.variant in STANDARD_VARIANTS else self.variant
        headers = {
            "Event": f"{'Rated' if self.rated else 'Casual'} {category} game",
            "Site": f"{site_url}/{self.id}",
            "Date": self._finish_time.strftime("%Y.%m.%d"),
            "Round": "-",
            "Result": RESULT_BY_WINNER[self.winner == "white" if self.winner else None],
            "TimeControl": "{}+{}".format(*self.clock) if self.clock else "-",
            "Termination": self.status,
        }
        for color, player in self.players.items():
            side = chess.COLOR_NAMES[color].title()
            headers |= {side: player.display_name, f"{side}Elo": str(player.rating or "?")}
        if self.rating_diff is not None:
            headers[f"{chess.COLOR_NAMES[self.color].title()}RatingDiff"] = f"{self.rating_diff:+}"
        return {name: sanitize_pgn_text(value) for name, value in headers.items()}

    @property
    def _finish_time(self) -> datetime.datetime:
        return datetime.datetime.fromtimestamp(self.finished_at, datetime.UTC)

    def _select_played_entries(self, entries: JournalEntries) -> JournalEntries:
        """Exclude moves that were taken back or that arrived after the game had ended."""
        return {
            ply: entries[ply]
            for ply, move in enumerate(self.board.move_stack)
            if ply in entries and entries[ply].move == move.uci()
        }


def _replay_moves(export: GameExport) -> chess.Board:
    """Stop at an unknown variant or an illegal move, so that the result is still recorded."""
    board, fen = chess.Board(), export.initial_fen or chess.STARTING_FEN
    try:
        if start := parse_start_position(export.variant, fen, allow_chess960=True):
            board = start
        else:
            board_class = chess.variant.find_variant(export.variant)
            board = board_class(export.initial_fen or board_class.starting_fen)
        for san in export.moves.split():
            board.push_san(san)
    except ValueError as error:
        log.warning("the PGN will be incomplete", game=export.id, cause=str(error))
    return board


class GameLog:
    def __init__(
        self,
        data_directory: Path,
        contents: GameLogContents,
        *,
        account_id: str,
        site_url: str,
        disk_worker: Worker,
        on_record: Callable[[GameRecord], None],
    ) -> None:
        self._data_directory = data_directory
        self._account_id, self._site_url = account_id, site_url
        self._disk_worker, self._on_record = disk_worker, on_record
        self._game_ids = contents.game_ids
        self._recent_records = deque(contents.records, maxlen=MAX_RECENT_RECORDS)
        self._unwritten: deque[tuple[FinishedGame, GameRecord, Journal]] = deque()
        self._flush_lock = asyncio.Lock()

    def __contains__(self, game_id: str) -> bool:
        return game_id in self._game_ids

    def list_records_since(self, start: datetime.datetime) -> list[GameRecord]:
        return [record for record in self._recent_records if record.finished_at >= start]

    async def add_game(self, game: FinishedGame, journal: Journal) -> None:
        """Record `game` unless it is already recorded. Delete `journal` once it is on disk."""
        if game.id not in self._game_ids:
            record = game.build_record(journal.entries, self._account_id)
            self._game_ids.add(game.id)
            self._recent_records.append(record)
            self._unwritten.append((game, record, journal))
            fields = record.model_dump(include=_LOGGED_FIELDS)
            log.info("game finished", game=game.id, **fields, url=f"{self._site_url}/{game.id}")
            self._on_record(record)
        if await self.flush():
            journal.delete()

    async def flush(self) -> bool:
        """Return whether every record is on disk. Unwritten records wait for the next call."""
        async with self._flush_lock:
            while self._unwritten:
                game, record, journal = self._unwritten[0]
                try:
                    await self._disk_worker.submit(self._write_game, game, record, journal.entries)
                except OSError as error:
                    log.error("game not saved yet", game=game.id, cause=str(error))
                    return False
                self._unwritten.popleft()
                journal.delete()
            return True

    def _write_game(self, game: FinishedGame, record: GameRecord, entries: JournalEntries) -> None:
        """Runs on the disk worker."""
        pgn_path = self._data_directory / PGN_DIRECTORY / f"{game.id}.pgn"
        try:
            pgn = game.format_pgn(entries, self._site_url)
        except Exception:  # Otherwise this game would block every later record.
            log.exception("PGN not written", game=game.id)
        else:
            write_durably(pgn_path, pgn)
        line = json.dumps(record.model_dump(mode="json"))
        append_line(self._data_directory / GAMES_FILE, line, fsync=True)
