"""`oneply upgrade`"""

import sys
from contextlib import closing

from common.errors import OneplyError
from oneply.flags import ConfigFlag
from oneply.output import print_lines


def upgrade_account(*, config: ConfigFlag = None) -> None:
    """Turn the token's Lichess account into a BOT account, permanently."""
    import asyncio

    from bot.lichess.authentication import authenticate, read_token
    from bot.lichess.client import LichessClient
    from bot.lichess.errors import LichessError
    from bot.timeouts import Timeouts
    from oneply.config import load_config

    client = LichessClient(load_config(config).lichess.url, read_token(), Timeouts())
    account = asyncio.run(authenticate(client))
    if account.is_bot:
        print_lines(f"{account.id} is already a BOT account.")
        return
    print_lines(
        f"This makes {account.id} a BOT account permanently: no human can play on it again.",
        "To continue, type the account's name:",
    )
    if sys.stdin.readline().strip().lower() != account.id:
        raise OneplyError(f"The name is not {account.id}. Nothing was changed.")

    async def send_upgrade() -> None:
        with closing(client):
            await client.upgrade_to_bot()

    try:
        asyncio.run(send_upgrade())
    except LichessError as error:
        remedy = "Try again." if error.is_retryable else "Use an account that has never played."
        raise OneplyError(f"The upgrade failed ({error}). {remedy}") from None
    print_lines(f"{account.id} is now a BOT account. Start it with `oneply bot`.")
