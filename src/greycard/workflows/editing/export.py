"""Writing a session's copies or sidecars, through the runner that the commands use."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from greycard.errors import GreycardError
from greycard.notes import Topic, has_topic
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, is_video
from greycard.workflows.batch.files import write_copies
from greycard.workflows.batch.runner import Batch
from greycard.workflows.editing.session import Session
from greycard.workflows.sidecar import editor_named, write_sidecars

# A file, whether it was "written", was "left" as it is or has "failed", and why.
Outcome = tuple[str, str, str | None]


@dataclass
class Export:
    """One run of writing, which another thread may watch.

    Attributes:
        done, total: Files so far, and in all. The total is 0 while the shoot is still being read.
        advice: What the user should know afterwards.
        unmixed: How many photos with mixed light got a sidecar, which takes one light.
        error: Why the run as a whole failed.
    """

    done: int = 0
    total: int = 0
    outcomes: list[Outcome] = field(default_factory=list)
    advice: str | None = None
    unmixed: int = 0
    error: str | None = None
    stopped: bool = False
    finished: threading.Event = field(default_factory=threading.Event)

    def copies(self, session: Session, folder: str, format: str | None = None, replace: bool = True) -> None:
        """Start to write copies. With `replace`, those that other decisions made are written again."""

        def outcomes(keywords: Any) -> Iterator[Outcome]:
            batch = Batch(_photo_paths(session), keywords, suffixes=PHOTO_SUFFIXES, output=folder, copies=False)
            for result in write_copies(batch, folder, format, None, "outdated" if replace else False):
                state = "failed" if result.error else "left" if result.skipped else "written"
                yield str(result.path), state, result.error or (result.reason and f"its copy {result.reason}")

        self._start(session, outcomes)

    def sidecars(self, session: Session, editor: str, dng_copies: str | None = None, replace: bool = False) -> None:
        """Start to write sidecars. With `replace`, a balance that was set in the editor gives way."""
        self.advice = editor_named(editor).advice

        def outcomes(keywords: Any) -> Iterator[Outcome]:
            keywords |= {"editor": editor, "dng_copies": dng_copies, "overwrite": True if replace else "outdated"}
            for result in write_sidecars(_photo_paths(session), **keywords):
                state = "failed" if result.error else "left" if result.kept or result.skipped else "written"
                if state == "written" and result.estimate and has_topic(result.estimate.notes, Topic.MIXED_LIGHT):
                    self.unmixed += 1
                yield str(result.path), state, result.error or result.kept or result.skipped

        self._start(session, outcomes)

    def stop(self) -> None:
        self.stopped = True

    def _start(self, session: Session, outcomes: Callable[[Any], Iterable[Outcome]]) -> None:
        def progress(done: int, total: int) -> None:
            self.done, self.total = done, total

        def run() -> None:
            try:
                while not (self.stopped or session.reader.done.wait(0.2)):  # Groups form until the last photo.
                    pass
                own = {"decisions": session.decisions(), "progress": progress, "on_note": lambda _: None}
                own["mixed"] = False  # The decisions say which groups have it.
                for outcome in () if self.stopped else outcomes({**session.keywords, **own}):
                    self.outcomes.append(outcome)
                    if self.stopped:
                        break
            except (GreycardError, OSError) as error:
                self.error = str(error)
            finally:
                self.finished.set()

        threading.Thread(target=run, daemon=True).start()


def _photo_paths(session: Session) -> list[str]:
    return [path for path in session.paths if not is_video(path)]
