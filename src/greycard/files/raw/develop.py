"""Rendering sensor data for the eye, much as a camera makes its JPEG."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from greycard.colorimetry.chroma import as_white
from greycard.colorimetry.correction import BaseCorrection, Correction
from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.mixed import MixedCorrection
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import D65_XYZ, REFERENCE, SRGB, Space, decoding_table
from greycard.files.formats.stored import StoredImage, strips
from greycard.files.metadata import icc

if TYPE_CHECKING:  # It imports LibRaw, which a linear export does not need.
    from greycard.files.raw.sensor import Sensor

# Meters put middle grey at about a tenth of the clip level, and cameras show it at a fifth of white.
_TONE_LIFT = 2.6
_TONE_CONTRAST = 1.2
_MOST_BRIGHTENING = 3.0
_BRIGHT_SHARE = 0.995


def d65_white(space: Space) -> np.ndarray:
    """Return the (3,) white of D65 in `space`."""
    return as_white(np.linalg.solve(space.xyz_from_rgb, D65_XYZ))


def _srgb_from_balanced(photo: Photo, white: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map to linear sRGB from sensor values that have been divided by `white`."""
    space = photo.space
    xyz_from_balanced = photo.matrix_for(white) if photo.matrix_for else space.xyz_from_rgb * d65_white(space)
    matrix = np.linalg.solve(SRGB.xyz_from_rgb, xyz_from_balanced)
    return matrix / matrix.sum(axis=1, keepdims=True)


def _brightening(preview: Photo, white: np.ndarray) -> float:
    """Return the gain that the file asks for, raised a little for a frame that has nothing bright in it."""
    step, stops = max(preview.pixels.shape[:2]) // 160 + 1, preview.exposure_stops
    linear = preview.space.decode(np.ascontiguousarray(preview.pixels[::step, ::step, :3]))
    bright = np.quantile(np.nan_to_num(linear * (white.max() / white)).max(axis=-1), _BRIGHT_SHARE) * 2**stops
    return 2**stops * float(np.clip(0.7 / max(bright, 1e-6), 1, _MOST_BRIGHTENING))


def _tone_table(gain: float, dtype: np.dtype) -> np.ndarray:
    """Return the stored sRGB value for each linear uint16: a toe, and a shoulder that ends on white."""
    linear = np.linspace(0, 1, 65536) ** _TONE_CONTRAST
    lift = _TONE_LIFT * gain**_TONE_CONTRAST
    toned = -np.expm1(-lift * linear) / -np.expm1(-lift)
    return np.rint(SRGB_CURVE.encode(toned) * np.iinfo(dtype).max).astype(dtype)


def _finished(
    balanced: np.ndarray, rest: BaseCorrection, photo: Photo, white: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """Turn linear uint16, (H, W, 3 or 1), into sRGB, after the `rest` of its correction. The input is used up."""
    if not rest.changes_nothing:
        rest.apply(balanced, out=balanced)
    matrix, table = _srgb_from_balanced(photo, white), _tone_table(_brightening(photo, white), dtype)
    result = balanced if dtype == balanced.dtype else np.empty(balanced.shape, dtype)
    mixing = np.ascontiguousarray(matrix.T if balanced.shape[2] == 3 else [[1]], np.float32)
    for rows in strips(balanced, 1 << 14):
        linear = balanced[rows].astype(np.float32) @ mixing + np.float32(0.5)
        table.take(linear.astype(np.intp), mode="clip", out=result[rows])
    return result


def _split(correction: BaseCorrection) -> tuple[np.ndarray, BaseCorrection]:
    """Return a white to divide by first, and the correction that is then left.

    Under several lights that white has the most of each channel, so what is left only raises values. Nothing clips
    that the pixel's own light would not clip, and what clips is white.
    """
    if not isinstance(correction, MixedCorrection):
        return correction.white, Correction(np.ones(3), REFERENCE)
    most = as_white(correction.whites).max(axis=0)
    return most, MixedCorrection(correction.whites / most, correction.shares, REFERENCE)


def develop(sensor: "Sensor", preview: Photo, correction: BaseCorrection, dtype: np.dtype) -> StoredImage:
    """Return a raw file in sRGB, balanced. The sensor is closed on the way, to free its memory."""
    correction = Correction(np.ones(3), preview.space) if sensor.monochrome else correction
    first, rest = _split(correction)
    balanced = sensor.balanced(first)
    sensor.close()
    pixels = _finished(balanced, rest, preview, correction.white, dtype)
    metadata = replace(sensor.metadata, icc=b"" if sensor.monochrome else icc.profile_of(SRGB))
    return StoredImage(pixels, "raw", metadata=metadata, left_out=sensor.levels.left_out, lossless=False)


def develop_export(stored: StoredImage) -> StoredImage:
    """Return linear sensor values that have been balanced already as 8-bit sRGB."""
    pixels = develop_photo(stored.photo(), Correction(np.ones(3), stored.space))
    left_out = (*stored.left_out, *stored.native_names, "the linear sensor values, which were developed to sRGB")
    return StoredImage(pixels, "raw", metadata=replace(stored.metadata, icc=b""), left_out=left_out, lossless=False)


def develop_photo(photo: Photo, correction: BaseCorrection | None = None) -> np.ndarray:
    """Return (H, W, 3) uint8 sRGB from demosaiced or binned sensor values, corrected or else as shot."""
    space, pixels = photo.space, photo.pixels[..., :3]
    if photo.monochrome:
        correction = Correction(np.ones(3), space)
    elif correction is None:
        correction = Correction(d65_white(space) if photo.as_shot is None else photo.as_shot, space)
    white, rest = _split(correction)
    balanced = np.empty(pixels.shape, np.uint16)
    gains = (white.max() / white * 65535).astype(np.float32)
    if pixels.dtype.kind == "u":  # A table for each channel, since a slider calls this for every step.
        linear = decoding_table(space.curve, *space.levels(pixels.dtype), pixels.itemsize)
        tables = np.clip(gains[:, None] * linear + 0.5, 0, 65535).astype(np.uint16)
        for rows, channel in product(strips(pixels), range(3)):
            balanced[rows, :, channel] = tables[channel].take(pixels[rows, :, channel])
    else:
        for rows in strips(pixels):
            balanced[rows] = np.clip(np.nan_to_num(space.decode(pixels[rows])) * gains + 0.5, 0, 65535)
    return _finished(balanced, rest, photo, correction.white, np.dtype(np.uint8))
