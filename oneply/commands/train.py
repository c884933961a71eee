"""`oneply train`"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from common.errors import OneplyError, require_extra
from models.training import LABEL_DEPTH
from oneply.flags import (
    DIRECTORY_PARAMETER,
    FILE_PARAMETER,
    NON_NEGATIVE_INTEGER,
    POSITIVE_INTEGER,
    StockfishFlag,
)

DEFAULT_DIRECTORY = Path("training")


def train_network(
    *,
    family: Literal["bundled", "move-text"] = "bundled",
    minutes: Annotated[float, Parameter(validator=Number(gt=0, lt=1e18), metavar="N")] = 60,
    steps: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="none")] = None,
    output_directory: Annotated[
        Path, DIRECTORY_PARAMETER, Parameter(name="--folder")
    ] = DEFAULT_DIRECTORY,
    new: Annotated[
        tuple[int, int] | None,
        Parameter(validator=Number(gte=1), metavar="WIDTH LAYERS", show_default="continue"),
    ] = None,
    pgn: Annotated[Path | None, FILE_PARAMETER, Parameter(show_default="self-play")] = None,
    cores: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="all")] = None,
    label_worker_count: Annotated[
        int | None, NON_NEGATIVE_INTEGER, Parameter(name="--labellers", show_default="half")
    ] = None,
    label_only: bool = False,
    depth: Annotated[int, POSITIVE_INTEGER] = LABEL_DEPTH,
    stockfish: StockfishFlag = "",
) -> None:
    """Train the bundled network on Stockfish's labels, or a move-text model on games.

    Args:
        family: The network to train; move-text needs --pgn, and does not label.
        minutes: The duration of the run.
        steps: The duration in optimizer steps, instead of --minutes.
        output_directory: The directory for the shards, the checkpoint and the network.
        new: Start from random weights, with this shape, in a directory without a network.
        pgn: Take the positions from these games.
        cores: The number of cores to use.
        label_worker_count: The number of those cores that label positions.
        label_only: Label on every core, and do not train.
        depth: Stockfish's search depth for the best moves.
        stockfish: The Stockfish executable.
    """
    from models.training import TrainingOptions

    has_label_flags = label_only or label_worker_count or stockfish or depth != LABEL_DEPTH
    if family == "move-text" and has_label_flags:
        raise OneplyError(
            "--family move-text does not label. Omit --label-only, --labellers, --depth and "
            "--stockfish."
        )
    if label_only and steps:
        raise OneplyError("--label-only does not train, so it takes --minutes, not --steps.")
    options = TrainingOptions(
        minutes=minutes,
        step_count=steps,
        output_directory=output_directory,
        new_shape=new,
        pgn_path=pgn,
        core_count=cores,
        label_worker_count=label_worker_count,
        label_only=label_only,
        depth=depth,
        stockfish_path=stockfish,
    )
    with require_extra("train"):
        if family == "move-text":
            from models.training.move_text import run_training
        else:
            from models.training.pipeline import run_training

        run_training(options)
