"""The fastest way between stored values and linear light, for each curve and type."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from greycard.colorimetry import kernels
from greycard.colorimetry.curves import LINEAR, Curve, PowerCurve
from greycard.colorimetry.spaces import decoding_table


class Codec(NamedTuple):
    """Functions of `kernels`, and what they read."""

    read: Callable[..., Any]
    place: Callable[..., Any]
    write: Callable[..., Any]
    coding: kernels.Coding
    decoding: Any = 0
    encoding: Any = 0


@lru_cache(maxsize=16)
def codec_for(curve: Curve, black: float, white: float, clips: bool, dtype: np.dtype) -> Codec:
    """Return a codec that is good to about a level. Encoded floats are held to the accuracy of 16 bits."""
    whole, span, real = dtype.kind == "u", white - black, np.result_type(dtype, np.float32)
    lowest, highest = (black + whole / 2, white) if clips else (-np.inf, np.inf)
    if whole:  # A sensor's noise below black is kept.
        lowest, highest = 0 if curve == LINEAR else lowest, min(white, np.iinfo(dtype).max)
    last = 4095 if dtype.itemsize == 1 else 65535
    coding = kernels.Coding(*np.array([black, 1 / span, span, black + whole / 2, lowest, highest, last], real))
    if curve == LINEAR:
        return Codec(kernels.read_linear, kernels.unplaced, kernels.write_linear, coding)
    if isinstance(curve, PowerCurve) and curve.knee and (pieces := _polynomials(curve, coding, dtype.itemsize)):
        write = kernels.write_by_root if dtype.itemsize == 1 else kernels.write_by_fourth_root
        return Codec(kernels.read_polynomial, kernels.unplaced, write, coding, *pieces)
    encoding = curve.encode((np.arange(last + 1) / last) ** 2) * span + black
    if whole:
        tables = decoding_table(curve, black, white, dtype.itemsize), np.rint(encoding).clip(0, highest).astype(dtype)
        return Codec(kernels.look_up, kernels.place_integer, kernels.look_up, coding, *tables)
    tables = decoding_table(curve, 0, 65535, 2), encoding.astype(np.float32)
    return Codec(kernels.read_float, kernels.place_float, kernels.write_float, coding, *tables)


def _polynomials(curve: PowerCurve, coding: kernels.Coding, itemsize: int) -> tuple[Any, ...] | None:
    """Fit the curve above its knee both ways, if a round trip then keeps each level.

    Polynomials run in vectors, which makes a picture twice as fast as with tables. A root costs as much as ten terms.
    """
    down, power, level = (5, 1 / 2, 1 / 255) if itemsize == 1 else (8, 1 / 4, 1 / 65535)
    encoded = np.linspace(curve.knee, 1, 200)
    light = curve.decode(encoded)
    decoding, decoding_error = _fit(encoded, light, 1 / np.gradient(light, encoded), down)
    encoding, encoding_error = _fit(light**power, encoded, np.ones(len(light)), 6)
    if decoding_error + encoding_error > level / 2:
        return None
    encoding = np.polyadd(encoding * coding.span, [coding.offset])
    toes = (curve.knee, 1 / curve.slope, 0), (curve.knee / curve.slope, curve.slope * coding.span, coding.offset)
    pairs = zip(toes, (decoding, encoding), strict=True)
    return tuple(tuple(tuple(np.array(row, type(coding.span))) for row in pair) for pair in pairs)


def _fit(x: np.ndarray, y: np.ndarray, weights: np.ndarray, degree: int) -> tuple[np.ndarray, float]:
    """Return a polynomial through the first and last points, highest power first, and its worst weighted error."""
    factors = np.polyfit(x, y, degree, w=[1e4, *weights[1:-1], 1e4])
    return factors, np.abs((np.polyval(factors, x) - y) * weights).max()
