"""Small random networks in Lc0's file format, for the layouts of which no real file is at hand.

`python -m tests.models.random_leela LC0` rewrites EXPECTED_PATH with the outputs of that Lc0.
"""

import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import chess
import numpy as np
import onnxruntime

from models.leela import INPUT, POLICY
from models.leela.encoder import encode_position, get_policy_index
from models.leela.schema import Activation, Net, Structure

EXPECTED_PATH = Path(__file__).parent.parent / "data/random_leela.json"
# Castling, and every promotion, for both colours.
FENS = (
    "r3k1nr/1P3ppp/8/3pP3/8/5N2/8/R3K2R w KQkq d6 0 9",
    "r3k3/8/5n2/8/8/8/1p4P1/R1N1K3 b q - 7 30",
)
WIDTH, HEAD_COUNT, SMOLGEN_SIZE = 32, 4, 8


class NetWriter:
    def __init__(self, structure, *, policy, value=2, **header):
        self.rng = random.Random(1)
        self.net = Net(magic=0x1C0)
        self.net.format.weights_encoding = 1
        header |= {"input": 1, "network": structure, "policy": policy, "value": value}
        for name, number in header.items():
            setattr(self.net.format.network_format, name, number)
        self.weights = self.net.weights

    def fill_layer(self, layer, size, low, high):
        layer.min_val, layer.max_val, layer.params = low, high, self.rng.randbytes(2 * size)

    def fill_matrix(self, layer, input_count, output_count):
        bound = (3 / input_count) ** 0.5
        self.fill_layer(layer, input_count * output_count, -bound, bound)

    def fill_dense(self, message, prefix, input_count, output_count):
        self.fill_matrix(getattr(message, f"{prefix}_w"), input_count, output_count)
        self.fill_layer(getattr(message, f"{prefix}_b"), output_count, -0.2, 0.6)

    def fill_norm(self, message, prefix, size):
        self.fill_layer(getattr(message, f"{prefix}_gammas"), size, 0.5, 1.5)
        self.fill_layer(getattr(message, f"{prefix}_betas"), size, -0.3, 0.3)

    def fill_convolution(self, block, input_count, output_count, size=3):
        """With a bias and without gamma and beta, as in the oldest files."""
        self.fill_matrix(block.weights, input_count * size**2, output_count)
        self.fill_layer(block.biases, output_count, -0.3, 0.3)
        self.fill_layer(block.bn_means, output_count, -0.3, 0.3)
        self.fill_layer(block.bn_stddivs, output_count, 0.5, 2)

    def fill_feed_forward(self, ffn):
        self.fill_dense(ffn, "dense1", WIDTH, 48)
        self.fill_dense(ffn, "dense2", 48, WIDTH)

    def fill_encoder_layer(self, layer, has_smolgen):
        for name in ("q", "k", "v", "dense"):
            self.fill_dense(layer.mha, name, WIDTH, WIDTH)
        self.fill_feed_forward(layer.ffn)
        self.fill_norm(layer, "ln1", WIDTH)
        self.fill_norm(layer, "ln2", WIDTH)
        if has_smolgen:
            smolgen = layer.mha.smolgen
            self.fill_matrix(smolgen.compress, WIDTH, 2)
            self.fill_dense(smolgen, "dense1", 2 * 64, 16)
            self.fill_norm(smolgen, "ln1", 16)
            self.fill_dense(smolgen, "dense2", 16, HEAD_COUNT * SMOLGEN_SIZE)
            self.fill_norm(smolgen, "ln2", HEAD_COUNT * SMOLGEN_SIZE)

    def fill_residual_body(self):
        self.fill_convolution(self.weights.input, 112, WIDTH)
        block = self.weights.residual.add()
        self.fill_convolution(block.conv1, WIDTH, WIDTH)
        self.fill_convolution(block.conv2, WIDTH, WIDTH)

    def fill_transformer_body(self, input_count, has_smolgen):
        self.fill_dense(self.weights, "ip_emb", input_count, WIDTH)
        self.weights.headcount = HEAD_COUNT
        for _ in range(3):
            self.fill_encoder_layer(self.weights.encoder.add(), has_smolgen)
        if has_smolgen:
            self.fill_matrix(self.weights.smolgen_w, SMOLGEN_SIZE, 64 * 64)

    def fill_attention_policy(self, head, embedding_owner):
        self.fill_dense(embedding_owner, "ip_pol", WIDTH, WIDTH)
        self.fill_dense(head, "ip2_pol", WIDTH, 16)
        self.fill_dense(head, "ip3_pol", WIDTH, 16)
        self.fill_matrix(head.ip4_pol_w, 16, 4)

    def fill_value_head(self, head, output_count=3):
        if self.weights.encoder:
            self.fill_dense(head, "ip_val", WIDTH, 32)
        else:
            self.fill_convolution(head.value, WIDTH, 32, size=1)
        self.fill_dense(head, "ip1_val", 32 * 64, 128)
        self.fill_dense(head, "ip2_val", 128, output_count)


