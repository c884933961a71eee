import itertools
import json
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import chess
import numpy as np
import onnx
import psutil
import pytest

from common.errors import OneplyError
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.encoding import encode_moves, encode_positions, list_pieces, pack_position
from models.bundled.network import BundledNetwork
from models.runtime.session import ExecutionConfig, OnnxSession
from models.training.data.selfplay import LabelingConfig, LabelWorkerPool, play_game
from models.training.data.shards import (
    MAX_SHARDS_IN_MEMORY,
    ShardData,
    TrainingExample,
    find_tactics,
    list_shards,
    read_shards,
    select_shards,
    write_shard,
)
from models.training.data.start_positions import StartPosition, generate_starts
from models.training.data.teacher import MATE_SCORE, Teacher, compute_win_probabilities
from oneply.cli import main
from tests.support import (
    generate_random_positions,
    require_stockfish,
    wait_until,
)


@pytest.fixture
def teacher():
    with Teacher.open(require_stockfish(), depth=5) as teacher:
        yield teacher


@pytest.fixture(scope="module")
def shard_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("shards"), np.random.default_rng(0)
    start = StartPosition(chess.Board(), 80)
    with Teacher.open(require_stockfish(), depth=5) as teacher:
        examples = (e for _ in itertools.count() for e in play_game(start, teacher, rng))
        write_shard(directory, list(itertools.islice(examples, 256)))
    return directory


@pytest.fixture
def shard_data(shard_directory):
    return read_shards(list_shards(shard_directory))


def analyse_scores_by_san(teacher, fen):
    board = chess.Board(fen)
    analysis = teacher.analyse(board)
    assert sorted(map(str, analysis.moves)) == sorted(map(str, board.legal_moves))
    return dict(zip(map(board.san, analysis.moves), analysis.scores, strict=True))


@pytest.mark.slow
def test_teacher_scores_every_move_for_the_mover(teacher):
    scores = analyse_scores_by_san(teacher, "3r2k1/5ppp/8/8/8/8/5PPP/6K1 b - - 0 1")
    assert scores["Rd1#"] == MATE_SCORE - 1
    assert scores["h6"] > 200


@pytest.mark.slow
def test_teacher_detects_capture_that_allows_mate(teacher):
    scores = analyse_scores_by_san(teacher, "4r1k1/4qppp/8/7n/8/5Q2/5PPP/3R2K1 w - - 0 1")
    assert scores["Qxh5"] == 2 - MATE_SCORE


def test_tactics_are_only_moves_that_are_not_plain_captures():
    board = chess.Board("k7/8/8/3r1p2/4Q3/2N5/8/4K3 w - - 0 1")
    moves = encode_moves([board.parse_san(san) for san in ("Nxd5", "Qxf5", "Qe6")], chess.WHITE)
    cases = {
        (600, 0, 0): False,
        (0, 600, 0): True,
        (0, 0, 600): True,
        (0, 500, 600): False,
        (-600, -600, -100): False,
    }
    examples = [
        TrainingExample(pack_position(board), moves, np.array(scores, np.int16)) for scores in cases
    ]
    assert find_tactics(ShardData.from_examples(examples)).tolist() == list(cases.values())


@pytest.mark.slow
def test_generated_starts_are_legal_and_varied():
    starts = itertools.islice(generate_starts(np.random.default_rng(0)), 1000)
    boards = [start.board for start in starts]
    assert all(board.is_valid() for board in boards)
    assert {board.occupied.bit_count() for board in boards} >= set(range(4, 33))


@pytest.mark.parametrize("config_name", ["CPU_BATCH_CONFIG", "GPU_BATCH_CONFIG"])
@pytest.mark.slow
def test_epoch_has_every_position_and_repeats_tactics(torch, shard_data, config_name):
    from models.training.data import batches

    shard_data.clocks[:] = np.arange(256)  # A unique ID for each row.
    rng = np.random.default_rng(0)
    epoch = batches.generate_batches(shard_data, getattr(batches, config_name), rng)
    counts = np.bincount([int(c) for parts in epoch for part in parts for c in part.clocks])
    assert len(counts) == 256
    assert set(counts) == {1, batches.TACTIC_REPEATS}


