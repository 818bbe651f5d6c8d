"""What a DNG's tags say, where LibRaw drops or simplifies it."""

import math
from dataclasses import dataclass

import numpy as np

from greycard.colorimetry.spaces import D65_XYZ, bradford, xy_from_xyz, xyz_from_xy
from greycard.colorimetry.temperature import temperature_from_xy
from greycard.errors import GreycardError
from greycard.files.formats.tiff_samples import segments
from greycard.files.metadata.ifd import Directory

VERSION, COMPRESSION, PLANES = 50706, 259, 277
LOSSY_JPEG = 34892
_KIND, _WIDTH, _HEIGHT, _MODEL, _CHILDREN, _SAMPLE_FORMAT = 254, 256, 257, 262, 330, 339
_BLACK_SHAPE, _BLACK, _BLACK_ACROSS, _BLACK_DOWN, _WHITE, _LINEAR_LIMIT = 50713, 50714, 50715, 50716, 50717, 50734
_ACTIVE_AREA, _CROP_ORIGIN, _CROP_SIZE, _USER_CROP = 50829, 50719, 50720, 51125
ANALOG_BALANCE, NEUTRAL, WHITE_XY, _EXPOSURE = 50727, 50728, 50729, 50730
_CAMERA_SIGNATURE, _PROFILE_SIGNATURE = 50931, 50932
CALIBRATIONS = ((50721, 50723, 50778), (50722, 50724, 50779), (52531, 52530, 52529))  # Matrix, unit's own, light.
_UNREADABLE = {9: "GoPro's VC-5", 52546: "JPEG XL"}  # By compression.
# EXIF's codes for light sources. Those not listed are daylight.
_KELVIN = {2: 4150, 3: 2850, 10: 6500, 11: 7500, 12: 6400, 13: 5050, 14: 4150, 15: 3525, 16: 2925, 17: 2850}
_KELVIN |= {18: 4874, 19: 6774, 21: 6500, 22: 7500, 23: 5000, 24: 3200}


def sensor_directory(tags: Directory) -> Directory:
    """Return the directory of the sensor data, or an empty one."""
    pages = (tags, *tags.children(_CHILDREN))
    return next((page for page in pages if not page.integer(_KIND) and page.integer(_MODEL) > 32000), Directory(b""))


def size(page: Directory) -> tuple[int, int]:
    return page.integer(_HEIGHT), page.integer(_WIDTH)


def holds_floats(page: Directory) -> bool:
    return page.integer(_SAMPLE_FORMAT) == 3


def check_readable(page: Directory) -> None:
    """Refuse what LibRaw cannot decode, and data that stop short or are damaged, in which it would fill the gaps."""
    if codec := _UNREADABLE.get(page.integer(COMPRESSION)):
        raise GreycardError(
            f"is compressed with {codec}, which LibRaw cannot decode; "
            "Adobe's DNG Converter, set to an older compatibility, saves a copy that it can"
        )
    for start, length in segments(page):
        if start + length > len(page.data):
            raise GreycardError("is truncated: the sensor data stop before the end of the image")
        if page.integer(COMPRESSION) == LOSSY_JPEG:
            import simplejpeg

            simplejpeg.decode_jpeg(page.data[start : start + length], min_height=1, min_width=1)


def active_area(page: Directory) -> tuple[slice, slice]:
    """Return the rows and columns from which black levels, opcodes and the crop are counted."""
    edges = page.numbers(_ACTIVE_AREA)
    top, left, bottom, right = map(int, edges) if len(edges) == 4 else (0, 0, *size(page))
    return slice(top, bottom), slice(left, right)


def default_crop(page: Directory) -> np.ndarray | None:
    """Return [[top, left], [bottom, right]] of the stored sites that editors show, if the file says."""
    origin, extent, chosen = (page.numbers(tag) for tag in (_CROP_ORIGIN, _CROP_SIZE, _USER_CROP))
    if len(extent) != 2:
        return None
    shares = chosen.reshape(2, 2) if len(chosen) == 4 and (chosen[:2] < chosen[2:]).all() else np.array([[0], [1]])
    corner = np.add([edge.start for edge in active_area(page)], origin[::-1] if len(origin) == 2 else 0)
    return np.floor(np.nan_to_num(corner + shares.clip(0, 1) * extent[::-1]).clip(0, 1e9) + 0.5).astype(int)


def exposure_stops(tags: Directory) -> float:
    return float(np.clip(np.nan_to_num(tags.numbers(_EXPOSURE)[:1]).sum(), -4, 24))


def black_levels(page: Directory, height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the repeating (rows, columns, planes) black, empty if it is not listed, and what rows and columns add."""
    levels, shape = page.numbers(_BLACK), [int(length) for length in page.numbers(_BLACK_SHAPE)] or [1, 1]
    shape.append(page.integer(PLANES, 1))
    fits = len(shape) == 3 and len(levels) == math.prod(shape) > 0
    down, across = (
        np.pad(page.numbers(tag), (0, length))[:length]
        for tag, length in ((_BLACK_DOWN, height), (_BLACK_ACROSS, width))
    )
    if len(levels) == 1:  # Some writers list one for all planes.
        return np.full((1, 1, shape[-1]), levels[0]), down, across
    return levels.reshape(shape) if fits else np.empty(0), down, across


def white_levels(page: Directory) -> np.ndarray:
    """Return the white level of each plane; nothing if the decoded values have no listed one."""
    levels = page.numbers(_WHITE)
    if not levels.all() or not len(levels) or page.integer(COMPRESSION) == LOSSY_JPEG:
        return np.empty(0)
    return np.resize(levels, page.integer(PLANES, 1))


def linear_limit(tags: Directory) -> float:
    """Return the share of the range above which the sensor is not linear."""
    return float(next((limit for limit in tags.numbers(_LINEAR_LIMIT) if 0.5 < limit < 1), 1))


@dataclass(frozen=True, eq=False)
class ColourMatrices:
    """(3, 3) maps from XYZ to the camera, each for a light of the given mired, in rising order."""

    mireds: np.ndarray
    matrices: np.ndarray

    @classmethod
    def read(cls, tags: Directory) -> "ColourMatrices | None":
        balance = tags.numbers(ANALOG_BALANCE)
        balance = balance if len(balance) == 3 and (balance > 0).all() else np.ones(3)
        found = {}
        for matrix_tag, unit_tag, light_tag in CALIBRATIONS:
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

    def matrix_for(self, white: np.ndarray) -> np.ndarray:
        """Return the (3, 3) map to XYZ under D65 from sensor values that have been divided by `white`."""
        light = self.light_xyz(white)
        return bradford(light, D65_XYZ) @ np.linalg.inv(self.under(light)) * white


def four_colour_matrix(tags: Directory) -> np.ndarray | None:
    """Return the last (4, 3) map from XYZ to a sensor of four colours, which by custom is for daylight."""
    matrices = [tags.numbers(matrix_tag) for matrix_tag, _, _ in CALIBRATIONS]
    return next((matrix.reshape(4, 3) for matrix in reversed(matrices) if len(matrix) == 12), None)


def as_shot(tags: Directory, calibration: ColourMatrices | None) -> np.ndarray | None:
    """Return the camera's response to the light that it chose, in any scale."""
    neutral, xy = tags.numbers(NEUTRAL), tags.numbers(WHITE_XY)
    if len(neutral) in (3, 4):
        return neutral
    if len(xy) == 2 and (xy > 0).all() and calibration:
        return calibration.under(xyz_from_xy(xy)) @ xyz_from_xy(xy)
    return None
