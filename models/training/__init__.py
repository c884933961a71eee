"""Training the bundled and move-text families. Nothing else imports torch.

This module holds the flags of `oneply train`, so that `--help` imports neither numpy nor torch.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

LABEL_DEPTH = 7


class Duration(NamedTuple):
    amount: float
    unit: Literal["seconds", "steps"] = "seconds"


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    minutes: float
    step_count: int | None = None  # Replaces `minutes`.
    output_directory: Path
    new_shape: tuple[int, int] | None  # Width and layer count. None: continue existing weights.
    pgn_path: Path | None
    core_count: int | None
    label_worker_count: int | None
    label_only: bool
    depth: int
    stockfish_path: str

    @property
    def duration(self) -> Duration:
        return (
            Duration(self.step_count, "steps") if self.step_count else Duration(60 * self.minutes)
        )
