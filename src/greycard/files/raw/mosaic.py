"""Reducing sensor data to a small RGB image without demosaicing, and finding where it really clips."""

from dataclasses import dataclass

import numpy as np

from greycard.files.formats.stored import strips

_CLIP_MARGIN = 0.985  # Noise spreads the values of saturated sites a little.
_LOWEST_CLIP = 0.2  # Of the nominal level: 12 bits of data, stated as 14.
_MOST_NOISE = 0.025  # Of the median level.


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

    def cropped(self, rows: slice, columns: slice) -> "Mosaic":
        colours, black = (np.roll(each, (-rows.start, -columns.start), (0, 1)) for each in (self.colours, self.black))
        return Mosaic(self.values[rows, columns], colours, black)

    def blocks(self, long_side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the peak above black of each colour in square blocks, both (h, w, 3) float32."""
        height, width, planes = self.values.shape
        period = len(self.colours)
        repeats = max(1, min(max(height, width) // (period * long_side), min(height, width) // period))
        rows, columns = height // (period * repeats), width // (period * repeats)
        means, peaks = np.zeros((2, 3, rows, columns), np.float32)
        area = self.values[: rows * period * repeats, : columns * period * repeats].reshape(rows, repeats, period, -1)
        step = period * planes
        for strip in strips(means[0], 1 << 13):
            # Down and then across, both on contiguous memory: that leaves little for the strided steps.
            tops = _runs(np.maximum, area[strip].max(axis=1), step, repeats)
            narrow = int(tops.max()) * repeats < 65536  # Three times as fast, where it cannot overflow.
            sums = area[strip].sum(axis=1, dtype=np.uint16 if narrow else np.uint32).astype(np.float32)
            sums = _runs(np.add, sums, step, repeats)
            for y, x, plane in np.argwhere(self.colours >= 0).tolist():
                colour, black = self.colours[y, x, plane], np.float32(self.black[y, x, plane])
                sites = np.s_[:, y, x * planes + plane :: step * repeats]
                means[colour, strip] += sums[sites] / repeats**2 - black
                np.maximum(peaks[colour, strip], tops[sites] - black, out=peaks[colour, strip])
        counts = np.bincount(self.colours[self.colours >= 0], minlength=3)
        if not counts[1]:  # A sensor without colour.
            means, peaks, counts = means[[0, 0, 0]], peaks[[0, 0, 0]], counts[[0, 0, 0]]
        means /= counts.astype(np.float32)[:, None, None]
        return np.moveaxis(means, 0, -1), np.moveaxis(peaks, 0, -1)


def _runs(combine: np.ufunc, values: np.ndarray, step: int, count: int) -> np.ndarray:
    """Combine each value along the last axis with the next `count` - 1 that lie `step` apart."""
    length = values.shape[-1] - step * (count - 1)
    result = values[..., :length].copy()
    for start in range(step, step * count, step):
        combine(result, values[..., start : start + length], out=result)
    return result


def clip_level(peaks: np.ndarray, nominal: float) -> float:
    """Return the level at which a sensor really clips, given (h, w, 3) peaks of blocks.

    Many sensors saturate below the level that their files state. That shows as a pile of blocks at the top
    of the data. A bright, even surface makes a pile too; but in a clipped one, either another colour stops
    at the same level, or the others go on varying.
    """
    channels = peaks.reshape(-1, 3).T
    hot = max(1, channels.shape[1] // 50_000)  # A few faulty sites may lie above the clip.
    piles = {}
    for colour, channel in enumerate(channels):
        bright = np.sort(channel[channel > _LOWEST_CLIP * nominal])
        top = float(bright[-hot]) if len(bright) >= hot else 0.0
        below, at = np.searchsorted(bright, [0.94 * top, _CLIP_MARGIN * top])
        piles[colour] = top, max(hot + 3, 2 * (at - below)) <= len(bright) - at < 0.9 * len(channel)
    highest = max(top for top, _ in piles.values())
    tops = {colour: top for colour, (top, piled) in piles.items() if piled and top > 0.97 * highest}
    if len(tops) == 1:
        ((colour, top),) = tops.items()
        pile = channels[:, np.abs(channels[colour] - top) <= (1 - _CLIP_MARGIN) * top]
        spread = pile.std(axis=1, dtype=np.float64) / pile.mean(axis=1).clip(1)
        if top < nominal / 2 or spread.max() < 3 * spread[colour] + 0.002:
            return nominal
    return min([nominal, *tops.values()])


def _calmed(means: np.ndarray) -> np.ndarray:
    """Average a noisy frame further, before values below black are lost: their loss would tint the shadows."""
    sample = means[:: len(means) // 48 + 1, :, ::2]
    noise = np.median(np.abs(np.diff(sample, axis=1))) if means.shape[1] > 1 else 0
    side = min(int(noise / (_MOST_NOISE * max(np.median(sample), 1))), max(means.shape[:2]) // 96) | 1
    if side == 1:
        return means
    height, width, _ = means.shape
    padded = np.pad(means, [(side // 2,), (side // 2,), (0,)], "reflect") / np.float32(side**2)
    down = np.asarray(sum(padded[top : top + height] for top in range(side)))
    return np.asarray(sum(down[:, left : left + width] for left in range(side)))


def preview(means: np.ndarray, peaks: np.ndarray, clip: float) -> np.ndarray:
    """Return (h, w, 3) uint16, at the top of the type in each colour of a block that holds a clipped site."""
    scaled = np.clip(_calmed(means) * np.float32(65535 / clip) + 0.5, 0, 65535).astype(np.uint16)
    scaled[peaks >= _CLIP_MARGIN * clip] = 65535
    return np.stack([scaled[..., colour] for colour in range(3)], axis=-1)  # Blocks come plane by plane.
