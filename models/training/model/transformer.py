"""A transformer with one token per piece, beside a narrow stream of the 64 squares.

A position averages 20 pieces, so a layer costs a third of one over 64 squares. Tokens 0 and 1
are the kings, and code 0 is padding. Values are logits of the side to move's win probability.

Files store the weights by attribute name: list a renamed attribute in `stored_names.py`. The
optimizer states of a checkpoint depend on the order in which the attributes are assigned.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from models.bundled.encoding import CODE_COUNT
from models.training.data.batches import Batch
from models.training.model.attack_features import (
    ATTACKS,
    NEIGHBOR_FEATURE_COUNT,
    OCCUPIES,
    OFFSET_COUNT,
    PAIR_FEATURE_COUNT,
    PIECE_TYPE_COUNT,
    POOLED_RELATION_COUNT,
    RELATION_COUNT,
    AttackFeatureExtractor,
    AttackFeatures,
    compute_pair_offsets,
)

HEAD_COUNT = 4
SQUARE_WIDTH = 48
MOVE_WIDTH = 96
ROLE_COUNT = 4
MASKED_LOGIT = -1e4  # Zero after softmax, and finite in fp16.
RANKING_WEIGHT = 0.15  # The ranking loss has much larger gradients than the other two.


@dataclass(frozen=True)
class TransformerConfig:
    width: int
    layer_count: int


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.extractor = AttackFeatureExtractor()
        self.square_encoder = SquareEncoder()
        self.piece_embedding = PieceEmbedding(config.width)
        self.neighbor_projection = nn.Linear(NEIGHBOR_FEATURE_COUNT, config.width, bias=False)
        self.message_passing = PieceSquareMessagePassing(config.width)
        self.attention_bias = AttentionBias(config.layer_count)
        self.blocks = nn.ModuleList(Block(config.width) for _ in range(config.layer_count))
        self.norm = nn.LayerNorm(config.width)
        self.state_head = StateValueHead(config.width)
        self.action_head = ActionValueHead(config.width)
        nn.init.zeros_(self.neighbor_projection.weight)

    def forward(
        self, codes: Tensor, squares: Tensor, clocks: Tensor, moves: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return state values [b], and action values [n, m] of the first n rows' `moves`."""
        features = self.extractor(codes, squares)
        board = self.square_encoder(features)  # [b, 64, SQUARE_WIDTH]
        pieces = self.piece_embedding(codes, squares, clocks, features, board)  # [b, p, d]
        offsets = compute_pair_offsets(squares)
        pairs = self.extractor.compute_pair_features(codes, features)
        neighbors = self.extractor.compute_neighbor_features(offsets, features, pairs)
        pieces = pieces + self.neighbor_projection(neighbors)
        biases = self.attention_bias(codes, offsets, pairs)
        for index, (block, bias) in enumerate(zip(self.blocks, biases, strict=True)):
            if index == self.config.layer_count // 2:
                pieces, board = self.message_passing(pieces, board, features)
            pieces = block(pieces, bias)
        pieces = self.norm(pieces)
        state_values = self.state_head(pieces, features)
        n = moves.shape[0]
        first_features = AttackFeatures(*(feature[:n] for feature in features))
        advantages = self.action_head(
            pieces[:n], board[:n], codes[:n], first_features, self.extractor.patterns, moves
        )
        return state_values, state_values[:n, None] + advantages


class SquareEncoder(nn.Module):
    """Embeds each square from the count of each piece type in each relation to it."""

    def __init__(self) -> None:
        super().__init__()
        self.square_embedding = nn.Parameter(torch.randn(64, 2 * SQUARE_WIDTH) * 0.1)
        self.up = nn.Linear(RELATION_COUNT * PIECE_TYPE_COUNT, 2 * SQUARE_WIDTH, bias=False)
        self.down = nn.Linear(2 * SQUARE_WIDTH, SQUARE_WIDTH, bias=False)
        nn.init.normal_(self.up.weight, std=0.3)

    def forward(self, features: AttackFeatures) -> Tensor:
        counts = features.piece_types.mT @ features.relations.flatten(2)
        counts = counts.reshape(-1, PIECE_TYPE_COUNT * RELATION_COUNT, 64).mT.contiguous()
        return self.down((self.up(counts) + self.square_embedding).relu())


