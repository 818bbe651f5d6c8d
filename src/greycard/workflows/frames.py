"""From frames to lights, for sequences, live cameras and video files alike."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import inf, isfinite

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.errors import GreycardError
from greycard.inference.belief import Basis, Belief
from greycard.inference.combine.change import Change, ChangeDetector
from greycard.inference.combine.sequence import Observation, Reading, smooth
from greycard.inference.combine.steadiness import Look
from greycard.inference.estimate import Estimate
from greycard.inference.thumbnail import in_reference, thumbnail
from greycard.notes import one_light_note, reworded
from greycard.workflows.inputs import mask_for
from greycard.workflows.options import Options
from greycard.workflows.pipeline import believe, conclude, light_of

SMOOTHING_S = 4.0
INTERVAL_S = 0.19  # Five estimates a second; every frame is still compared with the one before.
_SETTLING_S, _SETTLED_PACE = 1.0, 2.5  # After a shot's first second, one more reading adds little: two a second do.
_FACE_INTERVAL_S = 1.0
_RANKS = [Basis.NOTHING, Basis.PICTURE, Basis.MEASUREMENT]


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not (isfinite(value) and value > 0):
            raise GreycardError(f"{name} must be a positive number, not {value}")


def _surer(new: Basis, old: Basis) -> int:
    """Return a positive number if `new` is a surer basis, or black and white begins or ends; negative if less sure."""
    return int(new is not old) if Basis.NO_COLOUR in (new, old) else _RANKS.index(new) - _RANKS.index(old)


class Observer:
    """Turns frames into observations. It seeks faces once a second and after a cut, as that is most of the cost.

    Args:
        interval_s: The least time between two readings early in a shot; frames in between are only compared.
    """

    def __init__(self, options: Options, interval_s: float = 0.0) -> None:
        self._options, self._interval_s = replace(options, evidence=()), interval_s  # That counts once, when deciding.
        self._changes, self._read_s, self._sought_s, self._cut_s = ChangeDetector(), -inf, -inf, -inf
        self._last: Observation | None = None
        self._kind: tuple[bool, ...] = ()

    def observe(self, photo: Photo, time_s: float, detailed: Callable[[], Photo] | None = None) -> Observation:
        """Take the next frame. If `photo` is too small to estimate from, `detailed` makes a larger one."""
        options, last, space = self._options, self._last, photo.space
        change = self._changes.update(in_reference(thumbnail(photo, mask_for(photo, options)), space))
        kind, drift_uv = (space.rendered, photo.monochrome, photo.raw_file), self._changes.drift_uv
        if change is Change.CUT or kind != self._kind:
            last, self._kind = None, kind
        reading = None if last is None else last.reading
        dark = last is not None and change is Change.DARK
        seek = options.faces and (last is None or time_s >= self._sought_s + _FACE_INTERVAL_S)
        interval_s = self._interval_s * (_SETTLED_PACE if time_s > self._cut_s + _SETTLING_S else 1)
        # A reading with faces beats a newer one without.
        due = reading is None or seek or (time_s >= self._read_s + interval_s and not reading.own.faces)
        if due and not dark:
            read: Callable[..., Belief | Estimate] = light_of if options.is_baseline else believe
            own = read(detailed() if detailed else photo, replace(options, faces=seek))
            own = replace(own, notes=reworded(own.notes, one_light_note("a video")))
            self._read_s, self._sought_s = time_s, time_s if seek else self._sought_s
            # A surer kind of knowledge starts afresh, and one less sure does not replace what is known.
            surer = 1 if reading is None else _surer(own.basis, reading.own.basis)
            last = None if surer > 0 else last
            reading = reading if surer < 0 else Reading.of(own, drift_uv, last.reading.grid if last else None)
        assert reading is not None
        if reading.own.space is not space:
            reading = replace(reading, own=replace(reading.own, space=space))
        self._cut_s = time_s if last is None else self._cut_s
        self._last = Observation(time_s, last is None, reading, drift_uv, dark)
        return self._last


class Decider:
    """Turns smoothed observations into estimates, deciding at most once in `interval_s`."""

    def __init__(self, options: Options, smoothing_s: float, interval_s: float = 0.0) -> None:
        self._options, self._smoothing_s, self._interval_s, self._decided_s = options, smoothing_s, interval_s, -inf

    def light(self, frame: Observation, mean: np.ndarray) -> Estimate:
        """Take the next frame with the mean `values` of its neighbours."""
        options, space = self._options, frame.reading.own.space
        if frame.cut:
            self._look = Look(frame.time_s, mean[:2], self._smoothing_s)
        if frame.cut or (not frame.dark and frame.time_s >= self._decided_s + self._interval_s):
            known = frame.reading.pooled(mean[2:], frame.drift_uv)
            if isinstance(known, Belief):
                known = conclude(known if known.basis is Basis.NO_COLOUR else known.add(*options.evidence), options)
            self._look.take(known, frame.drift_uv, options.lights is not None and known.basis is Basis.MEASUREMENT)
            self._decided_s = frame.time_s
        light = self._look.at(frame.time_s, frame.drift_uv)
        if light.space is space:
            return light
        return replace(light, white=white_from_uv(uv_from_white(light.white, light.space), space), space=space)


def follow(
    frames: Iterable[Observation], options: Options, smoothing_s: float, interval_s: float = 0.0
) -> Iterator[tuple[float, Estimate]]:
    """Yield the time and the light of each frame, to which later frames contribute too."""
    decider = Decider(options, smoothing_s, interval_s)
    return ((frame.time_s, decider.light(frame, mean)) for frame, mean in smooth(frames, smoothing_s))
