"""Profiles of the eight masters on held-out games: python -m benchmarks.profile_validation"""

import gc
from collections import Counter

import numpy as np

from benchmarks.master_games import HELD_OUT, PLAYERS, TRAINING, format_mean, read_master_games
from common.elo import compute_wilson_interval
from engine.profile.features import FEATURES
from engine.profile.model import compute_value_terms
from engine.settings import EngineSettings
from lab.coach.evaluation import GameEvaluator
from lab.coach.fitting import ChoiceData, fit_choice_model

BATCH_GAME_COUNT = 20
RANDOM_BATCH_COUNT = 1000
SHARP_PLAYERS, QUIET_PLAYERS = ("Tal", "Shirov"), ("Petrosian", "Andersson")
SHARPNESS = dict.fromkeys(("sacrifice", "check", "pawn_storm", "king_approach"), 1 / 4)
SHARPNESS |= dict.fromkeys(("trade", "queen_trade", "retreat"), -1 / 3)
TERMS = ["value", *FEATURES]


def load_games(evaluator, split):
    return {
        player: [c for g in read_master_games(player, split) if (c := evaluator.evaluate_game(g))]
        for player in PLAYERS
    }


def select_terms(games, terms):
    data = ChoiceData(games)
    data.rows = data.rows[:, [TERMS.index(term) for term in terms]]
    return data


def score_profiles(training, held_out, terms):
    """For each player, the log-likelihood of each held-out game under each player's profile."""
    weights = [fit_choice_model(select_terms(training[p], terms)).weights for p in PLAYERS]
    datasets = (select_terms(held_out[player], terms) for player in PLAYERS)
    return [np.column_stack([d.compute_log_likelihoods(w) for w in weights]) for d in datasets]


def report_attribution(label, scores):
    generator, disjoint, sampled = np.random.default_rng(0), Counter(), []
    for index, table in enumerate(scores):
        for batch in np.array_split(table, round(len(table) / BATCH_GAME_COUNT)):
            disjoint[batch.sum(axis=0).argmax() == index] += 1
        batches = (
            generator.choice(table, BATCH_GAME_COUNT, replace=False)
            for _ in range(RANDOM_BATCH_COUNT)
        )
        sampled.append(np.mean([batch.sum(axis=0).argmax() == index for batch in batches]))
    low, high = compute_wilson_interval(disjoint[True], disjoint.total())
    print(
        f"Attribution, {label}: {disjoint[True]} of {disjoint.total()} disjoint batches "
        f"({low:.0%} to {high:.0%}); {np.mean(sampled):.1%} of random ones; "
        + ", ".join(f"{p} {rate:.0%}" for p, rate in zip(PLAYERS, sampled, strict=True))
    )


def report_likelihoods(held_out, scores, value_scores):
    """In nats per move. Each game is scaled by its player's mean number of moves."""
    gains, margins, own_means = [], [], []
    for index, player in enumerate(PLAYERS):
        scale = np.mean([len(game) for game in held_out[player]])
        own, others = scores[index][:, index] / scale, np.delete(scores[index], index, 1) / scale
        gains.append(own - value_scores[index][:, index] / scale)
        margins.append(own - others.mean(axis=1))
        own_means.append(own.mean())
        print(
            f"{player}: over the value alone {format_mean(gains[-1])}, over the mean other profile "
            f"{format_mean(margins[-1])}, over the best {own.mean() - others.mean(0).max():+.3f}"
        )
    move_counts = [len(c.moves) for games in held_out.values() for game in games for c in game]
    print(
        f"{len(move_counts)} moves: uniform {-np.log(move_counts).mean():.3f}, profile "
        f"{np.mean(own_means):.3f}, over the value alone {format_mean(np.concatenate(gains))}, "
        f"over the mean other profile {format_mean(np.concatenate(margins))}"
    )


def report_top_moves(training, held_out):
    rows = []
    for player in PLAYERS:
        weights = fit_choice_model(ChoiceData(training[player])).weights
        for turn in (turn for game in held_out[player] for turn in game):
            terms = np.column_stack([compute_value_terms(turn.values), turn.features])
            rows.append((turn.played_index, turn.values.argmax(), (terms @ weights).argmax()))
    played, best, likeliest = np.array(rows).T
    print(
        f"The played move is the network's best in {np.mean(played == best):.1%} of positions, and "
        f"the likeliest in {np.mean(played == likeliest):.1%}; "
        f"those two differ in {np.mean(best != likeliest):.1%}"
    )


def report_sharpness(title, games):
    print(title)
    fits = {p: fit_choice_model(ChoiceData(games[p]), seed) for seed, p in enumerate(PLAYERS)}
    for label, coefficients in (("sacrifice", {"sacrifice": 1}), ("sharpness", SHARPNESS)):
        vector = np.array([coefficients.get(term, 0) for term in TERMS])
        samples = {player: fit.resampled_weights @ vector for player, fit in fits.items()}
        samples["sharp minus quiet"] = (
            sum(samples[p] for p in SHARP_PLAYERS) - sum(samples[p] for p in QUIET_PLAYERS)
        ) / 2
        for name, values in samples.items():
            print(f"{label}, {name}: {values.mean():+.2f} +- {1.96 * values.std():.2f}")


def main():
    gc.disable()  # Millions of moves stay alive, and collections would take most of the time.
    evaluator = GameEvaluator(EngineSettings())
    training, held_out = load_games(evaluator, TRAINING), load_games(evaluator, HELD_OUT)
    scores = score_profiles(training, held_out, TERMS)
    report_likelihoods(held_out, scores, score_profiles(training, held_out, ["value"]))
    report_top_moves(training, held_out)
    report_attribution("all features", scores)
    later_terms = [term for term in TERMS if not term.startswith("opens_")]
    report_attribution("without the first move", score_profiles(training, held_out, later_terms))
    report_sharpness("Held-out games", held_out)
    report_sharpness("All games", {p: training[p] + held_out[p] for p in PLAYERS})


if __name__ == "__main__":
    main()
