import re
import shutil
import sys

import chess
import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer

from common.deadline import Deadline
from common.errors import OneplyError
from engine.engine import Engine
from engine.settings import EngineSettings
from models.loader import load_network
from models.move_text import decoder
from models.options import NetworkOptions
from tests.language_models import write_bigram_model, write_gpt2, write_random_gpt2
from tests.support import make_board, skip_or_fail

WITH_PAST = ("past_key_values", "attention_mask", "position_ids")
BOTH_CASTLINGS = "e4 e5 d4 d5 Nf3 Nf6 Nc3 Nc6 Bd3 Bd6 Be3 Be6 Qe2 Qe7"


def load_model(path, **options):
    return load_network(NetworkOptions(model=str(path), threads=1, **options))


def compute_reference_policy(directory, text):
    """The log-probability of each legal move's whole text, from one run for each."""
    session = onnxruntime.InferenceSession(directory / "model.onnx")
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json")).compile()
    board, scores = make_board(text), {}
    for san in map(board.san, board.legal_moves):
        ids = np.array([0, *tokenizer.encode(f"{text} {san}".strip()).ids])
        logits = session.run(None, {"input_ids": ids[None, :-1]})[0][0].astype(float)
        scores[san] = (logits[range(len(logits)), ids[1:]] - np.log(np.exp(logits).sum(1))).sum()
    if {"O-O", "O-O-O"} <= scores.keys():
        scores["O-O"] = np.log(np.exp(scores["O-O"]) - np.exp(scores["O-O-O"]))
    policy = np.array(list(scores.values()))
    return policy - policy.max()


def compute_policy(network, text):
    board = make_board(text)
    policy = network.compute_policy(board, list(board.legal_moves))
    return policy - policy.max()


@pytest.fixture(scope="module")
def expected_policies(tmp_path_factory):
    """In this order, the texts extend, shorten and replace the cached one."""
    directory = write_random_gpt2(tmp_path_factory.mktemp("reference"))
    texts = ["", "e4 e5", BOTH_CASTLINGS, "e4 e5 d4", "e4 e5 d4", "d4 Nf6", "e4 f6 Qh5+"]
    return [(text, compute_reference_policy(directory, text)) for text in texts]


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"optional_inputs": WITH_PAST},
        {"optional_inputs": WITH_PAST[:2], "file_name": "onnx/model.onnx"},
        {"optional_inputs": WITH_PAST[1:], "file_name": "decoder_model.onnx"},
        {
            "optional_inputs": (*WITH_PAST, "use_cache_branch"),
            "file_name": "onnx/decoder_model_merged.onnx",
        },
        {"shape": "1, 128"},
    ],
    ids=str,
)
@pytest.mark.parametrize("max_batch_bytes", [decoder.MAX_BATCH_BYTES, 5000])
def test_every_layout_gives_the_probability_of_the_whole_text(
    tmp_path, monkeypatch, expected_policies, layout, max_batch_bytes
):
    monkeypatch.setattr(decoder, "MAX_BATCH_BYTES", max_batch_bytes)
    network = load_model(write_random_gpt2(tmp_path, **layout))
    for text, expected in expected_policies:
        assert compute_policy(network, text) == pytest.approx(expected, abs=2e-4), text


@pytest.mark.slow
def test_distilgpt2_matches_transformers(tmp_path):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        names = ("config.json", "tokenizer.json", "model.safetensors")
        *files, weights_path = (hf_hub_download("distilbert/distilgpt2", name) for name in names)
    except Exception as error:
        skip_or_fail(f"needs distilbert/distilgpt2 from Hugging Face: {error}")
    for path in files:
        shutil.copy(path, tmp_path)
    weights = {n.removeprefix("transformer."): w for n, w in load_file(weights_path).items()}
    write_gpt2(tmp_path / "model.onnx", weights, head_count=12, optional_inputs=WITH_PAST)
    network = load_model(tmp_path)
    (tmp_path / "model.onnx").unlink()  # 330 MB
    # Log-probabilities relative to the first move, from GPT2LMHeadModel in transformers 4.57.
    expected = {"Nxe5": 0.0, "O-O": 0.96, "O-O-O": 1.447, "a3": 2.739, "dxe5": -3.839, "Bb5": 2.535}
    board = make_board(BOTH_CASTLINGS)
    policy = network.compute_policy(board, list(map(board.parse_san, expected)))
    assert policy - policy[0] == pytest.approx(list(expected.values()), abs=0.002)


@pytest.mark.slow
def test_uci_plays_the_policy_and_explains_a_fallback(tmp_path, uci):
    directory = write_bigram_model(tmp_path / "bigram", {"e4": "Ke2 h5"})
    assert "bigram (policy)" in uci.wait_for_load(f"setoption name Model value {directory}")
    lines = uci.go("position startpos moves e2e4", "go")
    assert lines[-1] == "bestmove h7h5"
    assert "info string source network" in lines
    assert any("score cp 0 " in line for line in lines)
    for position, cause in [
        (f"fen {make_board('e4').fen()}", "needs the move history"),
        ("startpos moves" + " g1f3 g8f6 f3g1 f6g8" * 16, "context of 64 tokens"),
    ]:
        lines = uci.go(f"position {position}", "go")
        assert sum(cause in line for line in lines) == 1
        assert "info string source fallback" in lines
    assert "info string source network" in uci.go(f"position fen {chess.STARTING_FEN}", "go")


@pytest.mark.slow
def test_context_that_config_overstates_gives_a_fallback(tmp_path, caplog):
    (write_random_gpt2(tmp_path, context_length=16) / "config.json").unlink()
    engine = Engine.load(EngineSettings(model=str(tmp_path)))
    assert engine.select_move(make_board("e4")).source == "network"
    assert engine.select_move(make_board(BOTH_CASTLINGS)).source == "fallback"
    assert "the model failed" in caplog.messages[-1]


def test_expired_deadline_gives_no_values(tmp_path):
    network, board, deadline = load_model(write_random_gpt2(tmp_path)), chess.Board(), Deadline()
    deadline.expire()
    assert not network.evaluate(board, list(board.legal_moves), deadline).size


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.onnx", None, "has no model.onnx"),
        ("tokenizer.json", None, "without its tokenizer.json"),
        ("tokenizer.json", "{", "tokenizer.json did not load"),
        ("config.json", '{"n_positions": 0}', "config.json is invalid (n_positions"),
    ],
)
def test_incomplete_export_is_reported(tmp_path, name, content, message):
    path = write_random_gpt2(tmp_path / "export") / name
    path.write_text(content) if content else path.unlink()
    with pytest.raises(OneplyError, match=re.escape(message)):
        load_model(path.parent)


def test_tokenizer_of_another_model_is_rejected(tmp_path):
    directory = write_bigram_model(tmp_path / "bigram", {})
    shutil.copy(write_random_gpt2(tmp_path) / "tokenizer.json", directory)
    with pytest.raises(OneplyError, match="predicts 2 tokens"):
        load_model(directory)


def test_missing_library_names_the_install_command(tmp_path, monkeypatch):
    write_random_gpt2(tmp_path)
    monkeypatch.delitem(sys.modules, "models.move_text.tokenizer", raising=False)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(OneplyError, match=r"needs the package tokenizers\. Run: "):
        load_model(tmp_path)