class PieceEmbedding(nn.Module):
    """Embeds each piece from its code, its square, its related squares, material and the clock."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.code_embedding = _make_embedding(CODE_COUNT, width, std=0.5)
        self.square_embedding = _make_embedding(64, width, std=0.2)
        self.piece_square_embedding = _make_embedding(CODE_COUNT * 64, width, std=0.02)
        pooled_width = POOLED_RELATION_COUNT * SQUARE_WIDTH
        self.attacked_squares_projection = nn.Linear(pooled_width, width, bias=False)
        self.context = nn.Linear(PIECE_TYPE_COUNT + 1, width, bias=False)

    def forward(
        self,
        codes: Tensor,
        squares: Tensor,
        clocks: Tensor,
        features: AttackFeatures,
        board: Tensor,
    ) -> Tensor:
        context = torch.cat([features.piece_types.sum(1) / 4, clocks[:, None] / 50], 1)
        return (
            self.code_embedding(codes)
            + self.square_embedding(squares)
            + self.piece_square_embedding(codes * 64 + squares)
            + self.attacked_squares_projection(_pool_squares(board, features))
            + self.context(context)[:, None]
        )


class PieceSquareMessagePassing(nn.Module):
    """Pieces write to the squares that they occupy and attack, then pool their squares again.

    This is how a square learns that its only defender is pinned or overloaded.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.write = nn.Linear(width, 2 * SQUARE_WIDTH, bias=False)
        self.mix = nn.Linear(SQUARE_WIDTH, SQUARE_WIDTH)
        self.read = nn.Linear(POOLED_RELATION_COUNT * SQUARE_WIDTH, width, bias=False)
        self.square_projection = nn.Linear(SQUARE_WIDTH, SQUARE_WIDTH, bias=False)
        nn.init.zeros_(self.read.weight)
        nn.init.zeros_(self.square_projection.weight)

    def forward(
        self, pieces: Tensor, board: Tensor, features: AttackFeatures
    ) -> tuple[Tensor, Tensor]:
        messages = self.write(self.norm(pieces)).unflatten(2, (2, SQUARE_WIDTH)).flatten(1, 2)
        targets = features.relations[:, :, OCCUPIES : ATTACKS + 1].flatten(1, 2)
        hidden = (targets.mT @ messages + self.mix(board)).relu()
        piece_update = self.read(_pool_squares(hidden * hidden, features)) / 2
        return pieces + piece_update, board + self.square_projection(hidden)


class AttentionBias(nn.Module):
    """A bias for each head from the pair features and the offset of two pieces."""

    def __init__(self, layer_count: int) -> None:
        super().__init__()
        self.pair = nn.Linear(PAIR_FEATURE_COUNT, layer_count * HEAD_COUNT, bias=False)
        self.offset = _make_embedding(OFFSET_COUNT, layer_count * HEAD_COUNT, std=0.02)
        nn.init.normal_(self.pair.weight, std=0.4)

    def forward(self, codes: Tensor, offsets: Tensor, pairs: Tensor) -> list[Tensor]:
        """Return one [b, HEAD_COUNT, p, p] for each layer, which also masks the padding keys."""
        pair_bias = (self.pair.weight @ pairs.flatten(2)).unflatten(2, pairs.shape[2:])
        bias = 3 * (pair_bias + self.offset(offsets).permute(0, 3, 1, 2))
        padding_mask = (codes == 0).to(bias.dtype)[:, None, None] * MASKED_LOGIT
        return list((bias + padding_mask).unflatten(1, (-1, HEAD_COUNT)).unbind(1))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width, bias=False)
        self.down = nn.Linear(2 * width, width, bias=False)
        self.head_width = width // HEAD_COUNT
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.down.weight)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(2, (3, HEAD_COUNT, self.head_width))
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)  # Each [b, HEAD_COUNT, p, head_width].
        attention = (q @ k.mT * self.head_width**-0.5 + bias).softmax(3)
        x = x + self.out((attention @ v).transpose(1, 2).flatten(2))
        hidden = self.up(self.feed_forward_norm(x)).relu()
        return x + self.down(hidden * hidden)


