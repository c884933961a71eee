"""Finding and loading config.yaml. An error names the key and the likely intent."""

import codecs
import dataclasses
import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bot.settings import Config
from bot.storage.game_record import PRACTICE_DIRECTORY
from common.errors import OneplyError
from models.registry.catalog import is_model_name

DEFAULT_FILE_NAMES = ("config.yaml", "config.yml")
MAX_REPORTED_ERRORS = 3
MAX_FILE_BYTES = 1_000_000
MAX_QUOTED_VALUE_LENGTH = 60
BACKSLASH_REMEDY = "Put text that contains a backslash in single quotes."


def find_config_file() -> Path | None:
    """The config file in the working directory, if there is one."""
    paths = sorted(path for path in Path().glob("*") if path.name.lower() in DEFAULT_FILE_NAMES)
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


def reload_config(path: Path | None) -> Config:
    """Load `path` for a running bot. An empty file is an error: an editor may be rewriting it."""
    if path and not _read_config_file(path).strip():
        raise OneplyError(f"{path} is empty.")
    return load_config(path)


def find_data_directory(path: Path | None, *, is_local: bool) -> Path:
    """Read only `data_dir`, so that a running bot stays reachable if the rest is invalid."""
    directory = Config().data_dir
    if path := path or find_config_file():
        content = _read_config_file(path)
        line_match = re.search(rb"(?im)^data_dir *:.*", content.removeprefix(codecs.BOM_UTF8))
        for document in (content, line_match[0] if line_match else b""):
            with suppress(yaml.YAMLError, KeyError, TypeError):
                directory = Path(_parse_yaml(document)["data_dir"])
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
        config = Config.model_validate(_parse_yaml(content) or {})
    except yaml.YAMLError as error:
        raise OneplyError(_format_yaml_error(error, path)) from error
    except ValidationError as error:
        messages = map(_format_setting_error, error.errors()[:MAX_REPORTED_ERRORS])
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


def _parse_yaml(content: bytes) -> Any:
    """Return nested dicts, lists and strings. Raise `yaml.YAMLError` for invalid `content`."""
    loader = _StringYamlLoader(content)
    try:
        return loader.get_single_data()
    except RecursionError:
        raise yaml.MarkedYAMLError(
            problem="the values are nested too deeply", problem_mark=loader.get_mark()
        ) from None


class _StringYamlLoader(yaml.BaseLoader):
    """Keeps every scalar a string for pydantic to convert: in YAML 1.1, `off` would be False."""

    _expanded_length = 0

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        self.constructed_objects.clear()  # So that each use of an alias counts toward the limit.
        self._expanded_length += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if self._expanded_length > MAX_FILE_BYTES:
            raise _create_yaml_error(f"aliases expand to over {MAX_FILE_BYTES:,} characters", node)
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise _create_yaml_error("a key must be text", key_node)
            key = self.construct_object(key_node).lower()
            if key in mapping:
                raise _create_yaml_error(f"{key} is set twice", key_node)
            value = self.construct_object(value_node, deep)
            is_plain = isinstance(value_node, yaml.ScalarNode) and not value_node.style
            mapping[key] = None if is_plain and value.lower() in ("", "~", "null") else value
        return {key: value for key, value in mapping.items() if value is not None}


def _create_yaml_error(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _format_yaml_error(error: yaml.YAMLError, path: Path) -> str:
    if not isinstance(error, yaml.MarkedYAMLError):
        return f"{path} is not UTF-8 text, or contains a control character. Save it as UTF-8."
    line_number = error.problem_mark.line + 1 if error.problem_mark else "?"
    remedy = "Write `key: value`, indented with spaces."
    if "'@'" in str(error.problem):
        remedy = "Write the username without the @."
    elif "escape" in str(error.problem):
        remedy = BACKSLASH_REMEDY
    elif error.problem_mark and ": {" in (error.problem_mark.get_snippet() or ""):
        remedy = "Put text that starts with { in quotes."
    return f"{path}, line {line_number}: {error.problem}. {remedy}"


def _format_setting_error(details: ErrorDetails) -> str:
    key = ".".join(part for part in details["loc"] if isinstance(part, str))
    if details["type"] == "extra_forbidden":
        if "token" in key:
            return f"{key} is not a setting: the token goes in LICHESS_BOT_TOKEN."
        return f"{key} is not a setting. Did you mean {_find_nearest_key(key)}?"
    if details["type"] == "model_type":
        return f"{key or 'the file'} should hold lines of `key: value`."
    message = details["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if details["type"] == "path_type":
        message = "should be one path"
    if not key:
        return f"{message}."
    value = str(details["input"])[:MAX_QUOTED_VALUE_LENGTH]
    expected = details.get("ctx", {}).get("expected", "")
    choices = set(re.findall(r"[a-z]\w+", expected)) - {"or", "to"}
    matches = difflib.get_close_matches(value, choices, n=1, cutoff=0.5)
    suggestion = f" Did you mean {matches[0]}?" if matches else ""
    hint = " Put text that starts with { in quotes." if isinstance(details["input"], dict) else ""
    return f"{key} is {value!r}: {message}.{suggestion}{hint}"


def _list_keys(section: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in section.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _list_keys(value, f"{prefix}{name}.")


def _find_nearest_key(key: str) -> str:
    def compute_similarity(candidate: str) -> float:
        """The last component counts double, since the name may be right and its section wrong."""
        names = key.rpartition(".")[2], candidate.rpartition(".")[2]
        path_similarity = difflib.SequenceMatcher(None, key, candidate).ratio()
        return 2 * difflib.SequenceMatcher(None, *names).ratio() + path_similarity

    return max(_list_keys(Config().model_dump()), key=compute_similarity)
