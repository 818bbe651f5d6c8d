"""What the editor keeps of each photo: its evidence and a thumbnail, never its pixels."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.files.decisions import Group, Member
from greycard.inference.combine.shoot import Shot
from greycard.notes import Topic, has_topic
from greycard.workflows.batch.jobs import Task
from greycard.workflows.decisions import fingerprint, stored_path, time_taken
from greycard.workflows.editing.groups import propose
from greycard.workflows.inputs import load_photo
from greycard.workflows.shoot import observe

Value = TypeVar("Value")

THUMBNAIL_SIDE = 144
_KEPT = 6
_MOST_SAMPLES = 3  # To a side of each pixel of a shrunk photo.


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """A photo that has been read. `alone` is its group until it is compared with the others."""

    alone: Group
    shot: Shot
    thumbnail: Photo
    has_mixed_light: bool

    @property
    def member(self) -> Member:
        return self.alone.photos[0]


def read_frame(folder: str, task: Task) -> Frame:
    """Read and estimate a photo, for a decisions file in `folder`."""
    photo = load_photo(task.path, task.options)
    shot = observe(photo, replace(task.options, mixed=False))  # Which notes mixed light.
    member = Member(stored_path(task.path, folder), fingerprint(task.path), time_taken(photo))
    (alone,), _ = propose([member], [shot], task.options)
    has_mixed_light = has_topic(shot.belief.notes, Topic.MIXED_LIGHT)
    return Frame(alone, shot, shrunk(photo, THUMBNAIL_SIDE), has_mixed_light)


def last_few(make: Callable[..., Value]) -> Callable[..., Value]:
    """Keep the last few results of `make`. Requests that arrive together wait for one result."""
    cached, locks = lru_cache(_KEPT)(make), lru_cache(4 * _KEPT)(lambda *_: threading.Lock())

    def get(*arguments: object) -> Value:
        with locks(*arguments):
            return cached(*arguments)

    return get


def shrunk(photo: Photo, long_side: int) -> Photo:
    """Return a copy of the photo within `long_side`, in its own type and space, and without alpha."""
    pixels, size = photo.pixels[..., :3], photo.pixels.shape[:2]
    scale = max(size) / long_side
    if scale > 1:
        samples = min(int(np.ceil(scale)), _MOST_SAMPLES)
        for axis, length in enumerate(size):
            count = max(round(length / scale), 1)
            places = (np.arange(count) + (np.arange(samples)[:, None] + 0.5) / samples) * (length / count)
            total = np.zeros((), np.float32)
            for each in places.astype(np.intp):
                total = total + pixels.take(each, axis)
            pixels = total / samples
        pixels = pixels + 0.5 * (photo.pixels.dtype.kind == "u")
    return replace(photo, pixels=pixels.astype(photo.pixels.dtype, order="C"), full_size=photo.size)
