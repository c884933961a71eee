"""An Lc0 network as an ONNX graph, with the tensor names of `lc0 leela2onnx`.

Every row gets its value and its moves left. Only the first row gets a policy, since the other
rows of a batch are the positions after its moves.
"""

import math

import chess
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from models.leela import INPUT, MOVES_LEFT, POLICY, VALUE, WDL
from models.leela.encoder import PLANE_COUNT, POLICY_MOVES
from models.leela.schema import Activation, Encoding, Message, Structure
from models.runtime.graph_builder import GraphBuilder

Weights = NDArray[np.float32]

BATCH_NORM_EPSILON = 1e-5
SMOLGEN_EPSILON = 1e-3
PIECE_PLANE_COUNT = 12
PROMOTION_PIECE_TYPES = (chess.QUEEN, chess.ROOK, chess.BISHOP)
# (ranks, files), clockwise from north, in the order of the convolutional policy's planes.
QUEEN_DIRECTIONS = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))
KNIGHT_STEPS = ((2, 1), (1, 2), (-1, 2), (-2, 1), (-2, -1), (-1, -2), (1, -2), (2, -1))


def build_model(net: Message) -> onnx.ModelProto:
    """Raise ValueError if a layer is missing or has the wrong size."""
    return _LeelaGraphBuilder(net).build()


def decode_layer(layer: Message) -> Weights:
    match Encoding(layer.encoding or Encoding.LINEAR16):
        case Encoding.LINEAR16:
            fractions = np.frombuffer(layer.params, "<u2") / np.float32(0xFFFF)
            values = layer.min_val * (1 - fractions) + layer.max_val * fractions
        case Encoding.FLOAT16:
            values = np.frombuffer(layer.params, "<f2")
        case Encoding.BFLOAT16:
            values = (np.frombuffer(layer.params, "<u2").astype(np.uint32) << 16).view(np.float32)
        case Encoding.FLOAT32:
            values = np.frombuffer(layer.params, "<f4")
    if not len(values):
        raise ValueError("a layer is missing")
    return np.asarray(values, np.float32)


def _decode_dense(weights: Message, biases: Message) -> tuple[Weights, Weights]:
    """Return the matrix [inputs, outputs] and the bias."""
    bias = decode_layer(biases)
    return decode_layer(weights).reshape(len(bias), -1).T, bias


