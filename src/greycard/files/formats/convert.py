"""Fitting a picture to the format that it is written in, and naming what that costs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from greycard.colorimetry.curves import LINEAR, SRGB_CURVE
from greycard.colorimetry.spaces import SRGB
from greycard.errors import GreycardError
from greycard.files.formats.rendered import in_working_space
from greycard.files.formats.stored import StoredImage, as_colour, strips, upright
from greycard.files.metadata import icc


class _Limits(NamedTuple):
    types: tuple[str, ...]  # The last is used for any that is not listed.
    longest_side: int = 2**31 - 1
    channels: tuple[int, ...] = (1, 2, 3, 4)


_LIMITS = {
    "jpeg": _Limits(("uint8",), 65500, (1, 3)),
    "png": _Limits(("uint8", "uint16")),
    "tiff": _Limits(("uint8", "uint16", "float64", "float32"), channels=tuple(range(1, 65))),
    "webp": _Limits(("uint8",), 16383, (3, 4)),
    "avif": _Limits(("uint8", "uint16"), 32768, (3, 4)),
    "heic": _Limits(("uint8", "uint16"), 32768, (3, 4)),
    "exr": _Limits(("float16", "float32"), channels=(3, 4)),
}
_HEIF = ("avif", "heic")


def holds_16_bits(format_name: str) -> bool:
    return _LIMITS[format_name].types != ("uint8",)


def fitted(picture: StoredImage, format_name: str) -> StoredImage:
    """Return a picture that the format can hold; its `left_out` names each loss."""
    limits = _LIMITS[format_name]
    if max(picture.pixels.shape[:2]) > limits.longest_side:
        raise GreycardError(f"{format_name.upper()} holds at most {limits.longest_side} pixels a side; use TIFF")
    picture = replace(picture, metadata=picture.metadata.without_thumbnails())
    same = format_name == picture.format and picture.pixels.dtype.name in limits.types
    if not same:
        picture = _foreign(picture, format_name)
    if (
        (format_name in _HEIF or not same)
        and not picture.metadata.icc
        and picture.space.rendered
        and not picture.monochrome
    ):
        picture = replace(
            picture,
            metadata=replace(picture.metadata, icc=b"" if picture.space is SRGB else icc.profile_of(picture.space)),
        )
    return picture


def _foreign(picture: StoredImage, format_name: str) -> StoredImage:
    limits, lost = _LIMITS[format_name], [*picture.left_out, *picture.native_names]
    if format_name == "exr":
        picture = in_working_space(picture)
    pixels, space, profile = upright(picture.pixels, picture.orientation), picture.space, picture.metadata.icc
    channels = (1 if picture.monochrome else 3) + (not picture.opaque)
    if pixels.shape[2] > channels:
        pixels = pixels[..., :channels]
        lost.append("channels that are neither colour nor alpha")
    if pixels.dtype.name not in limits.types:
        dtype = np.dtype(limits.types[-1])
        if dtype.kind == "u":
            lost.append(
                f"precision beyond {8 * dtype.itemsize} bits" + " and values above white" * (pixels.dtype.kind == "f")
            )
        pixels, picture = _retyped(pixels, dtype, picture)
        profile = profile if picture.space is space else b""
    if format_name in _HEIF and pixels.itemsize > 1 and not picture.bits:
        lost.append("precision beyond 12 bits")
    if pixels.shape[2] < min(limits.channels):
        pixels, profile = as_colour(pixels), b""
    if pixels.shape[2] not in limits.channels:
        lost += ["alpha, with white put behind it"] if pixels[..., -1].min() < 255 else []
        pixels = _on_white(pixels)
    return replace(
        picture,
        pixels=pixels,
        metadata=replace(picture.metadata, icc=profile).made_upright((pixels.shape[0], pixels.shape[1])),
        orientation=1,
        frames=(),
        native=None,
        left_out=tuple(lost),
    )


def _retyped(pixels: np.ndarray, dtype: np.dtype, picture: StoredImage) -> tuple[np.ndarray, StoredImage]:
    """Change the sample type. Floats are linear, and integers need a curve, or their shadows would band."""
    space = picture.space
    curve = LINEAR if dtype.kind == "f" else SRGB_CURVE if space.curve == LINEAR else space.curve
    plain = curve == space.curve and space.black_level == 0 and space.white_level is None
    old_top, top = (SRGB.levels(kind)[1] for kind in (pixels.dtype, dtype))
    colours = 1 if pixels.shape[2] < 3 else 3
    result = np.empty(pixels.shape, dtype)
    for rows in strips(pixels):
        values = pixels[rows].astype(np.float32) / np.float32(old_top)
        if not plain:
            linear = np.atleast_3d(space.decode(np.ascontiguousarray(pixels[rows, :, :colours])))
            if picture.format == "exr" and dtype.kind == "u" and pixels.shape[2] == 4:  # Its colours are times alpha.
                linear = np.divide(linear, values[..., 3:], out=linear, where=values[..., 3:] > 0)
            elif dtype.kind == "f" and picture.format != "exr" and pixels.shape[2] == 4:
                linear *= values[..., 3:]
            values[..., :colours] = curve.encode(linear)
        result[rows] = values if dtype.kind == "f" else np.rint(np.nan_to_num(values).clip(0, 1) * np.float32(top))
    if plain:
        return result, picture
    return result, replace(
        picture, space=icc.rendered_space("RGB", space.xyz_from_rgb, curve) if space.rendered else space
    )


def _on_white(pixels: np.ndarray) -> np.ndarray:
    result = np.empty((*pixels.shape[:2], pixels.shape[2] - 1), np.uint8)
    for rows in strips(pixels):
        result[rows] = 255.5 - (255 - pixels[rows, :, :-1]) * (pixels[rows, :, -1:] / np.float32(255))
    return result
