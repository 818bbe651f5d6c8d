"""What a batch does to one file. These values travel to the workers, so they hold plain settings only."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, Space
from greycard.files.headers import balance_mode, is_linear_export
from greycard.files.stills import RAW_SUFFIXES, read_photo
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import is_video, suffix_of
from greycard.workflows.estimate import estimate
from greycard.workflows.inputs import preview_side
from greycard.workflows.options import Light, Options
from greycard.workflows.pipeline import given_light

Row = tuple[float | None, Estimate]  # A video frame's time in seconds, and its light.


@dataclass(frozen=True)
class Judge:
    """How to read a file and find its light. `estimate_files` describes the fields."""

    space: Space | None = None
    camera: Space | None = None
    max_megapixels: float = 500
    like: Estimate | None = None
    lights: Any = None
    as_estimate: Mapping[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        """Raise now what a wrong option would raise for every file."""
        options = {name: value for name, value in self.as_estimate.items() if name not in ("regions", "mask")}
        options["faces"] = options.get("face_model") is not None
        estimate(Photo(np.full((32, 32, 3), 128, np.uint8), SRGB), **options)

    def space_of(self, path: str) -> Space | None:
        """Return the space that overrides the file's own, if any."""
        if self.camera is None:
            return self.space
        declared_raw = self.space is not None and not self.space.rendered
        if suffix_of(path) in RAW_SUFFIXES or declared_raw or (self.space is None and is_linear_export(path)):
            return self.camera
        return self.space

    def read(self, path: str) -> Photo:
        long_side = preview_side(Options.of(self.as_estimate))
        return read_photo(path, space=self.space_of(path), long_side=long_side, max_megapixels=self.max_megapixels)

    def light(self, path: str, photo: Photo | None = None) -> Estimate:
        """Return the light of a still photo, which is read unless it is given."""
        photo = photo or self.read(path)
        refusal = self.why_unlike(path)
        if self.like is not None and refusal is None:
            return replace(given_light(photo, self.like), notes=photo.notes + self.like.notes)
        return self.finished(estimate(photo, **self.as_estimate), refusal)

    def rows(self, path: str) -> Iterator[Row]:
        """Yield the light of a photo, or of each frame of a video."""
        if not is_video(path):
            yield None, self.light(path)
            return
        from greycard.workflows.video import estimate_video

        refusal = self.why_unlike(path)
        for time_s, own in estimate_video(path, **self.keywords(path)):
            if self.like is not None and refusal is None:
                yield time_s, given_light(Photo(np.empty((0, 0, 3)), own.space), self.like)
            else:
                yield time_s, self.finished(own, refusal)

    def listed_rows(self, path: str) -> list[Row]:
        """Return `rows` at once. A video's frames lose their posteriors, which would fill the memory."""
        return [(time, light if time is None else replace(light, posterior=None)) for time, light in self.rows(path)]

    def steady_light(self, path: str) -> Estimate:
        """Return one light for a photo or for a whole video."""
        if not is_video(path):
            return self.light(path)
        from greycard.workflows.video import steady_light

        refusal = self.why_unlike(path)
        if self.like is not None and refusal is None:
            return next(self.rows(path))[1]
        return self.finished(steady_light(path, **self.keywords(path)), refusal)

    def keywords(self, path: str) -> dict[str, Any]:
        return {**self.as_estimate, "space": self.space_of(path), "max_megapixels": self.max_megapixels}

    def finished(self, light: Estimate, note: str | None = None) -> Estimate:
        """Return a file's own light, moved to the likeliest of the known lights if there are any."""
        if self.lights is not None:
            from greycard.workflows.classify import classify

            result = classify(light, self.lights)
            outcome = f"the light is {result.best}, with probability {result.probabilities[result.best]:.2f}"
            light = replace(
                result.light, notes=(*result.notes, outcome if result.fits else "its own estimate was used")
            )
        return light if note is None else replace(light, notes=(*light.notes, note))

    def why_unlike(self, path: str) -> str | None:
        """Say why the reference's light would spoil this file, if it would."""
        if self.like is None:
            return None
        space = self.space_of(path)
        rendered = suffix_of(path) not in RAW_SUFFIXES if space is None else space.rendered
        if rendered != self.like.space.rendered:
            raw, other = ("the reference", "this file") if rendered else ("this file", "the reference")
            return f"judged on its own: {raw} is raw, but {other} has been balanced once already"
        if rendered and balance_mode(path) == "auto":
            return "judged on its own: the camera balanced it automatically, so it does not share the reference's cast"
        return None


class Task(NamedTuple):
    """One file to write. `replaces` is the `stamp` of the output that it may replace."""

    path: str
    target: str
    replaces: tuple[int, int] | None = None
    light: Light = None


def stamp(path: str) -> tuple[int, int] | None:
    """Return a value that changes when the file is written; None if there is no file."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True)
class Writer:
    """How to balance a file. `options` go to `balance_file` or `balance_video`."""

    judge: Judge
    options: Mapping[str, Any]

    def __call__(self, task: Task) -> Estimate | None:
        """Write the output and return its light; None if a worker that died before it could say so wrote it."""
        if stamp(task.target) not in (None, task.replaces):
            return None
        judge, light, refusal = self.judge, task.light, self.judge.why_unlike(task.path)
        if light is None and judge.like is not None and refusal is None:
            light = judge.like
        elif light is None and judge.lights is not None:
            light = judge.steady_light(task.path)
        source, target = Path(task.path), Path(task.target)
        options = {**self.options, "light": light, "overwrite": task.replaces is not None}
        if is_video(task.path):
            from greycard.workflows.video import balance_video

            result = balance_video(source, target, **options, **judge.keywords(task.path))
        else:
            from greycard.workflows.still import balance_file

            result = balance_file(source, target, **options, **judge.keywords(task.path))
        return result if refusal is None else replace(result, notes=(*result.notes, refusal))
