"""`oneply bot`"""

from typing import Annotated

from cyclopts import Parameter

from oneply.flags import (
    PORT,
    POSITIVE_INTEGER,
    ConfigFlag,
)


def run_bot(
    *,
    config: ConfigFlag = None,
    games: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="no limit")] = None,
    local: bool = False,
    dashboard: Annotated[
        list[int] | None,
        PORT,
        Parameter(consume_multiple=(0, 1), metavar="[PORT]", show_default="off"),
    ] = None,
) -> None:
    """Play on Lichess, with the token in LICHESS_BOT_TOKEN.

    Args:
        games: Stop after this many games.
        local: Play on the practice server instead.
        dashboard: Show the games on a local page, on PORT or else on port 8641.
    """
    from oneply.handlers import bot

    bot.run_bot(config, games, local, dashboard)
