"""The PGN reader and writer. Text flows through tokenizer, splitter, parser and reader."""

from common.pgn.reader import PgnEntry, read_entries, read_game, read_games
from common.pgn.writer import (
    RESULT_BY_WINNER,
    annotate_move,
    create_game,
    format_entry,
    open_pgn_appender,
    sanitize_pgn_text,
)

__all__ = [
    "RESULT_BY_WINNER",
    "PgnEntry",
    "annotate_move",
    "create_game",
    "format_entry",
    "open_pgn_appender",
    "read_entries",
    "read_game",
    "read_games",
    "sanitize_pgn_text",
]
