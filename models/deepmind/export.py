"""Converts a DeepMind checkpoint, which is an Orbax store, to ONNX without JAX.

The graph takes `tokens` [b, 79], and gives `log_probs` [b, 128].
"""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorstore
from numpy.typing import NDArray
from onnx import TensorProto

from common.errors import OneplyError
from models.deepmind.network import ACTION_INDEX_BY_MOVE, BUCKET_COUNT, ROW_TOKEN_COUNT
from models.runtime.graph_builder import GraphBuilder

HEAD_COUNT = 8
_MANIFEST = "manifest.ocdbt"
_PARAMS = "params"  # DeepMind's engine uses these, not `params_ema`.
_ATTENTION = "multi_head_dot_product_attention"


class Checkpoint:
    def __init__(self, store: Path) -> None:
        self._spec = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{store.resolve()}/"}}
        keys = tensorstore.KvStore.open(self._spec).result().list().result()
        suffix = b"/.zarray"
        self.names = {key.removesuffix(suffix).decode() for key in keys if key.endswith(suffix)}

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self.names:
            raise ValueError(f"it has no array {name}")
        array = tensorstore.open({"driver": "zarr", "kvstore": {**self._spec, "path": f"{name}/"}})
        return np.asarray(array.result().read().result(), dtype=np.float32)


@contextmanager
def open_checkpoint(path: Path, temporary_directory: Path) -> Iterator[Checkpoint]:
    """`path` is a zip, `params` or a parent of it. A zip is extracted in `temporary_directory`."""
    if not path.exists():
        raise OneplyError(f"{path} does not exist. Give a DeepMind checkpoint's zip or directory.")
    try:
        with tempfile.TemporaryDirectory(dir=temporary_directory, suffix=".partial") as extracted:
            if not path.is_dir():
                with zipfile.ZipFile(path) as archive:
                    names = [name for name in archive.namelist() if _PARAMS in name.split("/")]
                    archive.extractall(extracted, names)
            yield Checkpoint(_find_store(path if path.is_dir() else Path(extracted)))
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:  # tensorstore raises ValueError.
        cause = str(error).split(" [")[0][:200]
        raise OneplyError(
            f"{path} is not a valid DeepMind action-value checkpoint ({cause}). "
            "If it is truncated, download it again."
        ) from error


def build_model(checkpoint: Checkpoint) -> onnx.ModelProto:
    return _DeepMindGraphBuilder(checkpoint).build()


def _find_store(directory: Path) -> Path:
    stores = [m.parent for m in directory.resolve().rglob(_MANIFEST) if m.parent.name == _PARAMS]
    if len(stores) != 1:
        raise ValueError(f"expected one `{_PARAMS}` store, found {len(stores)}")
    return stores[0]


def _format_module_name(name: str, index: int) -> str:
    return f"{name}_{index}" if index else name


class _DeepMindGraphBuilder(GraphBuilder):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__("deepmind")
        self._weights = checkpoint
        self._layer_count = sum(name.endswith("/linear.w") for name in checkpoint.names)
        self._width = len(checkpoint["layer_norm.scale"])
        self.add_input("tokens", TensorProto.INT64, ["b", ROW_TOKEN_COUNT])

    def build(self) -> onnx.ModelProto:
        x = self._add_embedding()
        for layer in range(self._layer_count):
            normalized = self._add_norm(x, 2 * layer)
            module = _format_module_name(_ATTENTION, layer)
            q, k, v, out = (
                self._weights[f"{module}/{_format_module_name('linear', i)}.w"] for i in range(4)
            )
            if layer < self._layer_count - 1:
                attended = self.add_attention(normalized, np.hstack([q, k, v]), HEAD_COUNT)
            else:  # Only the last token is read from here on.
                x = self._select_last_token(x)
                attended = self._add_last_token_attention(normalized, q, k, v)
            x = self.add_op("Add", x, self.add_op("MatMul", attended, out))
            update = self._add_feed_forward(self._add_norm(x, 2 * layer + 1), layer)
            x = self.add_op("Add", x, update)
        self._add_value_head(self._add_norm(x, 2 * self._layer_count))
        return self.model

    def _add_embedding(self) -> str:
        table, positions = self._weights["embed.embeddings"], self._weights["embed_1.embeddings"]
        if len(table) != len(ACTION_INDEX_BY_MOVE) or len(positions) != ROW_TOKEN_COUNT:
            raise ValueError(f"it embeds {len(table)} tokens at {len(positions)} positions")
        shifted = self.add_op("Gather", "tokens", np.roll(np.arange(ROW_TOKEN_COUNT), 1), axis=1)
        embedded = self.add_op("Gather", table * np.float32(self._width**0.5), shifted)
        return self.add_op("Add", embedded, positions)

    def _add_last_token_attention(self, x: str, q: Any, k: Any, v: Any) -> str:
        """With one query, projecting the query by K is cheaper than projecting every token."""
        head_width = self._width // HEAD_COUNT
        query = self.add_op("MatMul", self._select_last_token(x), q * np.float32(head_width**-0.5))
        query = self._swap_axes(self.add_op("Reshape", query, [-1, HEAD_COUNT, head_width]))
        projected = self.add_op("MatMul", query, k.T.reshape(HEAD_COUNT, head_width, -1))
        projected = self._swap_axes(projected)  # [b, heads, d]
        scores = self.add_op("MatMul", projected, self.add_op("Transpose", x, perm=[0, 2, 1]))
        mixed = self.add_op("MatMul", self.add_op("Softmax", scores), x)  # [b, heads, d]
        mixed = self._swap_axes(mixed)
        values = self.add_op("MatMul", mixed, v.reshape(-1, HEAD_COUNT, head_width).swapaxes(0, 1))
        return self.add_op("Reshape", self._swap_axes(values), [-1, self._width])

    def _add_feed_forward(self, x: str, layer: int) -> str:
        gate, up, down = (
            self._weights[f"{_format_module_name('linear', 3 * layer + i)}.w"] for i in range(3)
        )
        gated = self.add_op("MatMul", x, gate)
        silu = self.add_op("Mul", gated, self.add_op("Sigmoid", gated))
        hidden = self.add_op("Mul", silu, self.add_op("MatMul", x, up))
        return self.add_op("MatMul", hidden, down)

    def _add_value_head(self, x: str) -> None:
        name = _format_module_name("linear", 3 * self._layer_count)
        bias = self._weights[f"{name}.b"]
        if len(bias) != BUCKET_COUNT:
            raise ValueError(f"it has {len(bias)} outputs, not {BUCKET_COUNT} value buckets")
        logits = self.add_op("Gemm", x, self._weights[f"{name}.w"], bias)
        self.add_output("log_probs", self.add_op("LogSoftmax", logits), ["b", BUCKET_COUNT])

    def _add_norm(self, x: str, index: int) -> str:
        name = _format_module_name("layer_norm", index)
        scale, offset = self._weights[f"{name}.scale"], self._weights[f"{name}.offset"]
        return self.add_op("LayerNormalization", x, scale, offset, epsilon=1e-5)

    def _select_last_token(self, x: str) -> str:
        return self.add_op("Gather", x, ROW_TOKEN_COUNT - 1, axis=1)

    def _swap_axes(self, x: str) -> str:
        return self.add_op("Transpose", x, perm=[1, 0, 2])
