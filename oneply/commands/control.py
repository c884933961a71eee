"""`oneply control`"""

from collections.abc import Callable, Sequence
from typing import Literal

from common.errors import OneplyError
from oneply.flags import ConfigFlag
from oneply.output import print_lines


def control_bot(
    action: Literal["pause", "resume", "reload", "stop", "challenge", "join", "leave"],
    /,
    *arguments: str,
    config: ConfigFlag = None,
    local: bool = False,
) -> None:
    """Pause, resume, reload or stop the running bot, or give it an opponent or an arena.

    Args:
        action: What the bot should do. After pause or stop, it finishes its running games.
        arguments: challenge takes USER [CLOCK], with a clock such as 3+2; join takes
            ARENA_ID [PASSWORD]; leave takes ARENA_ID.
        local: Control the bot that plays on the practice server instead.
    """
    from bot.control import ControlRequest, send_request
    from oneply.config import find_data_directory

    request = ControlRequest(action=action, **_parse_arguments(action, arguments))
    print_lines(send_request(find_data_directory(config, is_local=local), request).message)


def _parse_arguments(action: str, arguments: Sequence[str]) -> dict[str, str]:
    """Return the request's `target` and `option`. If `action` takes any, the first is required."""
    from bot.lichess.conventions import parse_arena_id, parse_clock, parse_username

    signatures: dict[str, tuple[str, list[Callable[[str], object]]]] = {
        "challenge": ("USER [CLOCK]", [parse_username, parse_clock]),
        "join": ("ARENA_ID [PASSWORD]", [parse_arena_id, str]),
        "leave": ("ARENA_ID", [parse_arena_id]),
    }
    usage, parsers = signatures.get(action, ("", []))
    if not bool(parsers) <= len(arguments) <= len(parsers):
        raise OneplyError(f"Usage: oneply control {action} {usage}".strip())
    values = {}
    for key, parse, argument in zip(("target", "option"), parsers, arguments, strict=False):
        try:
            values[key] = str(parse(argument))
        except ValueError as error:
            raise OneplyError(f"{argument!r} {error}.") from error
    return values
