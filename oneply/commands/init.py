"""`oneply init`"""


def write_config() -> None:
    """Write an annotated config.yaml in the working directory, unless one exists."""
    from oneply.handlers.init import write_default_config

    write_default_config()
