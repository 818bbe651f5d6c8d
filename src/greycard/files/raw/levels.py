"""Which stored values are black and white. A DNG that LibRaw would misread is first rewritten in LibRaw's memory."""

import math
from dataclasses import dataclass, replace

import numpy as np
import rawpy

from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.formats.stored import strips
from greycard.files.formats.tiff_samples import samples
from greycard.files.metadata.ifd import Directory
from greycard.files.raw import dng
from greycard.files.raw.dng_opcodes import Opcode, read_opcodes

_PEDESTAL = 4096  # The black of rewritten data, which leaves room for the noise below it.
_RANGE = 65535 - _PEDESTAL
_HDR_STOPS = 3  # Data that must be brightened by more lie too low in their range to be judged there.
_HEADROOM = 4  # The tone curve shows nothing beyond this many times the white of an HDR file.
_BLACK_TOLERANCE, _RANGE_TOLERANCE = 2e-5, 1e-3  # As shares of the range.


@dataclass(frozen=True, eq=False)
class Levels:
    """What the values in LibRaw's memory mean.

    Attributes:
        black: (4,) by LibRaw's number for each colour.
        white: The stated clip level.
        imposed: Whether LibRaw believes in other levels.
        exposure_stops: How much brighter than the data the file asks to be shown.
        left_out: The corrections that the file asks for, and does not get.
    """

    black: np.ndarray
    white: float
    imposed: bool = False
    exposure_stops: float = 0.0
    left_out: tuple[str, ...] = ()


def colour_numbers(raw: rawpy.RawPy, top: int, left: int) -> np.ndarray:
    """Return the (rows, columns, planes) pattern of LibRaw's colour numbers that starts at a stored site."""
    if raw.raw_pattern is None:
        return np.arange(raw.raw_image.shape[2])[None, None]
    period, sizes = len(raw.raw_pattern), raw.sizes
    if raw.num_colors == 1:
        return np.zeros((period, period, 1), int)
    ys = sizes.top_margin + (np.arange(period) + top - sizes.top_margin) % period  # LibRaw counts from the margins.
    xs = sizes.left_margin + (np.arange(period) + left - sizes.left_margin) % period
    return np.array([[[raw.raw_color(int(y), int(x))] for x in xs] for y in ys])


