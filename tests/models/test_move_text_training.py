import numpy as np
import pytest

from models.loader import load_network
from models.move_text.text import convert_to_san, join_moves
from models.options import NetworkOptions
from oneply.cli import main
from tests.support import generate_random_positions, make_board

pytestmark = pytest.mark.slow

GAME = "e4 c5 Nf3 d6 Bb5+ Bd7 O-O"
TRAIN = ["train", "--family", "move-text", "--cores", "1", "--pgn", "games.pgn"]


@pytest.fixture(autouse=True)
def _seed_torch(torch):
    torch.manual_seed(0)


def test_tokenizer_preserves_the_text_of_random_games():
    from models.training.move_text import create_tokenizer

    tokenizer = create_tokenizer().compile()
    for board in generate_random_positions(seed=0, count=200):
        text = join_moves(convert_to_san(board.root(), board.move_stack))
        assert tokenizer.decode(tokenizer.encode(text).ids) == text


def test_interrupted_run_resumes_and_its_export_plays(torch, tmp_path, monkeypatch, capsys):
    from models.training.move_text import Gpt, GptConfig
    from models.training.onnx_io import load_model
    from models.training.optimization import TrainingStep

    (tmp_path / "games.pgn").write_text(f'{GAME} *\n\n[FEN "k7/8/8/8/8/8/8/KR6 w"]\n\n1. Rb2 *')
    progress_values, train_batch = [], TrainingStep.train_batch

    def interrupt_once(step, parts, progress):
        progress_values.append(progress)
        if len(progress_values) == 101:
            raise KeyboardInterrupt
        return train_batch(step, parts, progress)

    monkeypatch.setattr(TrainingStep, "train_batch", interrupt_once)
    assert main([*TRAIN, "--steps", "200", "--new", "32", "1"]) == 130
    assert main([*TRAIN, "--steps", "200"]) == 1
    assert progress_values[99:] == [99 / 200, 0.5, *(step / 200 for step in range(100, 200))]
    assert "game 2: move text needs the standard start position" in capsys.readouterr().err
    names = {path.name for path in (tmp_path / "training").iterdir()}
    assert names == {"model.onnx", "tokenizer.json", "config.json"}

    network, words = load_network(NetworkOptions(model="training")), GAME.split()
    for index, word in enumerate(words):
        board = make_board(join_moves(words[:index]))
        moves = list(board.legal_moves)
        assert board.san(moves[np.argmax(network.evaluate(board, moves))]) == word

    ids = torch.randint(100, (2, 300))
    logits = load_model(tmp_path / "training/model.onnx", Gpt, GptConfig, prefix="")(ids)
    (outputs,) = network.session.run([{"input_ids": ids.numpy()}])
    assert np.allclose(outputs["logits"], logits.detach(), atol=1e-3)
    assert main([*TRAIN, "--new", "32", "1"]) == 1
    assert "--new would replace" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (TRAIN[:3], "needs --pgn"),
        (TRAIN, "holds no games from the standard start position"),
        ([*TRAIN, "--new", "12", "1"], "multiple of 8"),
        ([*TRAIN, "--depth", "3"], "--depth"),
    ],
)
def test_invalid_arguments_are_reported(tmp_path, capsys, arguments, message):
    (tmp_path / "games.pgn").write_text('[Event "No moves"]\n\n*')
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
