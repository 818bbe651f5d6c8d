"""Fitting an image to the format that it is written in, and naming what that costs."""

from dataclasses import replace

import numpy as np

from greycard.colorimetry.curves import LINEAR, SRGB_CURVE
from greycard.colorimetry.spaces import SRGB
from greycard.errors import GreycardError
from greycard.files.formats.rendered import in_working_space
from greycard.files.formats.stored import Format, StoredImage, as_colour, strips, upright
from greycard.files.metadata import icc, motion


def converted(stored: StoredImage, wanted: Format) -> StoredImage:
    """Return an image that the format can hold; its `left_out` names each loss."""
    if max(stored.pixels.shape[:2]) > wanted.longest_side:
        raise GreycardError(f"{wanted.name.upper()} holds at most {wanted.longest_side} pixels a side; use TIFF")
    stored = replace(stored, metadata=stored.metadata.without_thumbnails())
    if wanted.name == stored.format and stored.pixels.dtype.name in wanted.types:
        return stored
    stored = _foreign(_with_what_it_takes(stored, wanted), wanted)
    # Without a profile, deep pixels would look like a linear export.
    unnamed = stored.space is not SRGB or stored.pixels.itemsize > 1
    if unnamed and stored.space.rendered and not (stored.metadata.icc or stored.monochrome):
        return replace(stored, metadata=replace(stored.metadata, icc=icc.profile_of(stored.space)))
    return stored


def _with_what_it_takes(stored: StoredImage, wanted: Format) -> StoredImage:
    """Leave behind what the format has no place for, beside the pixels."""
    metadata, trailer = stored.metadata, stored.trailer if stored.trailer.strip(b"\0\xff") else b""
    blocks = {"EXIF": metadata.exif, "XMP": metadata.xmp, "IPTC": metadata.iptc}
    lost = [*stored.left_out, *stored.native_names, *(name for name in wanted.lacks if blocks[name])]
    gain_map, xmp = stored.gain_map, motion.in_jpeg(metadata.xmp)
    if not wanted.adopts:
        lost += ["the gain map"] * bool(gain_map) + ["the video or other data after the image"] * bool(trailer)
        gain_map, trailer, xmp = None, b"", motion.without_clip(metadata.xmp)
    metadata = replace(metadata, xmp=xmp)
    return replace(
        stored, metadata=metadata, gain_map=gain_map, trailer=trailer, frames=(), native=None, left_out=tuple(lost)
    )


def _foreign(stored: StoredImage, wanted: Format) -> StoredImage:
    lost, linear_only = list(stored.left_out), "uint8" not in wanted.types
    if linear_only:
        stored = in_working_space(stored)
    pixels, space, profile = upright(stored.pixels, stored.orientation), stored.space, stored.metadata.icc
    channels = (1 if stored.monochrome else 3) + (not stored.opaque)
    if pixels.shape[2] > channels:
        pixels = pixels[..., :channels]
        lost.append("channels that are neither colour nor alpha")
    if pixels.dtype.name not in wanted.types or (linear_only and space.curve != LINEAR):
        dtype = np.dtype(wanted.types[-1])
        if dtype.kind == "u":
            lost.append(
                f"precision beyond {8 * dtype.itemsize} bits" + " and values above white" * (pixels.dtype.kind == "f")
            )
        pixels, stored = _retyped(pixels, dtype, stored)
        profile = profile if stored.space is space else b""
    if pixels.shape[2] < min(wanted.channels):
        pixels, profile = as_colour(pixels), b""
    if pixels.shape[2] not in wanted.channels:
        lost += ["alpha, with white put behind it"] if pixels[..., -1].min() < 255 else []
        pixels = _on_white(pixels)
    return replace(
        stored,
        pixels=pixels,
        metadata=replace(stored.metadata, icc=profile).made_upright((pixels.shape[0], pixels.shape[1])),
        orientation=1,
        left_out=tuple(lost),
    )


def _retyped(pixels: np.ndarray, dtype: np.dtype, stored: StoredImage) -> tuple[np.ndarray, StoredImage]:
    """Change the sample type. Floats are linear, and integers need a curve, or their shadows would band."""
    space = stored.space
    curve = LINEAR if dtype.kind == "f" else SRGB_CURVE if space.curve == LINEAR else space.curve
    plain = curve == space.curve and space.black_level == 0 and space.white_level is None
    old_top, top = (SRGB.levels(kind)[1] for kind in (pixels.dtype, dtype))
    colours = 1 if pixels.shape[2] < 3 else 3
    result = np.empty(pixels.shape, dtype)
    for rows in strips(pixels):
        values = pixels[rows].astype(np.float32) / np.float32(old_top)
        if not plain:
            linear = np.atleast_3d(space.decode(np.ascontiguousarray(pixels[rows, :, :colours])))
            if stored.format == "exr" and dtype.kind == "u" and pixels.shape[2] == 4:  # Its colours are times alpha.
                linear = np.divide(linear, values[..., 3:], out=linear, where=values[..., 3:] > 0)
            elif dtype.kind == "f" and stored.format != "exr" and pixels.shape[2] == 4:
                linear *= values[..., 3:]
            values[..., :colours] = curve.encode(linear)
        result[rows] = values if dtype.kind == "f" else np.rint(np.nan_to_num(values).clip(0, 1) * np.float32(top))
    if plain:
        return result, stored
    return result, replace(
        stored, space=icc.rendered_space("RGB", space.xyz_from_rgb, curve) if space.rendered else space
    )


def _on_white(pixels: np.ndarray) -> np.ndarray:
    result = np.empty((*pixels.shape[:2], pixels.shape[2] - 1), np.uint8)
    for rows in strips(pixels):
        result[rows] = 255.5 - (255 - pixels[rows, :, :-1]) * (pixels[rows, :, -1:] / np.float32(255))
    return result
