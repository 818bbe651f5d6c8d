"""Estimating and balancing many files: results stream in order, and a bad file costs only itself."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from greycard.colorimetry.spaces import Space, as_space
from greycard.errors import FileError, GreycardError
from greycard.files.stills import check_quality
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import PathLike, Paths, Source, file_identity, find_files, is_video, with_targets
from greycard.workflows.batch.jobs import Judge, Row, Task, Writer, stamp
from greycard.workflows.batch.parallel import cause_of, run_each, run_here, threads_per_job
from greycard.workflows.options import Options
from greycard.workflows.shoot import Shot, check_poolable, lightened, match_shots, observe

Value = TypeVar("Value")
Progress: TypeAlias = Callable[[int, int], None]
Results: TypeAlias = Generator["Result", None, None]  # Closing it stops the work.


@dataclass(frozen=True)
class Result:
    """What became of one file, or of one frame of a video.

    Attributes:
        path: The input.
        estimate: Its light; None if it failed or was skipped.
        error: Why it failed, in plain words and without its name.
        target: The output, for `balance_files`.
        skipped: Whether the output was there already, and was left alone.
        time_s: The frame's time, for a video in `estimate_files`.
    """

    path: Path
    estimate: Estimate | None = None
    error: str | None = None
    target: Path | None = None
    skipped: bool = False
    time_s: float | None = None

    @property
    def group(self) -> int | None:
        """With `match`, a number from 1 that the photos under one light share."""
        return getattr(self.estimate, "group", None)

    def as_dict(self) -> dict[str, Any]:
        """Return `path` with the plain fields of the estimate or with `error`, ready for JSON."""
        fields = {"path": str(self.path), "time_s": self.time_s, "group": self.group, "error": self.error}
        known = {name: value for name, value in fields.items() if value is not None}
        return known if self.estimate is None else known | self.estimate.as_dict()


def estimate_files(
    paths: Paths,
    *,
    match: bool = False,
    executor: Executor | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Results:
    """Find the light in each photo, and each frame of each video, that `paths` name or hold.

    Args:
        paths: Files and folders, or one of them.
        match: Give the photos that share a light one estimate, as `estimate_shoot` does.
        executor: Where to run; by default in processes that a crash cannot take the batch down with.
        jobs: How many files to work on at once; by default one a core.
        progress: Called with the number of steps done and the number in all.
        **options: Those of `greycard.estimate`, and
            like: a file or an `Estimate` whose light the others take; `regions` and `mask` then refer to it.
            lights: known lights, as `classify` takes them, of which the likeliest is used.
            camera: a `Camera` for the raw files and linear exports; rendered photos keep their own space.
            max_megapixels: larger photos are refused.
    """
    judge = judge_for(match=match, **options)
    sources = find_files(paths)
    run = Runner(executor, jobs, progress, steps=len(sources))
    return matched(sources, judge, run) if match else _estimated(sources, judge, run)


def balance_files(
    paths: Paths,
    output: PathLike,
    *,
    strength: float = 1.0,
    warmth_mired: float = 0.0,
    format: str | None = None,
    quality: int | None = None,
    overwrite: bool = False,
    match: bool = False,
    executor: Executor | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Results:
    """Write a balanced copy of each file into the folder `output`, as the results are drawn.

    Folders are mirrored, and raws are developed to JPEG unless `format` names another kind of still. An output
    that exists is skipped unless `overwrite` is set; an input is never written. The rest is as in `estimate_files`.
    """
    Options(strength=strength, warmth_mired=warmth_mired)  # Refuses values out of range.
    check_quality(quality)
    judge = judge_for(match=match, **options)
    sources = with_targets(find_files(paths, skip=output), output, format)
    if isinstance(options.get("like"), str | os.PathLike):
        sources = _sparing(sources, options["like"])
    taste = {"strength": strength, "warmth_mired": warmth_mired, "quality": quality}
    run = Runner(executor, jobs, progress, steps=len(sources) * (2 if match else 1))
    return _balanced(sources, judge, run, taste, match, overwrite)


def judge_for(
    *,
    match: bool = False,
    like: PathLike | Estimate | None = None,
    lights: Any = None,
    space: Space | str | None = None,
    camera: Space | None = None,
    max_megapixels: float = 500,
    **as_estimate: Any,
) -> Judge:
    """Check the options of `estimate_files`, and judge the reference if there is one."""
    if match and like is not None:
        raise GreycardError("match and like both choose the light: use one of them")
    if match:
        check_poolable(as_estimate.get("method", "bayes"))
    if not max_megapixels > 0:
        raise GreycardError(f"max_megapixels must be above 0, not {max_megapixels}")
    judge = Judge(None if space is None else as_space(space), camera, max_megapixels, None, lights, as_estimate)
    judge.check()
    if like is None:
        return judge
    reference = like if isinstance(like, Estimate) else _reference(os.fspath(like), judge)
    notes = ("the reference's light is uncertain: mark a grey card in it as a region",) * reference.needs_review
    others = {name: value for name, value in as_estimate.items() if name not in ("regions", "mask")}
    return replace(judge, like=replace(reference, faces=(), notes=notes), as_estimate=others)


def _reference(path: str, judge: Judge) -> Estimate:
    """Return the light of the photo that others follow. One that is all one colour is a close-up of a grey card."""
    for regions in (judge.as_estimate.get("regions"), {"grey": True}):
        light = replace(judge, as_estimate={**judge.as_estimate, "regions": regions}).steady_light(path)
        if light.posterior is None or light.posterior.evidence:
            return light
    raise FileError(path, "shows nothing of the light, so it cannot be the reference")


@dataclass
class Runner:
    """Where a batch runs, and how many of its steps are done."""

    executor: Executor | None = None
    jobs: int | None = None
    progress: Progress | None = None
    steps: int = 0
    done: int = 0

    def each(self, job: Callable[[Any], Value], tasks: Sequence[Any]) -> Iterator[Value | Exception | None]:
        """Yield what `job` returns or raises for each task, in order; a task of None is a step with no work."""
        self._advance(0)
        work = [task for task in tasks if task is not None]
        lone = len(tasks) == 1 and self.executor is None  # A crash has no other file to take down.
        outcomes = run_here(job, work) if lone else run_each(job, work, jobs=self.jobs, executor=self.executor)
        with closing(outcomes):
            for task in tasks:
                outcome = None if task is None else next(outcomes)
                self._advance(1)
                yield outcome

    def each_file(self, job: Callable[[str], Value], sources: Sequence[Source]) -> Iterator[Value | Result]:
        """Yield what `job` returns for each source's path, or a `Result` that holds the error."""
        paths = [None if source.error else self.address(source.path) for source in sources]
        for source, outcome in zip(sources, self.each(job, paths), strict=True):
            yield failure(source, outcome) if outcome is None or isinstance(outcome, Exception) else outcome

    def address(self, path: str) -> str:
        """Return the path by which a worker finds a file; another's workers may stand in another folder."""
        return path if self.executor is None else os.path.join(os.getcwd(), path)

    def _advance(self, steps: int) -> None:
        self.done += steps
        if self.progress is not None:
            self.progress(self.done, self.steps)


