"""Attack and geometry features, computed inside the graph. Nothing here is learned."""

import itertools
from typing import NamedTuple

import chess
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from models.bundled.encoding import (
    CODE_COUNT,
    EN_PASSANT_PAWN,
    OPPONENT_CASTLING_ROOK,
    OPPONENT_CODE_OFFSET,
    OWN_CASTLING_ROOK,
)

PIECE_TYPE_COUNT = 12  # Six for the side to move, then six for its opponent.

# Relations of a piece to a square. The last three hold for any piece: from that square, a knight,
# a bishop or a rook would attack it. They expose forks and checks.
OCCUPIES, ATTACKS, X_RAYS, PUSHES_TO, KNIGHT_RAY, BISHOP_RAY, ROOK_RAY = range(7)
RELATION_COUNT = 7
POOLED_RELATION_COUNT = 4  # A piece pools the squares in the relations before KNIGHT_RAY.
PAIR_FEATURE_COUNT = 8  # 4 directed features in both directions.
OFFSET_COUNT = 15 * 15  # From one square to another, in ranks and files.
DIRECTION_FEATURE_COUNT = 16  # 8 zones and 8 directions.
NEIGHBOR_FEATURE_COUNT = PIECE_TYPE_COUNT * (DIRECTION_FEATURE_COUNT + PAIR_FEATURE_COUNT)

_PLAIN_CODES = {
    OWN_CASTLING_ROOK: chess.ROOK,
    OPPONENT_CASTLING_ROOK: OPPONENT_CODE_OFFSET + chess.ROOK,
    EN_PASSANT_PAWN: OPPONENT_CODE_OFFSET + chess.PAWN,
}


class AttackFeatures(NamedTuple):
    piece_types: Tensor  # [b, p, PIECE_TYPE_COUNT], one-hot; all zero for padding
    unblocked: Tensor  # [b, p, 64]: no piece stands between the piece and the square
    relations: Tensor  # [b, p, RELATION_COUNT, 64]
    # [b, p * POOLED_RELATION_COUNT, 64]: each relation over the square root of its square count
    normalized_relations: Tensor


class AttackFeatureExtractor(nn.Module):
    piece_types: Tensor
    between: Tensor  # [blocker square, from square * 64 + to square]
    patterns: Tensor  # [code * 64 + square, RELATION_COUNT, 64]
    rays_used: Tensor
    direction_features: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, table in _build_tables().items():
            self.register_buffer(name, table.float().contiguous(), persistent=False)

    def forward(self, codes: Tensor, squares: Tensor) -> AttackFeatures:
        patterns = embedding(codes * 64 + squares, self.patterns.flatten(1))
        patterns = patterns.unflatten(2, (RELATION_COUNT, 64))
        occupied = patterns[:, :, OCCUPIES].sum(1)
        row_offsets = torch.arange(codes.shape[0], device=codes.device)[:, None] * 64
        blocker_counts = (occupied @ self.between).reshape(-1, 64)[row_offsets + squares]
        unblocked = (1 - blocker_counts).relu()
        once_blocked = (1 - (blocker_counts - 1).abs()).relu()
        gates = [once_blocked if index == X_RAYS else unblocked for index in range(RELATION_COUNT)]
        relations = patterns * torch.stack(gates, 2)
        pooled = relations[:, :, :POOLED_RELATION_COUNT].flatten(1, 2)
        normalized = pooled * pooled.sum(2, keepdim=True).clamp(min=1).rsqrt()
        return AttackFeatures(self.piece_types[codes], unblocked, relations, normalized)

    def compute_pair_features(self, codes: Tensor, features: AttackFeatures) -> Tensor:
        """Return [b, PAIR_FEATURE_COUNT, p, p]. ONNX Runtime is slow along a short last axis.

        At [i, j]: j attacks i, x-rays i, can attack i next move, and has targets in common with i.
        """
        relations = features.relations
        occupies, attacks = relations[:, :, OCCUPIES], relations[:, :, ATTACKS]
        overlaps = (relations.flatten(1, 2) @ attacks.mT).unflatten(1, (-1, RELATION_COUNT))
        threats = (overlaps[:, :, KNIGHT_RAY:] * self.rays_used[codes].mT[:, None]).sum(2)
        directed_features = torch.stack(
            [
                overlaps[:, :, OCCUPIES],
                occupies @ relations[:, :, X_RAYS].mT,
                threats.clamp(max=1),
                overlaps[:, :, ATTACKS].clamp(max=2) / 2,
            ],
            1,
        )
        return torch.cat([directed_features.mT, directed_features], 1)

    def compute_neighbor_features(
        self, offsets: Tensor, features: AttackFeatures, pairs: Tensor
    ) -> Tensor:
        """Sum the direction and pair features by piece type: [b, p, NEIGHBOR_FEATURE_COUNT]."""
        visible = features.unblocked @ features.relations[:, :, OCCUPIES].mT
        directions = embedding(offsets + OFFSET_COUNT * visible.long(), self.direction_features)
        direction_sums = features.piece_types.mT @ directions.flatten(2)
        direction_sums = direction_sums.unflatten(2, (-1, DIRECTION_FEATURE_COUNT))
        pair_sums = (features.piece_types.mT[:, None] @ pairs).permute(0, 3, 2, 1)
        return torch.cat([direction_sums.transpose(1, 2), pair_sums], 3).flatten(2)


