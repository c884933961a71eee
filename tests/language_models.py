"""Writes language models in the layout of a Hugging Face ONNX export."""

import json

import numpy as np
import onnx
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

END_TOKEN = "<|endoftext|>"


def write_graph(path, signature, nodes, weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 23]> graph {signature} {{ {nodes} }}'
    )
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name.replace(".", "_")))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def write_gpt2(path, weights, head_count, optional_inputs=(), shape="batch, length"):
    """`weights` has the names of Hugging Face's GPT-2, without the prefix `transformer.`."""
    head_width = weights["wte.weight"].shape[1] // head_count
    has_past = "past_key_values" in optional_inputs
    declarations = {
        "attention_mask": "int64[batch, total_length] attention_mask",
        "position_ids": f"int64[{shape}] position_ids",
        "use_cache_branch": "bool[1] use_cache_branch",
    }
    inputs = [f"int64[{shape}] input_ids", *filter(None, map(declarations.get, optional_inputs))]
    outputs = [f"float[{shape}, {len(weights['wte.weight'])}] logits"]
    nodes = "one = Constant<value_int=1>() end = Constant<value_ints=[100000]>()"
    nodes += " axes = Constant<value_ints=[1]>()"
    if "position_ids" not in optional_inputs and has_past:
        nodes += """ start = Shape<start=2, end=3>("past_key_values.0.key")
            counts = CumSum<exclusive=1>(attention_mask, one)
            position_ids = Slice(counts, start, end, axes)"""
    elif "position_ids" not in optional_inputs:
        nodes += " ones = Clip(input_ids, one, one) position_ids = CumSum<exclusive=1>(ones, one)"
    nodes += (
        " t = Gather(wte_weight, input_ids) p = Gather(wpe_weight, position_ids) x0 = Add(t, p)"
    )

    def apply_linear(output, source, name):
        product = f"{output}_product"
        return f"{product} = MatMul({source}, {name}_weight) {output} = Add({product}, {name}_bias)"

    layer_count = sum(name.endswith("ln_1.weight") for name in weights)
    for i in range(layer_count):
        past = present = ""
        for part in ("key", "value") * has_past:
            inputs.append(
                f'float[batch, {head_count}, past, {head_width}] "past_key_values.{i}.{part}"'
            )
            outputs.append(f'float[batch, {head_count}, total, {head_width}] "present.{i}.{part}"')
            past += f', "past_key_values.{i}.{part}"'
            present += f', "present.{i}.{part}"'
        nodes += f"""
            n{i} = LayerNormalization(x{i}, h_{i}_ln_1_weight, h_{i}_ln_1_bias)
            {apply_linear(f"qkv{i}", f"n{i}", f"h_{i}_attn_c_attn")}
            q{i}, k{i}, v{i} = Split<axis=2, num_outputs=3>(qkv{i})
            a{i}{present} = Attention<is_causal=1, q_num_heads={head_count},
                kv_num_heads={head_count}>(q{i}, k{i}, v{i}{', ""' * has_past}{past})
            {apply_linear(f"o{i}", f"a{i}", f"h_{i}_attn_c_proj")} y{i} = Add(x{i}, o{i})
            m{i} = LayerNormalization(y{i}, h_{i}_ln_2_weight, h_{i}_ln_2_bias)
            {apply_linear(f"f{i}", f"m{i}", f"h_{i}_mlp_c_fc")}
            g{i} = Gelu<approximate="tanh">(f{i})
            {apply_linear(f"z{i}", f"g{i}", f"h_{i}_mlp_c_proj")} x{i + 1} = Add(y{i}, z{i})"""
    nodes += f""" n = LayerNormalization(x{layer_count}, ln_f_weight, ln_f_bias)
        head = Transpose(wte_weight) logits = MatMul(n, head)"""
    write_graph(path, f"({', '.join(inputs)}) => ({', '.join(outputs)})", nodes, weights)


def write_random_gpt2(directory, file_name="model.onnx", context_length=128, **options):
    """Its tokenizer has characters, and tokens that span the space after a move."""
    merges = [("5", " "), ("5 ", "N"), ("6", " "), ("6 ", "B"), ("e", "4"), ("f", "3")]
    tokens = [END_TOKEN, *" abcdefgh12345678NBRQKOx+#=-", *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.decoder = decoders.Fuse()
    shapes = {"wte.weight": (len(tokens), 32), "wpe.weight": (context_length, 32)}
    for name, shape in {
        **dict.fromkeys(["h.0.ln_1", "h.0.ln_2", "ln_f"], (32,)),
        **dict.fromkeys(["h.0.attn.c_proj", "h.0.mlp.c_fc", "h.0.mlp.c_proj"], (32, 32)),
        "h.0.attn.c_attn": (32, 96),
    }.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, shape).astype("f") for name, shape in shapes.items()}
    write_gpt2(directory / file_name, weights, head_count=2, **options)
    _write_tokenizer(directory, tokenizer, context_length)
    return directory


def write_bigram_model(directory, successors):
    """After each word, the words in `successors` are equally likely. The default is END_TOKEN."""
    words = dict.fromkeys([END_TOKEN, "?", *successors, *" ".join(successors.values()).split()])
    ids = {word: index for index, word in enumerate(words)}
    table = np.full((len(ids), len(ids)), -50, "f")
    for word, index in ids.items():
        table[index, [ids[other] for other in successors.get(word, END_TOKEN).split()]] = 0
    signature = f"(int64[b, t] input_ids) => (float[b, t, {len(ids)}] logits)"
    nodes = "logits = Gather(table, input_ids)"
    write_graph(directory / "model.onnx", signature, nodes, {"table": table})
    tokenizer = Tokenizer(models.WordLevel(ids, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    _write_tokenizer(directory, tokenizer, context_length=64)
    return directory


def _write_tokenizer(directory, tokenizer, context_length):
    (directory / "tokenizer.json").write_text(tokenizer.to_str())
    config = {"n_positions": context_length, "bos_token_id": 0, "eos_token_id": 0}
    (directory / "config.json").write_text(json.dumps(config))
