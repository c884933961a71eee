"""The internal activations of a network of the bundled family. The file is only read."""

from collections.abc import Sequence
from pathlib import Path

import chess
import numpy as np
import onnx
from numpy.typing import NDArray

from common.errors import OneplyError
from models.bundled.network import BundledActionValueNetwork, BundledNetwork
from models.runtime.session import ExecutionConfig, OnnxSession

# Each activation is the input of the layer with this weight. Every export keeps the names of the
# weights (see `stored_names.py`), whereas it renumbers the intermediate tensors.
_WEIGHT_BY_ACTIVATION = {
    "pooled": "network.state_head.up.weight",
    "move_hidden": "network.action_head.value.weight",
}


class ActivationReader:
    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        for name, weight_name in _WEIGHT_BY_ACTIVATION.items():
            tensor_name = _find_layer_input(model.graph, weight_name, path)
            model.graph.node.append(onnx.helper.make_node("Identity", [tensor_name], [name]))
            output = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            model.graph.output.append(output)
        self._session = OnnxSession(path, ExecutionConfig(), model.SerializeToString())
        self._full_network = BundledNetwork(self._session)
        self.single_row_network = BundledActionValueNetwork(self._session)

    def compute_pooled(self, board: chess.Board, move: chess.Move) -> NDArray[np.float32]:
        """Return [2, 4 * width]: the position's activations, and their change with `move`.

        A row holds the mean token of each side and the token of each king, the mover's first.
        """
        (outputs,) = self._session.run([self._full_network.encode(board, [move])])
        parent, child = outputs["pooled"].reshape(2, 2, 2, -1)
        # The sides are swapped in the child, whose side to move is the opponent.
        return np.stack([parent, child[:, ::-1] - parent]).reshape(2, -1)

    def compute_move_activations(
        self, board: chess.Board, moves: Sequence[chess.Move]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the action head's logits [len(moves)], and its last hidden layer for each move."""
        (outputs,) = self._session.run([self.single_row_network.encode(board, moves)])
        return outputs["actions"], outputs["move_hidden"].reshape(len(moves), -1)


def _find_layer_input(graph: onnx.GraphProto, weight_name: str, path: Path) -> str:
    weight_names = {weight_name}
    for node in graph.node:
        if not weight_names.isdisjoint(node.input):
            if node.op_type in ("Gemm", "MatMul"):
                return str(node.input[0])
            weight_names.update(node.output)  # A Transpose of the weight.
    raise OneplyError(f"{path} has no layer {weight_name}: it is not of the bundled family.")
