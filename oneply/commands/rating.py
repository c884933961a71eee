"""`oneply rating`"""

from oneply.flags import (
    ConfigFlag,
    JsonFlag,
    PlotFlag,
)


def show_rating(
    *,
    config: ConfigFlag = None,
    local: bool = False,
    json: JsonFlag = False,
    plot: PlotFlag = None,
) -> None:
    """Show the bot's rating and record.

    Args:
        local: Show the practice games instead.
        plot: Plot the rating over time.
    """
    from oneply.handlers import rating

    rating.show_rating(config, local, json, plot)
