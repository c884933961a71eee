"""Training positions from a player's mistakes: selected, grouped by representation, and as PGN."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import chess
import chess.pgn
import numpy as np
from numpy.typing import NDArray

from common.errors import OneplyError
from common.pgn import create_game, sanitize_pgn_text
from common.text_files import write_text_file
from engine.profile.features import FEATURES
from engine.settings import EngineSettings
from lab.coach.concepts import CONCEPTS
from lab.coach.evaluation import EvaluatedTurn
from lab.coach.probes import FloatArray, ProbeExample, embed_examples, load_probes
from lab.coach.selection import PlayerGame
from lab.coach.verification import MIN_MISTAKE_LOSS, ConfirmedMistake, MoveVerifier, open_evaluators
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader
from models.bundled.encoding import pack_position
from models.network import sigmoid

logger = logging.getLogger(__name__)

MIN_MARGIN = 0.05  # The win probability by which a solution exceeds every other move.
MAX_VERIFIED_MISTAKE_COUNT = 200
# These three allow 60 positions, and a Lichess study holds 64 chapters.
MAX_STUDY_COUNT = 36
MAX_GROUP_COUNT = 6
TESTS_PER_GROUP = 4
MIN_GROUP_SIZE = 2
MEAN_GROUP_SIZE = 4
MIN_TEST_CANDIDATE_MARGIN = 0.08
MAX_TEST_CANDIDATE_COUNT = 1000
MAX_VERIFIED_TESTS_PER_GROUP = 20
MIN_NAME_PROBABILITY = 0.4
PRIOR_LOGIT = -2.0  # The probes assume that half of all moves have a concept; about a tenth do.
CONCEPT_WEIGHT = 2.0  # Of the probes' outputs, relative to activations of unit norm.
MAX_SOURCE_LENGTH = 200
_RECAPTURE_INDEX = list(FEATURES).index("recapture")


class Drill(NamedTuple):
    turn: EvaluatedTurn
    solution: chess.Move
    loss: float  # Of the played move; 0 if it is the solution.

    @property
    def example(self) -> ProbeExample:
        return ProbeExample(self.turn.board, self.solution)


@dataclass(frozen=True)
class DrillGroup:
    name: str
    study: list[Drill]
    test: list[Drill]


@dataclass(frozen=True)
class GroupSummary:
    name: str
    study: int
    test: int


@dataclass(frozen=True, kw_only=True)
class DrillsReport:
    """The field names are the keys of `oneply drills --json`."""

    player: str
    games: int
    judge: str
    model: str
    groups: list[GroupSummary]


def write_drills(
    path: Path, player: str, games: Sequence[PlayerGame], settings: EngineSettings
) -> tuple[DrillsReport, int]:
    """Write the drills from `games` to `path`. Return a report, and how many mistakes they use."""
    with open_evaluators(settings) as (evaluator, verifier):
        turns, mistakes = verifier.verify_games(evaluator.evaluate_games(games, "Evaluating"))
        logger.warning(f"Selecting positions from {len(mistakes)} error(s).")
        if not (study := select_study_drills(mistakes, verifier)):
            raise OneplyError(
                f"Too few games: the {len(games)} of {player} have no error with one clearly best "
                f"move, so {path} was not written."
            )
        grouper = DrillGrouper(ActivationReader(BUNDLED_WEIGHTS), verifier)
        groups = grouper.build_groups(study, chain.from_iterable(turns))
    with write_text_file(path) as file:
        file.writelines(f"{game}\n\n" for game in _build_chapters(groups))
    report = DrillsReport(
        player=player,
        games=len(games),
        judge=verifier.name,
        model=evaluator.model_name,
        groups=[GroupSummary(group.name, len(group.study), len(group.test)) for group in groups],
    )
    return report, len(study)


def select_study_drills(
    mistakes: Iterable[ConfirmedMistake], verifier: MoveVerifier
) -> list[Drill]:
    """The largest mistakes in positions where `verifier` finds one clearly best move."""
    largest = sorted(mistakes, key=lambda mistake: -mistake.loss)[:MAX_VERIFIED_MISTAKE_COUNT]
    drills: list[Drill] = []
    for turn, _ in largest:
        solution, margin, loss = verifier.verify_move(turn)
        drill = Drill(turn, solution, loss)
        if margin >= MIN_MARGIN and loss >= MIN_MISTAKE_LOSS and not _repeats_any(drill, drills):
            drills.append(drill)
        if len(drills) == MAX_STUDY_COUNT:
            break
    return drills


class DrillGrouper:
    def __init__(self, reader: ActivationReader, verifier: MoveVerifier) -> None:
        self._reader, self._probes, self._verifier = reader, load_probes(reader), verifier

    def build_groups(
        self, study: Sequence[Drill], turns: Iterable[EvaluatedTurn]
    ) -> list[DrillGroup]:
        """Cluster `study`, and add the nearest other `turns` as tests. Costliest group first."""
        points, probabilities = self._embed_drills(study)
        labels = _cluster_points(points)
        clusters = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        clusters.sort(key=lambda indices: -sum(study[index].loss for index in indices))
        candidates = list(islice(_find_test_candidates(turns), MAX_TEST_CANDIDATE_COUNT))
        candidate_points = self._embed_drills(candidates)[0] if candidates else points[:0]
        groups: list[DrillGroup] = []
        used = list(study)
        for indices in clusters:
            distances = np.linalg.norm(candidate_points - points[indices].mean(axis=0), axis=1)
            test = self._select_tests((candidates[i] for i in distances.argsort()), used)
            name = _name_group(probabilities[indices].mean(axis=0), [g.name for g in groups])
            members = [study[index] for index in indices]
            if not test and len(members) > 1:  # Few games may have no other suitable position.
                test = [members.pop()]
            groups.append(DrillGroup(name, members, test))
            used += test
        return groups

    def _embed_drills(self, drills: Sequence[Drill]) -> tuple[FloatArray, FloatArray]:
        """Return the points to cluster, and the probability of each concept."""
        activations = embed_examples(self._reader, [drill.example for drill in drills])
        probabilities = sigmoid(self._probes.compute_logits(activations) + PRIOR_LOGIT)
        standardized = self._probes.standardize(activations)
        directions = standardized / np.linalg.norm(standardized, axis=1, keepdims=True)
        return np.hstack([directions, CONCEPT_WEIGHT * probabilities]), probabilities

    def _select_tests(self, candidates: Iterable[Drill], used: Sequence[Drill]) -> list[Drill]:
        tests: list[Drill] = []
        unused = (drill for drill in candidates if not _repeats_any(drill, [*used, *tests]))
        for candidate in islice(unused, MAX_VERIFIED_TESTS_PER_GROUP):
            solution, margin, loss = self._verifier.verify_move(candidate.turn)
            if solution == candidate.solution and margin >= MIN_MARGIN:
                tests.append(candidate._replace(loss=loss))
            if len(tests) == TESTS_PER_GROUP:
                break
        return tests


def _find_test_candidates(turns: Iterable[EvaluatedTurn]) -> Iterator[Drill]:
    """Turns with one clearly best move by the network, other than recaptures and check evasions."""
    for turn in turns:
        second_index, best_index = turn.values.argsort()[-2:]
        margin = turn.values[best_index] - turn.values[second_index]
        is_obvious = turn.features[best_index, _RECAPTURE_INDEX] or turn.board.is_check()
        if margin >= MIN_TEST_CANDIDATE_MARGIN and not is_obvious:
            yield Drill(turn, turn.moves[best_index], turn.loss)


def _repeats_any(drill: Drill, others: Iterable[Drill]) -> bool:
    """Whether one of `others` has the same position, or the same solution in the same game."""
    position = pack_position(drill.turn.board)[:-1]  # Without the half-move clock.
    return any(
        pack_position(turn.board)[:-1] == position
        or (solution == drill.solution and turn.node.game() is drill.turn.node.game())
        for turn, solution, _ in others
    )


def _cluster_points(points: FloatArray) -> NDArray[np.int64]:
    """The labels of the most clusters that all have MIN_GROUP_SIZE points."""
    from sklearn.cluster import KMeans

    for count in range(min(len(points) // MEAN_GROUP_SIZE, MAX_GROUP_COUNT), 1, -1):
        labels: NDArray[np.int64] = KMeans(count, n_init=10, random_state=0).fit_predict(points)
        if np.bincount(labels).min() >= MIN_GROUP_SIZE:
            return labels
    return np.zeros(len(points), np.int64)


def _name_group(probabilities: FloatArray, used_names: Sequence[str]) -> str:
    """The most probable concept, and the second if it is probable too. A repeat gets a number."""
    first, second = (CONCEPTS[index] for index in np.argsort(-probabilities)[:2])
    probable_count = int((probabilities >= MIN_NAME_PROBABILITY).sum())
    name = (f"mixed (nearest: {first})", first, f"{first} and {second}")[min(probable_count, 2)]
    numbered = (name, *(f"{name} {number}" for number in range(2, MAX_GROUP_COUNT + 1)))
    return next(candidate for candidate in numbered if candidate not in used_names)


def _build_chapters(groups: Sequence[DrillGroup]) -> Iterator[chess.pgn.Game]:
    """One game per position, which Lichess imports as one chapter of a study."""
    for group in groups:
        for role, drills in (("study", group.study), ("test", group.test)):
            for number, drill in enumerate(drills, 1):
                title = f"{group.name.capitalize()}: {role} {number}"
                yield _build_game(
                    drill, Event=title, ChapterName=title, Concept=group.name, Drill=role
                )


def _build_game(drill: Drill, **tags: str) -> chess.pgn.Game:
    board, played_move = drill.turn.board, drill.turn.node.move
    side = chess.COLOR_NAMES[board.turn]
    game = create_game(board, {"SetUp": "1", "FEN": board.fen(), "Orientation": side, **tags})
    source = sanitize_pgn_text(drill.turn.describe_game()[:MAX_SOURCE_LENGTH])
    game.comments = [f"{side.capitalize()} to move. From {source}."]
    game.add_main_variation(drill.solution).nags.add(chess.pgn.NAG_GOOD_MOVE)
    if played_move != drill.solution:
        comment = f"Played in the game: it loses {drill.loss:.0%} of win probability."
        game.add_variation(played_move, comment=comment, nags=[chess.pgn.NAG_MISTAKE])
    return game
