"""The range of int8 weights that this CPU multiplies without saturation."""

import functools

import numpy as np
import onnxruntime

PROBE_SIZE = 64


@functools.cache
def get_max_int8_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which weights of 7 bits never exceed."""
    from onnx import TensorProto  # Importing onnx is slow.

    from models.runtime.graph_builder import CONTRIB_DOMAIN, GraphBuilder

    builder, shape = GraphBuilder("probe"), (PROBE_SIZE, PROBE_SIZE)
    x = builder.add_input("x", TensorProto.FLOAT, shape)
    weights, step = np.full(shape, 127, np.int8), np.ones(1, np.float32)
    product = builder.add_op("DynamicQuantizeMatMul", x, weights, step, domain=CONTRIB_DOMAIN)
    builder.add_output("y", product, shape)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = builder.model.SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (sums,) = session.run(None, {x: np.ones(shape, np.float32)})
    return 127 if np.allclose(sums, 127 * PROBE_SIZE) else 64