def test_shards_with_lowest_epoch_counts_are_selected(tmp_path):
    epoch_counts = {f"{index}.npz": index for index in range(MAX_SHARDS_IN_MEMORY + 5)}
    for name in [*epoch_counts, "fresh.npz"]:
        (tmp_path / name).touch()
    selected = {
        path.name for path in select_shards(tmp_path, epoch_counts, np.random.default_rng(0))
    }
    assert selected == {"fresh.npz", *list(epoch_counts)[: MAX_SHARDS_IN_MEMORY - 1]}


def test_win_probabilities_keep_the_order_of_scores():
    scores = np.array([0, 100, 1500, MATE_SCORE - 9, MATE_SCORE - 1], np.int16)
    values = compute_win_probabilities(np.concatenate([-scores[:0:-1], scores]))
    assert (np.diff(values) > 0).all()
    assert 0 < values[0] < 0.01 < values[2] < values[4] == 0.5


@pytest.mark.slow
def test_attack_features_agree_with_python_chess(torch):
    from models.training.model.attack_features import ATTACKS, AttackFeatureExtractor

    boards = [board for board in generate_random_positions(8, 60) if board.turn == chess.WHITE]
    codes, squares = list_pieces(encode_positions([pack_position(board) for board in boards])[0])
    attacks = AttackFeatureExtractor()(torch.tensor(codes), torch.tensor(squares)).relations[
        :, :, ATTACKS
    ]
    for board, row_squares, row_attacks in zip(boards, squares.tolist(), attacks, strict=True):
        assert row_attacks.bool().tolist() == [board.attacks(s).tolist() for s in row_squares]


def assert_onnx_agrees_with_torch(torch, path):
    from models.training.onnx_io import load_onnx

    assert "CastLike" not in {node.op_type for node in onnx.load(path).graph.node}
    network, module = BundledNetwork(OnnxSession(path, ExecutionConfig())), load_onnx(path)
    for board in generate_random_positions(9, 5):
        feeds = network.encode(board, list(board.legal_moves))
        (outputs,) = network.session.run([feeds])
        codes, squares, clocks, moves = map(torch.tensor, feeds.values())
        with torch.no_grad():
            states, actions = module(codes, squares, clocks.float(), moves.long()[None])
        assert outputs["states"] == pytest.approx(states.numpy(), abs=1e-3)
        assert outputs["actions"] == pytest.approx(actions[0].numpy(), abs=1e-3)


@pytest.mark.slow
def test_bundled_weights_load_into_torch(torch):
    assert_onnx_agrees_with_torch(torch, BUNDLED_WEIGHTS)


@pytest.mark.slow
def test_loss_of_small_model_decreases(torch, shard_data):
    from models.training.data.batches import CPU_BATCH_CONFIG, generate_batches
    from models.training.model.transformer import Transformer, TransformerConfig, compute_loss
    from models.training.optimization import TrainingStep

    torch.manual_seed(0)
    step, rng = (
        TrainingStep(Transformer(TransformerConfig(32, 1)), compute_loss, thread_count=2),
        np.random.default_rng(0),
    )
    losses = [
        step.train_batch(next(generate_batches(shard_data, CPU_BATCH_CONFIG, rng)), index / 25)
        for index in range(25)
    ]
    assert losses[-1] < losses[0] - 0.05


@pytest.mark.slow
def test_bfloat16_gives_the_same_gradients_and_keeps_weights_in_float32(torch, shard_data):
    from models.training.data.batches import CPU_BATCH_CONFIG, generate_batches
    from models.training.model.transformer import compute_loss
    from models.training.onnx_io import load_onnx
    from models.training.optimization import TrainingStep

    batch = next(generate_batches(shard_data, CPU_BATCH_CONFIG, np.random.default_rng(0)))[-2:]
    network, gradients = load_onnx(BUNDLED_WEIGHTS), []
    for dtype in (torch.float32, torch.bfloat16):
        step = TrainingStep(network, compute_loss, dtype=dtype)
        step.train_batch(batch, progress=0)  # Learning rate 0.
        gradients.append(torch.cat([weight.grad.flatten() for weight in network.parameters()]))
    assert 0.98 < torch.cosine_similarity(*gradients, dim=0) < 0.99999
    assert torch.equal(network.norm.weight, load_onnx(BUNDLED_WEIGHTS).norm.weight)


