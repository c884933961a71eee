"""`oneply status`"""

from oneply.flags import ConfigFlag, JsonFlag


def show_status(*, config: ConfigFlag = None, local: bool = False, json: JsonFlag = False) -> None:
    """Show the running bot's games, queue, quotas and results for today.

    Args:
        local: Show the bot that plays on the practice server instead.
    """
    from oneply.handlers import status

    status.show_status(config, local, json)
