"""Checking that an array holds what its space says. A wrong range would otherwise give a confident wrong light."""

import numpy as np

from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.inference.evidence.blank import shows_nothing
from greycard.inference.thumbnail import SIDE, thumbnail

_TYPES = (np.uint8, np.uint16, np.float16, np.float32, np.float64)
_FEWEST_JUDGED = 256  # Pixels. Any values are plausible in fewer.
_LARGEST_VALUE = 2.0  # Of the white level. Resampling overshoots it a little; a wrong range overshoots it a lot.
_LEAST_VALUE = -0.2  # Likewise for noise, ringing and colours outside the gamut.
_FULL_RANGE = 0.85  # An ordinary picture reaches this share of its range somewhere.


def native(array: np.ndarray) -> np.ndarray:
    """Return an array of a pixel type in the machine's byte order."""
    if array.size == 0:
        raise GreycardError(f"the image is empty: its shape is {array.shape}")
    if array.dtype.type not in _TYPES:
        raise GreycardError(f"an image must be uint8, uint16 or float, not {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 3 and shape[0] in (3, 4) and shape[2] > 4:
        raise GreycardError(f"shape {shape} has channels first; pass np.moveaxis(image, 0, -1)")
    if len(shape) != 3 or shape[2] not in (3, 4):
        hint = "; for a Bayer mosaic, pass its pattern, as in pattern='RGGB'" * (len(shape) == 2)
        hint += "; for a batch, use estimate_batch or balance_batch" * (len(shape) == 4)
        raise GreycardError(f"an image must have shape (height, width, 3 or 4), not {shape}{hint}")


def check_values(photo: Photo, *, assumed: bool, may_fade: bool) -> None:
    """Refuse values that cannot be what the space says.

    An `assumed` space is the default, which the user did not state. A frame that `may_fade` can be of any darkness.
    """
    pixels, space = photo.pixels, photo.space
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3 and not (space.black_level or space.white_level):
        return  # Every value is possible.
    sample = pixels[:: len(pixels) // SIDE + 1, :: pixels.shape[1] // SIDE + 1]
    if pixels.dtype.kind == "f":
        sample = np.where(np.abs(sample) < np.inf, sample, 0)
    top = float(sample[..., :3].max())
    judged = sample[..., 0].size >= _FEWEST_JUDGED
    if pixels.dtype.kind == "f" and judged:
        _check_sign(sample[..., :3], top, space)
    if pixels.dtype.kind == "f" and space.curve != LINEAR and space.white_level is None and top > _LARGEST_VALUE:
        raise GreycardError(
            f"floats in {space.name} must run from 0 to 1, but these reach {top:g}: "
            "divide by 255 if they run to 255, or pass space='linear-srgb' if they are linear"
        )
    if not judged:
        return
    _check_levels(sample[..., :3], top, space)
    if sample.shape[2] == 4:
        _check_alpha(sample, space, assumed)
    if pixels.dtype == np.uint16 and space.white_level is None and top < 2**14:
        _check_depth(photo, sample[..., :3], may_fade)


def _check_levels(sample: np.ndarray, top: float, space: Space) -> None:
    black, white = space.black_level, space.white_level or np.inf
    if 0 < top < black / 2 or (top > _LARGEST_VALUE * white and np.mean(sample > white) > 0.5):
        levels = f"black level {black:g}" if top < black else f"white level {white:g}"
        raise GreycardError(f"the values reach {top:g}, which does not fit the {levels}: give levels on their scale")


def _check_alpha(sample: np.ndarray, space: Space, assumed: bool) -> None:
    """Alpha is mostly opaque or clear. A fourth plane of sensor data is neither, and follows the other three."""
    fourth, opaque = sample[..., 3], np.iinfo(sample.dtype).max if sample.dtype.kind == "u" else 1
    if np.mean((fourth != 0) & (fourth != opaque)) < 0.5 or not np.ptp(fourth):
        return
    may_be_raw = assumed and sample.itemsize > 1 and np.ptp(sample[..., 1])
    if not space.rendered or (may_be_raw and np.corrcoef(sample[..., 1].ravel(), fourth.ravel())[0, 1] > 0.5):
        remedy = "space='srgb' if it is alpha" if space.rendered else "image[..., :3]"
        raise GreycardError(
            "the fourth channel looks like sensor data, not alpha: for the four planes of a Bayer mosaic, "
            f"pass their order, as in pattern='RGGB'; or pass {remedy}"
        )


def _check_sign(sample: np.ndarray, top: float, space: Space) -> None:
    least = float(sample.min())
    if least >= _LEAST_VALUE:
        return
    # One fixed negative value marks missing data. Linear data may be noise about zero, at any scale.
    negative = np.where(sample > least, sample, 0).mean(axis=2) < _LEAST_VALUE * max(top, 1)
    if negative.mean() > (0.2 if space.curve == LINEAR else 0.002):
        raise GreycardError(
            f"floats must start at 0 for black, but these run from {least:.3g} to {top:.3g}: undo any normalisation "
            "first, such as with image * std + mean, or (image + 1) / 2 for the range -1 to 1"
        )


def _check_depth(photo: Photo, sample: np.ndarray, may_fade: bool) -> None:
    """Refuse fewer bits in uint16: values pile up at the top of a smaller range, or an ordinary picture fills it."""
    is_encoded = photo.space.curve != LINEAR
    top = int((photo.pixels[..., :3] if is_encoded else sample).max())
    bits = max(top.bit_length(), 8)
    clips = top == 2**bits - 1 and np.mean(sample == top) > 0.002
    fills = is_encoded and not may_fade and (bits == 8 or (bits in (10, 12, 14) and top > _FULL_RANGE * 2**bits))
    if bits > 14 or not (clips or fills):
        return
    stretched = Photo(sample / np.float32(2**bits), photo.space)
    if clips or not shows_nothing(thumbnail(stretched), photo.space):
        remedy = f"Camera(white_level={2**bits - 1})" if not photo.space.rendered else f"image / {2**bits - 1}"
        raise GreycardError(
            f"uint16 values must run to 65535, but these end at {top}, as {bits}-bit data do: pass {remedy}; "
            "or image / 65535, if the picture really is this dark"
        )
