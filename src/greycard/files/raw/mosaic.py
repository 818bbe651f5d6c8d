"""Reducing sensor data to a small RGB image without demosaicing, and finding where it really clips."""

from dataclasses import dataclass

import numpy as np

from greycard.files.picture import strips

_CLIP_MARGIN = 0.985  # Noise spreads the values of saturated sites a little.


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Sensor values and the pattern that repeats over them.

    Attributes:
        values: (H, W, planes) uint16; one plane under a colour filter array.
        colours: (rows, columns, planes) 0 for red, 1 for green, 2 for blue, and -1 for unused.
        black: (rows, columns, planes) black levels.
    """

    values: np.ndarray
    colours: np.ndarray
    black: np.ndarray

    def blocks(self, long_side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the peak above black of each colour in square blocks, both (h, w, 3) float32."""
        height, width, planes = self.values.shape
        period = len(self.colours)
        repeats = max(1, min(max(height, width) // (period * long_side), min(height, width) // period))
        rows, columns = height // (period * repeats), width // (period * repeats)
        means, peaks = np.zeros((2, rows, columns, 3), np.float32)
        sites = np.argwhere(self.colours >= 0)
        area = self.values[: rows * period * repeats, : columns * period * repeats]
        area = area.reshape(rows, repeats, period, -1, planes)
        for strip in strips(means, 1 << 14):
            # Rows first, as they are contiguous: that leaves little for the strided steps.
            shape = (-1, period, columns, repeats, period, planes)
            sums = area[strip].sum(axis=1, dtype=np.uint32).reshape(shape)
            tops = area[strip].max(axis=1).reshape(shape)
            for y, x, plane in sites:
                colour, black = self.colours[y, x, plane], np.float32(self.black[y, x, plane])
                total, top = sums[:, y, :, 0, x, plane], tops[:, y, :, 0, x, plane]
                for column in range(1, repeats):
                    total = total + sums[:, y, :, column, x, plane]
                    top = np.maximum(top, tops[:, y, :, column, x, plane])
                means[strip, :, colour] += total.astype(np.float32) / repeats**2 - black
                np.maximum(peaks[strip, :, colour], top - black, out=peaks[strip, :, colour])
        counts = np.bincount(self.colours[self.colours >= 0], minlength=3)
        if not counts[1]:  # A sensor without colour.
            return means[..., [0, 0, 0]] / counts[0].item(), peaks[..., [0, 0, 0]]
        return means / counts.astype(np.float32), peaks


def clip_level(peaks: np.ndarray, nominal: float) -> float:
    """Return the level at which a sensor really clips, given (h, w, 3) peaks of blocks.

    Many sensors saturate below the level that their files state. That shows as a pile of blocks at the top
    of the data: at one level in two colours, or near the nominal level in one.
    """
    channels = peaks.reshape(-1, 3).T
    hot = max(1, channels.shape[1] // 50_000)  # A few faulty sites may lie above the clip.
    tops, piled = [], []
    for channel in channels:
        bright = np.sort(channel[channel > 0.2 * nominal])
        top = float(bright[-hot]) if len(bright) >= hot else 0.0
        below, at = np.searchsorted(bright, [0.94 * top, _CLIP_MARGIN * top])
        pile = len(bright) - at
        tops.append(top)
        piled.append(top > 0 and max(hot + 3, 2 * (at - below)) <= pile < 0.9 * len(channel))
    highest = max(tops)
    at_top = [top for top, is_piled in zip(tops, piled, strict=True) if is_piled and top > 0.97 * highest]
    if (len(at_top) > 1 and highest > 0.2 * nominal) or (at_top and highest > 0.75 * nominal):
        return min(*at_top, nominal)
    return nominal


def preview(means: np.ndarray, peaks: np.ndarray, clip: float) -> np.ndarray:
    """Return (h, w, 3) uint16, at the top of the type in each colour of a block that holds a clipped site."""
    scaled = np.clip(means * np.float32(65535 / clip) + 0.5, 0, 65535).astype(np.uint16)
    scaled[peaks >= _CLIP_MARGIN * clip] = 65535
    return scaled
