"""Rendered images: deciding what their numbers mean, and correcting them where they lie."""

from dataclasses import replace

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import ADOBE_RGB, SRGB, Space
from greycard.errors import GreycardError
from greycard.files.formats.stored import StoredImage
from greycard.files.metadata import exif, h273, icc


def _is_linear_export(picture: StoredImage) -> bool:
    """Whether it is as raw converters and data sets store sensor values: deep, and with no word of a colour space."""
    metadata = picture.metadata
    marked = metadata.icc or exif.marks_srgb(metadata.tags) or exif.marks_adobe_rgb(metadata.tags)
    return picture.untagged and picture.pixels.itemsize > 1 and not (marked or picture.monochrome)


def interpreted(picture: StoredImage, space: Space | None = None, camera: Space | None = None) -> StoredImage:
    """Settle the space: the one given, `camera` for sensor values, the ICC profile, the format's tags, or EXIF's."""
    if camera is not None and (_is_linear_export(picture) if space is None else not space.rendered):
        space = camera
    if space is not None:
        return replace(picture, space=space)
    profile = picture.metadata.icc
    if hdr := picture.hdr or h273.hdr_curve(profile):
        raise GreycardError(f"is HDR with the {hdr} curve, which greycard does not correct; export it as SDR or as EXR")
    if picture.monochrome:
        return picture
    if icc.colour_model(profile) == "RGB":
        if declared := icc.matrix_space(profile):
            return replace(picture, space=declared)
        from greycard.files.metadata.icc_tables import TableProfile

        tables = TableProfile(profile)
        return replace(picture, space=tables.space, profile=tables)
    if profile:
        return replace(picture, notes=(*picture.notes, "its ICC profile is not one for RGB, and was ignored"))
    if picture.space is SRGB and exif.marks_adobe_rgb(picture.metadata.tags):
        return replace(picture, space=ADOBE_RGB)
    return picture


def in_working_space(picture: StoredImage) -> StoredImage:
    """Trade a profile made of tables for the plain space nearest to it, at 16 bits."""
    if picture.profile is None:
        return picture
    frames = tuple(replace(frame, pixels=picture.profile.to_working(frame.pixels)) for frame in picture.frames)
    metadata = replace(picture.metadata, icc=icc.profile_of(picture.space))
    return replace(
        picture, pixels=picture.profile.to_working(picture.pixels), frames=frames, metadata=metadata, profile=None
    )


def corrected(picture: StoredImage, correction: Correction, threads: int | None = None) -> StoredImage:
    """Correct every frame, in place where that can be done."""
    if picture.profile and not picture.profile.reversible:
        picture = replace(
            in_working_space(picture), left_out=(*picture.left_out, "its one-way ICC profile, for a plain one")
        )
    for frame in (picture, *picture.frames):
        pixels = frame.pixels if frame.pixels.shape[2] <= 4 else frame.pixels[..., :3]
        if frame.monochrome:
            continue
        if picture.profile:
            picture.profile.correct(pixels, correction, threads)
        else:
            correction.apply(pixels, out=pixels, threads=threads)
    return picture