def failure(source: Source, error: Exception | None = None) -> Result:
    return Result(Path(source.path), error=source.error if error is None else cause_of(error, source.path))


def _results(source: Source, rows: Iterable[Row]) -> Results:
    path = Path(source.path)
    try:
        for time_s, light in rows:
            yield Result(path, light, time_s=time_s)
    except Exception as error:
        yield failure(source, error)


def _estimated(sources: list[Source], judge: Judge, run: Runner) -> Results:
    if len(sources) == 1 and sources[0].error is None and run.executor is None:  # A lone video streams its rows.
        yield from _results(sources[0], judge.rows(sources[0].path))
        return
    for source, outcome in zip(sources, run.each_file(judge.listed_rows, sources), strict=True):
        yield from [outcome] if isinstance(outcome, Result) else _results(source, outcome)


def matched(sources: list[Source], judge: Judge, run: Runner, videos: bool = True) -> Results:
    """Yield results in which photos under one light share it. Videos keep their own lights, or get no result."""
    observed = run.each_file(partial(_observed, judge, videos), sources)
    outcomes = [lightened(outcome) if isinstance(outcome, Shot) else outcome for outcome in observed]
    lights = match_shots([outcome for outcome in outcomes if isinstance(outcome, Shot)])
    for source, outcome in zip(sources, outcomes, strict=True):
        if isinstance(outcome, Shot):
            yield from _results(source, ((None, judge.finished(light)) for light in [next(lights)]))
        else:
            yield from [outcome] if isinstance(outcome, Result) else _results(source, outcome)


def _observed(judge: Judge, videos: bool, path: str) -> Any:
    if is_video(path):
        return judge.listed_rows(path) if videos else []
    return observe(judge.read(path), path, **judge.as_estimate)


def _sparing(sources: list[Source], reference: PathLike) -> list[Source]:
    """Refuse the source whose output would replace the reference, which is an input too."""
    identity = file_identity(reference)
    return [
        source._replace(target=None, error=f"its output {source.target} is the reference, which is never overwritten")
        if source.target is not None and file_identity(source.target) == identity
        else source
        for source in sources
    ]


def _balanced(
    sources: list[Source], judge: Judge, run: Runner, taste: dict[str, Any], match: bool, overwrite: bool
) -> Results:
    known: dict[Path, Result] = {}
    if match:  # Photos that are done already take part, so that a rerun gives the rest the same lights.
        known = {result.path: result for result in matched(sources, judge, run, videos=False)}
    tasks: list[Task | None] = []
    for index, source in enumerate(sources):
        earlier = known.get(Path(source.path)) if match else None
        if earlier is not None and earlier.error is not None:
            sources[index] = source = source._replace(target=None, error=earlier.error)
        existing = None if source.target is None else stamp(source.target)
        if source.target is None or (existing is not None and not overwrite):
            tasks.append(None)
        else:
            light = None if earlier is None else earlier.estimate
            tasks.append(Task(run.address(source.path), run.address(source.target), existing, light))
    threads = threads_per_job(len(tasks) - tasks.count(None), run.jobs, run.executor)
    outcomes = run.each(Writer(judge, taste | {"threads": threads}), tasks)
    for source, outcome in zip(sources, outcomes, strict=True):
        if source.target is None or isinstance(outcome, Exception):
            yield failure(source, outcome if isinstance(outcome, Exception) else None)
        else:
            yield Result(Path(source.path), outcome, target=Path(source.target), skipped=outcome is None)
