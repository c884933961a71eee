from common.pgn import MAX_PLY_COUNT

__all__ = ["MAX_PLY_COUNT"]
