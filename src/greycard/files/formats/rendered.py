"""Rendered images: deciding what their numbers mean, and correcting them where they lie."""

from dataclasses import replace

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import ADOBE_RGB, SRGB, Space
from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.stored import StoredImage
from greycard.files.metadata import exif, h273, icc
from greycard.files.metadata.icc_tables import TableProfile
from greycard.notes import Note, Topic


def from_cmyk(stored: StoredImage) -> StoredImage:
    """Convert inks to sRGB, by the image's profile or else by the one in libvips."""
    profile = stored.metadata.icc if icc.colour_model(stored.metadata.icc) == "CMYK" else b""
    with vips.wrapped(stored.pixels, "cmyk", profile) as image:
        depth = 16 if stored.pixels.itemsize > 1 else 8
        options = {"embedded": True, "input_profile": "cmyk", "black_point_compensation": bool(profile)}
        pixels = vips.pixels_of(image.icc_transform("srgb", depth=depth, **options))
    note = Note(
        Topic.READING,
        f"CMYK was converted to sRGB by {'its profile' if profile else 'a generic profile, as it has none'}",
    )
    return replace(
        stored,
        pixels=pixels,
        metadata=replace(stored.metadata, icc=icc.profile_of(SRGB)),
        notes=(*stored.notes, note),
    )


def _is_linear_export(stored: StoredImage) -> bool:
    """Whether it is as raw converters and data sets store sensor values: deep, and with no word of a colour space."""
    metadata = stored.metadata
    marked = metadata.icc or exif.marks_srgb(metadata.tags) or exif.marks_adobe_rgb(metadata.tags)
    return stored.untagged and stored.pixels.itemsize > 1 and not (marked or stored.monochrome)


def interpreted(stored: StoredImage, space: Space | None = None, camera: Space | None = None) -> StoredImage:
    """Settle the space: the one given, `camera` for sensor values, the ICC profile, the format's tags, or EXIF's."""
    if camera is not None and (_is_linear_export(stored) if space is None else not space.rendered):
        space = camera
    if space is not None:
        return replace(stored, space=space)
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
    frames = tuple(replace(frame, pixels=stored.profile.to_working(frame.pixels)) for frame in stored.frames)
    metadata = replace(stored.metadata, icc=icc.profile_of(stored.space))
    return replace(
        stored, pixels=stored.profile.to_working(stored.pixels), frames=frames, metadata=metadata, profile=None
    )


def corrected(stored: StoredImage, correction: Correction, threads: int | None = None) -> StoredImage:
    """Correct every frame, in place where that can be done."""
    if stored.profile and not stored.profile.reversible:
        stored = replace(
            in_working_space(stored), left_out=(*stored.left_out, "its one-way ICC profile, for a plain one")
        )
    for frame in (stored, *stored.frames):
        pixels = frame.pixels if frame.pixels.shape[2] <= 4 else frame.pixels[..., :3]
        if frame.monochrome:
            continue
        if stored.profile:
            stored.profile.correct(pixels, correction, threads)
        else:
            correction.apply(pixels, out=pixels, threads=threads)
    return stored
