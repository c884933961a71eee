"""The settings that select a network and its runtime. `uci` and `--help` import this module."""

import os
from dataclasses import dataclass
from typing import Literal

from common.settings import declare_setting

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "fp16", "int8"]
LeelaMode = Literal["auto", "mixed", "value", "policy"]

AUTO_MODEL_NAME, BUNDLED_MODEL_NAME = "auto", "bundled"


def count_available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # Python 3.12 has no os.process_cpu_count.
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    model: str = declare_setting(
        AUTO_MODEL_NAME,
        "Model",
        "auto (the strongest installed network), bundled, a name from `oneply pull`, or a path.",
    )
    device: Device = declare_setting(
        "auto", "Device", "Where the network runs; auto uses a working GPU."
    )
    precision: Precision = declare_setting(
        "auto", "Precision", "The number format; fp16 needs a GPU, and int8 the CPU."
    )
    threads: int = declare_setting(
        0,
        "Threads",
        "CPU threads; 0 is one for the bundled network and every core for the others.",
        bounds=(0, 1024),
    )
    leela_mode: LeelaMode = declare_setting(
        "auto",
        "LeelaMode",
        "The heads of a Leela network that rank the moves; auto is policy for Maia, else mixed.",
    )

    @property
    def is_model_automatic(self) -> bool:
        return self.model.lower() == AUTO_MODEL_NAME

    @property
    def may_use_gpu(self) -> bool:
        return self.device != "cpu" and self.precision != "int8"
