"""Checking the token and the account before going online."""

import asyncio
import os
import re

import structlog

from bot.lichess.client import LichessClient
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Account
from common.errors import OneplyError

log = structlog.get_logger()

TOKEN_VARIABLE = "LICHESS_BOT_TOKEN"
NEW_TOKEN_INSTRUCTIONS = (
    "Create one with the scope bot:play at https://lichess.org/account/oauth/token "
    f"and put it in {TOKEN_VARIABLE}"
)
TOKEN_REJECTED_MESSAGE = f"Lichess rejected the token. {NEW_TOKEN_INSTRUCTIONS}."
MAX_CONNECTION_ATTEMPTS = 5


def read_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip().strip("\"'")  # Env files keep their quotes.
    if not token:
        raise OneplyError(
            f"There is no token. {NEW_TOKEN_INSTRUCTIONS}, or try `oneply bot --local`."
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise OneplyError(
            f"{TOKEN_VARIABLE} contains whitespace or non-ASCII characters. Copy the token again."
        )
    return token


async def authenticate(client: LichessClient) -> Account:
    """Return the token's account. Retry server errors indefinitely, and connection errors
    up to MAX_CONNECTION_ATTEMPTS."""
    attempt_count = 0
    while True:
        try:
            return await _get_authorized_account(client)
        except LichessError as error:
            delay = client.timeouts.compute_backoff(attempt_count)
            attempt_count += 1
            if error.is_token_rejected:
                raise OneplyError(TOKEN_REJECTED_MESSAGE) from None
            is_unreachable = error.status is None and attempt_count >= MAX_CONNECTION_ATTEMPTS
            if is_unreachable or not error.is_retryable:
                raise OneplyError(
                    f"Request to {client.url} failed after {attempt_count} attempt(s): {error}. "
                    "Check the connection and lichess.url in config.yaml."
                ) from None
            if error.status:
                delay = client.timeouts.rate_limit_backoff if error.is_rate_limit else delay
                log.warning("Lichess is unavailable", cause=str(error), delay=delay)
        finally:
            client.close()  # Later connections carry the account in their User-Agent.
        await asyncio.sleep(delay)


async def _get_authorized_account(client: LichessClient) -> Account:
    if (scopes := await client.get_token_scopes()) is None:
        raise OneplyError(TOKEN_REJECTED_MESSAGE)
    if "bot:play" not in scopes:
        raise OneplyError(f"The token lacks the scope bot:play. {NEW_TOKEN_INSTRUCTIONS}.")
    account = await client.get_account()
    client.user_agent += f" user:{account.id}"
    return account
