"""The `greycard` command. Each module named in COMMANDS has a function `command`."""

import atexit
import gc
import os
import sys
import warnings
from glob import glob
from importlib import import_module
from typing import NoReturn

from greycard import __version__
from greycard.errors import FileError, GreycardError
from greycard.files.text import printable
from greycard.workflows.batch.lifeline import put_off_collection, supervise

COMMANDS = (
    "balance",
    "estimate",
    "classify",
    "spectrum",
    "sidecar",
    "review",
    "edit",
    "evaluate",
    "calibrate",
    "export",
    "reproduce",
)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit status: 0, 1 if a file failed, 2 for a wrong call, 130 after Ctrl-C."""
    try:
        if arguments is None:  # The process is ours.
            arguments = _expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
            warnings.formatwarning = lambda message, *_, **__: f"{printable(str(message))}\n"
            atexit.register(gc.freeze)  # The last search for garbage takes longer than an estimate.
            os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # Its idle threads would spin for 0.1 s each.
            if hasattr(os, "fork"):
                supervise()
            put_off_collection()
        try:
            _run(arguments)
        except SystemExit as stop:
            if isinstance(stop.__context__, BrokenPipeError):  # Typer keeps quiet about it.
                raise stop.__context__ from None
            print(end="", flush=True)
            raise
    except GreycardError as error:
        _fail(f"error: {error}", 1 if isinstance(error, FileError) else 2)
    except OSError as error:
        _fail(f"error: {error.filename or 'the output cannot be written'}: {error.strerror or error}", 1)
    except MemoryError:
        _fail("error: there is not enough memory", 1)
    except KeyboardInterrupt:
        _fail("interrupted", 130)


def _fail(words: str, status: int) -> NoReturn:
    for stream, text in ((sys.stdout, ""), (sys.stderr, f"{printable(words)}\n")):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:  # Python would try again as it exits, and complain at length.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def _expanded(arguments: list[str]) -> list[str]:
    """Expand * and ?, which Windows' shells leave to the program. Brackets are common in names, and stay."""
    return [
        name
        for word in arguments
        for name in (set(word) & set("*?") and sorted(glob(word.replace("[", "[[]")))) or [word]
    ]


def _run(arguments: list[str]) -> None:
    import typer

    def show_version(asked: bool) -> None:
        if asked:
            print(f"greycard {__version__}")
            raise typer.Exit

    def greycard(
        version: bool = typer.Option(
            False, "--version", callback=show_version, is_eager=True, help="Show the version."
        ),
    ) -> None:
        """Automatic white balance that knows how sure it is.

        \b
        Example:
          greycard balance photos/ -o balanced/
        """

    app = typer.Typer(
        callback=greycard,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich takes longer to import than a small job takes to run.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name)(import_module(f"greycard.cli.{name}").command)
    app(arguments, prog_name="greycard")
