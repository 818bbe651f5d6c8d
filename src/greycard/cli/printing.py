"""What the commands that take many files show while they work: progress, errors and notes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import typer

from greycard.files.text import printable


class Report:
    """Prints above the progress bar, if there is one, and remembers whether a file failed."""

    def __init__(self, bar: Any = None) -> None:
        self.failures = 0
        self._bar = bar

    def progress(self, done: int, total: int) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    @property
    def hooks(self) -> dict[str, Any]:
        """The keywords by which a batch reports here."""
        return {"progress": self.progress, "on_note": self.tell}

    def line(self, text: str) -> None:
        """Print a result on standard output. The text must be printable already."""
        self._write(text, sys.stdout)

    def note(self, path: str | PathLike[str], text: str) -> None:
        self.tell(f"{path}: {text}")

    def tell(self, text: str) -> None:
        self._write(printable(text), sys.stderr)

    def error(self, path: str | PathLike[str], cause: str) -> None:
        self.failures += 1
        self.tell(f"error: {path}: {cause}")

    def _write(self, text: str, stream: Any) -> None:
        encoding = stream.encoding or "utf-8"
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        if self._bar is not None and stream.isatty():
            self._bar.console.out(text, highlight=False)  # Unlike print, neither wraps nor reads markup.
        else:
            print(text, file=stream, flush=True)


@contextmanager
def reporting(activity: str, bar: bool = True) -> Iterator[Report]:
    """Yield a report, with a progress bar on a terminal; exit with status 1 afterwards if a file failed."""
    if bar and sys.stderr.isatty():
        with _progress_bar() as shown:
            shown.console.show_cursor()  # A process that is stopped at once could not bring it back.
            shown.add_task(activity, total=None)
            yield (report := Report(shown))
    else:
        yield (report := Report())
    if report.failures:
        raise typer.Exit(1)


def _progress_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    )
