"""The `oneply` entry point: the command table, and the exit code for each type of failure."""

import importlib
import io
import signal
import sys
from collections.abc import Iterable, Sequence
from functools import partial

from cyclopts import App, CycloptsError, Parameter

from common.errors import OneplyError, forward_logs
from oneply.output import print_warning

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130

# The function of each module in `oneply.commands`. A command imports only its own module.
COMMANDS = {
    "play": "serve_page",
    "init": "write_config",
    "bot": "run_bot",
    "status": "show_status",
    "control": "control_bot",
    "rating": "show_rating",
    "upgrade": "upgrade_account",
    "analyse": "analyse_input",
    "profile": "profile_player",
    "drills": "write_drills",
    "pull": "pull_artifact",
    "export": "export_checkpoint",
    "puzzles": "solve_puzzles",
    "match": "run_match",
    "endgames": "play_endgames",
    "bench": "run_benchmarks",
    "train": "train_network",
    "legality": "measure_legality",
}


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The same cleanup as for SIGINT.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may not encode every name.
    forward_logs(print_warning)
    tokens = list(sys.argv[1:] if argv is None else argv)
    try:
        parse_command(tokens)()
        sys.stdout.flush()
    except CycloptsError as error:
        program = " ".join(["oneply", *(name for name in tokens[:1] if name in COMMANDS)])
        print_warning(f"{program}: {error}")
        print_warning(f"Run `{program} --help` for usage.")
        return EXIT_USAGE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        sys.stdout = None  # Otherwise Python flushes it again at exit.
        return EXIT_FAILURE
    except OneplyError as error:
        print_warning(f"oneply: {error}")
        return EXIT_FAILURE
    except OSError as error:
        print_warning(
            f"oneply: {error.filename}: {error.strerror}" if error.filename else f"oneply: {error}"
        )
        return EXIT_FAILURE
    return 0


def parse_command(tokens: list[str]) -> partial[None]:
    """The command function with its arguments. Raise `CycloptsError` for a usage error."""
    if not tokens:
        raise CycloptsError(msg=f"A command is required: {', '.join(COMMANDS)}.")
    app = build_app(tokens[:1] if tokens[0] in COMMANDS else COMMANDS)
    command, arguments, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    return partial(command, *arguments.args, **arguments.kwargs)


def build_app(command_names: Iterable[str]) -> App:
    app = App(
        name="oneply",
        help="A chess engine that plays without search.",
        version=_get_version,
        help_format="plaintext",  # Importing the Markdown renderer would double the time of --help.
        default_parameter=Parameter(negative=(), allow_repeating=True, json_list=False),
    )
    for index, name in enumerate(command_names):
        module = importlib.import_module(f"oneply.commands.{name}")
        app.command(getattr(module, COMMANDS[name]), name=name, sort_key=index, version_flags=())
    return app


def _get_version() -> str:
    from importlib.metadata import version

    return f"oneply {version('oneply')}"
