import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from bot.settings import Config
from common.errors import OneplyError
from oneply.commands.init import TEMPLATE_PATH
from oneply.config import find_data_directory, load_config
from tests.support import ONEPLY

CLEAN_TEXT = (
    "lichess:\n  concurrency: 2\nchallenges:\n  speeds: [blitz, rapid]\nengine:\n  finisher: off\n"
)


def load_text(content, name="config.yaml"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(None)


def list_keys(mapping, prefix=""):
    for key, value in mapping.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from list_keys(value, f"{prefix}{key}.")


def test_annotated_file_lists_every_setting_at_its_default():
    text = TEMPLATE_PATH.read_text()
    assert load_text(text) == Config()
    assert set(list_keys(yaml.safe_load(text))) == set(list_keys(Config().model_dump()))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN_TEXT.replace("\n", "\r\n"),
        CLEAN_TEXT.encode("utf-16"),
        CLEAN_TEXT.upper(),
        CLEAN_TEXT.replace("[blitz, rapid]", "Blitz, rapid"),
        CLEAN_TEXT.replace("[blitz, rapid]", "[blitz rapid]"),
        f"---\n\n{CLEAN_TEXT}\ngame:\nmatchmaking:\n  clocks: ~\n",
    ],
)
def test_encoding_case_and_layout_do_not_change_result(content):
    config = load_text(content)
    assert config == load_text(CLEAN_TEXT)
    assert (config.engine.finisher, config.challenges.speeds) == ("off", ["blitz", "rapid"])


@pytest.mark.parametrize("name", ["config.yml", "Config.YAML"])
def test_other_file_name_is_read_unless_ambiguous(name):
    assert load_text(CLEAN_TEXT, name).lichess.concurrency == 2
    with pytest.raises(OneplyError, match="Both") as error:
        load_text(CLEAN_TEXT)
    assert name in str(error.value)
    assert load_config(Path(name)).lichess.concurrency == 2


@pytest.mark.parametrize(
    "value",
    [
        "Anna Bob",
        "Anna; Bob",
        "[Anna Bob]",
        '["@Anna", "@Bob"]',
        '"@Anna,@Bob,"',
        "\n    Anna\n    Bob",
        "\n    - https://lichess.org/@/Anna\n    - lichess.org/@/Bob/all",
    ],
)
@pytest.mark.parametrize("key", ["block", "allow"])
def test_username_lists(key, value):
    assert getattr(load_text(f"challenges:\n  {key}: {value}").challenges, key) == ["anna", "bob"]


@pytest.mark.parametrize("text", ["false", "No", "off"])
def test_engine_section_accepts_every_yaml_boolean(text):
    engine = load_text(f"engine:\n  safeguards: {text}").engine
    assert (engine.safeguards, engine.variety) == (False, 20)


def test_empty_greeting_disables_other_messages_unless_set():
    game = load_text('game:\n  greeting: ""\n  goodbye: Bye').game
    assert (game.goodbye, game.spectator_greeting, game.spectator_goodbye) == ("Bye", "", "")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "lichess:\n  concurency: 2",
            "lichess.concurency is not a setting. Did you mean lichess.concurrency",
        ),
        ("model: 9M", "Did you mean engine.model"),
        ("challenge:\n  block: Ann", r"Did you mean challenges\?"),
        ("engine:\n  modle: 9M", "Did you mean engine.model"),
        ("engine:\n  finisher: bultin", "engine.finisher is 'bultin'.*Did you mean builtin"),
        ("engine:\n  variety: -1", "engine.variety is '-1': should be 0 to 100.$"),
        ("engine:\n  uci_elo: 500", "engine.uci_elo is '500': should be 800 to"),
        ("engine:\n  model: [a]", "engine.model is .*should be a valid string"),
        ("game:\n  takebacks: nevr", "game.takebacks is 'nevr'.*Did you mean never"),
        ("lichess:\n  concurrency: two", "lichess.concurrency is 'two'"),
        ("lichess:\n  url: http://lichess.org", "unencrypted"),
        ("matchmaking:\n  clocks: [3]", r"matchmaking.clocks is '3'.*3\+2"),
        (f"game:\n  greeting: {'x' * 141}", "at most 140"),
        ("game:\n  goodbye: {opponent} played well", "line 2.*quotes"),
        ("challenges:\n  slots_for_humans: 2", "more than lichess.concurrency"),
        ("challenges:\n  bots:\n    min_base_seconds: 99999", "more than challenges.bots.max_base"),
        ("challenges:\n  block: Anna/Bob", "'Anna/Bob': should be a Lichess username"),
        ("challenges:\n  block: [@Anna]", "line 2.*without the @"),
        ("arenas:\n  teams: [a.b]", "arenas.teams is 'a.b'"),
        ("game:\n  goodbye: {{opponent}}", "line 2: a key must be text.*quotes"),
        ("data_dir: [a]", "data_dir is .*should be one path"),
        (r'data_dir: "C:\Users\ann"', "line 1.*single quotes"),
        (r'data_dir: "C:\temp\new"', "control character.*single quotes"),
        ('engine:\n  book: "books\\best.bin"', "control character.*single quotes"),
        ("engine: 9M", "engine should hold"),
        ("engine:\n\tmodel: 9M", "line 2"),
        ("game:\ngame:", "line 2: game is set twice"),
        ("just words", "the file should hold"),
        ("token: x\nurl: https://lichess.org/", "the token goes in LICHESS_BOT_TOKEN"),
    ],
)
def test_error_names_cause(content, message):
    with pytest.raises(OneplyError, match=message):
        load_text(content)


