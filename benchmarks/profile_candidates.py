"""Whether scoring only the candidates biases a profile: python -m benchmarks.profile_candidates"""

import numpy as np

from benchmarks.master_games import PLAYERS, read_master_games
from engine.profile.features import FEATURES
from engine.settings import EngineSettings
from lab.coach.evaluation import GameEvaluator
from lab.coach.fitting import ChoiceData, fit_choice_model

GAMES_PER_PLAYER = 8

games = [game for p in PLAYERS for game in read_master_games(p, slice(0, GAMES_PER_PLAYER))]
fits = []
for settings in (EngineSettings(), EngineSettings(candidates=0)):
    turns = list(map(GameEvaluator(settings).evaluate_game, games))
    fits.append(fit_choice_model(ChoiceData(turns)))
    losses = [turn.loss for game in turns for turn in game]
    print(f"candidates={settings.candidates}: {len(losses)} moves lose {np.mean(losses):.2%} each")
default, full = fits
deviations = full.resampled_weights.std(axis=0)
for row in zip(["value", *FEATURES], default.weights, full.weights, deviations, strict=True):
    print("{:16} default {:+.2f}, all moves {:+.2f}, standard error {:.2f}".format(*row))
