"""Selecting training positions from a player's errors, and grouping them by representation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import chess
import numpy as np
from numpy.typing import NDArray

from engine.profile.features import FEATURES
from lab.coach.concepts import CONCEPTS
from lab.coach.evaluation import Choice
from lab.coach.judges import MIN_ERROR_LOSS, Judge, PlayerError
from lab.coach.probes import Example, FloatArray, Probes, embed_examples
from models.bundled.activations import ActivationReader
from models.bundled.encoding import pack_position
from models.network import sigmoid

MIN_MARGIN = 0.05  # The win probability by which a solution exceeds every other move.
MAX_JUDGED_ERROR_COUNT = 200
# These three allow 60 positions, and a Lichess study holds 64 chapters.
MAX_STUDY_COUNT = 36
MAX_GROUP_COUNT = 6
TESTS_PER_GROUP = 4
MIN_GROUP_SIZE = 2
MEAN_GROUP_SIZE = 4
MIN_TEST_CANDIDATE_MARGIN = 0.08
MAX_TEST_CANDIDATE_COUNT = 1000
MAX_JUDGED_TESTS_PER_GROUP = 20
MIN_NAME_PROBABILITY = 0.4
PRIOR_LOGIT = -2.0  # The probes assume that half of all moves have a concept; about a tenth do.
CONCEPT_WEIGHT = 2.0  # Of the probes' outputs, relative to activations of unit norm.
_RECAPTURE_INDEX = list(FEATURES).index("recapture")


class Drill(NamedTuple):
    choice: Choice
    solution: chess.Move
    loss: float  # Of the played move; 0 if it is the solution.

    @property
    def example(self) -> Example:
        return Example(self.choice.board, self.solution)


@dataclass(frozen=True)
class DrillGroup:
    name: str
    study: list[Drill]
    test: list[Drill]


def select_study_drills(errors: Iterable[PlayerError], judge: Judge) -> list[Drill]:
    """The largest errors in positions where `judge` finds one clearly best move."""
    largest = sorted(errors, key=lambda error: -error.loss)[:MAX_JUDGED_ERROR_COUNT]
    drills: list[Drill] = []
    for choice, _ in largest:
        solution, margin, loss = judge.judge_choice(choice)
        drill = Drill(choice, solution, loss)
        if margin >= MIN_MARGIN and loss >= MIN_ERROR_LOSS and not _repeats_any(drill, drills):
            drills.append(drill)
        if len(drills) == MAX_STUDY_COUNT:
            break
    return drills


class DrillGrouper:
    def __init__(self, reader: ActivationReader, probes: Probes, judge: Judge) -> None:
        self._reader, self._probes, self._judge = reader, probes, judge

    def build_groups(self, study: Sequence[Drill], choices: Iterable[Choice]) -> list[DrillGroup]:
        """Cluster `study`, and add the nearest other `choices` as tests. Costliest group first."""
        points, probabilities = self._embed_drills(study)
        labels = _cluster_points(points)
        clusters = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        clusters.sort(key=lambda indices: -sum(study[index].loss for index in indices))
        candidates = list(islice(_find_test_candidates(choices), MAX_TEST_CANDIDATE_COUNT))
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
        for candidate in islice(unused, MAX_JUDGED_TESTS_PER_GROUP):
            solution, margin, loss = self._judge.judge_choice(candidate.choice)
            if solution == candidate.solution and margin >= MIN_MARGIN:
                tests.append(candidate._replace(loss=loss))
            if len(tests) == TESTS_PER_GROUP:
                break
        return tests


def _find_test_candidates(choices: Iterable[Choice]) -> Iterator[Drill]:
    """Turns with one clearly best move by the network, other than recaptures and check evasions."""
    for choice in choices:
        second_index, best_index = choice.values.argsort()[-2:]
        margin = choice.values[best_index] - choice.values[second_index]
        is_obvious = choice.features[best_index, _RECAPTURE_INDEX] or choice.board.is_check()
        if margin >= MIN_TEST_CANDIDATE_MARGIN and not is_obvious:
            yield Drill(choice, choice.moves[best_index], choice.loss)


def _repeats_any(drill: Drill, others: Iterable[Drill]) -> bool:
    """Whether one of `others` has the same position, or the same solution in the same game."""
    position = pack_position(drill.choice.board)[:-1]  # Without the half-move clock.
    return any(
        pack_position(choice.board)[:-1] == position
        or (solution == drill.solution and choice.node.game() is drill.choice.node.game())
        for choice, solution, _ in others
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
