"""The settings that select a network and its runtime. `uci` and `--help` import this module."""

import os
from dataclasses import dataclass
from typing import Literal

from common.settings import declare_setting

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "fp16", "int8"]
LeelaMode = Literal["value", "policy"]

BUNDLED_MODEL_NAME = "bundled"


def count_available_cores() -> int:
    return os.process_cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    model: str = declare_setting(
        BUNDLED_MODEL_NAME, "Model", "The network: bundled, a name from `oneply pull`, or a path."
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
        "value", "LeelaMode", "The head of a Leela network that ranks the moves."
    )
