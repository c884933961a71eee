"""One exception type for every failure of a request."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import berserk.exceptions
from pydantic import ValidationError

from common.errors import format_validation_error

MAX_MESSAGE_LENGTH = 200


class LichessError(Exception):
    """`status` is None if no valid response arrived. The request may still have taken effect."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after: float | None = None
        self.bot_limit_seconds: float | None = None  # Until the daily bot game quota resets.

    @property
    def is_retryable(self) -> bool:
        return self.status is None or self.status in (408, 429) or not 400 <= self.status < 500

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429

    @property
    def may_have_succeeded(self) -> bool:
        return self.status is None or self.status >= 500

    @property
    def is_token_rejected(self) -> bool:
        return self.status in (401, 403)


@contextmanager
def translate_errors(token: str) -> Iterator[None]:
    """Raise LichessError without the original exception, whose text and frames may hold `token`."""
    try:
        yield
    except berserk.exceptions.ResponseError as error:
        raise _parse_error_response(error, token) from None
    except ValidationError as error:
        cause = format_validation_error(error).replace(token, "***")
        raise LichessError(f"unexpected response: {cause}") from None
    except Exception as error:
        # Besides transport errors, berserk's converters raise any type for an unexpected body.
        message = str(error).replace(token, "***")[-MAX_MESSAGE_LENGTH:]
        raise LichessError(message or type(error).__name__) from None


def _parse_error_response(error: berserk.exceptions.ResponseError, token: str) -> LichessError:
    body = error.cause if isinstance(error.cause, dict) else {}
    message = f"HTTP {error.status_code} {body.get('error', '')}".replace(token, "***")
    result = LichessError(message.strip()[:MAX_MESSAGE_LENGTH], error.status_code)
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        result.bot_limit_seconds = int(body["ratelimit"]["seconds"])
    with suppress(KeyError, ValueError):
        result.retry_after = int(error.response.headers["Retry-After"])
    return result
