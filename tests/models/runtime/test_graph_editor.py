import numpy as np
import onnx
import onnxruntime
import pytest

from models.runtime.graph_builder import GraphBuilder
from models.runtime.graph_editor import GraphEditor

WIDTH = 8
RNG = np.random.default_rng(0)


def generate_array(*shape):
    return RNG.normal(size=shape).astype(np.float32) / 2


def add_dense(builder, x):
    product = builder.add_op("MatMul", x, generate_array(WIDTH, WIDTH))
    return builder.add_op("Add", product, generate_array(WIDTH))


def add_squared_relu(builder, x):
    x = builder.add_op("Relu", add_dense(builder, x))
    return builder.add_op("Mul", x, x)


def add_attention(builder, x):
    logit_bias = builder.add_constant(generate_array(1, 2, 3, 3))
    weights = generate_array(WIDTH, 3 * WIDTH)
    return builder.add_attention(x, weights, 2, generate_array(3 * WIDTH), logit_bias)


def add_gate(builder, x):
    return builder.add_op("Mul", builder.add_op("Sigmoid", x), add_dense(builder, x))


def add_norm(builder, x):
    return builder.add_op("LayerNormalization", x, generate_array(WIDTH), generate_array(WIDTH))


def add_shared_dense(builder, x):
    x = add_dense(builder, x)
    return builder.add_op("Mul", builder.add_op("Sigmoid", x), x)


def add_tanh(builder, x):
    return builder.add_op("Tanh", add_dense(builder, x))


@pytest.mark.parametrize(
    ("add_layer", "is_foldable"),
    [
        *((add, True) for add in (add_dense, add_squared_relu, add_attention, add_gate, add_norm)),
        *((add, False) for add in (add_shared_dense, add_tanh)),
    ],
)
def test_fold_scale_multiplies_a_tensor_or_changes_nothing(add_layer, is_foldable):
    builder, x = GraphBuilder("test"), generate_array(1, 3, WIDTH)
    name = add_layer(builder, builder.add_input("x", onnx.TensorProto.FLOAT, x.shape))
    builder.add_output("y", builder.add_op("Identity", name), x.shape)

    def run_model():
        return onnxruntime.InferenceSession(builder.model.SerializeToString()).run(None, {"x": x})[
            0
        ]

    factors, original = np.exp(generate_array(WIDTH)), run_model()
    editor = GraphEditor(builder.model)
    editor.replace_attention()
    assert editor.fold_scale(name, factors) == is_foldable
    editor.remove_unused_constants()
    assert run_model() == pytest.approx(original * (factors if is_foldable else 1), abs=1e-5)
