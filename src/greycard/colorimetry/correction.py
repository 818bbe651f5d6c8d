"""Applying a white balance to stored pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.spaces import Space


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
        out = np.empty(pixels.shape, pixels.dtype) if out is None else out
        black, white = self.space.levels(pixels.dtype)
        for top in range(0, len(pixels), 32):
            strip = pixels[top : top + 32]
            linear = self.space.decode(np.ascontiguousarray(strip[..., :3]))
            result = linear @ self.matrix.T.astype(np.float32)
            if self.space.clips(pixels.dtype):
                clipped = np.minimum(linear, np.clip((linear - 0.8) / 0.15, 0, 1))
                result = np.clip(np.maximum(result, clipped * result.max(axis=-1, keepdims=True)), 0, 1)
            stored = self.space.curve.encode(result) * (white - black) + black
            out[top : top + 32, :, 3:] = strip[..., 3:]
            out[top : top + 32, :, :3] = np.rint(stored) if pixels.dtype.kind == "u" else stored
        return out