def _tiled(pattern: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.tile(pattern, (-(-height // len(pattern)), -(-width // pattern.shape[1]), 1))[:height, :width]


def settle_levels(raw: rawpy.RawPy, tags: Directory, given: Space | None) -> Levels:
    """Return the levels of unpacked data, after any rewriting. Those of a `given` space replace the file's."""
    nominal = raw.white_level  # The maker's own figure is often lower, and nearer the truth.
    white = min([nominal, *(level for level in raw.camera_white_level_per_channel or () if level > nominal / 2)])
    levels = Levels(np.array(raw.black_level_per_channel, np.float64), white)
    given_black, given_white = (0, None) if given is None else (given.black_level, given.white_level)
    if given_black:
        levels = replace(levels, black=np.full(4, getattr(given, "black_levels", given_black)), imposed=True)
    levels = replace(levels, white=given_white or white)
    if dng.VERSION in tags and (page := dng.sensor_directory(tags)).entries:
        levels = _settled_dng(
            raw, page, replace(levels, exposure_stops=dng.exposure_stops(tags)), given_black, given_white
        )
    _check(levels.black.max(), levels.white)
    return levels


def _check(black: float, white: float) -> None:
    if not black < white:
        raise GreycardError(f"its black level, {black:g}, is not below its white level, {white:g}")


def _settled_dng(
    raw: rawpy.RawPy, page: Directory, levels: Levels, given_black: float, given_white: float | None
) -> Levels:
    area = dng.active_area(page)
    planes = raw.num_colors if raw.raw_pattern is None else 1
    values = np.atleast_3d(raw.raw_image)[area][..., :planes]
    height, width, _ = values.shape
    numbers = colour_numbers(raw, area[0].start, area[1].start)[..., :planes]
    believed, floats = levels.black[numbers], dng.holds_floats(page)
    pattern, down, across = dng.black_levels(Directory(b"") if given_black else page, height, width)
    black = pattern[..., :planes] if pattern.size else believed * bool(given_black or not floats)
    white = dng.white_levels(page)[:planes]
    if given_white or not white.size:
        white = np.full(planes, given_white or (1 if floats else raw.white_level))
    floors = black.max(axis=(0, 1)) + down.max() + across.max()
    ranges = white - floors
    _check(floors[ranges.argmin()], white[ranges.argmin()])
    opcodes, left_out = read_opcodes(page, height, width)

    common = [math.lcm(*pair) for pair in zip(black.shape[:2], believed.shape[:2], strict=True)]
    error = np.abs(_tiled(black, *common) + down.mean() + across.mean() - _tiled(believed, *common)).max()
    even = error + np.ptp(down) + np.ptp(across) < _BLACK_TOLERANCE * ranges.min()
    hdr = floats or levels.exposure_stops > _HDR_STOPS
    if even and np.ptp(ranges) < _RANGE_TOLERANCE * ranges.min() and not (opcodes or hdr):
        return replace(levels, left_out=left_out)

    source = values
    if floats:  # LibRaw rounds them to 14 bits, which loses the shadows of an HDR merge.
        source = samples(page)[area][:height, :width, :planes].astype(np.float32, copy=False)
        np.nan_to_num(source, copy=False, posinf=1e30, neginf=0)
    top, ceilings = 1.0, white
    if hdr:
        peak, shown_white = (float(source.max()) - floors.min()) / ranges.max(), min(1, 2**-levels.exposure_stops)
        top = float(np.clip(peak if floats else min(peak, 1), shown_white, _HEADROOM * shown_white))
        ceilings = np.full(planes, np.inf) if floats and peak > 1 else white  # Floats may run past white.
    colours = None if raw.raw_pattern is None else np.where(numbers == 3, 1 if raw.num_colors == 3 else 3, numbers)
    _rewrite(source, values, _Scale(black, down, across, ranges, ceilings, top), opcodes, colours)
    clip = 1 if given_white or hdr else dng.linear_limit(Directory.first(page.data))
    stops = levels.exposure_stops + math.log2(top)
    return Levels(np.full(4, _PEDESTAL), _PEDESTAL + clip * _RANGE, True, stops, left_out)


@dataclass(frozen=True, eq=False)
class _Scale:
    """Black is a (rows, columns, planes) pattern plus a level for each row and each column; the rest are (planes,).

    Stored values clip at `ceilings`. `top` is the linear value that the rewritten data end at.
    """

    black: np.ndarray
    down: np.ndarray
    across: np.ndarray
    ranges: np.ndarray
    ceilings: np.ndarray
    top: float


def _rewrite(
    source: np.ndarray, target: np.ndarray, scale: _Scale, opcodes: list[Opcode], colours: np.ndarray | None
) -> None:
    """Level and correct (H, W, planes) values into uint16. Clipped sites stay clipped."""
    height, width, _ = source.shape
    blacks = (_tiled(scale.black, len(scale.black), width) + scale.across[:, None]).astype(np.float32)
    down, gains = scale.down.astype(np.float32), (1 / scale.ranges).astype(np.float32)
    by_colour = any(opcode.demosaiced for opcode in opcodes) and colours is not None
    site_colours = _tiled(colours, len(colours), width)[..., 0] if by_colour and colours is not None else None
    for rows in strips(source, 1 << 16):
        ys, clipped = np.arange(height)[rows], source[rows] >= scale.ceilings.astype(np.float32)
        linear = source[rows] - blacks[ys % len(blacks)]
        linear -= down[rows, None, None]
        linear *= gains
        for opcode in opcodes:
            opcode.apply(linear, rows.start, None if site_colours is None else site_colours[ys % len(site_colours)])
        linear *= np.float32(_RANGE / scale.top)
        linear += np.float32(_PEDESTAL + 0.5)
        linear[clipped] = 65535
        target[rows] = linear.clip(0, 65535, out=linear)
