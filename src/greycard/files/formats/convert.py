"""Fitting an image to the format that it is written in, and naming what that costs."""

from dataclasses import replace

import numpy as np

from greycard.colorimetry.curves import LINEAR, SRGB_CURVE
from greycard.colorimetry.spaces import SRGB
from greycard.errors import GreycardError
from greycard.files.formats.rendered import in_working_space
from greycard.files.formats.stored import Format, StoredImage, as_colour, strips, upright
from greycard.files.metadata import icc


def converted(stored: StoredImage, wanted: Format) -> StoredImage:
    """Return an image that the format can hold; its `left_out` names each loss."""
    if max(stored.pixels.shape[:2]) > wanted.longest_side:
        raise GreycardError(f"{wanted.name.upper()} holds at most {wanted.longest_side} pixels a side; use TIFF")
    stored = replace(stored, metadata=stored.metadata.without_thumbnails())
    same = wanted.name == stored.format and stored.pixels.dtype.name in wanted.types
    if not same:
        stored = _foreign(stored, wanted)
    unnamed = stored.space.rendered and stored.space is not SRGB and not (stored.metadata.icc or stored.monochrome)
    if unnamed and (wanted.name in ("avif", "heic") or not same):
        stored = replace(stored, metadata=replace(stored.metadata, icc=icc.profile_of(stored.space)))
    return stored


def _foreign(stored: StoredImage, wanted: Format) -> StoredImage:
    blocks = {"EXIF": stored.metadata.exif, "XMP": stored.metadata.xmp, "IPTC": stored.metadata.iptc}
    lost = [*stored.left_out, *stored.native_names, *(name for name in wanted.lacks if blocks[name])]
    if wanted.name == "exr":
        stored = in_working_space(stored)
    pixels, space, profile = upright(stored.pixels, stored.orientation), stored.space, stored.metadata.icc
    channels = (1 if stored.monochrome else 3) + (not stored.opaque)
    if pixels.shape[2] > channels:
        pixels = pixels[..., :channels]
        lost.append("channels that are neither colour nor alpha")
    if pixels.dtype.name not in wanted.types:
        dtype = np.dtype(wanted.types[-1])
        if dtype.kind == "u":
            lost.append(
                f"precision beyond {8 * dtype.itemsize} bits" + " and values above white" * (pixels.dtype.kind == "f")
            )
        pixels, stored = _retyped(pixels, dtype, stored)
        profile = profile if stored.space is space else b""
    if wanted.name in ("avif", "heic") and pixels.itemsize > 1 and not stored.bits:
        lost.append("precision beyond 12 bits")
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
        frames=(),
        native=None,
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
