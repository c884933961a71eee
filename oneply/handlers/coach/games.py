"""The steps that both commands take before their own work."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from tqdm import tqdm

from common.atomic_write import is_same_file
from common.errors import OneplyError
from engine.settings import EngineSettings
from lab.coach.evaluation import Choice, GameEvaluator
from lab.coach.judges import Judge, PlayerError, create_judge
from lab.coach.selection import PlayerGame


def check_output_path(output_path: Path | None, *input_paths: Path | None) -> None:
    for path in input_paths:
        if is_same_file(output_path, path):
            raise OneplyError(f"--output would overwrite the games in {path}.")


@contextmanager
def open_evaluators(settings: EngineSettings) -> Iterator[tuple[GameEvaluator, Judge]]:
    with (
        closing(GameEvaluator(settings)) as evaluator,
        closing(create_judge(settings.stockfish_path, evaluator)) as judge,
    ):
        yield evaluator, judge


def evaluate_games(
    evaluator: GameEvaluator, games: Sequence[PlayerGame], label: str
) -> Iterator[list[Choice]]:
    return map(evaluator.evaluate_game, tqdm(games, label, unit="game", delay=1, mininterval=1))


def find_errors(
    evaluator: GameEvaluator, judge: Judge, games: Sequence[PlayerGame]
) -> tuple[list[list[Choice]], list[PlayerError]]:
    """Return each game's choices, and the errors. `judge` works one game behind `evaluator`."""
    choices_by_game, errors = [], []
    with ThreadPoolExecutor(1) as executor:
        pending = executor.submit(judge.find_errors, [])
        for choices in evaluate_games(evaluator, games, "Evaluating"):
            choices_by_game.append(choices)
            errors += pending.result()
            pending = executor.submit(judge.find_errors, choices)
        return choices_by_game, errors + pending.result()
