"""The pixels of a decoded video frame: what they mean, a preview of them, and their correction."""

from dataclasses import dataclass
from functools import lru_cache

import av
import cv2
import numpy as np

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.curves import LINEAR, SRGB_CURVE, Curve, PowerCurve
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import DISPLAY_P3, SRGB, Space, matrix_from_primaries
from greycard.errors import GreycardError


@dataclass(frozen=True)
class HlgCurve:
    """Hybrid log-gamma of ITU-R BT.2100, to and from scene light."""

    a: float = 0.17883277
    b: float = 0.28466892
    c: float = 0.55991073

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return np.where(encoded <= 0.5, encoded**2 / 3, (np.exp((encoded - self.c) / self.a) + self.b) / 12)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        high = self.a * np.log(np.maximum(12 * linear, 1) - self.b) + self.c
        return np.where(linear <= 1 / 12, np.sqrt(3 * np.maximum(linear, 0)), high)


# The keys of these tables are the code points of ITU-T H.273. Ordinary video is read with the sRGB
# curve, as computers show it, so that a frame and its screenshot get the same balance.
_CURVES: dict[int, Curve] = {4: PowerCurve(2.2), 5: PowerCurve(2.8), 8: LINEAR, 18: HlgCurve()}
_REFUSED_CURVES = {9: "a log curve", 10: "a log curve", 16: "the PQ curve (HDR10)", 17: "the cinema curve ST 428"}
_SMPTE_C = [(0.63, 0.34), (0.31, 0.595), (0.155, 0.07)]
_PRIMARIES = {
    5: ("bt601-625", matrix_from_primaries([(0.64, 0.33), (0.29, 0.60), (0.15, 0.06)])),
    6: ("bt601-525", matrix_from_primaries(_SMPTE_C)),
    7: ("smpte240", matrix_from_primaries(_SMPTE_C)),
    9: ("bt2020", matrix_from_primaries([(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)])),
    11: ("dci-p3", DISPLAY_P3.rgb_from_xyz),
    12: ("display-p3", DISPLAY_P3.rgb_from_xyz),
}
_BT709, _BT601 = (0.2126, 0.0722), (0.299, 0.114)
_LUMA_WEIGHTS = {1: _BT709, 4: (0.3, 0.11), 5: _BT601, 6: _BT601, 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_UNTAGGED_MATRICES = (0, 2, 3)
_FULL_RANGE = 2
_STRIP_SAMPLES = 2**16  # A strip's buffers stay in the processor's cache.


@lru_cache(maxsize=16)
def _space(primaries: int, transfer: int) -> Space:
    if transfer in _REFUSED_CURVES:
        raise GreycardError(f"video with {_REFUSED_CURVES[transfer]} is not supported; convert it to HLG or SDR first")
    name, rgb_from_xyz = _PRIMARIES.get(primaries, ("bt709", SRGB.rgb_from_xyz))
    return Space(name + "-hlg" * (transfer == 18), rgb_from_xyz, _CURVES.get(transfer, SRGB_CURVE))


def space_of(frame: av.VideoFrame) -> Space:
    """Return the space of a frame's R'G'B' values, from its tags."""
    if frame.colorspace not in (*_LUMA_WEIGHTS, *_UNTAGGED_MATRICES):
        raise GreycardError(f"video with matrix coefficients {frame.colorspace} of H.273 is not supported")
    return _space(frame.color_primaries, frame.color_trc)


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


def _rgb_from_codes(frame: av.VideoFrame) -> np.ndarray:
    """Return the (3, 4) affine map from the values in the planes to R'G'B' on a scale of 0 to 1."""
    bits = bit_depth(frame.format)
    if frame.format.is_rgb:
        return np.eye(3, 4)[[2, 0, 1]] / (2**bits - 1)
    red, blue = _LUMA_WEIGHTS.get(frame.colorspace, _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601)
    return _rgb_from_ycc(red, blue, bits, frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj"))


@lru_cache(maxsize=16)
def _rgb_from_ycc(red: float, blue: float, bits: int, full: bool) -> np.ndarray:
    """`red` and `blue` are the weights in luma, and `full` says that black is 0 and not 16."""
    top, unit = 2**bits - 1, 2 ** (bits - 8)
    luma = np.array([red, 1 - red - blue, blue])
    ycc_from_rgb = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(ycc_from_rgb) / (top if full else unit * np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ [0 if full else 16 * unit, 128 * unit, 128 * unit]])


def preview(frame: av.VideoFrame, long_side: int, space: Space) -> Photo:
    """Return the frame as an upright photo of at most `long_side` pixels."""
    planar = _planar(frame)
    scale = min(long_side / max(frame.width, frame.height), 1)
    size = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
    codes: np.ndarray = cv2.merge([cv2.resize(plane, size) for plane in _planes(planar)])
    pixels = cv2.transform(codes, _rgb_from_codes(planar) * np.iinfo(codes.dtype).max)
    turns = round(frame.rotation / 90)
    full_size = (frame.width, frame.height) if turns % 2 else (frame.height, frame.width)
    monochrome = len(frame.format.components) < 3 and not frame.format.has_palette
    return Photo(np.rot90(pixels, turns), space, full_size, monochrome=monochrome)


def corrected(frame: av.VideoFrame, correction: Correction) -> av.VideoFrame:
    """Return the frame with the correction applied; `frame` itself may be changed.

    Colours are corrected at the resolution at which the file stores them, and only the difference is
    added to the planes. So nothing is resampled, and values outside the legal range survive.
    """
    frame = _planar(frame)
    frame.make_writable()
    luma, first, second = _planes(frame)
    rgb_from_codes = _rgb_from_codes(frame) * np.iinfo(luma.dtype).max
    codes_from_rgb = np.linalg.inv(rgb_from_codes[:, :3])
    down, across = 16 // frame.format.chroma_height(16), 16 // frame.format.chroma_width(16)
    top, rows = 2 ** bit_depth(frame.format) - 1, max(_STRIP_SAMPLES // first.shape[1], 1)
    for row in range(0, len(first), rows):
        fine, chroma = luma[row * down : (row + rows) * down], (first[row : row + rows], second[row : row + rows])
        coarse = _block_means(fine, down, across)
        rgb = cv2.transform(cv2.merge([coarse, *chroma]), rgb_from_codes)
        after = correction.apply(rgb, threads=1)
        if luma.dtype == np.uint8:
            changes = cv2.transform(cv2.subtract(after, rgb, dtype=cv2.CV_16S), codes_from_rgb)
        else:
            changes = cv2.transform(cv2.subtract(after, rgb, dtype=cv2.CV_32F), codes_from_rgb)
            changes = np.rint(changes).astype(np.int32)
        luma_change, *chroma_changes = cv2.split(changes)
        wide = cv2.merge([luma_change] * across).reshape(len(coarse), -1)
        for plane, change in [*zip(chroma, chroma_changes, strict=True), *((fine[n::down], wide) for n in range(down))]:
            total = plane + change[: len(plane), : plane.shape[1]]
            plane[:] = total.clip(total.dtype.type(0), total.dtype.type(top), out=total)
    return frame


def _block_means(plane: np.ndarray, down: int, across: int) -> np.ndarray:
    height, width = plane.shape
    if height % down or width % across:
        plane = cv2.copyMakeBorder(plane, 0, -height % down, 0, -width % across, cv2.BORDER_REPLICATE)
    return cv2.resize(plane, (plane.shape[1] // across, len(plane) // down), interpolation=cv2.INTER_AREA)
