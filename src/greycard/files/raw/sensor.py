"""An open raw file: its levels, its matrix, the camera's light, and its pixels, binned or demosaiced."""

import io
import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rawpy

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import D65_XYZ, REFERENCE_FROM_XYZ, SRGB, UNKNOWN_SENSOR, Space
from greycard.errors import GreycardError
from greycard.files.blame import blamed
from greycard.files.camera import Camera
from greycard.files.formats.stored import Request, reduced, strips, upright
from greycard.files.metadata import exif
from greycard.files.metadata.ifd import Buffer, Directory
from greycard.files.raw import dng
from greycard.files.raw.metadata import read_metadata
from greycard.files.raw.mosaic import Mosaic, clip_level, preview
from greycard.notes import Note, Topic

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's flips.
_LEVELS_LONG_SIDE = 640
_X_TRANS_TILE = 512
_WIDEST_RATIO = 20  # No light makes one channel this many times another.


@contextmanager
def open_sensor(path: Path, space: Space | None, max_megapixels: float) -> Iterator["Sensor"]:
    """Yield the unpacked sensor data of a raw file. `space` overrides its matrix and levels."""
    request = Request(max_megapixels)
    with blamed(path), path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with data, rawpy.RawPy() as raw:
        try:
            with blamed(path):
                tags = Directory.first(data)
                request.check_size(*dng.size(tags))
                dng.check_complete(tags)
                if str(path).isascii():
                    raw.open_file(str(path))
                else:
                    raw.open_buffer(io.BytesIO(data))
                request.check_size(raw.sizes.height, raw.sizes.width)
                raw.unpack()
                sensor = Sensor(raw, data, space)
            yield sensor
        except rawpy.LibRawError as error:
            with blamed(path):
                if isinstance(error, rawpy.LibRawFileUnsupportedError):
                    raise GreycardError("is not a raw file that LibRaw can decode, or is damaged") from error
                cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
                raise GreycardError(f"is truncated or damaged: {cause}") from error


