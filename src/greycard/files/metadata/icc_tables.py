"""Colour that only a colour management engine can read: CMYK, and RGB profiles made of tables."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.spaces import SRGB, Space
from greycard.errors import GreycardError
from greycard.files.formats import vips
from greycard.files.formats.stored import StoredImage, strips
from greycard.files.metadata import icc

_STRIP_PIXELS = 1 << 19  # The engine prepares its tables anew for each strip.


def from_cmyk(picture: StoredImage) -> StoredImage:
    """Convert inks to sRGB, by the picture's profile or else by the one in libvips."""
    profile = picture.metadata.icc if icc.colour_model(picture.metadata.icc) == "CMYK" else b""
    with vips.wrapped(picture.pixels, "cmyk", profile) as image:
        depth = 16 if picture.pixels.itemsize > 1 else 8
        options = {"embedded": True, "input_profile": "cmyk", "black_point_compensation": bool(profile)}
        pixels = vips.pixels_of(image.icc_transform("srgb", depth=depth, **options))
    note = f"CMYK was converted to sRGB by {'its profile' if profile else 'a generic profile, as it has none'}"
    return replace(
        picture,
        pixels=pixels,
        metadata=replace(picture.metadata, icc=icc.profile_of(SRGB)),
        notes=(*picture.notes, note),
    )


@dataclass(frozen=True, eq=False)
class TableProfile:
    """An RGB profile of any kind, with the plain space that comes nearest to it."""

    content: bytes

    def _xyz(self, pixels: np.ndarray) -> np.ndarray:
        with vips.wrapped(pixels, icc=self.content) as image:
            return vips.pixels_of(image.icc_import(embedded=True, pcs="xyz", intent="relative"))

    def _stored(self, xyz: np.ndarray) -> np.ndarray:
        with vips.wrapped(xyz, "xyz", self.content) as image:
            return vips.pixels_of(image.icc_export(pcs="xyz", intent="relative", depth=16))

    @cached_property
    def _xyz_from_rgb(self) -> np.ndarray:
        corners = self._xyz(np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]], np.uint8))[0]
        primaries = corners[:3].T.astype(np.float64)
        return primaries * np.linalg.lstsq(primaries, corners[3])[0]

    @cached_property
    def space(self) -> Space:
        """The working space, which has the profile's own primaries."""
        return icc.rendered_space("ICC profile", self._xyz_from_rgb / 100, SRGB_CURVE)

    @cached_property
    def reversible(self) -> bool:
        """Whether colours can be written back; a scanner's profile leads one way only."""
        greys = np.repeat(np.array([[[20000], [45000]]], np.uint16), 3, axis=2)
        try:
            return icc.leads_both_ways(self.content) and np.allclose(self._stored(self._xyz(greys)), greys, atol=4000)
        except GreycardError:
            return False

    def to_working(self, pixels: np.ndarray) -> np.ndarray:
        """Convert (H, W, 3 or more) stored values to uint16 in `space`; alpha is scaled to match."""
        result = np.empty(pixels.shape, np.uint16)
        rgb_from_xyz = np.linalg.inv(self._xyz_from_rgb)
        for rows in strips(pixels, _STRIP_PIXELS):
            linear = cv2.transform(self._xyz(pixels[rows, :, :3]), rgb_from_xyz).clip(0, 1)
            result[rows, :, :3] = SRGB_CURVE.encode(linear) * 65535 + 0.5
            result[rows, :, 3:] = pixels[rows, :, 3:] * np.float32(65535 / self.space.levels(pixels.dtype)[1])
        return result

    def correct(self, pixels: np.ndarray, correction: Correction, threads: int | None) -> None:
        """Correct stored values in place.

        Only the change is carried back, so the errors of a round trip through the tables cancel.
        """
        top = self.space.levels(pixels.dtype)[1]
        for rows in strips(pixels, _STRIP_PIXELS):
            before = self.to_working(pixels[rows, :, :3])
            new, old = (
                self._stored(cv2.transform(self.space.decode(working), self._xyz_from_rgb)).astype(np.float32)
                for working in (correction.apply(before, threads=threads), before)
            )
            result = (pixels[rows, :, :3] + (new - old) * (top / 65535)).clip(0, top)
            pixels[rows, :, :3] = np.rint(result) if pixels.dtype.kind == "u" else result
