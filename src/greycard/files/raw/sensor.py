"""An open raw file: its levels, its matrix, the camera's light, and its pixels, binned or demosaiced."""

import math
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rawpy

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import D65_XYZ, SRGB, Space
from greycard.errors import GreycardError
from greycard.files import exif
from greycard.files.camera import Camera
from greycard.files.ifd import Buffer, Directory
from greycard.files.picture import Request, reduced, upright
from greycard.files.raw import dng
from greycard.files.raw.metadata import read_metadata
from greycard.files.raw.mosaic import Mosaic, clip_level, preview
from greycard.files.stills import blamed

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's flips.
_LEVELS_LONG_SIDE = 640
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
                    raw.open_file(os.fspath(path))
                else:
                    raw.open_buffer(data)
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
        self.notes: list[str] = []
        if space is not None and space.rendered:
            self.notes.append(f"a raw file holds sensor data, so the space {space.name} was not used")
        self._given = None if space is None or space.rendered else space
        self.calibration = dng.Calibration.read(self._tags) if raw.num_colors == 3 else None
        self.space = self._camera()
        self.as_shot = None if self.monochrome else self._as_shot()
        if self._given and self._given.rgb_from_xyz is not None:
            self.calibration = None
        self._mosaic = self._read_mosaic()
        self._clip = 0.0
        if self._mosaic:
            top, left = np.subtract((raw.sizes.top_margin, raw.sizes.left_margin), dng.active_origin(self._tags))
            black = np.roll(self._mosaic.black, (top, left), axis=(0, 1))
            active = np.atleast_3d(raw.raw_image)[
                slice(raw.sizes.top_margin - top, None), raw.sizes.left_margin - left :
            ]
            active = active[: top + raw.sizes.height, : left + raw.sizes.width]
            dng.apply_gain_maps(self._tags, active, black, self._white)

    def _camera(self) -> Space:
        raw, given = self._raw, self._given
        if given is not None and given.rgb_from_xyz is not None and raw.num_colors == 3:
            return Camera(
                given.rgb_from_xyz, name=given.name, offset_uv=given.offset_uv, sensitivities=given.sensitivities
            )
        if given is not None and given.offset_uv != (0, 0):
            return Camera(name=given.name, offset_uv=given.offset_uv)
        name = exif.camera_name(self.metadata.tags) or "camera"
        if raw.num_colors == 4:
            self.notes.append("the sensor has four colours; the light is given in ProPhoto RGB")
            return Camera(_prophoto_from_xyz(), name=name)
        for matrix in self._matrices():
            try:
                return Camera(matrix, name=name)
            except GreycardError:
                self.calibration = None
        if not self.monochrome:
            self.notes.append("the file has no usable colour matrix, so a typical sensor is assumed")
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
        raw, gains = self._raw, np.array(self._raw.camera_whitebalance)
        white = None
        if raw.num_colors == 4:
            if (gains > 0).all() and raw.rgb_xyz_matrix.any():
                white = _prophoto_from_xyz() @ np.linalg.lstsq(raw.rgb_xyz_matrix, 1 / gains)[0]
        elif dng.VERSION in self._tags:
            white = dng.as_shot(self._tags, self.calibration)
        elif (gains[:3] > 0).all() and (np.ptp(gains[:3]) > 0 or raw.raw_type == rawpy.RawType.Stack):
            white = 1 / gains[:3]
        if white is None or not (np.isfinite(white).all() and 0 < white.max() < _WIDEST_RATIO * white.min()):
            self.notes.append("the camera's own white balance is missing or not believable")
            return None
        return white / white[1]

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
            period, pattern = len(raw.raw_pattern), dng.black_pattern(self._tags)
            if period > 6:
                return None
            if pattern is not None and math.lcm(period, *pattern.shape) <= 12:
                period = math.lcm(period, *pattern.shape)
            ys, xs = np.arange(period) + sizes.top_margin, np.arange(period) + sizes.left_margin
            numbers = np.array([[0 if self.monochrome else raw.raw_color(y, x) for x in xs] for y in ys])[..., None]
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
        if raw.num_colors == 4:
            pixels = raw.postprocess(output_color=rawpy.ColorSpace.ProPhoto, **options)
            return cv2.transform(pixels, np.diag(white.max() / white), dst=pixels)
        if self._mosaic:
            if not self._clip:
                self._binned(_LEVELS_LONG_SIDE)
            options["user_sat"] = round(self._clip)
        if self._given is not None and self._given.black_level:
            options["user_black"] = round(self._given.black_level)
        red, green, blue = 1 / white
        return np.atleast_3d(
            raw.postprocess(output_color=rawpy.ColorSpace.raw, user_wb=[red, green, blue, green], **options)
        )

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
            captured_at=exif.captured_at(self.metadata.tags),
            camera_name=exif.camera_name(self.metadata.tags),
            monochrome=self.monochrome,
            notes=tuple(self.notes),
        )


def _prophoto_from_xyz() -> np.ndarray:
    from greycard.files.icc import space_from_primaries

    primaries = ((0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001), (0.3457, 0.3585))
    return np.linalg.inv(space_from_primaries("ProPhoto", primaries, SRGB.curve).xyz_from_rgb)
