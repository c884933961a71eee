"""Runs one ONNX file. The CPU and the GPU differ only in their `ExecutionConfig`."""

import math
import re
import textwrap
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from common.deadline import Deadline
from common.errors import OneplyError

Tensors = dict[str, NDArray[Any]]
RuntimePrecision = Literal["fp32", "fp16", "int8"]

BATCH_SIZES = (1, 16, 32, 48, 64, 128, 256)
# With bound buffers these axes have one size, so that each batch size needs one CUDA graph.
_PADDED_AXIS_SIZES = {"pieces": 32, "moves": 256}
_DTYPES = {
    "tensor(bool)": np.bool_,
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}

_MAX_CAUSE_LENGTH = 300


@dataclass(frozen=True, kw_only=True)
class ExecutionConfig:
    device: Literal["cpu", "cuda"] = "cpu"
    precision: RuntimePrecision = "fp32"
    worker_count: int = 1  # Concurrent runs.
    threads_per_run: int = 1
    use_io_binding: bool = False  # Pad to `BATCH_SIZES` and reuse one set of buffers for each.
    use_cuda_graphs: bool = False  # Requires `use_io_binding` and one worker.

    @property
    def threads(self) -> int:
        return self.worker_count * self.threads_per_run

    def __str__(self) -> str:
        if self.device == "cpu":
            return f"cpu, {self.precision}, {self.threads} thread{'s' * (self.threads > 1)}"
        preposition = "with" if self.use_cuda_graphs else "without"
        return f"cuda, {self.precision}, {preposition} CUDA graphs"


class OnnxSession:
    def __init__(self, path: Path, config: ExecutionConfig, rewritten: bytes | None = None) -> None:
        """`rewritten` is a serialized model to run instead of the contents of `path`."""
        self.path, self.config = path, config
        self._runtime = _create_inference_session(path, config, rewritten)
        self.inputs = {node_arg.name: node_arg for node_arg in self._runtime.get_inputs()}
        self.outputs = {node_arg.name: node_arg for node_arg in self._runtime.get_outputs()}
        self._bindings: dict[tuple[tuple[int, ...], ...], _IoBinding] = {}
        # CUDA graphs belong to the thread that captured them, so even one worker gets a thread.
        self._executor = ThreadPoolExecutor(config.worker_count, thread_name_prefix="network")
        self._run_slots = threading.Semaphore(config.worker_count)

    @property
    def has_numeric_io(self) -> bool:
        return all(node_arg.type in _DTYPES for node_arg in (self.inputs | self.outputs).values())

    @property
    def fixed_batch_size(self) -> int | None:
        """The batch size, if it was fixed at export."""
        batch_axis = next(iter(self.inputs.values())).shape[0]
        return batch_axis if isinstance(batch_axis, int) else None

    def run(self, batches: Sequence[Tensors], deadline: Deadline | None = None) -> list[Tensors]:
        """Return the outputs of the batches that finish by `deadline`, with any padding."""
        if not deadline and len(batches) == 1 and not self.config.use_io_binding:
            return [self._run_batch(batches[0], None)]  # On this thread, which saves 0.1 ms.
        deadline = deadline or Deadline()
        run_options = _create_run_options(deadline)
        runs = [self._executor.submit(self._run_batch, batch, run_options) for batch in batches]
        seconds = deadline.remaining
        if wait(runs, seconds if math.isfinite(seconds) else None).not_done:
            deadline.expire()
        results = []
        for run in runs:
            if run_options.terminate and (not run.done() or run.exception()):
                break
            results.append(run.result())
        return results

    def _run_batch(self, batch: Tensors, run_options: onnxruntime.RunOptions | None) -> Tensors:
        feeds = {
            name: self._cast_and_pad(array, self.inputs[name]) for name, array in batch.items()
        }
        if self.config.use_io_binding:
            shapes = tuple(array.shape for array in feeds.values())
            if shapes not in self._bindings:
                graph_id = len(self._bindings) + 1
                self._bindings[shapes] = _IoBinding(self._runtime, self.config, feeds, graph_id)
            outputs = self._bindings[shapes].run(feeds)
        else:
            with self._run_slots:
                outputs = self._runtime.run(None, feeds, run_options)
        return dict(zip(self.outputs, outputs, strict=True))

    def _cast_and_pad(self, array: NDArray[Any], node_arg: onnxruntime.NodeArg) -> NDArray[Any]:
        """Cast `array` to the input's dtype, and pad its fixed-size axes with zeros."""
        sizes = zip(node_arg.shape, array.shape, strict=True)
        shape = [self._get_axis_size(axis, size) for axis, size in sizes]
        if shape == list(array.shape):
            return np.ascontiguousarray(array, dtype=_DTYPES[node_arg.type])
        padded: NDArray[Any] = np.zeros(shape, dtype=_DTYPES[node_arg.type])
        padded[tuple(map(slice, array.shape))] = array
        return padded

    def _get_axis_size(self, axis: int | str | None, size: int) -> int:
        if isinstance(axis, int):
            return axis
        if not self.config.use_io_binding:
            return size
        choices = [_PADDED_AXIS_SIZES[axis]] if axis in _PADDED_AXIS_SIZES else BATCH_SIZES
        return next((choice for choice in choices if choice >= size), size)


