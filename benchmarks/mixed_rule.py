"""The regret of mixed mode by its parameters: python -m benchmarks.mixed_rule MODEL LABELS ...

LABELS are the files that `benchmarks.leela_labels` made with MODEL.
"""

import fileinput
import itertools
import json
import sys

import numpy as np

from common.score_conversion import LOGITS_PER_CENTIPAWN
from models.factory import load_calibration
from models.leela import WDL
from models.leela.calibration import compute_win_probabilities
from models.network import sigmoid
from models.registry.catalog import find_network_path

POLICY_WEIGHTS, MAX_COUNTS, MAX_GAPS = (0, 0.02, 0.04, 0.06, 100), (4, 8, 14), (2, 3.5)


def measure_record(record, policy_weight, max_count, max_gap):
    """Return the regret and the number of rows."""
    indices = np.array(record["indices"])
    policy = np.array(record["policy"])[indices]
    raw_values = 1 - compute_win_probabilities({WDL: np.array(record["child_wdl"])})
    is_candidate = (indices < max_count) & (policy >= -max_gap)
    scores = np.where(is_candidate, calibration.apply(raw_values) + policy_weight * policy, -np.inf)
    labels = sigmoid(LOGITS_PER_CENTIPAWN * np.array(record["centipawns"]))
    return labels.max() - labels[scores.argmax()], 1 + is_candidate.sum()


calibration = load_calibration(find_network_path(sys.argv[1]))
with fileinput.input(sys.argv[2:]) as lines:
    records = list(map(json.loads, lines))
for parameters in itertools.product(POLICY_WEIGHTS, MAX_COUNTS, MAX_GAPS):
    print("weight {}, count {}, gap {}:".format(*parameters), end="")
    for position_type in ("game", "tactic"):
        results = [measure_record(r, *parameters) for r in records if r["type"] == position_type]
        print(" {} {:.4f} in {:.1f} rows;".format(position_type, *np.mean(results, 0)), end="")
    print()
