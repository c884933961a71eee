"""Positions and moves as JSON, with everything that the page needs to draw and enter moves."""

from typing import Any

import chess

from engine.safeguards.draw_rules import is_game_over

type Json = dict[str, Any]


def serialize_position(board: chess.Board) -> Json:
    king = board.king(board.turn)
    return {
        "fen": board.fen(),
        "turn": chess.COLOR_NAMES[board.turn],
        "pieces": {
            chess.square_name(square): {
                "color": chess.COLOR_NAMES[piece.color],
                "letter": piece.symbol().lower(),
            }
            for square, piece in board.piece_map().items()
        },
        "check": chess.square_name(king) if king is not None and board.is_check() else None,
        "last_move": _get_last_move_squares(board),
        "legal_moves": _serialize_legal_moves(board),
        "termination": find_termination(board),
    }


def serialize_move(board: chess.Board, move: chess.Move) -> Json:
    """`board` is the position before `move`."""
    return {
        "uci": move.uci(),
        "san": board.san(move),
        "number": board.fullmove_number,
        "color": chess.COLOR_NAMES[board.turn],
        "from": chess.square_name(move.from_square),
        "to": chess.square_name(move.to_square),
    }


def find_termination(board: chess.Board) -> str | None:
    """The rule that ends the game in `board`, if any."""
    if not is_game_over(board):
        return None
    if board.is_checkmate():
        return "checkmate"
    if board.is_stalemate():
        return "stalemate"
    if board.is_insufficient_material():
        return "insufficient material"
    return "the fifty-move rule" if board.is_fifty_moves() else "threefold repetition"


def _serialize_legal_moves(board: chess.Board) -> list[Json]:
    """`targets` lists the squares on which dropping the piece plays the move."""
    moves = list(board.legal_moves)
    reserved = {(move.from_square, move.to_square) for move in moves}
    serialized = []
    for move in moves:
        targets = [move.to_square]
        if board.is_castling(move):
            # In Chess960 the king's destination may be its own square, or another move's target.
            targets += [
                square
                for square in _get_castling_squares(board, move)
                if square != move.from_square and (move.from_square, square) not in reserved
            ]
        serialized.append(
            serialize_move(board, move)
            | {
                "targets": [chess.square_name(square) for square in targets],
                "promotion": chess.piece_symbol(move.promotion) if move.promotion else None,
            }
        )
    return serialized


def _get_castling_squares(board: chess.Board, move: chess.Move) -> list[chess.Square]:
    """The king's destination, and in standard chess the rook's origin, which `move` lacks."""
    king_file, rook_file = (6, 7) if board.is_kingside_castling(move) else (2, 0)
    files = [king_file] if board.chess960 else [king_file, rook_file]
    return [chess.square(file, chess.square_rank(move.from_square)) for file in files]


def _get_last_move_squares(board: chess.Board) -> list[str]:
    if not (board.move_stack and (move := board.peek())):
        return []
    return [chess.square_name(move.from_square), chess.square_name(move.to_square)]
