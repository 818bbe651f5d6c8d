"""RGB profiles made of tables, which only a colour management engine can read."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from greycard.colorimetry import loops
from greycard.colorimetry.correction import BaseCorrection, core_count
from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.spaces import Space
from greycard.colorimetry.strips import by_palette, by_strips
from greycard.files import vips
from greycard.files.blame import CodecError
from greycard.files.metadata import icc

# The engine prepares its tables anew for each strip.
_by_strips = partial(by_strips, strip_pixels=2**19)
_MOST_THREADS = 4  # Each holds about 50 MB.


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
        except CodecError:
            return False

    def to_working(self, pixels: np.ndarray) -> np.ndarray:
        """Convert (H, W, 3 or more) stored values to uint16 in `space`; alpha is scaled to match."""
        result = np.empty(pixels.shape, np.uint16)
        rgb_from_xyz = np.linalg.inv(self._xyz_from_rgb).astype(np.float32)

        def fill(strip: np.ndarray, place: np.ndarray, _: slice) -> None:
            linear = (self._xyz(strip[..., :3]) @ rgb_from_xyz.T).clip(0, 1)
            place[..., :3] = SRGB_CURVE.encode(linear) * 65535 + 0.5
            place[..., 3:] = strip[..., 3:] * np.float32(65535 / self.space.levels(pixels.dtype)[1])

        _by_strips(fill, pixels, result, threads=1)
        return result

    def correct(self, pixels: np.ndarray, correction: BaseCorrection, threads: int | None) -> None:
        """Correct stored values in place.

        Only the change is carried back, so the errors of a round trip through the tables cancel.
        """
        top, threads = self.space.levels(pixels.dtype)[1], threads or core_count()
        work = correction.work(pixels, self.to_working)

        def fill(strip: np.ndarray, place: np.ndarray, rows: slice) -> None:
            before = self.to_working(strip[..., :3])
            loops.run(work.within(rows), self.space, before, after := np.empty_like(before), 1)
            new, old = (
                self._stored(self.space.decode(working) @ self._xyz_from_rgb.T.astype(np.float32)).astype(np.float32)
                for working in (after, before)
            )
            result = (strip[..., :3] + (new - old) * (top / 65535)).clip(0, top)
            place[..., :3] = np.rint(result) if pixels.dtype.kind == "u" else result

        whole = partial(_by_strips, fill, threads=min(threads, _MOST_THREADS))
        whole(pixels, pixels) if work.varying else by_palette(whole, pixels, pixels, threads)
