"""The one runner of batches: it finds the files, gives each its options, and runs a job on each."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.errors import GreycardError
from greycard.files.atomic import discard_leftover
from greycard.files.decisions import Decisions
from greycard.inference.estimate import Estimate
from greycard.notes import Note
from greycard.workflows.batch.discover import MEDIA_SUFFIXES, PathLike, Paths, find_files, is_video
from greycard.workflows.batch.jobs import Task, observed, with_one_light
from greycard.workflows.batch.lifeline import suspect
from greycard.workflows.batch.parallel import cause_of, run_each, run_here, threads_per_job
from greycard.workflows.batch.reference import reference_light
from greycard.workflows.batch.workers import WorkerCrashError
from greycard.workflows.decisions import decided_options
from greycard.workflows.options import BalanceKeywords, EstimateKeywords, Options
from greycard.workflows.outputs import Overwrite, Planner, settings_of
from greycard.workflows.pipeline import light_of

Value = TypeVar("Value")


class RunKeywords(EstimateKeywords, total=False):
    """The keywords of `estimate`, and those that say how a batch runs. `estimate_files` describes them."""

    executor: Executor | None
    jobs: int | None
    progress: Callable[[int, int], None] | None
    on_note: Callable[[Note], object] | None


class FilesKeywords(RunKeywords, total=False):
    """The keywords of `estimate_files`."""

    match: bool
    like: PathLike | Estimate | None
    lights: Any
    decisions: PathLike | Decisions | None
    per_file: Callable[[Path], BalanceKeywords | None] | None


class CorrectingKeywords(FilesKeywords, BalanceKeywords, total=False):
    """The keywords of `estimate_files` and of `balance`."""


_NOT_OPTIONS = FilesKeywords.__optional_keys__ - EstimateKeywords.__optional_keys__ - {"lights"}


class Batch:
    """The files of one call. Making it checks the call; the work is done as results are drawn.

    Args:
        paths: Files and folders.
        keywords: The caller's, whose names must be those of the TypedDict `allowed`.
        suffixes: What to look for in folders.
        output: The folder that will be written, whose files are no inputs.
        copies: Whether greycard's own outputs are inputs, where a folder holds them.

    Attributes:
        sources: What was found.
        tasks: One for each source. A command may amend them before it runs them.
        options: Those of the files that have none of their own.
        like: The reference's light.
    """

    def __init__(
        self,
        paths: Paths,
        keywords: Mapping[str, Any],
        allowed: Any = CorrectingKeywords,
        *,
        suffixes: Collection[str] = MEDIA_SUFFIXES,
        output: PathLike | None = None,
        copies: bool = True,
    ) -> None:
        own = _NOT_OPTIONS & allowed.__optional_keys__
        options = Options.of({name: value for name, value in keywords.items() if name not in own}, allowed)
        self._executor, self._jobs, self._progress = map(keywords.get, ("executor", "jobs", "progress"))
        self._match, self._reference = bool(keywords.get("match")), keywords.get("like")
        _check(options, self._match, self._reference is not None)
        self.like = None if self._reference is None else reference_light(self._reference, options)
        self.options = options if self.like is None else replace(options, regions={}, mask=None)
        self.sources = find_files(paths, suffixes=suffixes, skip=output, copies=copies, on_note=keywords.get("on_note"))
        if all(is_video(source.path) for source in self.sources):
            options.for_one_light("a video")
        self._decided: Mapping[str, Options] = {}
        if (decisions := keywords.get("decisions")) is not None:
            usable = [source.path for source in self.sources if source.error is None]
            self._decided = decided_options(decisions, usable, options, keywords.get("on_note"))
        self.tasks = [self._task(source.path, source.error, keywords.get("per_file")) for source in self.sources]
        self._done, self._steps = 0, len(self.tasks)
        self._settings: tuple[Any, str] = (None, "")

    def _task(self, path: str, error: str | None, per_file: Callable[[Path], Any] | None) -> Task:
        options = self._decided.get(path, self.options)
        if error is None and per_file is not None and (own := per_file(Path(path))):
            checked = Options.of(own, BalanceKeywords)
            options = replace(options, **{name: getattr(checked, name) for name in own})
        task = Task(path, options, self.like if self._follows(options) else None, error=error)
        return with_one_light(task, "a video") if is_video(path) else task

    def _follows(self, options: Options) -> bool:
        """Whether a file may take a light that is decided for others too."""
        return options.light is None and options.intent == self.options.intent

    @property
    def in_process(self) -> bool:
        """Whether the work is done here, which is quicker to start. A crash has no other file to take down."""
        return len(self.tasks) == 1 and self._executor is None

    def threads(self, tasks: Iterable[Task]) -> int:
        """Return how many threads each of these tasks may use."""
        return threads_per_job(sum(task.is_open for task in tasks), self._jobs, self._executor)

    def planner(self, overwrite: Overwrite) -> Planner:
        """Return the planner of this batch's outputs, which knows all its inputs."""
        reference = [self._reference] if isinstance(self._reference, str | os.PathLike) else []
        return Planner([*reference, *(task.path for task in self.tasks)], overwrite)

    def settings(self, task: Task, quality: int | None = None) -> str:
        """Return the digest of what decides a task's output, besides its input."""
        given = (task.options, task.matched or task.like, quality)
        if given != self._settings[0]:  # Most tasks are like the one before.
            self._settings = given, settings_of(task.options, taken=given[1], quality=quality)
        return self._settings[1]

    def matched(self) -> list[Task]:
        """Return the tasks for a job that needs their pixels again. With `match`, each photo has its group's light."""
        self._steps += sum(map(self._pools, self.tasks))
        return list(self._matched())

    def judged(self, job: Callable[[Task], Value]) -> Iterator[tuple[Task, Value | None]]:
        """Do as `each` does with all the tasks, for a job that finds lights. A task that is `matched` needs none."""
        if any(task.options.mixed for task in self.tasks):  # But for its own mix.
            yield from self.each(job, self.matched())
            return
        with closing(self.each(job, [task for task in self.tasks if not self._pools(task)])) as rest:
            for before, task in zip(self.tasks, self._matched(), strict=True):
                yield (task, None) if self._pools(before) else next(rest)

    def each(self, job: Callable[[Task], Value], tasks: list[Task]) -> Generator[tuple[Task, Value | None], None, None]:
        """Yield each task in order with what `job` made of it; with None if it was not open, or now has an error."""
        work = [self._addressed(task) for task in tasks if task.is_open]
        self._advance(0)
        suspect()
        for task in work if self.in_process else ():
            suspect(task.path, task.output.path if task.output else "")
        with closing(
            run_here(job, work) if self.in_process else run_each(job, work, jobs=self._jobs, executor=self._executor)
        ) as outcomes:
            for task in tasks:
                outcome = next(outcomes) if task.is_open else None
                if task.output and isinstance(outcome, WorkerCrashError):
                    discard_leftover(Path(task.output.path))
                self._advance(1)
                yield (failed(task, outcome), None) if isinstance(outcome, Exception) else (task, outcome)

    def _pools(self, task: Task) -> bool:
        return self._match and task.is_open and self._follows(task.options) and not is_video(task.path)

    def _matched(self) -> Iterator[Task]:
        if not self._match:
            yield from self.tasks
            return
        from greycard.workflows.shoot import match_shots

        seen = list(self.each(observed, [task for task in self.tasks if self._pools(task)]))
        lights = match_shots([shot for _, shot in seen if shot], self.options)
        after = (replace(task, matched=next(lights)) if shot else task for task, shot in seen)
        yield from (next(after) if self._pools(task) else task for task in self.tasks)

    def _addressed(self, task: Task) -> Task:
        """Return the task with paths that hold in any working folder, if the workers are not our own."""
        if self._executor is None:
            return task
        here = os.getcwd()
        output, as_is = (each and each.under(here) for each in (task.output, task.as_is))
        return replace(task, path=os.path.join(here, task.path), output=output, as_is=as_is)

    def _advance(self, steps: int) -> None:
        self._done += steps
        if self._progress is not None:
            self._progress(self._done, self._steps)


def failed(task: Task, error: Exception) -> Task:
    return replace(task, error=cause_of(error, task.path))


def _check(options: Options, match: bool, like: bool) -> None:
    """Raise now what wrong options would raise for every file."""
    choosers = [
        name for name, given in {"match": match, "like": like, "light": options.light is not None}.items() if given
    ]
    if len(choosers) > 1:
        raise GreycardError(f"{choosers[0]} and {choosers[1]} both choose the light: use one of them")
    if options.is_baseline and (match or options.lights is not None):
        raise GreycardError(f"match and lights need a posterior, and {options.method} has none: use the method bayes")
    if options.loss is not None or options.face_model is not None:
        light_of(Photo(np.full((32, 32, 3), 128, np.uint8), SRGB), replace(options, regions={}, mask=None))
