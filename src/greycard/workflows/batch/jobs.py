"""What a batch does to one file. Tasks travel to the workers, so they hold plain values only."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from greycard.colorimetry.photo import Photo
from greycard.files.stills import detect_format
from greycard.inference.estimate import Estimate
from greycard.notes import Note, Topic, merged, one_light_note
from greycard.workflows.batch.discover import is_video
from greycard.workflows.following import followed
from greycard.workflows.inputs import load_photo
from greycard.workflows.options import Options
from greycard.workflows.outputs import Output, writing
from greycard.workflows.pipeline import correction_for, light_of

if TYPE_CHECKING:
    from greycard.inference.combine.shoot import Shot

Row = tuple[float | None, Estimate]  # A video frame's time in seconds, and its light.


@dataclass(frozen=True, slots=True)
class Task:
    """One file of a batch, with all that is decided about it so far.

    Attributes:
        path: The input.
        options: Its own options.
        like: A reference's light, which becomes `options.light` if it suits the file.
        matched: The light of its group, in its own space.
        output: Leave to write its copy.
        as_is: Leave to copy the file itself in place of that, if it needs no correction.
        skipped: Why it needs no work.
        error: Why it failed, without its name.
        notes: What to tell the user beside its light.
    """

    path: str
    options: Options
    like: Estimate | None = None
    matched: Estimate | None = None
    output: Output | None = None
    as_is: Output | None = None
    skipped: str | None = None
    error: str | None = None
    notes: tuple[Note, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.error is None and self.skipped is None


def with_one_light(task: Task, taker: str) -> Task:
    """Return the task for an output that cannot hold mixed light, with a note if that was asked for."""
    if not task.options.is_mixed:
        return task
    given = task.options.light
    options = replace(task.options, mixed=False, light=unmixed(given) if isinstance(given, Estimate) else given)
    return replace(task, options=options, notes=(one_light_note(taker),))


def unmixed(light: Estimate) -> Estimate:
    return replace(light, lights=(), shares=None)


def without_map(light: Estimate) -> Estimate:
    """Return a light as a batch hands it on: thousands of maps would fill the memory."""
    return replace(light, lights=tuple(replace(each, posterior=None) for each in light.lights), shares=None)


def _chosen(task: Task, photo: Photo | None = None) -> tuple[Options, tuple[Note, ...]]:
    """Return the options with the light that the file is to take, if any; and the notes on that choice."""
    if task.like and photo is None and not is_video(task.path) and detect_format(Path(task.path)) != "raw":
        photo = load_photo(task.path, task.options)
    if task.like and photo and (shifted := followed(task.like, photo)):
        return replace(task.options, light=shifted), task.notes
    refusal = task.like and _why_unlike(task, task.like, photo)
    if refusal:
        return task.options, (*task.notes, Note(Topic.REFERENCE, f"judged on its own: {refusal}"))
    light = task.matched or task.like
    return task.options if light is None else replace(task.options, light=light), task.notes


def _why_unlike(task: Task, reference: Estimate, photo: Photo | None) -> str | None:
    """Say why the reference's light would spoil this file, if it would."""
    space = task.options.space if photo is None else photo.space
    rendered = is_video(task.path) if space is None else space.rendered
    if rendered != reference.space.rendered:
        raw, other = ("the reference", "this file") if rendered else ("this file", "the reference")
        return f"{raw} is raw, but {other} has been balanced once already"
    if rendered and photo is not None and photo.balance_mode == "auto":
        return "the camera balanced it automatically, and it does not show the reference's scene"
    return None


def _noted(light: Estimate, notes: tuple[Note, ...]) -> Estimate:
    return replace(light, notes=merged(light.notes, notes)) if notes else light


def photo_and_light(task: Task) -> tuple[Photo, Estimate]:
    """Return a still's preview and the light to remove from it."""
    photo = load_photo(task.path, task.options)
    options, notes = _chosen(task, photo)
    return photo, _noted(light_of(photo, options), notes)


def one_light(task: Task) -> Estimate:
    """Return the light of a photo, or one for a whole video."""
    if not is_video(task.path):
        return photo_and_light(task)[1]
    from greycard.workflows.video import steady_light

    options, notes = _chosen(task)
    return _noted(steady_light(task.path, options), notes)


def rows(task: Task) -> Iterator[Row]:
    """Yield the light of a photo, or of each frame of a video."""
    if not is_video(task.path):
        yield None, without_map(one_light(task))
        return
    from greycard.workflows.video import frame_lights

    options, notes = _chosen(task)
    yield from ((time_s, _noted(light, notes)) for time_s, light in frame_lights(task.path, options))


def listed_rows(task: Task) -> list[Row]:
    """Return `rows` at once. A video's frames lose their posteriors, which would fill the memory."""
    return [(time_s, light if time_s is None else replace(light, posterior=None)) for time_s, light in rows(task)]


def observed(task: Task) -> "Shot":
    """Return what matching needs of a photo."""
    from greycard.workflows.shoot import observe

    return observe(load_photo(task.path, task.options), task.options)


def balanced_copy(task: Task, *, quality: int | None, threads: int) -> tuple[Estimate | None, bool]:
    """Write an output. Return its light, or None if it has been written since it was planned; and if it is `as_is`."""
    assert task.output is not None
    if task.as_is is not None:
        photo, light = photo_and_light(task)
        if photo.monochrome or correction_for(light, task.options).changes_nothing:
            if (output := task.as_is.settled()).done:
                return None, True
            with writing(output) as temporary:
                shutil.copyfile(task.path, temporary)
            return without_map(light), True
    output = task.output.settled()
    if output.done:
        return None, False
    write: Callable[..., Estimate]
    if is_video(task.path):
        from greycard.workflows.video import write_balanced_video as write
    else:
        from greycard.workflows.still import write_balanced as write

    options, notes = _chosen(task)
    with writing(output) as temporary:
        light = write(Path(task.path), temporary, options, quality=quality, threads=threads)
    return without_map(_noted(light, notes)), False
