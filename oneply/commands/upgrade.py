"""`oneply upgrade`"""

from oneply.flags import ConfigFlag


def upgrade_account(*, config: ConfigFlag = None) -> None:
    """Turn the token's Lichess account into a BOT account, permanently."""
    from oneply.handlers import upgrade

    upgrade.upgrade_account(config)
