"""The pixels of a decoded video frame: what they mean, a preview of them, and their correction."""

from functools import lru_cache

import av
import numpy as np

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.metadata import h273
from greycard.files.video.blocks import block_loops

# Those of red and blue, by H.273's code for the matrix.
_BT709, _BT601 = (0.2126, 0.0722), (0.299, 0.114)
_LUMA_WEIGHTS = {1: _BT709, 4: (0.3, 0.11), 5: _BT601, 6: _BT601, 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_UNTAGGED_MATRICES = (0, 2, 3)
_FULL_RANGE = 2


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
    """Return the planes as they lie in memory: with their padding, and perhaps from the bottom up."""
    dtype = np.dtype(np.uint8 if bit_depth(frame.format) == 8 else np.uint16)
    return [np.asarray(plane).view(dtype).reshape(plane.height, -1) for plane in frame.planes[:3]]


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


def preview(frame: av.VideoFrame, space: Space, long_side: int) -> Photo:
    """Return the frame as an upright photo of at most `long_side` pixels, by sampling."""
    planar, scale = _planar(frame), min(long_side / max(frame.width, frame.height), 1)
    height, width = max(round(frame.height * scale), 1), max(round(frame.width * scale), 1)
    codes = np.ones((4, height, width), np.float32)
    for values, plane, place in zip(_planes(planar), planar.planes, codes[:3], strict=False):
        rows, columns = _middles(height, plane.height), _middles(width, plane.width)
        place[...] = values[:: np.sign(plane.line_size)][rows].take(columns, axis=1)
    # Row by row, the products are too small to wake OpenBLAS's threads.
    rgb = np.rint(_rgb_from_codes(planar) @ codes.swapaxes(0, 1)).swapaxes(0, 1)
    pixels = rgb.clip(np.float32(0), np.float32(np.iinfo(values.dtype).max)).astype(values.dtype, "C")
    turns = round(frame.rotation / 90)
    full_size = (frame.width, frame.height) if turns % 2 else (frame.height, frame.width)
    monochrome = len(frame.format.components) < 3 and not frame.format.has_palette
    return Photo(np.rot90(pixels.transpose(1, 2, 0), turns), space, full_size, monochrome=monochrome)


def _middles(count: int, length: int) -> np.ndarray:
    return (2 * np.arange(count) + 1) * length // (2 * count)


def corrected(frame: av.VideoFrame, correction: Correction) -> av.VideoFrame:
    """Return the frame with the correction applied; `frame` itself may be changed.

    Colours are corrected at the resolution at which the file stores them, and only the difference is
    added to the planes. So nothing is resampled, and values outside the legal range survive.
    """
    frame = _planar(frame)
    frame.make_writable()
    planes, rgb_from_codes, colour = tuple(_planes(frame)), _rgb_from_codes(frame), frame.planes[1]
    codes_from_rgb = np.linalg.inv(rgb_from_codes[:, :3])
    down, across = 16 // frame.format.chroma_height(16), 16 // frame.format.chroma_width(16)
    rgb_from_codes[:, 0] /= down * across
    read, add = block_loops(down, across)
    pair = np.empty((2, colour.height, colour.width, 3), planes[0].dtype)
    read(planes, frame.width, rgb_from_codes, np.float32(np.iinfo(pair.dtype).max), pair[0])
    correction.apply(pair[0], out=pair[1], threads=1)
    add(planes, frame.width, codes_from_rgb, np.int32(2 ** bit_depth(frame.format) - 1), pair)
    return frame