class StateValueHead(nn.Module):
    """The value of a position, from each side's mean token, the kings and the material."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(4 * width, width)
        self.value = nn.Linear(width, 1)
        self.material = nn.Linear(PIECE_TYPE_COUNT, 1, bias=False)
        piece_values = torch.tensor([0.3, 0.9, 0.9, 1.4, 2.5, 0.0])
        self.material.weight.data = torch.cat([piece_values, -piece_values])[None] / 2
        nn.init.zeros_(self.value.weight)

    def forward(self, pieces: Tensor, features: AttackFeatures) -> Tensor:
        sides = features.piece_types.unflatten(2, (2, -1)).sum(3).mT  # [b, 2, p]
        side_means = sides @ pieces / sides.sum(2, keepdim=True).clamp(min=1)
        hidden = self.up(torch.cat([side_means, pieces[:, :2]], 1).flatten(1)).relu()
        return (self.value(hidden) + self.material(features.piece_types.sum(1)))[:, 0]


class ActionValueHead(nn.Module):
    """The advantage of each move over the state value, from the pieces that it involves.

    The roles of a piece are: it moves, it is captured, it attacks the target square, and it is
    attacked from there. An arrival is the mover's code after the move, and the target square.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.roles = nn.Linear(width, ROLE_COUNT * MOVE_WIDTH, bias=False)
        self.target = nn.Linear(SQUARE_WIDTH, MOVE_WIDTH, bias=False)
        self.arrival = _make_embedding(CODE_COUNT * 64, MOVE_WIDTH, std=0.02)
        self.up = nn.Linear(MOVE_WIDTH, MOVE_WIDTH)
        self.value = nn.Linear(MOVE_WIDTH, 1)
        nn.init.zeros_(self.value.weight)

    def forward(
        self,
        pieces: Tensor,
        board: Tensor,
        codes: Tensor,
        features: AttackFeatures,
        patterns: Tensor,
        moves: Tensor,
    ) -> Tensor:
        from_squares, to_squares, promotions = moves.unbind(2)
        origins, targets = (one_hot(s, 64).to(pieces.dtype) for s in (from_squares, to_squares))
        occupants = features.relations[:, :, OCCUPIES].mT  # [b, 64, p]
        is_mover = origins @ occupants  # [b, m, p], like the other roles.
        mover_codes = (is_mover @ codes[..., None].to(pieces.dtype))[..., 0].long()
        arrivals = torch.where(promotions > 0, promotions, mover_codes) * 64 + to_squares
        new_attacks = patterns[:, ATTACKS][arrivals] @ occupants
        roles = [
            is_mover,
            targets @ occupants,
            targets @ features.relations[:, :, ATTACKS].mT * (1 - is_mover),
            targets @ features.unblocked.mT * new_attacks * (1 - is_mover),
        ]
        role_vectors = self.roles(pieces).unflatten(2, (ROLE_COUNT, MOVE_WIDTH)).flatten(1, 2)
        hidden = torch.stack(roles, 3).flatten(2) @ role_vectors
        hidden = hidden + self.target(targets @ board) + self.arrival(arrivals)
        return self.value(self.up(hidden.relu()).relu())[..., 0]


def compute_loss(model: Transformer, batch: Batch) -> Tensor:
    clocks = batch.clocks.to(model.norm.weight.dtype)
    states, actions = map(Tensor.float, model(batch.codes, batch.squares, clocks, batch.moves))
    action_losses = binary_cross_entropy_with_logits(actions, batch.values, reduction="none")
    state_loss = binary_cross_entropy_with_logits(states, batch.values.amax(1))
    # Errors among the best few moves decide games, but add little to the two losses above.
    # The logit term separates moves where win probabilities saturate.
    padding_mask = ~batch.legal * MASKED_LOGIT
    ranking_targets = (20 * batch.values + 3 * batch.values.logit() + padding_mask).softmax(1)
    ranking_loss = cross_entropy(4 * actions + padding_mask, ranking_targets)
    return action_losses[batch.legal].mean() + state_loss + RANKING_WEIGHT * ranking_loss


def _pool_squares(board: Tensor, features: AttackFeatures) -> Tensor:
    """For each piece, concatenate the normalized sums of the squares in each pooled relation."""
    sums = features.normalized_relations @ board
    return sums.unflatten(1, (-1, POOLED_RELATION_COUNT)).flatten(2)


def _make_embedding(entry_count: int, width: int, *, std: float) -> nn.Embedding:
    embedding = nn.Embedding(entry_count, width)
    nn.init.normal_(embedding.weight, std=std)
    return embedding
