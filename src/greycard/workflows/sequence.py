"""The light in a run of frames: a timelapse, a clip, or a live camera."""

import os
from collections.abc import Iterable
from math import isfinite
from pathlib import Path
from typing import Unpack

import numpy as np

from greycard.errors import GreycardError
from greycard.files.video.containers import VIDEO_SUFFIXES
from greycard.inference.combine.sequence import CausalSmoother
from greycard.inference.estimate import Estimate
from greycard.workflows.frames import INTERVAL_S, SMOOTHING_S, Decider, Observer, check_positive, follow
from greycard.workflows.inputs import Image, load_photo
from greycard.workflows.options import EstimateKeywords, Options
from greycard.workflows.video import frame_lights


class Tracker:
    """Follows the light of a live camera, from past frames alone. Use one tracker a camera.

        tracker = greycard.Tracker(order="bgr")
        balanced = greycard.balance(frame, light=tracker.update(frame), order="bgr")

    Args:
        frame_rate: Frames a second, for frames that come without a time.
        smoothing_s: About how long a frame is remembered, in seconds.
        **keywords: Those of `estimate`.
    """

    def __init__(
        self, *, frame_rate: float = 30.0, smoothing_s: float = SMOOTHING_S, **keywords: Unpack[EstimateKeywords]
    ) -> None:
        check_positive(frame_rate=frame_rate, smoothing_s=smoothing_s)
        self._step_s, self._options = 1 / frame_rate, Options.of(keywords).for_one_light("a video")
        self._observer, self._smoother = Observer(self._options, INTERVAL_S), CausalSmoother(smoothing_s)
        self._decider = Decider(self._options, smoothing_s, INTERVAL_S)
        self._time_s: float | None = None

    def update(self, frame: Image, time_s: float | None = None) -> Estimate:
        """Take the next frame, with its time in seconds if it is known, and return its light."""
        if time_s is None:
            time_s = 0.0 if self._time_s is None else self._time_s + self._step_s
        if not isfinite(time_s) or (self._time_s is not None and time_s < self._time_s):
            raise GreycardError(f"times must not fall, but {time_s} follows {self._time_s}")
        observation = self._observer.observe(load_photo(frame, self._options, may_fade=True), time_s)
        self._time_s = time_s
        return self._decider.light(observation, self._smoother.update(observation))


def estimate_sequence(
    frames: Iterable[Image] | str | os.PathLike[str],
    *,
    frame_rate: float = 30.0,
    smoothing_s: float = SMOOTHING_S,
    **keywords: Unpack[EstimateKeywords],
) -> list[Estimate]:
    """Find the light in each frame: smooth within a shot, true to real changes, and jumping at cuts.

    Args:
        frames: Images in order, read one at a time; or the path of a video file.
        frame_rate: Frames a second at which the images will be shown. A file says so itself.
        smoothing_s: How many seconds before and after a frame have a say in its light.
        **keywords: Those of `estimate`. Terms in `evidence` count once for each frame's pooled belief.
    """
    check_positive(frame_rate=frame_rate, smoothing_s=smoothing_s)
    options = Options.of(keywords).for_one_light("a video")
    if isinstance(frames, str | os.PathLike):
        if Path(frames).suffix.lower() not in VIDEO_SUFFIXES:
            raise GreycardError(f"{frames} is not a video file; pass a list of images for a timelapse")
        return [light for _, light in frame_lights(frames, options, smoothing_s=smoothing_s)]
    if isinstance(frames, np.ndarray) and frames.ndim != 4 and not options.pattern:
        raise GreycardError(f"an array of frames must have shape (frames, height, width, 3 or 4), not {frames.shape}")
    observer = Observer(options)
    photos = (load_photo(frame, options, may_fade=True) for frame in frames)
    observed = (observer.observe(photo, n / frame_rate) for n, photo in enumerate(photos))
    return [light for _, light in follow(observed, options, smoothing_s)]