class Sensor:
    """Unpacked sensor data, valid while its file is open.

    Attributes:
        space: The camera, for values that run from 0 to the top of uint16.
        as_shot: (3,) the camera's own light, if it is believable.
        calibration: A DNG's matrices for each light, unless `space` was given.
        metadata: What a developed copy carries.
        exposure_stops: How much brighter than the data a DNG asks to be shown.
        monochrome: Whether the sensor has no colour filters.
        notes: What was missing or odd.
    """

    def __init__(self, raw: rawpy.RawPy, data: Buffer, space: Space | None) -> None:
        self._raw, self._tags = raw, Directory.first(data)
        self._orientation = _ORIENTATIONS[raw.sizes.flip & 7]
        self.monochrome = raw.num_colors == 1
        self.metadata = read_metadata(data, raw.other)
        self.exposure_stops = dng.exposure_stops(self._tags)
        self.notes: list[Note] = []
        if self.monochrome:
            self.notes.append(
                Note(Topic.NOTHING_SHOWN, "the sensor is monochrome, so the image is grey and has no colour to balance")
            )
        self._name = exif.camera_name(self.metadata.tags)
        self._given = None if space is None else self._if_fitting(space)
        self.calibration = dng.Calibration.read(self._tags) if raw.num_colors == 3 else None
        self.space = self._camera()
        self.as_shot = None if self.monochrome else self._as_shot()
        if self._given and self._given.rgb_from_xyz is not None:
            self.calibration = None
        self._mosaic = self._read_mosaic()
        self._clip = 0.0
        if self._mosaic:
            self._even_shading(self._mosaic)

    def close(self) -> None:
        """Free the sensor data. The attributes stay."""
        self._mosaic = None
        self._raw.close()

    def _even_shading(self, mosaic: Mosaic) -> None:
        """Apply a DNG's gain maps in LibRaw's memory. They count from an area that LibRaw may start a site into."""
        sizes = self._raw.sizes
        top, left = dng.active_origin(self._tags)
        area = np.s_[top : sizes.top_margin + sizes.height, left : sizes.left_margin + sizes.width]
        black = np.roll(mosaic.black, (sizes.top_margin - top, sizes.left_margin - left), axis=(0, 1))
        dng.apply_gain_maps(self._tags, np.atleast_3d(self._raw.raw_image)[area], black, self._white)

    def _if_fitting(self, space: Space) -> Space | None:
        if space.rendered:
            self.notes.append(
                Note(Topic.READING, f"a raw file holds sensor data, so the space {space.name} was not used")
            )
        elif space.calibrated and self._name is not None and space.name not in (self._name, UNKNOWN_SENSOR.name):
            self.notes.append(
                Note(Topic.READING, f"the profile is for another camera, {space.name}, so it was not used")
            )
        else:
            return space
        return None

    def _camera(self) -> Space:
        raw, given = self._raw, self._given
        if given is not None and (given.calibrated or given.rgb_from_xyz is not None) and raw.num_colors == 3:
            return replace(given.as_plain(), black_level=0.0, white_level=None)  # The data have been levelled.
        name = self._name or UNKNOWN_SENSOR.name
        if raw.num_colors == 4:
            self.notes.append(
                Note(
                    Topic.FOUR_COLOURS,
                    "the sensor has four colours; the light is given for an ordinary camera of three",
                )
            )
            return Camera(REFERENCE_FROM_XYZ, name=name)
        for matrix in self._matrices():
            try:
                return Camera(matrix, name=name)
            except GreycardError:
                self.calibration = None
        if not self.monochrome:
            self.notes.append(
                Note(Topic.READING, "the file has no usable colour matrix, so a typical sensor is assumed")
            )
        return Camera(name=name)

    def _matrices(self) -> Iterator[np.ndarray]:
        raw = self._raw
        if self.calibration:
            yield self.calibration.under(D65_XYZ)
        yield raw.rgb_xyz_matrix[:3]
        daylight, srgb_from_balanced = np.array(raw.daylight_whitebalance[:3]), raw.color_matrix[:, :3]
        if (daylight > 0).all() and np.isfinite(srgb_from_balanced).all() and np.linalg.det(srgb_from_balanced) > 1e-3:
            yield np.linalg.inv(SRGB.xyz_from_rgb @ srgb_from_balanced * daylight)

    def _as_shot(self) -> np.ndarray | None:
        raw, white = self._raw, None
        gains = np.array(raw.camera_whitebalance[: raw.num_colors])
        if dng.VERSION in self._tags:
            white = dng.as_shot(self._tags, self.calibration)
        elif (gains > 0).all() and (np.ptp(gains) > 0 or raw.raw_type == rawpy.RawType.Stack):  # Equal: a stand-in.
            white = 1 / gains
        if white is not None and len(white) == 4:
            white = np.linalg.pinv(self._four_from_three) @ white if raw.num_colors == 4 else white[:3]
        if white is None or not (np.isfinite(white).all() and 0 < white.max() < _WIDEST_RATIO * white.min()):
            self.notes.append(Note(Topic.READING, "the camera's own white balance is missing or not believable"))
            return None
        return white / white[1]

    @cached_property
    def _four_from_three(self) -> np.ndarray:
        """(4, 3) the responses of a sensor of four colours, from those of the camera that stands in for it."""
        listed = dng.four_colour_matrix(self._tags)
        matrix = self._raw.rgb_xyz_matrix if listed is None else listed
        if not (matrix @ D65_XYZ > 0).all():
            raise GreycardError("is from a sensor of four colours, and has no matrix to say what they are")
        return matrix @ self.space.xyz_from_rgb

    def _read_mosaic(self) -> Mosaic | None:
        """Return the data as a mosaic of red, green and blue, or None for layouts that only LibRaw knows."""
        raw, sizes = self._raw, self._raw.sizes
        values, levels = np.atleast_3d(raw.raw_image_visible), np.array(raw.black_level_per_channel, np.float64)
        if raw.num_colors == 4 or sizes.pixel_aspect != 1 or values.shape[:2] != (sizes.height, sizes.width):
            return None
        if raw.raw_type == rawpy.RawType.Stack:
            colours = np.where(np.arange(values.shape[2]) < raw.num_colors, np.arange(values.shape[2]), -1)[None, None]
            black = levels[None, None, : values.shape[2]]
        else:
            period, pattern = len(np.asarray(raw.raw_pattern)), dng.black_pattern(self._tags)
            if period > 6:
                return None
            if pattern is not None and math.lcm(period, *pattern.shape) <= 12:
                period = math.lcm(period, *pattern.shape)
            ys, xs = np.arange(period) + sizes.top_margin, np.arange(period) + sizes.left_margin
            numbers = np.array([[0 if self.monochrome else raw.raw_color(int(y), int(x)) for x in xs] for y in ys])[
                ..., None
            ]
            colours, black = np.where(numbers == 3, 1, numbers), levels[numbers]
            if pattern is not None:
                top, left = dng.active_origin(self._tags)
                black = pattern[(ys[:, None] - top) % pattern.shape[0], (xs - left) % pattern.shape[1], None]
        if self._given is not None and self._given.black_level:
            black = np.full(black.shape, self._given.black_level)
        if black.max() >= self._white:
            raise GreycardError(f"its black level, {black.max():g}, is not below its white level, {self._white:g}")
        return Mosaic(values, colours, black)

    @cached_property
    def _white(self) -> float:
        """The stated clip level; the maker's own figure is often lower, and nearer the truth."""
        if self._given is not None and self._given.white_level is not None:
            return self._given.white_level
        nominal = self._raw.white_level
        return min(
            [nominal, *(level for level in self._raw.camera_white_level_per_channel or () if level > nominal / 2)]
        )

    def _binned(self, long_side: int) -> np.ndarray:
        assert self._mosaic is not None
        means, peaks = self._mosaic.blocks(long_side)
        nominal = self._white - self._mosaic.black.max()
        self._clip = nominal if self.monochrome else clip_level(peaks, nominal)
        return preview(means, peaks, self._clip)

    def balanced(self, white: np.ndarray) -> np.ndarray:
        """Return demosaiced, upright (H, W, 3) uint16, or (H, W, 1) from a monochrome sensor.

        The channels are divided by `white` and then clip at one level, which keeps highlights neutral.
        """
        raw = self._raw
        options: dict[str, Any] = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        if self._mosaic:
            if not self._clip:
                self._binned(_LEVELS_LONG_SIDE)
            options["user_sat"] = round(self._clip)
        if self._given is not None and self._given.black_level:
            options["user_black"] = round(self._given.black_level)
        if raw.raw_pattern is not None and len(raw.raw_pattern) == 6:
            # For X-Trans, "PPG" means one pass in place of three. Either needs a whole tile.
            small = min(raw.sizes.height, raw.sizes.width) < _X_TRANS_TILE
            options["demosaic_algorithm"] = rawpy.DemosaicAlgorithm.LINEAR if small else rawpy.DemosaicAlgorithm.PPG
        seen = (self._four_from_three @ white).clip(1e-3) if raw.num_colors == 4 else white[[0, 1, 2, 1]]
        pixels = np.atleast_3d(raw.postprocess(output_color=rawpy.ColorSpace.raw, user_wb=list(1 / seen), **options))
        if pixels.shape[2] == 4:
            mixing = (np.linalg.pinv(self._four_from_three) * seen / white[:, None]).T
            for rows in strips(pixels):
                pixels[rows, :, :3] = (pixels[rows] @ mixing + 0.5).clip(0, 65535)
            return pixels[..., :3]
        return pixels

    def photo(self, long_side: int | None = None) -> Photo:
        """Return linear sensor values: binned to no less than `long_side`, or else demosaiced in full."""
        sizes = self._raw.sizes
        if long_side and self._mosaic:
            pixels = upright(self._binned(long_side), self._orientation)
            size = (sizes.width, sizes.height) if self._orientation > 4 else (sizes.height, sizes.width)
        else:
            pixels = self.balanced(np.ones(3))
            size = (pixels.shape[0], pixels.shape[1])
            pixels = reduced(pixels, long_side)
        return Photo(
            pixels if pixels.shape[2] == 3 else pixels[..., [0, 0, 0]],
            self.space,
            full_size=size,
            as_shot=self.as_shot,
            raw_file=True,
            captured_at=exif.captured_at(self.metadata.tags),
            camera_name=exif.camera_name(self.metadata.tags),
            monochrome=self.monochrome,
            notes=tuple(self.notes),
        )
