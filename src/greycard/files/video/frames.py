"""The pixels of a decoded video frame: what they mean, a preview of them, and their correction."""

from functools import lru_cache

import av
import numpy as np

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.metadata import h273

# Those of red and blue, by H.273's code for the matrix.
_BT709, _BT601 = (0.2126, 0.0722), (0.299, 0.114)
_LUMA_WEIGHTS = {1: _BT709, 4: (0.3, 0.11), 5: _BT601, 6: _BT601, 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_UNTAGGED_MATRICES = (0, 2, 3)
_FULL_RANGE = 2
_STRIP_SAMPLES = 20_000  # A strip stays in the processor's cache, and its products off OpenBLAS's threads.


def space_of(frame: av.VideoFrame) -> Space:
    """Return the space of a frame's R'G'B' values, from its tags.

    Ordinary video is read with the sRGB curve, as computers show it, so a frame and its screenshot get one balance.
    """
    transfer = frame.color_trc
    if frame.colorspace not in (*_LUMA_WEIGHTS, *_UNTAGGED_MATRICES):
        raise GreycardError(f"video with matrix coefficients {frame.colorspace} of H.273 is not supported")
    if transfer in h273.HDR_CURVES and transfer != h273.HLG_TRANSFER:
        curve = h273.HDR_CURVES[transfer]
        raise GreycardError(f"video with a {curve} curve is not supported; convert it to HLG or SDR first")
    ordinary = transfer in (*h273.CAMERA_TRANSFERS, h273.UNSPECIFIED)
    return h273.space_from_codes(frame.color_primaries, h273.SRGB_TRANSFER if ordinary else transfer)


def meaning(frame: av.VideoFrame) -> tuple:
    """Return a value that two frames share if the same numbers stand for the same colours in both."""
    return frame.color_primaries, frame.color_trc, None if frame.format.is_rgb else _luma_and_range(frame)


def bit_depth(pixel_format: av.VideoFormat) -> int:
    return max(component.bits for component in pixel_format.components)


def _planar(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame with each channel in a plane of its own, as nearly every decoder gives it."""
    form = frame.format
    if form.name.startswith(("yuv", "gbr")) and not (form.is_big_endian or "f" in form.name):
        return frame
    alpha = "a" * (len(form.components) in (2, 4) or form.has_palette)
    layout = f"gbr{alpha}p" if form.is_rgb or form.has_palette else f"yuv{alpha}444p"
    return frame.reformat(format=layout + "16le" * (bit_depth(form) > 8))


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    dtype = np.dtype(np.uint8 if bit_depth(frame.format) == 8 else np.uint16)
    return [
        np.asarray(plane).view(dtype).reshape(plane.height, -1)[:: np.sign(plane.line_size), : plane.width]
        for plane in frame.planes[:3]
    ]


def _luma_and_range(frame: av.VideoFrame) -> tuple[float, float, bool]:
    red, blue = _LUMA_WEIGHTS.get(frame.colorspace, _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601)
    return red, blue, frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")


def _rgb_from_codes(frame: av.VideoFrame) -> np.ndarray:
    """Return the (3, 4) affine map from the values in the planes to R'G'B' that fills their type."""
    bits = bit_depth(frame.format)
    matrix = (
        np.eye(3, 4)[[2, 0, 1]] / (2**bits - 1) if frame.format.is_rgb else _rgb_from_ycc(*_luma_and_range(frame), bits)
    )
    return (matrix * (255 if bits == 8 else 65535)).astype(np.float32)


@lru_cache(maxsize=16)
def _rgb_from_ycc(red: float, blue: float, full: bool, bits: int) -> np.ndarray:
    """`red` and `blue` are the weights in luma, and `full` says that black is 0 and not 16."""
    top, unit = 2**bits - 1, 2 ** (bits - 8)
    luma = np.array([red, 1 - red - blue, blue])
    ycc_from_rgb = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(ycc_from_rgb) / (top if full else unit * np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ [0 if full else 16 * unit, 128 * unit, 128 * unit]])


def _as_rgb(planes: list[np.ndarray], rgb_from_codes: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return three planes of one size as (3, rows, columns) R'G'B'."""
    codes = np.ones((4, *planes[0].shape), np.float32)
    codes[0], codes[1], codes[2] = planes
    rgb = np.rint(rgb_from_codes @ codes.reshape(4, -1)).clip(np.float32(0), np.float32(np.iinfo(dtype).max))
    return rgb.astype(dtype).reshape(3, *planes[0].shape)


def preview(frame: av.VideoFrame, space: Space, long_side: int) -> Photo:
    """Return the frame as an upright photo of at most `long_side` pixels, by sampling."""
    planar, scale = _planar(frame), min(long_side / max(frame.width, frame.height), 1)
    height, width = max(round(frame.height * scale), 1), max(round(frame.width * scale), 1)

    def sampled(plane: np.ndarray) -> np.ndarray:
        rows, columns = (
            (2 * np.arange(n) + 1) * old // (2 * n) for n, old in zip((height, width), plane.shape, strict=True)
        )
        return plane[rows].take(columns, axis=1)

    planes, matrix, rows = list(map(sampled, _planes(planar))), _rgb_from_codes(planar), _STRIP_SAMPLES // width + 1
    strips = [_as_rgb([x[top : top + rows] for x in planes], matrix, planes[0].dtype) for top in range(0, height, rows)]
    turns = round(frame.rotation / 90)
    full_size = (frame.width, frame.height) if turns % 2 else (frame.height, frame.width)
    monochrome = len(frame.format.components) < 3 and not frame.format.has_palette
    return Photo(
        np.rot90(np.dstack(list(np.concatenate(strips, axis=1))), turns), space, full_size, monochrome=monochrome
    )


def corrected(frame: av.VideoFrame, correction: Correction) -> av.VideoFrame:
    """Return the frame with the correction applied; `frame` itself may be changed.

    Colours are corrected at the resolution at which the file stores them, and only the difference is
    added to the planes. So nothing is resampled, and values outside the legal range survive.
    """
    frame = _planar(frame)
    frame.make_writable()
    luma, first, second = _planes(frame)
    rgb_from_codes, signed = _rgb_from_codes(frame), np.int16 if luma.dtype == np.uint8 else np.int32
    codes_from_rgb = np.linalg.inv(rgb_from_codes[:, :3])
    down, across = 16 // frame.format.chroma_height(16), 16 // frame.format.chroma_width(16)
    rgb_from_codes[:, 0] /= down * across  # It is given the sum of each block's luma.
    top, rows = signed(2 ** bit_depth(frame.format) - 1), max(_STRIP_SAMPLES // first.shape[1], 1)
    for row in range(0, len(first), rows):
        fine, chroma = luma[row * down : (row + rows) * down], (first[row : row + rows], second[row : row + rows])
        rgb = _as_rgb([_block_sums(fine, down, across, signed), *chroma], rgb_from_codes, luma.dtype)
        after = np.empty_like(rgb)
        correction.apply(rgb.transpose(1, 2, 0), out=after.transpose(1, 2, 0), threads=1)
        changes = codes_from_rgb @ np.subtract(after, rgb, dtype=signed).astype(np.float32).reshape(3, -1)
        luma_change, *chroma_changes = np.rint(changes).astype(signed).reshape(rgb.shape)
        wide = np.stack([luma_change] * across, axis=-1).reshape(len(luma_change), -1)
        for plane, change in [*zip(chroma, chroma_changes, strict=True), *((fine[n::down], wide) for n in range(down))]:
            total = plane + change[: len(plane), : plane.shape[1]]
            plane[:] = total.clip(signed(0), top, out=total)
    return frame


def _block_sums(plane: np.ndarray, down: int, across: int, dtype: type) -> np.ndarray:
    if len(plane) % down or plane.shape[1] % across:
        plane = np.pad(plane, [(0, -len(plane) % down), (0, -plane.shape[1] % across)], "edge")
    rows: np.ndarray = plane.reshape(-1, down, plane.shape[1]).sum(axis=1, dtype=dtype)
    return sum((rows[:, n::across] for n in range(1, across)), rows[:, ::across])