def build_bt4(structure=Structure.NETWORK_ATTENTIONBODY_WITH_MULTIHEADFORMAT, **header):
    """The layout of BT3 and BT4: a dense embedding, gates, smolgen, and named heads."""
    header = header or {"input_embedding": 2, "smolgen_activation": Activation.SWISH}
    writer = NetWriter(structure, policy=3, moves_left=1, default_activation=1, **header)
    weights = writer.weights
    writer.fill_dense(weights, "ip_emb_preproc", 64 * 12, 64 * 8)
    writer.fill_transformer_body(112 + 8, has_smolgen=True)
    writer.fill_norm(weights, "ip_emb_ln", WIDTH)
    writer.fill_layer(weights.ip_mult_gate, 64 * WIDTH, 0.5, 1.5)
    writer.fill_layer(weights.ip_add_gate, 64 * WIDTH, -0.5, 0.5)
    writer.fill_feed_forward(weights.ip_emb_ffn)
    writer.fill_norm(weights, "ip_emb_ffn_ln", WIDTH)
    writer.fill_attention_policy(weights.policy_heads.vanilla, weights.policy_heads)
    writer.fill_value_head(weights.value_heads.winner)
    writer.fill_dense(weights, "ip_mov", WIDTH, 8)
    writer.fill_dense(weights, "ip1_mov", 8 * 64, 16)
    writer.fill_dense(weights, "ip2_mov", 16, 1)
    return writer.net


def build_plain_transformer():
    writer = NetWriter(Structure.NETWORK_SE_WITH_HEADFORMAT, policy=3)
    writer.fill_transformer_body(112 + 64, has_smolgen=False)
    writer.fill_attention_policy(writer.weights, writer.weights)
    writer.fill_value_head(writer.weights)
    return writer.net


def build_policy_encoder():
    writer = NetWriter(Structure.NETWORK_CLASSICAL_WITH_HEADFORMAT, policy=3)
    writer.fill_residual_body()
    writer.fill_attention_policy(writer.weights, writer.weights)
    writer.fill_encoder_layer(writer.weights.pol_encoder.add(), has_smolgen=False)
    writer.weights.pol_headcount = HEAD_COUNT
    writer.fill_value_head(writer.weights)
    return writer.net


def build_classical():
    """The first format: no header, a dense policy, and one number for the value."""
    writer = NetWriter(Structure.NETWORK_CLASSICAL, policy=1)
    writer.net.format.ClearField("network_format")
    writer.fill_residual_body()
    writer.fill_convolution(writer.weights.policy, WIDTH, 2, size=1)
    writer.fill_dense(writer.weights, "ip_pol", 2 * 64, 1858)
    writer.fill_value_head(writer.weights, output_count=1)
    return writer.net


BUILDERS = {
    "BT4": build_bt4,
    "BT4 with an understated header": lambda: build_bt4(
        Structure.NETWORK_ATTENTIONBODY_WITH_HEADFORMAT, ffn_activation=Activation.MISH
    ),
    "transformer without smolgen": build_plain_transformer,
    "residual with a policy encoder": build_policy_encoder,
    "classical": build_classical,
}


def write_net(net, path):
    path.write_bytes(gzip.compress(net.SerializeToString(), compresslevel=1))
    return path


def compute_outputs(onnx_path):
    """For each of FENS, every output. The policy has the legal moves only."""
    session, results = onnxruntime.InferenceSession(onnx_path), []
    for board in map(chess.Board, FENS):
        rows = [output[0] for output in session.run(None, {INPUT: encode_position(board)})]
        outputs = dict(zip((output.name for output in session.get_outputs()), rows, strict=True))
        moves = sorted(board.legal_moves, key=str)
        outputs[POLICY] = outputs[POLICY][[get_policy_index(board, move) for move in moves]]
        results.append({name: np.round(row.tolist(), 5).tolist() for name, row in outputs.items()})
    return results


if __name__ == "__main__":
    expected = {}
    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "net.pb.gz"), Path(directory, "net.onnx")
        for name, build_net in BUILDERS.items():
            write_net(build_net(), source)
            command = [sys.argv[1], "leela2onnx", f"--input={source}", f"--output={target}"]
            subprocess.run(command, check=True, capture_output=True)
            expected[name] = compute_outputs(target)
    EXPECTED_PATH.write_text(json.dumps(expected) + "\n")
