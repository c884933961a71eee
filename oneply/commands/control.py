"""`oneply control`"""

from typing import Literal

from oneply.flags import ConfigFlag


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
    from oneply.handlers import control

    control.control_bot(action, list(arguments), config, local)
