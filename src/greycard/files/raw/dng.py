"""What a DNG's tags say, where LibRaw drops or simplifies it."""

import struct
from dataclasses import dataclass

import numpy as np

from greycard.colorimetry.spaces import D65_XYZ, xy_from_xyz, xyz_from_xy
from greycard.colorimetry.temperature import temperature_from_xy
from greycard.errors import GreycardError
from greycard.files.formats.stored import strips
from greycard.files.metadata.ifd import Directory

VERSION = 50706
_KIND, _WIDTH, _HEIGHT, _MODEL, _CHILDREN = 254, 256, 257, 262, 330
_BLACK_SHAPE, _BLACK, _BLACK_ACROSS, _BLACK_DOWN, _ACTIVE_AREA = 50713, 50714, 50715, 50716, 50829
_ANALOG_BALANCE, _NEUTRAL, _WHITE_XY, _EXPOSURE = 50727, 50728, 50729, 50730
_CAMERA_SIGNATURE, _PROFILE_SIGNATURE, _OPCODES = 50931, 50932, 51009
_CALIBRATIONS = ((50721, 50723, 50778), (50722, 50724, 50779), (52531, 52530, 52529))  # Matrix, unit's own, light.
_PIECES = ((273, 279), (324, 325))  # Offsets and lengths of strips and of tiles.
_COMPRESSION, _LOSSY_JPEG = 259, 34892
_GAIN_MAP = 9
# EXIF's codes for light sources. Those not listed are daylight.
_KELVIN = {2: 4150, 3: 2850, 10: 6500, 11: 7500, 12: 6400, 13: 5050, 14: 4150, 15: 3525, 16: 2925, 17: 2850}
_KELVIN |= {18: 4874, 19: 6774, 21: 6500, 22: 7500, 23: 5000, 24: 3200}


def sensor_directory(tags: Directory) -> Directory:
    """Return the directory of the sensor data, or an empty one."""
    pages = (tags, *tags.children(_CHILDREN))
    return next((page for page in pages if not page.integer(_KIND) and page.integer(_MODEL) > 32000), Directory(b""))


def size(tags: Directory) -> tuple[int, int]:
    page = sensor_directory(tags)
    return page.integer(_HEIGHT), page.integer(_WIDTH)


def check_complete(tags: Directory) -> None:
    """Refuse sensor data that stop short, or lossy tiles that are damaged: LibRaw would fill in the gaps."""
    page = sensor_directory(tags)
    for start_tag, size_tag in _PIECES:
        starts, sizes = page.numbers(start_tag), page.numbers(size_tag)
        if len(starts) == len(sizes) and (starts + sizes > len(tags.data)).any():
            raise GreycardError("is truncated: the sensor data stop before the end of the image")
        if page.integer(_COMPRESSION) == _LOSSY_JPEG:
            import simplejpeg

            for start, length in zip(starts.astype(int), sizes.astype(int), strict=True):
                simplejpeg.decode_jpeg(tags.data[start : start + length], min_height=1, min_width=1)


def active_origin(tags: Directory) -> tuple[int, int]:
    """Return (top, left) of the area from which black patterns and gain maps are counted."""
    top, left, *_ = (*sensor_directory(tags).numbers(_ACTIVE_AREA), 0, 0)
    return int(top), int(left)


def exposure_stops(tags: Directory) -> float:
    return float(np.clip(np.nan_to_num(tags.numbers(_EXPOSURE)[:1]).sum(), -4, 6))


def black_pattern(tags: Directory) -> np.ndarray | None:
    """Return the repeating (rows, columns) black levels of a mosaic, if the file lists them."""
    page = sensor_directory(tags)
    levels, shape = page.numbers(_BLACK), [int(length) for length in page.numbers(_BLACK_SHAPE)] or [1, 1]
    if len(shape) != 2 or not len(levels) or len(levels) != shape[0] * shape[1]:
        return None
    return levels.reshape(shape) + sum(page.numbers(tag).mean() for tag in (_BLACK_ACROSS, _BLACK_DOWN) if tag in page)