class _IoBinding:
    """Buffers that stay at one address on the device, as a CUDA graph requires."""

    def __init__(
        self,
        runtime: onnxruntime.InferenceSession,
        config: ExecutionConfig,
        feeds: Tensors,
        graph_id: int,
    ) -> None:
        self._runtime = runtime
        self._io = runtime.io_binding()
        self._options = onnxruntime.RunOptions()
        self._options.add_run_config_entry("gpu_graph_id", str(graph_id))
        without_graph = onnxruntime.RunOptions()
        without_graph.add_run_config_entry("gpu_graph_id", "-1")
        copy_to_device = onnxruntime.OrtValue.ortvalue_from_numpy
        self._inputs = {name: copy_to_device(array, config.device) for name, array in feeds.items()}
        self._outputs = [
            copy_to_device(a, config.device) for a in runtime.run(None, feeds, without_graph)
        ]
        for name, buffer in self._inputs.items():
            self._io.bind_ortvalue_input(name, buffer)
        for node_arg, buffer in zip(runtime.get_outputs(), self._outputs, strict=True):
            self._io.bind_ortvalue_output(node_arg.name, buffer)

    def run(self, feeds: Tensors) -> list[NDArray[Any]]:
        for name, array in feeds.items():
            self._inputs[name].update_inplace(array)
        self._runtime.run_with_iobinding(self._io, self._options)
        return [buffer.numpy().copy() for buffer in self._outputs]


def _create_run_options(deadline: Deadline) -> onnxruntime.RunOptions:
    """Return options whose runs are interrupted when `deadline.expire` is called."""
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4  # Do not log an interrupted run as an error.

    def terminate_runs() -> None:
        options.terminate = True

    deadline.add_expiry_callback(terminate_runs)
    return options


def _create_inference_session(
    path: Path, config: ExecutionConfig, rewritten: bytes | None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = config.threads_per_run
    options.log_severity_level = 4  # Every error reaches the user as an exception.
    # Threads that spin between runs would take CPU time from an opponent on the same cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    provider, settings = "CPUExecutionProvider", {}
    if config.device == "cuda":
        provider = "CUDAExecutionProvider"
        # use_tf32 is on by default, and would round fp32 products to a 10-bit mantissa.
        settings = {"enable_cuda_graph": str(int(config.use_cuda_graphs)), "use_tf32": "0"}
    try:
        runtime = onnxruntime.InferenceSession(
            rewritten or path,
            options,
            providers=[(provider, settings)],
            enable_fallback=0,
            # On a CPU the fused kernel is slower than Add and LayerNormalization.
            disabled_optimizers=["SkipLayerNormFusion"] if config.device == "cpu" else [],
        )
    except Exception as error:  # ONNX Runtime's exceptions have no other common base.
        if config.device == "cuda":  # The file has already loaded on the CPU.
            raise OneplyError(f"the CUDA session failed: {format_cause(error)}") from error
        raise NetworkLoadError(path, error) from error
    if provider not in runtime.get_providers():  # It falls back to the CPU silently.
        raise OneplyError("the CUDA 13 and cuDNN 9 libraries did not load")
    return runtime


def format_cause(error: BaseException) -> str:
    """Return one line: ONNX Runtime's cause, without source locations and trailing context."""
    text = re.sub(r"\S+\.(?:cc|h|cu):\d+ .*?\)(?: const)?(?: \[with .*?\])? ", "", str(error))
    return textwrap.shorten(text, _MAX_CAUSE_LENGTH)


class NetworkLoadError(OneplyError):
    def __init__(self, path: Path, cause: Exception) -> None:
        detail = format_cause(cause)
        super().__init__(
            f"{path} did not load as an ONNX network ({detail}). If it is truncated, download "
            "it again. Convert a DeepMind checkpoint with `oneply export`."
        )


class QuantizationUnsupportedError(OneplyError):
    pass
