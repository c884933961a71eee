"""Stockfish's agreement and the drills' teachability: python -m benchmarks.drill_validation

The student is the network's action head, without the child positions, plus a linear adapter on its
last hidden layer or on the named move features. It is trained on a group's study positions, or on
as many drawn at random from the other groups, and scored on the group's test positions.
"""

import random
from collections import Counter
from contextlib import closing
from itertools import chain

import chess
import chess.engine
import chess.pgn
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from benchmarks.master_games import HELD_OUT, PLAYERS, format_mean, read_master_games
from common.uci_process import find_stockfish
from engine.settings import EngineSettings
from lab.coach.concepts import CONCEPTS, label_concepts
from lab.coach.drills import MIN_MARGIN, DrillGrouper, select_study_drills
from lab.coach.evaluation import GameEvaluator
from lab.coach.selection import PlayerGame
from lab.coach.verification import MIN_MISTAKE_LOSS, NetworkVerifier, StockfishVerifier
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader

AGREEMENT_SAMPLE_SIZE = 20  # Per player.
ADAPTER_PENALTY = 100.0
CONTROL_COUNT = 20
WEAK_GAME_COUNT, WEAK_ELO = 20, 1350


def encode_drill(reader, drill, adapter):
    """The head's logits, the adapter's inputs scaled per position, and the solution's index."""
    logits, hidden = reader.compute_move_activations(drill.turn.board, drill.turn.moves)
    inputs = (hidden if adapter == "hidden layer" else drill.turn.features).astype(float)
    inputs -= inputs.mean(axis=0)
    return logits, inputs / max(inputs.std(), 1e-6), drill.turn.moves.index(drill.solution)


def train_adapter(examples):
    def compute_loss(weights):
        loss, gradient = ADAPTER_PENALTY * weights @ weights / 2, ADAPTER_PENALTY * weights
        for logits, inputs, index in examples:
            log_probabilities = log_softmax(logits + inputs @ weights)
            loss -= log_probabilities[index]
            gradient = gradient + np.exp(log_probabilities) @ inputs - inputs[index]
        return loss, gradient

    return minimize(compute_loss, np.zeros(examples[0][1].shape[1]), jac=True, method="L-BFGS-B").x


def score_adapter(weights, examples):
    """The mean log-probability of the solutions, and the fraction that are ranked first."""
    rows = [(log_softmax(logits + inputs @ weights), index) for logits, inputs, index in examples]
    return np.mean([(row[index], row.argmax() == index) for row, index in rows], axis=0)


def report_teachability(reader, groups, adapter):
    generator, baselines, gains, control_gains = random.Random(0), [], [], []
    studies = [[encode_drill(reader, drill, adapter) for drill in group.study] for group in groups]
    for group, study in zip(groups, studies, strict=True):
        if tests := [encode_drill(reader, drill, adapter) for drill in group.test]:
            weights = train_adapter(study)
            baselines.append(score_adapter(0 * weights, tests))
            gains.append(score_adapter(weights, tests) - baselines[-1])
            pool = [example for other in studies if other is not study for example in other]
            controls = (generator.sample(pool, len(study)) for _ in range(CONTROL_COUNT))
            scores = [score_adapter(train_adapter(control), tests) for control in controls]
            control_gains.append(np.mean(scores, axis=0) - baselines[-1])
    for column, label in enumerate(("log-probability", "fraction solved")):
        own, control = np.array(gains)[:, column], np.array(control_gains)[:, column]
        print(
            f"{adapter}, {label}: untrained {np.mean(baselines, axis=0)[column]:.3f}, "
            f"gain {format_mean(own)}, random {format_mean(control)}, "
            f"difference {format_mean(own - control)}, "
            f"larger in {(own > control).sum()} of {len(own)} groups"
        )


def report_names(groups):
    """How often the rule of a concept in a group's name holds for a solution in that group."""
    labels = {id(g): [label_concepts(*d.example) for d in g.study + g.test] for g in groups}
    base_rates = np.mean(list(chain.from_iterable(labels.values())), axis=0)
    pairs = [
        (row[index], base_rates[index])
        for group in groups
        for index, concept in enumerate(CONCEPTS)
        if concept in group.name and not group.name.startswith("mixed")
        for row in labels[id(group)]
    ]
    mixed_count = sum(group.name.startswith("mixed") for group in groups)
    print(f"{len(groups)} groups, {mixed_count} mixed. The named rule holds for", end=" ")
    print("{:.0%} of solutions, against {:.0%} by chance".format(*np.mean(pairs, axis=0)))


def count_agreement(turns, network, stockfish, sample_size=AGREEMENT_SAMPLE_SIZE):
    """For the first positions that the network would select alone."""
    counts, drills = Counter(), select_study_drills(network.find_mistakes(turns), network)
    for turn, solution, _ in drills[:sample_size]:
        result = stockfish.verify_move(turn)
        is_error, is_same = result.loss >= MIN_MISTAKE_LOSS, result.best_move == solution
        counts.update(selected=1, error=int(is_error), same_move=int(is_same))
        counts.update(confirmed=int(is_error and is_same and result.margin >= MIN_MARGIN))
    return counts


def generate_weak_games():
    """Stockfish's self-play at WEAK_ELO, which is random, as a substitute for a club player."""
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as stockfish:
        stockfish.configure({"UCI_LimitStrength": True, "UCI_Elo": WEAK_ELO})
        for index in range(WEAK_GAME_COUNT):
            board = chess.Board()
            while board.ply() < 80 and not board.is_game_over():
                board.push(stockfish.play(board, chess.engine.Limit(nodes=1000)).move)
            yield PlayerGame(chess.pgn.Game.from_board(board), chess.COLORS[index % 2])


def report_weak_agreement(evaluator, verifier):
    turns = list(chain.from_iterable(map(evaluator.evaluate_game, generate_weak_games())))
    counts = count_agreement(turns, NetworkVerifier(evaluator), verifier, sample_size=None)
    print(f"Stockfish at UCI_Elo {WEAK_ELO}: {dict(counts)}")


def main():
    evaluator, reader = GameEvaluator(EngineSettings()), ActivationReader(BUNDLED_WEIGHTS)
    groups, counts = [], Counter()
    with closing(StockfishVerifier(find_stockfish())) as verifier:
        grouper = DrillGrouper(reader, verifier)
        for player in PLAYERS:
            games = map(evaluator.evaluate_game, read_master_games(player, HELD_OUT))
            turns = list(chain.from_iterable(games))
            mistakes = verifier.find_mistakes(turns)
            study = select_study_drills(mistakes, verifier)
            groups += grouper.build_groups(study, turns)
            counts.update(count_agreement(turns, NetworkVerifier(evaluator), verifier))
            counts.update(network_errors=sum(c.loss >= MIN_MISTAKE_LOSS for c in turns))
            counts.update(confirmed_errors=len(mistakes))
            print(f"{player}: {len(study)} study positions; so far {dict(counts)}", flush=True)
        report_weak_agreement(evaluator, verifier)
    report_names(groups)
    for adapter in ("hidden layer", "move features"):
        report_teachability(reader, groups, adapter)


if __name__ == "__main__":
    main()
