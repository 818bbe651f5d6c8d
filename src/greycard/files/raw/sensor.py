"""An open raw file: its levels, its matrix, the camera's light, and its pixels, binned or demosaiced."""

import io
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
from greycard.files.raw.levels import colour_numbers, settle_levels
from greycard.files.raw.metadata import read_metadata
from greycard.files.raw.mosaic import Mosaic, clip_level, preview
from greycard.files.raw.prebalance import is_prebalanced
from greycard.notes import Note, Topic

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's flips.
_LEVELS_LONG_SIDE = 640
_X_TRANS_TILE = 512
_LONGEST_PERIOD = 6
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
                page = dng.sensor_directory(Directory.first(data))
                request.check_size(*dng.size(page))
                dng.check_readable(page)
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
                if isinstance(error, rawpy.LibRawUnsufficientMemoryError | rawpy.LibRawTooBigError):
                    raise MemoryError from error
                if isinstance(error, rawpy.LibRawFileUnsupportedError) and not Directory.first(data).cut_short:
                    raise GreycardError("is not a raw file of a kind that LibRaw can decode") from error
                cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
                raise GreycardError(f"is truncated or damaged: {cause}") from error


def _libraw_matrices(raw: rawpy.RawPy) -> tuple[np.ndarray | None, np.ndarray | None]:
    listed, embedded = raw.rgb_xyz_matrix[:3], None
    daylight, srgb_from_balanced = np.array(raw.daylight_whitebalance[:3]), raw.color_matrix[:, :3]
    if (daylight > 0).all() and np.isfinite(srgb_from_balanced).all() and np.linalg.det(srgb_from_balanced) > 1e-3:
        embedded = np.linalg.inv(SRGB.xyz_from_rgb @ srgb_from_balanced * daylight)
    return listed if listed.any() else None, embedded


