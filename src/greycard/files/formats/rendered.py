"""Rendered images: deciding what their numbers mean, and correcting them where they lie."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.correction import BaseCorrection, Correction
from greycard.colorimetry.mixed import MixedCorrection
from greycard.colorimetry.shares import sampled
from greycard.colorimetry.spaces import ADOBE_RGB, SRGB, Space
from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.stored import StoredImage, reduced, upright
from greycard.files.metadata import exif, h273, icc
from greycard.files.metadata.icc_tables import TableProfile
from greycard.notes import Note, Topic

_ANIMATED = ("png", "webp")  # Formats whose further frames follow each other in time.
_COMPARED_SIDE, _ALIKE = 32, 0.8  # A preview's correlation with its picture is near 1, and another picture's near 0.
_ONE_LIGHT = Note(Topic.MIXED_LIGHT, "an animation, or a further image that shows something else, takes one light")


def from_cmyk(stored: StoredImage) -> StoredImage:
    """Convert inks to sRGB, by the image's profile or else by the one in libvips."""
    profile = stored.metadata.icc if icc.colour_model(stored.metadata.icc) == "CMYK" else b""
    with vips.wrapped(stored.pixels, "cmyk", profile) as image:
        options = {"embedded": True, "input_profile": "cmyk", "black_point_compensation": bool(profile)}
        pixels = vips.pixels_of(image.icc_transform("srgb", depth=8 * stored.pixels.itemsize, **options))
    by = "its profile" if profile else "a generic profile, as it has none"
    return _in_srgb(stored, pixels, f"CMYK was read as sRGB by {by}")


def from_lab(stored: StoredImage) -> StoredImage:
    """Convert float L*, a* and b* under D50 to 16-bit sRGB."""
    with vips.wrapped(stored.pixels[..., :3], "lab") as image:
        pixels = vips.pixels_of(image.icc_export(output_profile="srgb", intent="relative", depth=16))
    others = np.rint(stored.pixels[..., 3:].clip(0, 1) * 65535).astype(np.uint16)
    return _in_srgb(stored, np.dstack([pixels, others]), "Lab was read as sRGB, which clips the strongest colours")


def _in_srgb(stored: StoredImage, pixels: np.ndarray, words: str) -> StoredImage:
    metadata, notes = replace(stored.metadata, icc=icc.profile_of(SRGB)), (*stored.notes, Note(Topic.READING, words))
    return replace(stored, pixels=pixels, space=SRGB, metadata=metadata, no_data=None, notes=notes)


def _is_linear_export(stored: StoredImage) -> bool:
    """Whether it is as raw converters and data sets store sensor values: deep, and with no word of a colour space."""
    metadata = stored.metadata
    marked = metadata.icc or exif.marks_srgb(metadata.tags) or exif.marks_adobe_rgb(metadata.tags)
    return stored.untagged and stored.pixels.itemsize > 1 and not (marked or stored.monochrome)


def interpreted(stored: StoredImage, space: Space | None = None, camera: Space | None = None) -> StoredImage:
    """Settle the space: the one given, `camera` for sensor values, the ICC profile, the format's tags, or EXIF's."""
    if camera is not None and (_is_linear_export(stored) if space is None else not space.rendered):
        space = camera
    first = _as_declared(stored) if space is None else replace(stored, space=space)
    frames = (
        _as_declared(frame)
        if space is None
        and (frame.metadata.icc or frame.space is not stored.space or frame.monochrome != first.monochrome)
        else replace(frame, space=first.space, profile=first.profile)
        for frame in stored.frames
    )
    return replace(first, frames=tuple(frames))


def _as_declared(stored: StoredImage) -> StoredImage:
    profile = stored.metadata.icc
    if hdr := stored.hdr or h273.hdr_curve(profile):
        raise GreycardError(f"is HDR with the {hdr} curve, which greycard does not correct; export it as SDR or as EXR")
    if stored.monochrome:
        return stored
    if icc.colour_model(profile) == "RGB":
        if declared := icc.matrix_space(profile):
            return replace(stored, space=declared)
        tables = TableProfile(profile)
        return replace(stored, space=tables.space, profile=tables)
    if profile:
        return replace(
            stored, notes=(*stored.notes, Note(Topic.READING, "its ICC profile is not one for RGB, and was ignored"))
        )
    if stored.space is SRGB and exif.marks_adobe_rgb(stored.metadata.tags):
        return replace(stored, space=ADOBE_RGB)
    return stored