def compute_pair_offsets(squares: Tensor) -> Tensor:
    """Return the offset between each two pieces, as an index below OFFSET_COUNT: [b, p, p]."""
    # On a board 15 files wide, the difference of two squares identifies their offset.
    wide_squares = squares + 7 * squares.div(8, rounding_mode="trunc")
    return wide_squares[:, :, None] - wide_squares[:, None] + OFFSET_COUNT // 2


def _build_tables() -> dict[str, Tensor]:
    pieces = [None, *map(_decode_piece, range(1, CODE_COUNT))]
    plain_pieces = pieces[1 : PIECE_TYPE_COUNT + 1]
    between = [chess.between(a, b) for a in chess.SQUARES for b in chess.SQUARES]
    patterns = [_compute_patterns(piece, square) for piece in pieces for square in chess.SQUARES]
    offsets = itertools.product((False, True), range(-7, 8), range(-7, 8))
    return {
        "piece_types": torch.tensor([[p == plain for plain in plain_pieces] for p in pieces]),
        "between": _unpack_bitboards(between).T,
        "patterns": torch.stack([_unpack_bitboards(row) for row in patterns]),
        "rays_used": torch.tensor([_list_rays_used(piece) for piece in pieces]),
        "direction_features": torch.tensor([_compute_direction_features(*o) for o in offsets]),
    }


def _compute_direction_features(visible: bool, ranks: int, files: int) -> list[float]:
    """Zones expose pawn structure and king shelter; the first piece in each direction, pins."""
    distance = max(abs(ranks), abs(files))
    zones = [
        *(abs(files) == gap and ranks * sign > 0 for gap in (0, 1) for sign in (1, -1)),
        abs(files) == 1 and ranks == 0,
        distance == 1,
        distance == 2,
        (7 - distance) / 10,
    ]
    directions = [
        visible and distance > 0 and (ranks, files) == (up * distance, right * distance)
        for up, right in itertools.product((-1, 0, 1), repeat=2)
        if up or right
    ]
    return [*zones, *directions]


def _decode_piece(code: int) -> chess.Piece:
    """Return the piece with the nonzero `code`. The side to move is White."""
    code = _PLAIN_CODES.get(code, code)
    return chess.Piece((code - 1) % OPPONENT_CODE_OFFSET + 1, code <= OPPONENT_CODE_OFFSET)


def _compute_patterns(piece: chess.Piece | None, square: chess.Square) -> list[chess.Bitboard]:
    """Return the squares in each relation on an empty board."""
    if piece is None:
        return [chess.BB_EMPTY] * RELATION_COUNT
    attacks = _compute_attacks(piece, square)
    ray_types = (chess.KNIGHT, chess.BISHOP, chess.ROOK)
    return [
        chess.BB_SQUARES[square],
        attacks,
        attacks,
        _compute_pushes(piece, square),
        *(_compute_attacks(chess.Piece(ray_type, piece.color), square) for ray_type in ray_types),
    ]


def _compute_attacks(piece: chess.Piece, square: chess.Square) -> chess.Bitboard:
    board = chess.BaseBoard.empty()
    board.set_piece_at(square, piece)
    return board.attacks_mask(square)


def _compute_pushes(piece: chess.Piece, square: chess.Square) -> chess.Bitboard:
    if piece.piece_type != chess.PAWN:
        return chess.BB_EMPTY
    step = chess.shift_up if piece.color == chess.WHITE else chess.shift_down
    single = step(chess.BB_SQUARES[square])
    third_rank = chess.BB_RANK_3 if piece.color == chess.WHITE else chess.BB_RANK_6
    return single | step(single & third_rank)


def _list_rays_used(piece: chess.Piece | None) -> list[bool]:
    """Return whether the piece moves like a knight, a bishop and a rook."""
    piece_type = piece.piece_type if piece else None
    return [
        piece_type == chess.KNIGHT,
        piece_type in (chess.BISHOP, chess.QUEEN),
        piece_type in (chess.ROOK, chess.QUEEN),
    ]


def _unpack_bitboards(bitboards: list[chess.Bitboard]) -> Tensor:
    return torch.tensor([chess.SquareSet(bitboard).tolist() for bitboard in bitboards])
