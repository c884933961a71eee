"""Builds player configurations from flags. A flag that would have no effect is an error."""

from collections.abc import Sequence

import chess.engine

from common.errors import OneplyError
from engine.settings import EngineSettings
from lab.players import PlayerConfig, UciEngineConfig
from oneply.flags import OpponentFlags, SettingFlags, UciEngineFlags

DEFAULT_LEVELS = (1500, 1800, 2100)


def build_player_config(
    engine_flags: SettingFlags,
    uci_flags: UciEngineFlags,
    defaults: EngineSettings | None = None,
    *,
    supports_chess960: bool = False,
) -> PlayerConfig:
    given_flags = engine_flags.list_given_flags()
    if "--chess960" in given_flags and not supports_chess960:
        raise OneplyError("--chess960 applies to match, not to this command.")
    if uci_flags.engine is None:
        if uci_flags.engine_option or uci_flags.engine_limit:
            raise OneplyError("--engine-option and --engine-limit need --engine COMMAND.")
        settings = engine_flags.build_settings(defaults)
        _reject_ineffective_flags(given_flags, settings)
        return settings
    if oneply_flags := [flag for flag in given_flags if not flag.endswith("-chess960")]:
        raise OneplyError(
            f"{', '.join(oneply_flags)} cannot be used with --engine, which replaces Oneply. "
            "Set that engine's options with --engine-option NAME=VALUE."
        )
    return _build_uci_config(uci_flags.engine, uci_flags.engine_option, uci_flags.engine_limit)


def build_opponent_config(flags: OpponentFlags) -> UciEngineConfig:
    command = flags.opponent or "stockfish"
    return _build_uci_config(command, flags.opponent_option, flags.opponent_limit)


def select_levels(flags: OpponentFlags, levels: Sequence[int] | None) -> Sequence[int]:
    """The values of UCI_Elo to play. The default ladder is for Stockfish without options."""
    if not levels:
        return () if flags.opponent or flags.opponent_option else DEFAULT_LEVELS
    for name, _ in flags.opponent_option or ():
        if name.lower() == "uci_elo":
            raise OneplyError(f"--elo sets {name}, so --opponent-option cannot set it too.")
    return list(dict.fromkeys(levels))


def _reject_ineffective_flags(given_flags: Sequence[str], settings: EngineSettings) -> None:
    for flag, has_effect, requirement in (
        ("--finisher", settings.safeguards or settings.finisher == "off", "--safeguards"),
        ("--syzygy-path", settings.safeguards or not settings.syzygy_path, "--safeguards"),
        ("--stockfish-path", settings.finisher == "stockfish", "--finisher stockfish"),
        ("--uci-elo", settings.limit_strength, "--limit-strength"),
    ):
        if flag in given_flags and not has_effect:
            raise OneplyError(f"{flag} has no effect without {requirement}.")


def _build_uci_config(
    command: str, options: Sequence[tuple[str, str]] | None, limit: tuple[str, int] | None
) -> UciEngineConfig:
    move_limit = None
    match limit:
        case "movetime", milliseconds:
            move_limit = chess.engine.Limit(time=milliseconds / 1000)
        case "depth", depth:
            move_limit = chess.engine.Limit(depth=depth)
        case "nodes", nodes:
            move_limit = chess.engine.Limit(nodes=nodes)
    return UciEngineConfig(command, dict(options or ()), move_limit)