def in_working_space(stored: StoredImage) -> StoredImage:
    """Trade a profile made of tables for the plain space nearest to it, at 16 bits."""
    if stored.profile is None:
        return stored
    metadata = replace(stored.metadata, icc=icc.profile_of(stored.space))
    return replace(stored, pixels=stored.profile.to_working(stored.pixels), metadata=metadata, profile=None)


def changes(stored: StoredImage, correction: BaseCorrection) -> bool:
    """Whether a correction would do anything to any frame."""
    grey = all(frame.monochrome for frame in (stored, *stored.frames))
    return not (grey or correction.changes_nothing)


def corrected(stored: StoredImage, correction: BaseCorrection, threads: int | None = None) -> StoredImage:
    """Correct every frame, in place where that can be done. A map of the light is that of the upright first one."""
    images = stored, *stored.frames
    chosen = [_suited(correction, image, stored) for image in images]  # Before any pixel changes.
    first, *frames = (_frame_corrected(image, own, threads) for image, own in zip(images, chosen, strict=True))
    notes = [_ONE_LIGHT] if any(type(own) is not type(correction) for own in chosen) else []
    return replace(first, frames=tuple(frames), notes=(*first.notes, *notes))


def _suited(correction: BaseCorrection, image: StoredImage, first: StoredImage) -> BaseCorrection:
    """Return the correction in an image's own space, with any map laid as its pixels are stored."""

    def converted(white: np.ndarray) -> np.ndarray:
        same = image.space is correction.space
        return white if same else white_from_uv(uv_from_white(white, correction.space), image.space)

    # In an animation, a map that fits some frames and not the others would flicker.
    if isinstance(correction, MixedCorrection) and not (first.frames and first.format in _ANIMATED):
        for orientation in (image.orientation, first.orientation):  # A preview seldom states its own.
            if image is first or _shows_the_same(replace(image, orientation=orientation), first):
                shares = upright(correction.shares, {6: 8, 8: 6}.get(orientation, orientation))
                return MixedCorrection(converted(correction.whites), shares, image.space)
    return Correction(converted(correction.white), image.space)


def _shows_the_same(*pair: StoredImage) -> bool:
    small = (each.shown(reduced(each.pixels, _COMPARED_SIDE)) for each in pair)
    greens = (sampled(each, (_COMPARED_SIDE,) * 2)[..., 1].astype(np.float64).ravel() for each in small)
    with np.errstate(all="ignore"):  # A flat image is like no other.
        return bool(np.corrcoef(np.nan_to_num(list(greens)))[0, 1] > _ALIKE)


def _frame_corrected(stored: StoredImage, correction: BaseCorrection, threads: int | None) -> StoredImage:
    if stored.profile and not stored.profile.reversible:
        stored = replace(
            in_working_space(stored), left_out=(*stored.left_out, "its one-way ICC profile, for a plain one")
        )
    if not stored.monochrome:
        pixels = stored.pixels if stored.pixels.shape[2] <= 4 else stored.pixels[..., :3]
        with nullcontext() if stored.no_data is None else _missing_kept(stored):
            if stored.profile:
                stored.profile.correct(pixels, correction, threads)
            else:
                correction.apply(pixels, out=pixels, threads=threads)
    return stored


@contextmanager
def _missing_kept(stored: StoredImage) -> Iterator[None]:
    """Let no sample lose the no-data value, and none take it."""
    colours, missing = stored.pixels[..., :3], stored.missing(stored.pixels)
    before = colours[missing]
    colours[missing] = 0 if colours.dtype.kind == "f" else before
    yield
    if colours.dtype.kind == "u":
        taken = colours == stored.no_data
        colours[taken] = colours[taken] + 1 if stored.no_data == 0 else colours[taken] - 1
    colours[missing] = before
