"""A search for forced mates, bounded by a node count so that it is deterministic."""

from collections.abc import Iterator, Sequence

import chess

from engine.safeguards.draw_rules import get_bishop_attacks, get_rook_attacks, is_drawn

MAX_MATE_MOVES = 5

Line = tuple[chess.Move, ...]


class _NodeLimitError(Exception):
    pass


def find_mate(board: chess.Board, moves: Sequence[chess.Move], max_nodes: int) -> Line:
    """A mate that starts with any of `moves` and then only checks, against the best defense."""
    search = _MateSearch(board.copy(stack=board.halfmove_clock), max_nodes)
    checks = [move for move in moves if board.gives_check(move)]
    quiet_moves = [move for move in moves if move not in checks]
    # Cheapest first: a quiet move leaves many replies to refute.
    iterations = [
        (checks, 2),
        (quiet_moves, 2),
        (checks, 3),
        (checks, 4),
        (quiet_moves, 3),
        (checks, MAX_MATE_MOVES),
    ]
    try:
        for root_moves, depth in iterations:
            if line := search.search_attacks(root_moves, depth):
                return line
    except _NodeLimitError:
        pass
    return ()


class _MateSearch:
    def __init__(self, board: chess.Board, max_nodes: int) -> None:
        self._board = board
        self._remaining_nodes = max_nodes

    def search_attacks(self, moves: Sequence[chess.Move], depth: int) -> Line:
        for move in moves:
            self._push_move(move)
            continuation = self._search_defenses(depth - 1)
            self._board.pop()
            if continuation is not None:
                return (move, *continuation)
        return ()

    def _search_defenses(self, depth: int) -> Line | None:
        """The longest line to mate, or None if a reply avoids mate within `depth` moves."""
        board = self._board
        if board.is_checkmate():
            return ()
        if depth == 0 or is_drawn(board):
            return None
        longest_line: Line = ()
        for reply in list(board.legal_moves):
            self._push_move(reply)
            checks = [] if is_drawn(board) else list(_generate_direct_checks(board))
            line = self.search_attacks(checks, depth)
            board.pop()
            if not line:
                return None
            longest_line = max(longest_line, (reply, *line), key=len)
        return longest_line

    def _push_move(self, move: chess.Move) -> None:
        self._remaining_nodes -= 1
        if self._remaining_nodes < 0:
            raise _NodeLimitError
        self._board.push(move)


def _generate_direct_checks(board: chess.Board) -> Iterator[chess.Move]:
    """Checks by the piece that moves, and promotions: far cheaper than testing every move."""
    king = chess.msb(board.kings & board.occupied_co[not board.turn])
    diagonals = get_bishop_attacks(king, board.occupied)
    lines = get_rook_attacks(king, board.occupied)
    for pieces, targets in (
        (board.queens, diagonals | lines),
        (board.rooks, lines),
        (board.bishops, diagonals),
        (board.knights, chess.BB_KNIGHT_ATTACKS[king]),
        (board.pawns, chess.BB_PAWN_ATTACKS[not board.turn][king] | chess.BB_BACKRANKS),
    ):
        if pieces & board.occupied_co[board.turn]:
            yield from board.generate_legal_moves(pieces, targets)
