"""Previews and thumbnails, made by the very correction that the outputs get."""

import io
import threading
from dataclasses import replace
from functools import lru_cache

import numpy as np
import PIL.Image

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.mixed import MixedCorrection
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import REFERENCE, SRGB, Space
from greycard.files.decisions import Group, Member
from greycard.files.metadata.icc import profile_of
from greycard.inference.estimate import Estimate
from greycard.workflows.decisions import options_for
from greycard.workflows.editing.frames import last_few, shrunk
from greycard.workflows.editing.session import Session
from greycard.workflows.inputs import load_photo
from greycard.workflows.light_map import map_picture
from greycard.workflows.pipeline import correction_for, light_of
from greycard.workflows.still import displayable

_USUAL_SIDE, _LARGE_SIDE = 1400, 2800  # Files are reduced by powers of two, to no less than one of these.
_QUALITY = 90
_WARM_AFTER_S = 1.0


class Pictures:
    """Draws a session's photos as JPEGs. The last few that were read are kept, and no others."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._load, self._shrink = last_few(self._loaded), last_few(self._shrunk)
        self._warm: set[tuple[bool, bool]] = set()

    def photo(self, index: int) -> Photo:
        """Return the pixels on which a click is measured."""
        return self._load(index, _USUAL_SIDE)

    def _loaded(self, index: int, side: int) -> Photo:
        return load_photo(self._session.batch.tasks[index].path, self._session.options, side)

    def _shrunk(self, index: int, side: int) -> Photo:
        return shrunk(self._load(index, _USUAL_SIDE if side <= _USUAL_SIDE else _LARGE_SIDE), side)

    def _within(self, index: int, side: float) -> Photo:
        return self._shrink(index, int(np.clip(side, 16, _LARGE_SIDE)))

    def preview(self, index: int, group: Group | None, member: Member, side: float = _USUAL_SIDE) -> bytes:
        """Draw a photo within `side` pixels: as `group` has it, or else as it came."""
        photo = self._within(index, side)
        light = self._session.mixed_light(index, group, member) if group else None
        kind = photo.space.rendered, light is not None and len(light.lights) > 1
        if any(kind) and kind not in self._warm:
            # While the user looks at the first photo of its kind, and not in the middle of a drag.
            self._warm.add(kind)
            timer = threading.Timer(_WARM_AFTER_S, _load_machine_code, [photo, kind[1]])
            timer.daemon = True
            timer.start()
        return self._drawn(photo, group, member, light)

    def map(self, index: int, group: Group, member: Member, side: float = _USUAL_SIDE) -> bytes:
        """Draw where each of a photo's lights falls."""
        light = self._session.mixed_light(index, replace(group, mixed=True, verdict=None), member)
        assert light is not None
        return _jpeg(map_picture(light, displayable(self._within(index, side))), SRGB)

    def thumbnail(self, index: int, group: Group, member: Member) -> bytes:
        return self._drawn(self._session.reader.frame(index).thumbnail, group, member)

    def _drawn(self, photo: Photo, group: Group | None, member: Member, light: Estimate | None = None) -> bytes:
        options = group and options_for(group, member, self._session.options)
        correction = correction_for(light or light_of(photo, options), options) if options else None
        space = photo.space
        if space.rendered and space.curve != LINEAR and photo.pixels.dtype == np.uint8 and space.white_level is None:
            # It keeps its own space, so a wide gamut reaches a wide screen.
            pixels = correction.apply(photo.pixels) if correction and not photo.monochrome else photo.pixels
        else:
            pixels, space = displayable(photo, correction), SRGB
        return _jpeg(pixels, space)


def _load_machine_code(photo: Photo, mixed: bool) -> None:
    space = photo.space if photo.space.rendered else REFERENCE  # In which a raw file's mixed light is corrected.
    correction = MixedCorrection(np.ones((2, 3)), np.ones((2, 2, 2)), space) if mixed else Correction(np.ones(3), space)
    correction.prepare(photo.pixels)


def _jpeg(pixels: np.ndarray, space: Space) -> bytes:
    stream = io.BytesIO()
    PIL.Image.fromarray(pixels).save(stream, "JPEG", quality=_QUALITY, icc_profile=_profile(space))
    return stream.getvalue()


_profile = lru_cache(maxsize=8)(profile_of)
