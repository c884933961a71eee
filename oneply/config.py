"""Finding and loading config.yaml."""

import codecs
import dataclasses
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import ValidationError

from bot.settings import Config
from bot.storage.game_record import PRACTICE_DIRECTORY
from common.errors import OneplyError
from models.registry.catalog import is_model_name
from oneply.config_errors import (
    BACKSLASH_REMEDY,
    format_validation_error,
    format_yaml_error,
    get_field_types,
    reject_other_clients_config,
)
from oneply.config_yaml import MAX_FILE_BYTES, parse_yaml

# Windows editors append ".txt". Ignoring such a file would start rated games with the defaults.
DEFAULT_FILE_PATTERN = re.compile(r"config\.ya?ml(\.txt)?", re.IGNORECASE)
MAX_REPORTED_ERRORS = 3


def find_config_file() -> Path | None:
    """The config file in the working directory, if there is one."""
    paths = sorted(path for path in Path().glob("*") if DEFAULT_FILE_PATTERN.fullmatch(path.name))
    if len(paths) > 1:
        raise OneplyError(
            f"Both {paths[0]} and {paths[1]} exist. Remove one, or choose one with --config."
        )
    return paths[0] if paths else None


def load_config(path: Path | None) -> Config:
    """Load `path`, or else the working directory's config file, or else the defaults."""
    if not (path := path or find_config_file()):
        return Config()
    return _parse_config(_read_config_file(path), path)


def find_data_directory(path: Path | None, *, is_local: bool) -> Path:
    """Read only `data_dir`, so that a running bot stays reachable if the rest is invalid."""
    directory = Config().data_dir
    if path := path or find_config_file():
        content = _read_config_file(path)
        line_match = re.search(rb"(?im)^data_dir *:.*", content.removeprefix(codecs.BOM_UTF8))
        for document in (content, line_match[0] if line_match else b""):
            with suppress(yaml.YAMLError, KeyError, TypeError):
                directory = Path(parse_yaml(document)["data_dir"])
                break
        directory = Path(_resolve_path(str(directory), path.parent))
    return directory / PRACTICE_DIRECTORY if is_local else directory


def _read_config_file(path: Path) -> bytes:
    if not path.is_file():
        raise OneplyError(f"{path} is not a config file. Give the path of a config.yaml.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise OneplyError(f"{path} exceeds the limit of {MAX_FILE_BYTES:,} bytes for a config.")
    return path.read_bytes()


def _parse_config(content: bytes, path: Path) -> Config:
    try:
        settings = parse_yaml(content) or {}
        reject_other_clients_config(settings, path)
        config = Config.model_validate(_lowercase_choices(settings, Config))
    except yaml.YAMLError as error:
        raise OneplyError(format_yaml_error(error, path)) from error
    except ValidationError as error:
        messages = map(format_validation_error, error.errors()[:MAX_REPORTED_ERRORS])
        raise OneplyError(f"{path}: {' '.join(messages)}") from error
    return _resolve_paths(config, path.parent)


def _resolve_path(path: str, base_directory: Path) -> str:
    if re.search(r"[\x00-\x1f]", path):
        raise OneplyError(f"The path {path!r} contains a control character. {BACKSLASH_REMEDY}")
    # Unlike Path.expanduser, this does not raise for an unknown user.
    return str(base_directory / os.path.expanduser(path)) if path else ""  # noqa: PTH111


def _resolve_paths(config: Config, base_directory: Path) -> Config:
    resolve_path = partial(_resolve_path, base_directory=base_directory)
    engine = config.engine
    is_bare_name = Path(engine.stockfish_path).name == engine.stockfish_path
    is_on_path = is_bare_name and not Path(resolve_path(engine.stockfish_path)).is_file()
    engine = dataclasses.replace(
        engine,
        model=engine.model if is_model_name(engine.model) else resolve_path(engine.model),
        book=resolve_path(engine.book),
        profile=resolve_path(engine.profile),
        syzygy_path=os.pathsep.join(map(resolve_path, engine.syzygy_path.split(os.pathsep))),
        stockfish_path=engine.stockfish_path if is_on_path else resolve_path(engine.stockfish_path),
    )
    data_directory = Path(resolve_path(str(config.data_dir)))
    return config.model_copy(update={"data_dir": data_directory, "engine": engine})


def _lowercase_choices(value: Any, field_type: Any) -> Any:
    """Lowercase the values of the fields whose type is a Literal, or a list of them."""
    if isinstance(value, dict):
        field_types = get_field_types(field_type)
        return {key: _lowercase_choices(item, field_types.get(key)) for key, item in value.items()}
    if get_origin(field_type) is list:
        field_type = get_args(field_type)[0]
    if get_origin(field_type) is not Literal:
        return value
    return [str(item).lower() for item in value] if isinstance(value, list) else value.lower()
