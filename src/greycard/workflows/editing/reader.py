"""Reading a shoot in the background, and grouping what has been read so far."""

import threading
import time
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from functools import partial

from greycard.files.decisions import Group, Key
from greycard.workflows.batch.jobs import Task
from greycard.workflows.batch.runner import Batch
from greycard.workflows.batch.workers import Workers
from greycard.workflows.editing.frames import Frame, read_frame
from greycard.workflows.editing.groups import propose

_MOST_GROUPED_HERE = 32  # More take long enough to make a slider stutter, so they go to a process of their own.
_GROUPING_SHARE = 0.2  # Of the time that reading takes.
_LEAST_PAUSE_S = 1.0


class Reader:
    """Reads the photos of a batch, for a decisions file in `folder`.

    Attributes:
        frames: The photos that have been read, by their index in the batch.
        errors: Why the others could not be.
        proposed: A group for each of the frames.
        scenes: A number that the frames of one scene share, as they share their errors.
        done: Set when the reading has ended.
    """

    def __init__(self, batch: Batch, folder: str) -> None:
        self.frames: dict[int, Frame] = {}
        self.errors = {index: task.error for index, task in enumerate(batch.tasks) if task.error is not None}
        self.proposed: list[Group] = []
        self.scenes: dict[Key, int | None] = {}
        self.done = threading.Event()
        self._batch, self._read = batch, partial(read_frame, folder)

    def frame(self, index: int) -> Frame:
        """Return a photo's frame, reading it now if its turn has not come."""
        if index not in self.frames:
            self.frames[index] = self._read(self._batch.tasks[index])
        return self.frames[index]

    def run(self, decided: Collection[Key], on_photo: Callable[[int], None], on_groups: Callable[[], None]) -> None:
        """Read all the photos. Those that are `decided` call for no grouping until the end."""
        due, grouper, is_stale = time.monotonic() + _LEAST_PAUSE_S, Workers(1, background=True), False
        read: list[Frame] = []
        with grouper, closing(self._outcomes()) as outcomes:
            for index, (task, frame) in enumerate(outcomes):
                if frame is None:
                    self.errors[index] = str(task.error)
                else:
                    self.frames[index] = frame
                    read.append(frame)
                    self.proposed.append(frame.alone)
                    is_stale |= frame.member.key not in decided
                on_photo(index)
                if is_stale and (start := time.monotonic()) > due:
                    self._group(read, grouper)
                    on_groups()
                    now, is_stale = time.monotonic(), False
                    due = now + max(_LEAST_PAUSE_S, (now - start) / _GROUPING_SHARE)
            if len(self.scenes) < len(read):
                self._group(read, grouper)

    def _outcomes(self) -> Generator[tuple[Task, Frame | None], None, None]:
        """Read the first photo alone, so that it does not wait while every core starts a worker."""
        for tasks in self._batch.tasks[:1], self._batch.tasks[1:]:
            yield from self._batch.each(self._read, tasks)

    def _group(self, frames: list[Frame], grouper: Workers) -> None:
        job = partial(propose, [each.member for each in frames], [each.shot for each in frames], self._batch.options)
        self.proposed, scenes = job() if len(frames) <= _MOST_GROUPED_HERE else grouper.submit(job).result()
        self.scenes = {frame.member.key: scene for frame, scene in zip(frames, scenes, strict=True)}