class _LeelaGraphBuilder(GraphBuilder):
    """Headers understate, so the layers that are present define the structure, as in Lc0.

    A residual body computes planes [b, channels, 8, 8], and a transformer tokens [b, 64, width].
    """

    def __init__(self, net: Message) -> None:
        super().__init__("leela")
        self._weights = weights = net.weights
        header = net.format.network_format
        self._activation = (Activation.RELU, Activation.MISH)[header.default_activation == 1]
        self._ffn_activation = Activation(header.ffn_activation)
        self._smolgen_activation = Activation(header.smolgen_activation)
        self._smolgen_matrix = ""
        if weights.HasField("smolgen_w"):
            matrix = decode_layer(weights.smolgen_w).reshape(64 * 64, -1).T
            self._smolgen_matrix = self.add_constant(matrix)
            if header.network == Structure.NETWORK_SE_WITH_HEADFORMAT:  # T1 and its contemporaries.
                self._ffn_activation, self._smolgen_activation = Activation.RELU_2, Activation.SWISH
        self._has_dense_embedding = weights.HasField("ip_emb_preproc_w")
        self._epsilon = 1e-3 if self._has_dense_embedding else 1e-6

    def build(self) -> onnx.ModelProto:
        x = self.add_input(INPUT, TensorProto.FLOAT, ["b", PLANE_COUNT, 8, 8])
        if self._weights.residual:
            x = self._add_residual_body(x)
        if self._weights.encoder:
            x = self._add_transformer_body(x)
        self._add_policy_head(self.add_op("Slice", x, [0], [1], [0]))
        self._add_value_head(x)
        if self._weights.HasField("ip1_mov_w"):
            self._add_moves_left_head(x)
        return self.model

    def _add_residual_body(self, x: str) -> str:
        x = self._add_activation(self._add_convolution(x, self._weights.input, 3))
        for block in self._weights.residual:
            update = self._add_activation(self._add_convolution(x, block.conv1, 3))
            update = self._add_convolution(update, block.conv2, 3)
            if block.HasField("se"):
                update = self._add_squeeze_excitation(update, block.se)
            x = self._add_activation(self.add_op("Add", update, x))
        return x

    def _add_convolution(self, x: str, block: Message, size: int) -> str:
        """Any batch norm is folded into the kernel and the bias."""
        has_norm = bool(block.bn_means.params)
        means = decode_layer(block.bn_means) if has_norm else None
        bias = decode_layer(block.biases) if block.biases.params or means is None else 0 * means
        kernel = decode_layer(block.weights).reshape(len(bias), -1, size, size)
        if means is not None:
            has_affine = bool(block.bn_betas.params)
            scale = decode_layer(block.bn_gammas) if has_affine else np.ones_like(means)
            # Despite its name, `bn_stddivs` holds variances.
            scale = scale / np.sqrt(decode_layer(block.bn_stddivs) + BATCH_NORM_EPSILON)
            kernel = kernel * scale[:, None, None, None]
            bias = (bias - means) * scale + (decode_layer(block.bn_betas) if has_affine else 0)
        return self.add_op("Conv", x, kernel, bias, pads=[size // 2] * 4)

    def _add_squeeze_excitation(self, x: str, unit: Message) -> str:
        means = self.add_op("ReduceMean", x, [2, 3], keepdims=0)
        hidden = self._add_activation(self._add_dense(means, unit.w1, unit.b1))
        terms = self.add_op("Reshape", self._add_dense(hidden, unit.w2, unit.b2), [0, -1, 1, 1])
        gate, shift = self.add_node("Split", terms, output_count=2, axis=1, num_outputs=2)
        return self.add_op("Add", self.add_op("Mul", x, self.add_op("Sigmoid", gate)), shift)

    def _add_transformer_body(self, planes: str) -> str:
        weights = self._weights
        scale = (2 * len(weights.encoder)) ** -0.25  # DeepNorm's, for each residual branch.
        x = self._add_activation(self._add_embedding(self._convert_to_tokens(planes)))
        if self._has_dense_embedding:
            x = self._add_norm(x, weights.ip_emb_ln_gammas, weights.ip_emb_ln_betas, self._epsilon)
        for op_type, gate in (("Mul", weights.ip_mult_gate), ("Add", weights.ip_add_gate)):
            if gate.params:
                x = self.add_op(op_type, x, decode_layer(gate).reshape(-1, 64).T)
        if self._has_dense_embedding:
            norm = weights.ip_emb_ffn_ln_gammas, weights.ip_emb_ffn_ln_betas
            x = self._add_feed_forward(x, weights.ip_emb_ffn, norm, self._activation, scale)
        for layer in weights.encoder:
            x = self._add_encoder_layer(x, layer, weights.headcount, self._activation, scale)
        return x

    def _add_embedding(self, tokens: str) -> str:
        weights = self._weights
        matrix, bias = _decode_dense(weights.ip_emb_w, weights.ip_emb_b)
        if self._has_dense_embedding:
            pieces = self.add_op("Slice", tokens, [0], [PIECE_PLANE_COUNT], [2])
            pieces = self.add_op("Reshape", pieces, [0, -1])
            encoding = self._add_dense(pieces, weights.ip_emb_preproc_w, weights.ip_emb_preproc_b)
            encoding = self.add_op("Reshape", encoding, [0, 64, -1])
            tokens = self.add_op("Concat", tokens, encoding, axis=2)
        elif not weights.residual:  # A constant encoding of each square, which becomes a bias.
            bias = bias + _build_position_encoding() @ matrix[PLANE_COUNT:]
            matrix = matrix[:PLANE_COUNT]
        return self.add_op("Add", self.add_op("MatMul", tokens, matrix), bias)

    def _add_encoder_layer(
        self, x: str, layer: Message, head_count: int, activation: Activation, scale: float
    ) -> str:
        mha = layer.mha
        pairs = ((mha.q_w, mha.q_b), (mha.k_w, mha.k_b), (mha.v_w, mha.v_b))
        matrices, biases = zip(*(_decode_dense(*pair) for pair in pairs), strict=True)
        logit_bias = (
            self._add_smolgen(x, mha.smolgen, head_count) if mha.HasField("smolgen") else ""
        )
        matrix, bias = np.hstack(matrices), np.hstack(biases)
        attended = self.add_attention(x, matrix, head_count, bias, logit_bias)
        output, norm = (mha.dense_w, mha.dense_b), (layer.ln1_gammas, layer.ln1_betas)
        x = self._add_residual_output(x, attended, output, norm, scale)
        norm = layer.ln2_gammas, layer.ln2_betas
        return self._add_feed_forward(x, layer.ffn, norm, activation, scale)

    def _add_smolgen(self, x: str, smolgen: Message, head_count: int) -> str:
        """Return a bias of the attention logits, computed from the whole position."""
        compression = decode_layer(smolgen.compress)
        hidden_size = len(decode_layer(smolgen.dense1_b))
        channel_count = len(decode_layer(smolgen.dense1_w)) // hidden_size // 64
        x = self.add_op("MatMul", x, compression.reshape(channel_count, -1).T)
        x = self.add_op("Reshape", x, [0, -1])
        for dense, norm in (
            ((smolgen.dense1_w, smolgen.dense1_b), (smolgen.ln1_gammas, smolgen.ln1_betas)),
            ((smolgen.dense2_w, smolgen.dense2_b), (smolgen.ln2_gammas, smolgen.ln2_betas)),
        ):
            x = self._add_activation(self._add_dense(x, *dense), self._smolgen_activation)
            x = self._add_norm(x, *norm, SMOLGEN_EPSILON)
        x = self.add_op("Reshape", x, [0, head_count, -1])
        x = self.add_op("MatMul", x, self._smolgen_matrix)
        return self.add_op("Reshape", x, [0, head_count, 64, 64])

    def _add_feed_forward(
        self,
        x: str,
        ffn: Message,
        norm: tuple[Message, Message],
        default_activation: Activation,
        scale: float,
    ) -> str:
        hidden = self._add_dense(x, ffn.dense1_w, ffn.dense1_b)
        hidden = self._add_activation(hidden, self._ffn_activation or default_activation)
        return self._add_residual_output(x, hidden, (ffn.dense2_w, ffn.dense2_b), norm, scale)

    def _add_residual_output(
        self,
        x: str,
        hidden: str,
        dense: tuple[Message, Message],
        norm: tuple[Message, Message],
        scale: float,
    ) -> str:
        """Return norm(x + scale * dense(hidden))."""
        matrix, bias = _decode_dense(*dense)
        update = self.add_op("Add", self.add_op("MatMul", hidden, scale * matrix), scale * bias)
        return self._add_norm(self.add_op("Add", update, x), *norm, self._epsilon)

    def _add_policy_head(self, x: str) -> None:
        weights = self._weights
        head = weights.policy_heads.vanilla if weights.HasField("policy_heads") else weights
        # Several heads may share their first layer.
        owner = next((m for m in (head, weights.policy_heads) if m.ip_pol_w.params), weights)
        if head.ip2_pol_w.params:
            logits = self._add_attention_policy(x, head, (owner.ip_pol_w, owner.ip_pol_b))
        elif head.policy1.weights.params:
            x = self._add_activation(self._add_convolution(x, head.policy1, 3))
            x = self.add_op("Reshape", self._add_convolution(x, head.policy, 3), [1, -1])
            indices = [64 * _get_policy_plane(move) + move.from_square for move in POLICY_MOVES]
            logits = self.add_op("Gather", x, indices, axis=1)
        else:
            x = self._add_activation(self._add_convolution(x, head.policy, 1))
            x = self.add_op("Reshape", x, [1, -1])
            logits = self._add_dense(x, owner.ip_pol_w, owner.ip_pol_b)
        self.add_output(POLICY, logits, [1, len(POLICY_MOVES)])

    def _add_attention_policy(
        self, x: str, head: Message, embedding: tuple[Message, Message]
    ) -> str:
        """A move's logit is the query of its from-square times the key of its to-square."""
        activation = self._activation if self._weights.encoder else Activation.SELU
        x = x if self._weights.encoder else self._convert_to_tokens(x)
        x = self._add_activation(self._add_dense(x, *embedding), activation)
        for layer in head.pol_encoder:
            x = self._add_encoder_layer(x, layer, head.pol_headcount, activation, scale=1)
        queries = self._add_dense(x, head.ip2_pol_w, head.ip2_pol_b)
        keys = self._add_dense(x, head.ip3_pol_w, head.ip3_pol_b)
        logits = self.add_op("MatMul", queries, self.add_op("Transpose", keys, perm=[0, 2, 1]))
        # A promotion adds an offset for its piece and the knight's, both from the to-square's key.
        offsets = decode_layer(head.ip4_pol_w).reshape(4, -1)
        logits = self.add_op("Mul", logits, np.float32(1 / math.sqrt(offsets.shape[1])))
        offsets = np.vstack([offsets[:3] + offsets[3], 0 * offsets[3]])
        terms = (
            (logits, [64 * move.from_square + move.to_square for move in POLICY_MOVES]),
            (self.add_op("MatMul", keys, offsets.T), list(map(_get_offset_index, POLICY_MOVES))),
        )
        gathered = [
            self.add_op("Gather", self.add_op("Reshape", term, [1, -1]), indices, axis=1)
            for term, indices in terms
        ]
        return self.add_op("Add", *gathered)

    def _add_value_head(self, x: str) -> None:
        weights = self._weights
        head = weights.value_heads.winner if weights.HasField("value_heads") else weights
        x = self._add_head_embedding(x, head.value, (head.ip_val_w, head.ip_val_b))
        x = self._add_activation(self._add_dense(x, head.ip1_val_w, head.ip1_val_b))
        x = self._add_dense(x, head.ip2_val_w, head.ip2_val_b)
        if len(decode_layer(head.ip2_val_b)) == 3:
            self.add_output(WDL, self.add_op("Softmax", x), ["b", 3])
        else:
            self.add_output(VALUE, self.add_op("Tanh", x), ["b", 1])

    def _add_moves_left_head(self, x: str) -> None:
        weights = self._weights
        x = self._add_head_embedding(x, weights.moves_left, (weights.ip_mov_w, weights.ip_mov_b))
        x = self._add_activation(self._add_dense(x, weights.ip1_mov_w, weights.ip1_mov_b))
        x = self._add_dense(x, weights.ip2_mov_w, weights.ip2_mov_b)
        self.add_output(MOVES_LEFT, self.add_op("Relu", x), ["b", 1])

    def _add_head_embedding(self, x: str, block: Message, dense: tuple[Message, Message]) -> str:
        is_tokens = bool(self._weights.encoder)
        x = self._add_dense(x, *dense) if is_tokens else self._add_convolution(x, block, 1)
        return self.add_op("Reshape", self._add_activation(x), [0, -1])

    def _convert_to_tokens(self, planes: str) -> str:
        return self.add_op("Transpose", self.add_op("Reshape", planes, [0, 0, 64]), perm=[0, 2, 1])

    def _add_dense(self, x: str, weights: Message, biases: Message) -> str:
        matrix, bias = _decode_dense(weights, biases)
        return self.add_op("Add", self.add_op("MatMul", x, matrix), bias)

    def _add_norm(self, x: str, gammas: Message, betas: Message, epsilon: float) -> str:
        scale, offset = decode_layer(gammas), decode_layer(betas)
        return self.add_op("LayerNormalization", x, scale, offset, epsilon=epsilon)

    def _add_activation(self, x: str, activation: Activation = Activation.DEFAULT) -> str:
        match activation or self._activation:
            case Activation.RELU:
                return self.add_op("Relu", x)
            case Activation.RELU_2:
                x = self.add_op("Relu", x)
                return self.add_op("Mul", x, x)
            case Activation.SELU:
                return self.add_op("Selu", x)
            case Activation.SWISH:
                return self.add_op("Mul", x, self.add_op("Sigmoid", x))
            case Activation.MISH:
                # Softplus is slow on a CPU. With p = sigmoid(x), tanh(softplus(x)) = n / (2 - n).
                p, two = self.add_op("Sigmoid", x), np.float32(2)
                n = self.add_op("Mul", p, self.add_op("Sub", two, p))
                return self.add_op("Mul", x, self.add_op("Div", n, self.add_op("Sub", two, n)))
        return x


def _build_position_encoding() -> Weights:
    """For each square: -1 on itself, and 1 on the squares that a queen or a knight reaches."""
    encoding = -np.eye(64, dtype=np.float32)
    for move in POLICY_MOVES:
        encoding[move.from_square, move.to_square] = 1
    return encoding


def _get_offset_index(move: chess.Move) -> int:
    """Index [64, 4] by the to-square and the promotion. The last column is for other moves."""
    return 4 * move.to_square + (*PROMOTION_PIECE_TYPES, None).index(move.promotion)


def _get_policy_plane(move: chess.Move) -> int:
    """56 planes by direction and distance, 8 knight steps, then 9 promotions."""
    ranks = chess.square_rank(move.to_square) - chess.square_rank(move.from_square)
    files = chess.square_file(move.to_square) - chess.square_file(move.from_square)
    if move.promotion:
        return 64 + 3 * (files + 1) + (chess.ROOK, chess.BISHOP, chess.QUEEN).index(move.promotion)
    if (ranks, files) in KNIGHT_STEPS:
        return 56 + KNIGHT_STEPS.index((ranks, files))
    distance = max(abs(ranks), abs(files))
    return 7 * QUEEN_DIRECTIONS.index((ranks // distance, files // distance)) + distance - 1
