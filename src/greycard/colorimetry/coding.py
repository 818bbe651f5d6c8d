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
    if isinstance(curve, PowerCurve) and curve.knee and (polynomials := _polynomials(curve, dtype.itemsize, real)):
        return Codec(kernels.read_polynomial, kernels.place_polynomial, kernels.write_linear, coding, *polynomials)
    encoding = curve.encode((np.arange(last + 1) / last) ** 2) * span + black
    if whole:
        tables = decoding_table(curve, black, white, dtype.itemsize), np.rint(encoding).clip(0, highest).astype(dtype)
        return Codec(kernels.look_up, kernels.place_integer, kernels.look_up, coding, *tables)
    tables = decoding_table(curve, 0, 65535, 2), encoding.astype(np.float32)
    return Codec(kernels.read_float, kernels.place_float, kernels.write_float, coding, *tables)


def _polynomials(curve: PowerCurve, itemsize: int, real: np.dtype) -> tuple[Any, Any] | None:
    """Fit the curve above its knee both ways, if a round trip then keeps each level.

    Polynomials run in vectors, which makes a picture twice as fast as with tables.
    """
    (down, up), level = ((5, 3), 1 / 255) if itemsize == 1 else ((8, 6), 1 / 65535)
    encoded, knee = np.linspace(curve.knee, 1, 200), curve.knee / curve.slope
    light = curve.decode(encoded)
    decoding, decoding_error = _fit(encoded - curve.knee, light - knee, 1 / np.gradient(light, encoded), down)
    encoding, encoding_error = _fit(light**0.25 - knee**0.25, encoded - curve.knee, np.ones(len(light)), up)
    if decoding_error + encoding_error > level / 2:
        return None
    rows = (curve.knee, 1 / curve.slope), decoding, (knee, curve.slope, knee**0.25), encoding
    first, second, third, fourth = (tuple(np.array(row, real)) for row in rows)
    return (first, second), (third, fourth)


def _fit(x: np.ndarray, y: np.ndarray, weights: np.ndarray, degree: int) -> tuple[np.ndarray, float]:
    """Return a polynomial through the origin and the last point, highest power first, and its worst weighted error."""
    powers, pinned = x[:, None] ** np.arange(degree, 0, -1), np.append(weights[:-1], 1e4)
    factors = np.linalg.lstsq(powers * pinned[:, None], y * pinned)[0]
    return factors, np.abs((powers @ factors - y) * weights).max()