@pytest.mark.slow
def test_trainer_skips_shard_after_max_epochs(torch, shard_directory, tmp_path):
    from models.training.model.transformer import Transformer, TransformerConfig
    from models.training.pipeline import BUNDLED_FAMILY, MAX_EPOCHS_PER_SHARD, stream_batches
    from models.training.trainer import Trainer

    model = Transformer(TransformerConfig(32, 1))
    trainer = Trainer(BUNDLED_FAMILY, model, tmp_path / "checkpoint.pt", thread_count=1)
    (shard,) = list_shards(shard_directory)
    trainer.state.epoch_counts[shard.name] = MAX_EPOCHS_PER_SHARD - 1
    workers = SimpleNamespace(worker_count=1, check_workers=lambda: None)
    batches = itertools.islice(stream_batches(trainer, shard_directory, workers), 3)
    assert list(map(bool, batches)) == [True, False, False]


@pytest.mark.slow
def test_killed_run_resumes_and_exports(torch, tmp_path, capsys):
    require_stockfish()
    command = ["train", "--new", "32", "1", "--depth", "2", "--cores", "2"]
    script = (
        "import sys, models.training.trainer, oneply.cli;"
        "models.training.trainer.CHECKPOINT_SECONDS = 0;"  # A checkpoint after every step.
        "oneply.cli.main(sys.argv[1:])"
    )
    checkpoint_path = tmp_path / "training/checkpoint.pt"
    with subprocess.Popen([sys.executable, "-c", script, *command, "--steps", "1000"]) as process:
        try:
            wait_until(checkpoint_path.exists)
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_process_running, children)))
    step_count = len(torch.load(checkpoint_path)["progress"]["losses"]) + 2
    assert main([*command, "--steps", str(step_count), "--labellers", "0"]) == 0
    output = capsys.readouterr().out
    assert "Resuming" in output
    assert "100%  loss" in output
    assert_onnx_agrees_with_torch(torch, tmp_path / "training/network.onnx")


def is_process_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_epoch_counts_persist_between_runs(torch, training_directory, capsys, monkeypatch):
    monkeypatch.setattr("models.training.pipeline.save_onnx", lambda model, path: None)  # Slow.
    (shard,) = list_shards(training_directory / "shards")
    (training_directory / "checkpoint.pt").unlink()
    command = ["train", "--labellers", "0", "--cores", "1", "--steps", "2"]
    counts_path = training_directory / "reads.json"
    counts_path.write_text("[")
    assert main(command) == 1
    assert "reads.json is corrupt" in capsys.readouterr().err
    counts_path.write_text(json.dumps({shard.name: 100}))
    assert main(command) == 0
    assert json.loads(counts_path.read_text()) == {shard.name: 102}
    assert (training_directory / "previous.onnx").exists()


@pytest.mark.slow
def test_start_positions_are_read_from_pgn(tmp_path):
    pgn_path = tmp_path / "mine.pgn"
    pgn_path.write_text('1. e5 *\n[FEN "4k3/pp6/8/8/8/8/PP6/4K3 w - - 0 1"]\n\n1. a4 a5 2. b3 *')
    config = LabelingConfig(tmp_path, require_stockfish(), depth=1, pgn_path=pgn_path)
    with closing(LabelWorkerPool(config, worker_count=1)) as workers:
        shards = wait_until(lambda: list_shards(tmp_path))
    assert np.count_nonzero(read_shards(shards).codes, axis=1).max() == 6
    with pytest.raises(OneplyError, match="Skipped 1 invalid game"):
        workers.check_skipped_games()


@pytest.mark.slow
def test_failure_of_a_label_worker_is_reported(torch, capsys):
    require_stockfish()
    assert main(["train", "--label-only", "--cores", "1", "--pgn", "missing.pgn"]) == 1
    assert "missing.pgn" in capsys.readouterr().err
