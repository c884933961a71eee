"""The engine's settings. `uci` and `--help` import this module, so it loads no network code."""

from dataclasses import dataclass
from typing import Literal

from common.settings import declare_setting, extract_settings
from models.options import NetworkOptions

FinisherName = Literal["builtin", "stockfish", "off"]

AUTO_CANDIDATES = -1
MIN_UCI_ELO = 800
MAX_UCI_ELO = 2100  # T1's full strength.


@dataclass(frozen=True, kw_only=True)
class EngineSettings(NetworkOptions):
    candidates: int = declare_setting(
        AUTO_CANDIDATES,
        "Candidates",
        "Moves scored in play; 0 is all, and -1 is a few for bundled and mixed mode on a CPU.",
        bounds=(AUTO_CANDIDATES, 256),
    )
    safeguards: bool = declare_setting(
        True, "Safeguards", "Apply the draw rules, the finisher and tablebases."
    )
    finisher: FinisherName = declare_setting(
        "builtin", "Finisher", "What converts decided positions."
    )
    stockfish_path: str = declare_setting(
        "", "StockfishPath", "Stockfish for the finisher; empty searches the PATH."
    )
    syzygy_path: str = declare_setting(
        "", "SyzygyPath", "Directories of Syzygy tables; empty uses `oneply pull syzygy`'s."
    )
    book: str = declare_setting("", "Book", "A Polyglot opening book.")
    variety: int = declare_setting(
        0,
        "Variety",
        "Thousandths of win probability that an opening move may lose.",
        bounds=(0, 100),
    )
    profile: str = declare_setting(
        "", "Profile", "Play with the biases in this file from `oneply profile --output`."
    )
    limit_strength: bool = declare_setting(True, "UCI_LimitStrength", "Apply the limit in UCI_Elo.")
    uci_elo: int = declare_setting(
        MAX_UCI_ELO,
        "UCI_Elo",
        "The strength on Stockfish's UCI_Elo scale; above the network's own, full strength.",
        bounds=(MIN_UCI_ELO, MAX_UCI_ELO),
        clamp=True,  # GUIs send their own levels, and a refused one would mean full strength.
    )
    chess960: bool = declare_setting(False, "UCI_Chess960", "Play Chess960.")

    @property
    def elo_limit(self) -> int | None:
        """`uci_elo`, or None at full strength."""
        return self.uci_elo if self.limit_strength and self.uci_elo < MAX_UCI_ELO else None

    @property
    def network_options(self) -> NetworkOptions:
        return extract_settings(self, NetworkOptions)