class Sensor:
    """Unpacked sensor data, valid while its file is open.

    Attributes:
        space: The camera, for values that run from 0 to the top of uint16.
        as_shot: (3,) the camera's own light, if it is believable.
        calibration: A DNG's matrices for each light, unless `space` was given.
        metadata: What a developed copy carries.
        levels: What the stored values mean.
        applied: (3,) the gains by which the camera has multiplied the data; the least is 1. Photos are free of them.
        monochrome: Whether the sensor has no colour filters.
        demosaiced: Whether the file holds every colour at each site.
        libraw_matrices: From XYZ to the stored values: by LibRaw's table of cameras, and as it read the file.
        notes: What was missing or odd.
    """

    def __init__(self, raw: rawpy.RawPy, data: Buffer, space: Space | None) -> None:
        self._raw, self._tags = raw, Directory.first(data)
        self._orientation = _ORIENTATIONS[raw.sizes.flip & 7]
        self.monochrome = raw.num_colors == 1
        self.demosaiced = raw.raw_pattern is None
        self.libraw_matrices = _libraw_matrices(raw)
        self.metadata = read_metadata(data, raw.other)
        self.notes: list[Note] = []
        if self.monochrome:
            self._note(
                "the sensor is monochrome, so the image is grey and has no colour to balance", Topic.NOTHING_SHOWN
            )
        self._name = exif.camera_name(self.metadata.tags)
        self._given = None if space is None else self._if_fitting(space)
        self.calibration = dng.ColourMatrices.read(self._tags) if raw.num_colors == 3 else None
        self.space = self._camera()
        prebalanced = raw.num_colors == 3 and is_prebalanced(data, self.demosaiced)
        self.applied = self._applied() if prebalanced else np.ones(3)
        self.as_shot = self.applied[1] / self.applied if prebalanced else None if self.monochrome else self._as_shot()
        if self._given and self._given.rgb_from_xyz is not None:
            self.calibration = None
        self.levels = settle_levels(raw, self._tags, self._given)
        self._visible_size = raw.sizes.height, raw.sizes.width  # LibRaw changes these as it develops.
        self._crop = self._read_crop()
        self._mosaic = self._read_mosaic()
        self._clip = 0.0

    def close(self) -> None:
        """Free the sensor data. The attributes stay."""
        self._mosaic = None
        self._raw.close()

    def _note(self, words: str, topic: Topic = Topic.READING) -> None:
        self.notes.append(Note(topic, words))

    def _if_fitting(self, space: Space) -> Space | None:
        if space.rendered:
            self._note(f"a raw file holds sensor data, so the space {space.name} was not used")
        elif space.calibrated and self._name is not None and space.name not in (self._name, UNKNOWN_SENSOR.name):
            self._note(f"the profile is for another camera, {space.name}, so it was not used")
        else:
            return space
        return None

    def _camera(self) -> Space:
        raw, given = self._raw, self._given
        if given is not None and (given.calibrated or given.rgb_from_xyz is not None) and raw.num_colors == 3:
            return replace(given.as_plain(), black_level=0.0, white_level=None)  # The data have been levelled.
        name = self._name or UNKNOWN_SENSOR.name
        if raw.num_colors == 4:
            self._note(
                "the sensor has four colours; the light is given for an ordinary camera of three", Topic.FOUR_COLOURS
            )
            return Camera(REFERENCE_FROM_XYZ, name=name)
        own = self.calibration.under(D65_XYZ) if self.calibration else None
        for matrix in (each for each in (own, *self.libraw_matrices) if each is not None):
            try:
                return Camera(matrix, name=name)
            except GreycardError:
                self.calibration = None
        if not self.monochrome:
            self._note("the file has no usable colour matrix, so a typical sensor is assumed")
        return Camera(name=name)

    def _applied(self) -> np.ndarray:
        gains, words = np.array(self._raw.camera_whitebalance[:3]), "the camera has balanced these raw data already"
        if not 0 < gains.min() < gains.max() < _WIDEST_RATIO * gains.min():
            gains = 1 / np.linalg.solve(self.space.xyz_from_rgb, D65_XYZ)
            words += ", by gains that it does not record; temperatures are given as if those were for daylight"
        self._note(words, Topic.PREBALANCED)
        return gains / gains.min()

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
            self._note("the camera's own white balance is missing or not believable")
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

    def _read_crop(self) -> np.ndarray:
        """Return [[top, left], [bottom, right]] of what is shown, within the sites that LibRaw calls visible."""
        sizes = self._raw.sizes
        whole = np.array([[0, 0], [sizes.height, sizes.width]])
        crop = dng.default_crop(dng.sensor_directory(self._tags))
        if crop is None or self._raw.raw_image_visible.shape[:2] != (sizes.height, sizes.width):
            return whole
        crop = (crop - [sizes.top_margin, sizes.left_margin]).clip(*whole)
        return crop if (crop[1] - crop[0]).min() >= _LONGEST_PERIOD else whole

    def _read_mosaic(self) -> Mosaic | None:
        """Return the data as a mosaic of red, green and blue, or None for layouts that only LibRaw knows."""
        raw, sizes = self._raw, self._raw.sizes
        values, numbers = np.atleast_3d(raw.raw_image_visible), colour_numbers(raw, sizes.top_margin, sizes.left_margin)
        plain = sizes.pixel_aspect == 1 and values.shape[:2] == (sizes.height, sizes.width)
        if raw.num_colors == 4 or not plain or len(numbers) > _LONGEST_PERIOD:
            return None
        colours = np.where(numbers < raw.num_colors, numbers, -1 if raw.raw_pattern is None else 1)
        return Mosaic(values, colours, self.levels.black[numbers]).cropped(*map(slice, *self._crop))

    def _binned(self, long_side: int) -> np.ndarray:
        assert self._mosaic is not None
        means, peaks = self._mosaic.blocks(long_side)
        nominal = self.levels.white - self._mosaic.black.max()
        self._clip = nominal if self.monochrome else clip_level(peaks, nominal)
        return preview(means / self.applied.astype(np.float32) if self.applied.max() > 1 else means, peaks, self._clip)

    def balanced(self, white: np.ndarray) -> np.ndarray:
        """Return demosaiced, upright (H, W, 3) uint16, or (H, W, 1) from a monochrome sensor.

        The channels are divided by `white` and then clip at one level, which keeps highlights neutral.
        """
        four = self._raw.num_colors == 4
        seen = (self._four_from_three @ white).clip(1e-3) if four else white * self.applied
        pixels = self._demosaiced(1 / seen)
        stretch = np.divide(pixels.shape[:2], self._visible_size)  # LibRaw makes the pixels square.
        pixels = pixels[tuple(map(slice, *np.rint(self._crop * stretch).astype(int)))]
        if four:
            mixing = (np.linalg.pinv(self._four_from_three) * seen / white[:, None]).T
            for rows in strips(pixels):
                pixels[rows, :, :3] = (pixels[rows] @ mixing + 0.5).clip(0, 65535)
        return upright(pixels[..., :3], self._orientation)

    def _demosaiced(self, gains: np.ndarray) -> np.ndarray:
        """Return LibRaw's linear picture of the stored values times `gains`, not yet cropped or turned."""
        raw, levels = self._raw, self.levels
        options: dict[str, Any] = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        options |= {"output_color": rawpy.ColorSpace.raw, "user_flip": 0}
        if self._mosaic and not self._clip:
            self._binned(_LEVELS_LONG_SIDE)
        if self._clip or levels.imposed:
            options["user_sat"] = round(self._clip or levels.white - levels.black.max())
        if levels.imposed:
            options |= {"user_black": 0, "user_cblack": [round(level) for level in levels.black]}
        if raw.raw_pattern is not None and len(raw.raw_pattern) == 6:
            # For X-Trans, "PPG" means one pass in place of three. Either needs a whole tile.
            small = min(self._visible_size) < _X_TRANS_TILE
            options["demosaic_algorithm"] = rawpy.DemosaicAlgorithm.LINEAR if small else rawpy.DemosaicAlgorithm.PPG
        # LibRaw divides the gains by the camera's own if it takes the data to be balanced. What it used shows that.
        asked = gains * np.resize(self.applied, len(gains))
        for _ in range(2):
            raw.dcraw_process(user_wb=[*asked, 0][:4], **options)
            excess = np.array(raw.auto_whitebalance)[: len(gains)] / gains
            if np.allclose(excess, excess[1], rtol=1e-4, atol=0):
                break
            asked = asked / excess
        return np.atleast_3d(raw.dcraw_make_mem_image())

    def photo(self, long_side: int | None = None) -> Photo:
        """Return linear sensor values: binned to no less than `long_side`, or else demosaiced in full."""
        if long_side and self._mosaic:
            pixels = upright(self._binned(long_side), self._orientation)
            size = upright(self._mosaic.values, self._orientation).shape[:2]
        else:
            pixels = self.balanced(1 / self.applied)
            size = pixels.shape[:2]
            for rows in strips(pixels) if self.applied.max() > 1 else ():
                pixels[rows] = np.where(pixels[rows] == 65535, 65535, pixels[rows] / self.applied + 0.5)
            pixels = reduced(pixels, long_side)
        return Photo(
            pixels if pixels.shape[2] == 3 else pixels[..., [0, 0, 0]],
            self.space,
            full_size=size,
            as_shot=self.as_shot,
            raw_file=True,
            exposure_stops=self.levels.exposure_stops,
            matrix_for=self.calibration.matrix_for if self.calibration and len(self.calibration.mireds) > 1 else None,
            captured_at=exif.captured_at(self.metadata.tags),
            camera_name=exif.camera_name(self.metadata.tags),
            monochrome=self.monochrome,
            notes=tuple(self.notes),
        )