@dataclass(frozen=True, eq=False)
class Calibration:
    """(3, 3) maps from XYZ to the camera, each for a light of the given mired, in rising order."""

    mireds: np.ndarray
    matrices: np.ndarray

    @classmethod
    def read(cls, tags: Directory) -> "Calibration | None":
        balance = tags.numbers(_ANALOG_BALANCE)
        balance = balance if len(balance) == 3 and (balance > 0).all() else np.ones(3)
        found = {}
        for matrix_tag, unit_tag, light_tag in _CALIBRATIONS:
            matrix, unit = tags.numbers(matrix_tag), tags.numbers(unit_tag)
            if len(unit) != 9 or tags.text(_CAMERA_SIGNATURE) != tags.text(_PROFILE_SIGNATURE):
                unit = np.eye(3)
            if len(matrix) == 9 and abs(np.linalg.det(matrix.reshape(3, 3))) > 1e-6:
                mired = 1e6 / _KELVIN.get(tags.integer(light_tag), 5500)
                found[mired] = balance[:, None] * unit.reshape(3, 3) @ matrix.reshape(3, 3)
        return cls(np.array(sorted(found)), np.array([found[mired] for mired in sorted(found)])) if found else None

    def under(self, light_xyz: np.ndarray) -> np.ndarray:
        """Return the matrix for a light: a blend in mired, held at both ends."""
        mired = 1e6 / temperature_from_xy(xy_from_xyz(light_xyz))[0]
        weights = [np.interp(mired, self.mireds, row) for row in np.eye(len(self.mireds))]
        return np.tensordot(weights, self.matrices, axes=1)

    def light_xyz(self, white: np.ndarray) -> np.ndarray:
        """Return the light that the camera sees as `white`. It sets the matrix, so it is found by iteration."""
        light = D65_XYZ
        for _ in range(8):
            light = np.linalg.solve(self.under(light), white).clip(1e-6)
        return light


def four_colour_matrix(tags: Directory) -> np.ndarray | None:
    """Return the last (4, 3) map from XYZ to a sensor of four colours, which by custom is for daylight."""
    matrices = [tags.numbers(matrix_tag) for matrix_tag, _, _ in _CALIBRATIONS]
    return next((matrix.reshape(4, 3) for matrix in reversed(matrices) if len(matrix) == 12), None)


def as_shot(tags: Directory, calibration: Calibration | None) -> np.ndarray | None:
    """Return the camera's response to the light that it chose, in any scale."""
    neutral, xy = tags.numbers(_NEUTRAL), tags.numbers(_WHITE_XY)
    if len(neutral) in (3, 4):
        return neutral
    if len(xy) == 2 and (xy > 0).all() and calibration:
        return calibration.under(xyz_from_xy(xy)) @ xyz_from_xy(xy)
    return None


def apply_gain_maps(tags: Directory, values: np.ndarray, black: np.ndarray, white: float) -> None:
    """Undo a lens's shading and colour cast, in place; clipped sites stay clipped.

    Args:
        tags: The first directory.
        values: (H, W, planes) sensor values of the active area.
        black: (rows, columns, planes) black levels that repeat over `values`.
        white: The clip level.
    """
    opcodes, start = sensor_directory(tags).content(_OPCODES), 4
    while start + 16 <= len(opcodes):
        kind, _, _, length = struct.unpack_from(">4I", opcodes, start)
        if kind == _GAIN_MAP:
            _apply_gain_map(opcodes[start + 16 : start + 16 + length], values, black, white)
        start += 16 + length


def _apply_gain_map(opcode: bytes, values: np.ndarray, black: np.ndarray, white: float) -> None:
    top, left, bottom, right, plane, planes, row_step, column_step, *grid = struct.unpack_from(">10I4dI", opcode)
    rows, columns, row_spacing, column_spacing, row_origin, column_origin, map_planes = grid
    gains = np.frombuffer(opcode, ">f4", rows * columns * map_planes, 76).reshape(rows, columns, map_planes)
    if not (gains.size and np.isfinite(gains).all() and (gains > 0).all()):
        raise ValueError("its gain map holds impossible gains")
    height, width, _ = values.shape
    ys, xs = np.arange(height)[top:bottom:row_step], np.arange(width)[left:right:column_step]
    if not (len(ys) and len(xs)):
        return
    down = _interpolation(((ys + 0.5) / height - row_origin) / (row_spacing or 1), rows)
    across = _interpolation(((xs + 0.5) / width - column_origin) / (column_spacing or 1), columns)
    for index in range(plane, min(plane + planes, values.shape[2])):
        sites = values[top:bottom:row_step, left:right:column_step, index]
        wide = gains[..., min(index - plane, map_planes - 1)].astype(np.float32) @ across.T
        floors = black[:, xs % black.shape[1], index].astype(np.float32)
        for strip in strips(sites):
            old, floor = sites[strip], floors[ys[strip] % len(floors)]
            new = (down[strip] @ wide) * (old - floor) + floor + 0.5
            np.copyto(old, new.clip(0, white), casting="unsafe", where=old < white)


def _interpolation(positions: np.ndarray, count: int) -> np.ndarray:
    """Return (positions, count) weights of linear interpolation, held at both ends."""
    return (1 - np.abs(positions.clip(0, count - 1)[:, None] - np.arange(count))).clip(0).astype(np.float32)
