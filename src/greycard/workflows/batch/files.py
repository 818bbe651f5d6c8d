"""Estimating and balancing many files: results stream in order, and a bad file costs only itself."""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from greycard.errors import FileError, GreycardError
from greycard.files.stills import FormatName, check_quality, lacks_writer, output_suffix
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import MEDIA_SUFFIXES, PathLike, Paths, is_video, suffix_of
from greycard.workflows.batch.jobs import balanced_copy, listed_rows, rows
from greycard.workflows.batch.names import mirrored
from greycard.workflows.batch.runner import Batch, CorrectingKeywords, FilesKeywords, failed
from greycard.workflows.outputs import Output, Overwrite

Results: TypeAlias = Generator["Result", None, None]  # Closing it stops the work.


@dataclass(frozen=True)
class Result:
    """What became of one file, or of one frame of a video.

    Attributes:
        path: The input.
        estimate: Its light; None if it failed or was skipped. With `mixed` it lists the lights, but has no map.
        error: Why it failed, in plain words and without its name.
        target: The output, for `balance_files`.
        skipped: Whether the output was there already, and was left alone.
        reason: What was found there, if it was skipped.
        time_s: The frame's time, for a video in `estimate_files`.
    """

    path: Path
    estimate: Estimate | None = None
    error: str | None = None
    target: Path | None = None
    skipped: bool = False
    time_s: float | None = None
    reason: str | None = None

    @property
    def group(self) -> int | None:
        """With `match`, a number from 1 that the photos under one light share."""
        return getattr(self.estimate, "group", None)

    def as_dict(self) -> dict[str, Any]:
        """Return `path` with the plain fields of the estimate or with `error`, ready for JSON."""
        fields = {"path": str(self.path), "time_s": self.time_s, "group": self.group, "error": self.error}
        known = {name: value for name, value in fields.items() if value is not None}
        return known if self.estimate is None else known | self.estimate.as_dict()


def estimate_files(paths: Paths, **keywords: Unpack[FilesKeywords]) -> Results:
    """Find the light in each photo, and each frame of each video, that `paths` name or hold.

    Args:
        paths: Files and folders, or one of them.

    Keyword Args:
        match: Give the photos that share a light one estimate, as `estimate_shoot` does.
        like: A file or an `Estimate` whose light the others take; `regions` and `mask` then refer to it.
        lights: Known lights, as `classify` takes them, of which the likeliest is used.
        decisions: A file of `greycard edit`. The photos in it get the light, strength and warmth that the editor
            showed, whatever the other keywords say.
        per_file: Given a file's path, returns keywords of `balance` for it alone, or None. A file that
            gets a `light` or another `intent` takes no part in `match` or `like`.
        executor: Where to run; by default in processes that a crash cannot take the batch down with.
        jobs: How many files to work on at once; by default one a core.
        progress: Called with the number of steps done and the number in all.
        on_note: Called with a count of the media in folders that are passed over. By default that is a warning.
        **keywords: The rest are those of `estimate`.
    """
    return _estimated(Batch(paths, keywords, FilesKeywords))


def _estimated(batch: Batch) -> Results:
    for task, found in batch.judged(rows if batch.in_process else listed_rows):  # A lone video streams its rows.
        try:
            for time_s, light in found or ([(None, task.matched)] if task.matched and task.is_open else ()):
                yield Result(Path(task.path), light, time_s=time_s)
        except Exception as error:
            task = failed(task, error)
        if task.error is not None:
            yield Result(Path(task.path), error=task.error)


def balance_files(
    paths: Paths,
    output: PathLike,
    *,
    format: FormatName | None = None,
    quality: int | None = None,
    overwrite: Overwrite = False,
    **keywords: Unpack[CorrectingKeywords],
) -> Results:
    """Write a balanced copy of each file into the folder `output`, as the results are drawn.

    Folders are mirrored, and raws are developed to JPEG unless `format` names another kind of still. A copy that
    the same photo and settings made before is skipped. `overwrite` replaces a photo's earlier copy if nobody has
    changed it, and never any other file; "outdated" replaces only the copies that other settings made. The
    keywords are those of `estimate_files` and `balance`.
    """
    check_quality(quality)
    return write_copies(Batch(paths, keywords, output=output, copies=False), output, format, quality, overwrite)


def write_copies(
    batch: Batch, output: PathLike, format: str | None, quality: int | None, overwrite: Overwrite
) -> Results:
    """Do as `balance_files` does, with files that have been found already."""
    planner, usable = batch.planner(overwrite), [source for source in batch.sources if source.error is None]
    if named := suffix_of(output) in MEDIA_SUFFIXES and not os.path.isdir(output):
        if len(batch.sources) > 1 or format is not None:
            raise GreycardError(f"the output {output} is named like a file: that takes one input and no format")
        targets = {source.path: os.fspath(output) for source in usable}
    else:
        targets = mirrored(usable, output, lambda path: _suffix(path, format), planner)
    # The light is not known yet. A photo that needs no correction can keep a format that cannot be written.
    unwritable = [] if named or format or quality else [source for source in usable if lacks_writer(source.path)]
    as_is = mirrored(unwritable, output, suffix_of, planner) if unwritable else {}
    as_is = {path: target for path, target in as_is.items() if not planner.is_input(target)}
    return _balanced(batch, partial(planner.output, named=named), targets, as_is, quality)


def _suffix(path: str, format: str | None) -> str:
    return suffix_of(path) if is_video(path) else output_suffix(path, format)


def _balanced(
    batch: Batch, plan: Callable[..., Output], targets: dict[str, str], as_is: dict[str, str], quality: int | None
) -> Results:
    tasks = batch.matched()  # Photos that are done take part, so that a rerun gives the rest the same lights.
    for index, (source, task) in enumerate(zip(batch.sources, tasks, strict=True)):
        if task.is_open:
            try:
                given = task.path, batch.settings(task, quality), source.guards
                output = plan(targets[task.path], *given)
                own = plan(as_is[task.path], *given) if task.path in as_is and output.found is None else None
                tasks[index] = replace(
                    task, output=output, as_is=own, skipped=output.done or (own.done if own else None)
                )
            except FileError as error:
                tasks[index] = failed(task, error)
    for task, written in batch.each(partial(balanced_copy, quality=quality, threads=batch.threads(tasks)), tasks):
        if task.error is not None:
            yield Result(Path(task.path), error=task.error)
        else:
            light, is_own = written or (None, task.as_is is not None)
            target = Path((as_is if is_own else targets)[task.path])
            reason = None if light else task.skipped or "already exists"
            yield Result(Path(task.path), light, target=target, skipped=not light, reason=reason)
