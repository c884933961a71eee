"""`oneply bot`"""

import math
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oneply.flags import PORT_PARAMETER, POSITIVE_INTEGER, ConfigFlag


def run_bot(
    *,
    config: ConfigFlag = None,
    games: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="no limit")] = None,
    local: bool = False,
    dashboard: Annotated[
        list[int] | None,
        PORT_PARAMETER,
        Parameter(consume_multiple=(0, 1), metavar="[PORT]", show_default="off"),
    ] = None,
) -> None:
    """Play on Lichess, with the token in LICHESS_BOT_TOKEN.

    Args:
        games: Stop after this many games.
        local: Play on the practice server instead.
        dashboard: Show the games on a local page, on PORT or else on port 8641.
    """
    from bot.lichess.authentication import read_token
    from bot.runner import lock_data_directory, run_on_lichess
    from bot.storage.game_record import PRACTICE_DIRECTORY
    from oneply.config import find_config_file, load_config, reload_config

    # If this file disappears, a reload must fail and not fall back to the defaults.
    config_path = config or find_config_file()
    settings, reload_settings = load_config(config_path), partial(reload_config, config_path)
    token = "" if local else read_token()
    data_directory = settings.data_dir / PRACTICE_DIRECTORY if local else settings.data_dir
    with lock_data_directory(data_directory), _open_dashboard(dashboard, data_directory):
        if local:
            from oneply.local_play import run_local_bot  # It imports aiohttp.

            run_local_bot(settings, reload_settings, games or math.inf)
        else:
            run_on_lichess(settings, token, reload_settings, games or math.inf)


def _open_dashboard(ports: list[int] | None, data_directory: Path) -> AbstractContextManager[None]:
    """`ports` is None without --dashboard, and empty if that flag has no value."""
    if ports is None:
        return nullcontext()
    from oneply.web.dashboard import run_dashboard

    return run_dashboard(ports[-1] if ports else None, data_directory)
