"""Applying a white balance to stored pixels."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.highlights import lift_clipped, runs_past_white
from greycard.colorimetry.kernels import kernel_for
from greycard.colorimetry.spaces import Space

# Small enough to stay in the cache, and large enough that threads seldom wait for Python's lock.
_STRIP_BYTES = 3 * 2**19


def core_count() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, eq=False)
class Correction:
    """The correction that makes `white`, a (3,) linear colour in `space`, neutral."""

    white: np.ndarray
    space: Space

    @cached_property
    def matrix(self) -> np.ndarray:
        return adaptation_matrix(self.white, self.space)

    def apply(self, pixels: np.ndarray, *, out: np.ndarray | None = None, threads: int | None = None) -> np.ndarray:
        """Correct (H, W, 3 or 4) stored values, keeping type and alpha; clipped highlights stay neutral.

        `out` may be `pixels` itself. `threads` defaults to all cores.
        """
        result = np.empty(pixels.shape, pixels.dtype) if out is None else out
        if np.abs(self.white - 1).max() < 1e-9:
            result[...] = pixels
            return result
        matrix, target = self.matrix, result
        if pixels.shape[2] == 3 and pixels.strides[2] < 0 and target.strides[2] < 0:  # Views of BGR memory.
            pixels, target, matrix = pixels[..., ::-1], target[..., ::-1], matrix[::-1, ::-1].copy()
        kernel = kernel_for(matrix, self.space, pixels.dtype)
        white_level = self.space.levels(pixels.dtype)[1]
        clipped = self.space.clips(pixels.dtype) or not runs_past_white(pixels[..., :3])
        doublings = 4 if self.space.curve == LINEAR else 3
        direct = target.shape[2] == 3 and target.flags.c_contiguous and not np.may_share_memory(pixels, target)
        strips = -(-pixels.nbytes // _STRIP_BYTES)
        rows = 2 * -(-len(pixels) // (2 * strips))  # Even, so that bytes pair up.
        tops = iter(range(0, len(pixels), rows))  # Shared: each thread takes the next strip when it is free.

        def work() -> None:
            with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity pass through.
                for top in tops:
                    strip, place = pixels[top : top + rows], target[top : top + rows]
                    before = _colour_channels(strip)
                    after = place if direct else np.empty(before.shape, before.dtype)
                    kernel(before, after)
                    if clipped:
                        lift_clipped(before, after, white_level, doublings)
                    if not direct:
                        _put_back(after, strip, place)

        count = min(threads or core_count(), strips)
        with ThreadPoolExecutor(count) as pool:
            others = [pool.submit(work) for _ in range(count - 1)]
            work()
            for other in others:
                other.result()
        return result


def _colour_channels(strip: np.ndarray) -> np.ndarray:
    if strip.shape[2] == 4 and strip.dtype.kind == "u":
        return cv2.cvtColor(strip, cv2.COLOR_RGBA2RGB)
    return np.ascontiguousarray(strip[..., :3])


def _put_back(colours: np.ndarray, source: np.ndarray, place: np.ndarray) -> None:
    if place.shape[2] == 4 and place.dtype.kind == "u" and place.flags.c_contiguous:
        cv2.mixChannels([colours, source.copy()], [place], [0, 0, 1, 1, 2, 2, 6, 3])
    else:
        place[..., 3:] = source[..., 3:]
        place[..., :3] = colours
