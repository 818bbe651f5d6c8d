"""The light in a run of frames: a timelapse, a clip, or a live camera."""

import os
from collections.abc import Callable, Iterable
from math import inf, isfinite
from pathlib import Path
from typing import Any

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.video.containers import VIDEO_SUFFIXES
from greycard.inference.combine.change import ChangeDetector, View
from greycard.inference.combine.sequence import CausalSmoother, Observation, smooth
from greycard.inference.estimate import Estimate
from greycard.inference.thumbnail import thumbnail
from greycard.workflows.estimate import estimate
from greycard.workflows.inputs import Image, load_photo, mask_for
from greycard.workflows.options import Options
from greycard.workflows.pipeline import given_light

SMOOTHING_S = 4.0
_FACE_INTERVAL_S = 1.0


class Observer:
    """Turns frames into observations. It seeks faces once a second and after a cut, as that is most of the cost.

    Args:
        interval_s: The least time between two estimates; frames in between are only compared.
    """

    def __init__(self, interval_s: float = 0.0, *, faces: bool = True, **as_estimate: Any) -> None:
        self._interval_s, self._faces, self._as_estimate = interval_s, faces, as_estimate
        self._changes = ChangeDetector()
        self._last: Observation | None = None
        self._estimated_s = self._sought_s = -inf

    def observe(self, photo: Photo, time_s: float, detailed: Callable[[], Photo] | None = None) -> Observation:
        """Take the next frame. If `photo` is too small to estimate from, `detailed` makes a larger one."""
        mask, last = self._as_estimate.get("mask"), self._last
        view = View.of(thumbnail(photo, mask_for(photo, Options.of({"mask": mask}))), photo.space)
        cut = self._changes.is_cut(view) or last is None or last.estimate.space.rendered != photo.space.rendered
        drift_uv = self._changes.drift_uv
        seek = self._faces and (cut or time_s >= self._sought_s + _FACE_INTERVAL_S)
        due = cut or seek or time_s >= self._estimated_s + self._interval_s
        if last is not None and not (cut or seek) and (last.estimate.faces or not due):
            light, level_uv = last.estimate, last.level_uv  # An estimate with faces beats a newer one without.
            if light.space is not photo.space:
                light = given_light(photo, light)
        else:
            light = estimate(detailed() if detailed else photo, faces=seek, **self._as_estimate)
            level_uv = uv_from_white(light.white, light.space) - drift_uv
            self._estimated_s, self._sought_s = time_s, time_s if seek else self._sought_s
        self._last = Observation(time_s, cut, light, level_uv, drift_uv)
        return self._last


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not (isfinite(value) and value > 0):
            raise GreycardError(f"{name} must be a positive number, not {value}")


class Tracker:
    """Follows the light of a live camera, from past frames alone. Use one tracker a camera.

        tracker = greycard.Tracker(order="bgr")
        balanced = greycard.balance(frame, light=tracker.update(frame), order="bgr")

    Args:
        frame_rate: Frames a second, for frames that come without a time.
        smoothing_s: About how long a frame is remembered, in seconds.
        as_estimate: The options of `estimate`.
    """

    def __init__(
        self,
        *,
        frame_rate: float = 30.0,
        smoothing_s: float = SMOOTHING_S,
        space: Space | str | None = None,
        order: str = "rgb",
        **as_estimate: Any,
    ) -> None:
        check_positive(frame_rate=frame_rate, smoothing_s=smoothing_s)
        self._step_s, self._space, self._order = 1 / frame_rate, space, order
        self._observer, self._smoother = Observer(**as_estimate), CausalSmoother(smoothing_s)
        self._time_s: float | None = None

    def update(self, frame: Image, time_s: float | None = None) -> Estimate:
        """Take the next frame, with its time in seconds if it is known, and return its light."""
        if time_s is None:
            time_s = 0.0 if self._time_s is None else self._time_s + self._step_s
        if not isfinite(time_s) or (self._time_s is not None and time_s < self._time_s):
            raise GreycardError(f"times must not fall, but {time_s} follows {self._time_s}")
        observation = self._observer.observe(
            load_photo(frame, Options.of({"space": self._space, "order": self._order})), time_s
        )
        self._time_s = time_s
        return self._smoother.update(observation)


def estimate_sequence(
    frames: Iterable[Image] | str | os.PathLike[str],
    *,
    frame_rate: float = 30.0,
    smoothing_s: float = SMOOTHING_S,
    space: Space | str | None = None,
    order: str = "rgb",
    **as_estimate: Any,
) -> list[Estimate]:
    """Find the light in each frame: smooth within a shot, true to real changes, and jumping at cuts.

    Args:
        frames: Images in order, read one at a time; or the path of a video file.
        frame_rate: Frames a second at which the images will be shown. A file says so itself.
        smoothing_s: How many seconds before and after a frame have a say in its light.
        as_estimate: The options of `estimate`.
    """
    check_positive(frame_rate=frame_rate, smoothing_s=smoothing_s)
    if isinstance(frames, str | os.PathLike):
        if Path(frames).suffix.lower() not in VIDEO_SUFFIXES:
            raise GreycardError(f"{frames} is not a video file; pass a list of images for a timelapse")
        from greycard.workflows.video import estimate_video

        return [light for _, light in estimate_video(frames, smoothing_s=smoothing_s, space=space, **as_estimate)]
    if isinstance(frames, np.ndarray) and frames.ndim != 4:
        raise GreycardError(f"an array of frames must have shape (frames, height, width, 3 or 4), not {frames.shape}")
    observer = Observer(**as_estimate)
    photos = (load_photo(frame, Options.of({"space": space, "order": order})) for frame in frames)
    return list(smooth((observer.observe(photo, n / frame_rate) for n, photo in enumerate(photos)), smoothing_s))
