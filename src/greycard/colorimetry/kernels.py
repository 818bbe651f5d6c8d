"""Decode, multiply by a matrix and encode: one routine for each kind of stored value."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from greycard.colorimetry.curves import LINEAR, Curve
from greycard.colorimetry.spaces import Space, decoding_table

# Fills the second (rows, width, 3) array from the first. Both are contiguous.
Kernel = Callable[[np.ndarray, np.ndarray], None]

_TOP = 65535


def kernel_for(matrix: np.ndarray, space: Space, dtype: np.dtype) -> Kernel:
    """Return the fastest routine that keeps 16 bits of linear light, and 8-bit values within one level."""
    black, white = space.levels(dtype)
    curve = space.curve
    if dtype.kind == "f":
        return _float_kernel(matrix, curve, black, white, space.clips(dtype))
    if curve == LINEAR:
        return _linear_kernel(matrix, black, white)
    if (black, white) == (0, np.iinfo(dtype).max) and _fits_16_bits(curve):
        return _table_kernel(matrix, curve, dtype)
    return _root_kernel(matrix, curve, black, white, dtype)


def _look_up(values: np.ndarray, table: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Do as `cv2.LUT` does, on this thread alone: OpenCV shares out only two-dimensional arrays."""
    flat = cv2.LUT(values.reshape(1, 1, 1, -1), table, None if out is None else out.reshape(1, 1, 1, -1))
    return flat.reshape(values.shape)


def _float_kernel(matrix: np.ndarray, curve: Curve, black: float, white: float, clips: bool) -> Kernel:
    def kernel(pixels: np.ndarray, out: np.ndarray) -> None:
        values = pixels.astype(np.promote_types(pixels.dtype, np.float32), copy=False)
        scaled = (black, white) != (0, 1)
        linear = cv2.transform(curve.decode((values - black) / (white - black) if scaled else values), matrix)
        encoded = curve.encode(np.clip(linear, 0, 1, out=linear) if clips else linear)
        out[...] = encoded * (white - black) + black if scaled else encoded

    return kernel


def _linear_kernel(matrix: np.ndarray, black: float, white: float) -> Kernel:
    affine = np.column_stack([matrix, black * (1 - matrix.sum(axis=1))])

    def kernel(pixels: np.ndarray, out: np.ndarray) -> None:
        cv2.transform(pixels, affine, out)
        if white < np.iinfo(out.dtype).max:
            np.minimum(out, int(white), out=out)

    return kernel


@lru_cache(maxsize=16)
def _fits_16_bits(curve: Curve) -> bool:
    """Whether 16 linear bits tell the darkest 8-bit levels well apart, as they do on a curve with a linear toe."""
    return bool(np.diff(curve.decode(np.arange(256) / 255)).min() * _TOP > 8)


@lru_cache(maxsize=16)
def _tables(curve: Curve, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return the tables to 16-bit linear values and back."""
    top = np.iinfo(dtype).max
    decoding = np.rint(decoding_table(curve, 0, top, dtype.itemsize) * _TOP).astype(np.uint16)
    return decoding, np.rint(top * curve.encode(np.arange(_TOP + 1, dtype=np.float32) / _TOP)).astype(dtype)


@lru_cache(maxsize=16)
def _pair_table(curve: Curve) -> np.ndarray:
    """Return the table that decodes two bytes at once, which takes half the time."""
    return _tables(curve, np.dtype(np.uint8))[0][np.arange(_TOP + 1, dtype=np.uint16).view(np.uint8)].view(np.int32)


def _table_kernel(matrix: np.ndarray, curve: Curve, dtype: np.dtype) -> Kernel:
    decoding, encoding = _tables(curve, dtype)

    def kernel(pixels: np.ndarray, out: np.ndarray) -> None:
        if dtype == np.uint8 and pixels.size % 2 == 0:
            pairs = _look_up(pixels.reshape(-1).view(np.uint16), _pair_table(curve))
            linear = pairs.view(np.uint16).reshape(pixels.shape)
        else:
            linear = _look_up(pixels, decoding)
        _look_up(cv2.transform(linear, matrix), encoding, out)

    return kernel


@lru_cache(maxsize=16)
def _root_encoding(curve: Curve, black: float, white: float, dtype: np.dtype) -> np.ndarray:
    encoded = curve.encode((np.arange(_TOP + 1) / _TOP) ** 2) * (white - black) + black
    return np.rint(encoded).clip(0, np.iinfo(dtype).max).astype(dtype)


def _root_kernel(matrix: np.ndarray, curve: Curve, black: float, white: float, dtype: np.dtype) -> Kernel:
    """Work in floats, and index the encoding table by the square root, whose steps match a gamma curve's."""
    decoding, encoding = decoding_table(curve, black, white, dtype.itemsize), _root_encoding(curve, black, white, dtype)
    scaled = matrix * _TOP**2

    def kernel(pixels: np.ndarray, out: np.ndarray) -> None:
        linear = cv2.transform(_look_up(pixels, decoding), scaled).reshape(len(pixels), -1)
        cv2.threshold(linear, 0, 0, cv2.THRESH_TOZERO, linear)
        index = cv2.add(cv2.sqrt(linear, linear), 0.0, dtype=cv2.CV_16U)  # type: ignore[call-overload]
        _look_up(index, encoding, out)

    return kernel
