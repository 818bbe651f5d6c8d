"""The `greycard` command. Each module named in COMMANDS has a function `command`."""

import sys
from importlib import import_module

import typer

from greycard import __version__
from greycard.errors import FileError, GreycardError
from greycard.files.text import printable

COMMANDS = ("balance", "estimate", "classify", "spectrum", "sidecar", "review", "evaluate", "calibrate", "reproduce")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"greycard {__version__}")
        raise typer.Exit


def _greycard(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Automatic white balance that knows how sure it is.

    \b
    Example:
      greycard balance photos/ -o balanced/
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit status: 0, 1 if a file failed, 2 for a wrong call."""
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(
        callback=_greycard,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich takes longer to import than a small job takes to run.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name)(import_module(f"greycard.cli.{name}").command)
    try:
        app(arguments, prog_name="greycard")
    except GreycardError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(1 if isinstance(error, FileError) else 2)
