"""`oneply drills`: a PGN file of training positions from a player's errors."""

from itertools import chain
from pathlib import Path

from common.errors import OneplyError
from common.text_files import write_text_file
from engine.settings import EngineSettings
from lab.coach.drill_pgn import build_drill_games
from lab.coach.drills import DrillGrouper, select_study_drills
from lab.coach.probes import load_probes
from lab.coach.selection import select_player_games
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader
from oneply.handlers.coach.games import check_output_path, find_errors, open_evaluators
from oneply.output import print_json, print_lines, print_table, print_warning


def run_drills(
    games_path: Path,
    typed_name: str,
    settings: EngineSettings,
    *,
    max_game_count: int,
    output_path: Path,
    as_json: bool,
) -> None:
    check_output_path(output_path, games_path)
    player, games = select_player_games(games_path, typed_name, max_game_count)
    with open_evaluators(settings) as (evaluator, judge):
        choices, errors = find_errors(evaluator, judge, games)
        print_warning(f"Selecting positions from {len(errors)} error(s).")
        if not (study := select_study_drills(errors, judge)):
            raise OneplyError(
                f"Too few games: the {len(games)} of {player} have no error with one clearly best "
                f"move, so {output_path} was not written."
            )
        reader = ActivationReader(BUNDLED_WEIGHTS)
        grouper = DrillGrouper(reader, load_probes(reader), judge)
        groups = grouper.build_groups(study, chain.from_iterable(choices))
    with write_text_file(output_path) as file:
        file.writelines(f"{game}\n\n" for game in build_drill_games(groups))
    rows = [{"name": g.name, "study": len(g.study), "test": len(g.test)} for g in groups]
    if as_json:
        names = {"judge": judge.name, "model": evaluator.model_name}
        print_json({"player": player, "games": len(games), **names, "groups": rows})
        return
    status = "confirmed by Stockfish" if judge.name == "stockfish" else "unconfirmed"
    print_lines(f"{player}: {len(study)} errors from {len(games)} games, {status}")
    print_lines(f"Network: {evaluator.model_name}", "")
    print_table(["Concept", "Study", "Test"], (list(row.values()) for row in rows))
    print_lines(
        "", f"Wrote {output_path}. Import it as a Lichess study, or run `oneply play --drills`."
    )