def create_alias_chain(length, template):
    links = (f"k{i + 1}: &k{i + 1} {template.replace('@', f'*k{i}')}" for i in range(length))
    return "\n".join(["k0: &k0 text", *links])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("engine: " + "[" * 5000, "line 1: the values are nested too deeply"),
        ("engine: " + "{a: " * 5000, "line 1: the values are nested too deeply"),
        (create_alias_chain(2000, "[@]"), "nested too deeply"),
        (create_alias_chain(40, "{a: @, b: @}"), "aliases expand to over 1,000,000"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 20}]", "aliases expand to over 1,000,000"),
        ("#" * 1_000_001, "limit of 1,000,000 bytes"),
    ],
    ids=["lists", "mappings", "alias-depth", "alias-count", "alias-length", "size"],
)
def test_file_beyond_a_limit_is_refused(content, message):
    with pytest.raises(OneplyError, match=message):
        load_text(content)


def test_alias_repeats_a_section():
    config = load_text("challenges:\n  bots: &a {max_base_seconds: 500}\n  humans: *a").challenges
    assert (config.bots.max_base_seconds, config.humans.max_base_seconds) == (500, 500)


@pytest.mark.slow
def test_command_prints_one_line_without_token():
    Path("mine.yaml").write_text("token: lip_secret")
    command = [ONEPLY, "bot", "--config", "mine.yaml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == (
        "oneply: mine.yaml: token is not a setting: the token goes in LICHESS_BOT_TOKEN.\n"
    )


def test_missing_file_is_an_error():
    with pytest.raises(OneplyError, match=r"gone\.yaml is not a config file"):
        load_config(Path("gone.yaml"))


def test_paths_are_relative_to_config_file():
    Path("etc").mkdir()
    Path("etc/bot.yaml").write_text("engine:\n  model: net.onnx\n  stockfish_path: stockfish")
    config = load_config(Path("etc/bot.yaml"))
    assert (config.data_dir, Path(config.engine.model)) == (Path("etc/data"), Path("etc/net.onnx"))
    assert config.engine.stockfish_path == "stockfish"


@pytest.mark.parametrize(
    "text",
    [
        "data_dir: records  # comment\ngame: [",
        '{"data_dir": "records", "lichess": {"concurrency": "two"}}',
        "token: x\nurl: y\ndata_dir: records",
    ],
)
def test_data_directory_is_found_in_invalid_file(text):
    Path("config.yaml").write_text(text)
    assert find_data_directory(None, is_local=False) == Path("records")


@pytest.mark.slow
def test_corrupt_file_loads_or_error_locates_fault():
    rng, error_count = random.Random(13), 0
    for _ in range(400):
        characters = list(CLEAN_TEXT + "data_dir: here\n")
        for _ in range(rng.randint(1, 3)):
            characters[rng.randrange(len(characters))] = rng.choice(" \n\t:-[]{}&*!~?#'\"x\0")
        text = "".join(characters)
        try:
            load_text(text)
            continue
        except OneplyError as error:
            message = str(error)
        error_count += 1
        if match := re.match(r"config\.yaml, line (\d+): \S", message):
            assert 1 <= int(match[1]) <= text.count("\n") + 1, message
        elif match := re.match(
            r"config\.yaml: (.*?) (is not a setting|is ['\"]|should hold)", message
        ):
            words = re.findall(r"\w+", match[1])
            assert match[1] == "the file" or all(word in text for word in words), message
        else:
            assert ("\0" in text, "control character" in message) == (True, True), message
    assert 200 < error_count < 400
