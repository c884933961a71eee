from common.pgn.splitter import MOVE_PATTERN, RESULT_PATTERN

__all__ = ["MOVE_PATTERN", "RESULT_PATTERN"]
