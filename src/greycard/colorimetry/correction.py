"""A white balance as a value, which can be kept, applied to any frame and exported."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from greycard import data
from greycard.colorimetry import kernels, loops
from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.highlights import lift_terms, runs_past_white
from greycard.colorimetry.spaces import SRGB, Space
from greycard.colorimetry.tone import tone_terms
from greycard.errors import GreycardError

Order = Literal["rgb", "bgr"]
Convert = Callable[[np.ndarray], np.ndarray]

_TYPES = ("u1", "u2", "f2", "f4", "f8")


def core_count() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Kernel(NamedTuple):
    """How to correct some kind of pixels.

    Attributes:
        correct: A function of `kernels`.
        terms_for: Gives its (..., rows, 3) terms for (..., 3) lights.
        channels: (3, 3) linear RGB to the channels that take the gains.
    """

    correct: Callable[..., kernels.Colour]
    terms_for: Callable[[np.ndarray], np.ndarray]
    channels: np.ndarray


def kernel_for(space: Space, colours: np.ndarray) -> Kernel:
    """Return the kernel for (..., 3) stored values. Floats that would nearly all turn white are refused."""
    if colours.dtype.kind == "f" and space.curve != LINEAR and space.white_level is None:
        sample = colours.flat[:: colours.size // 256 + 1]
        if np.count_nonzero((sample > 2) & (sample < np.inf)) > sample.size / 2:
            raise GreycardError(f"floats in {space.name} must run from 0 to 1: divide by 255 if they run to 255")
    if not space.rendered or space.curve.scene_light:
        capped = space.clips(colours.dtype)
        lift = lift_terms(capped or not runs_past_white(colours), capped)
        channels = space.reference_from_rgb if space.rendered else np.eye(3)
        return Kernel(kernels.scaled, lambda white: _with_rows(adaptation_matrix(white, space), [lift]), channels)
    fitted = data.load("correction")
    if np.array_equal(space.reference_from_rgb, SRGB.reference_from_rgb):
        return Kernel(kernels.toned, lambda white: tone_terms(white, fitted), fitted["channels"])
    there = SRGB.rgb_from_reference @ space.reference_from_rgb
    matrices = [*there, *(space.rgb_from_reference @ SRGB.reference_from_rgb)]
    return Kernel(
        kernels.toned_through_srgb,
        lambda white: _with_rows(tone_terms(white @ there.T, fitted), matrices),
        fitted["channels"] @ there,
    )


def _with_rows(terms: np.ndarray, rows: list) -> np.ndarray:
    return np.concatenate([terms, np.broadcast_to(rows, (*terms.shape[:-2], len(rows), 3))], axis=-2)


class BaseCorrection(ABC):
    """What the corrections for one light and for several have in common."""

    white: np.ndarray
    space: Space

    @property
    @abstractmethod
    def changes_nothing(self) -> bool: ...

    @abstractmethod
    def work(self, pixels: np.ndarray, to_space: Convert = np.asarray) -> loops.Work:
        """Return what `loops.run` needs for a whole picture, which `to_space` brings into the correction's space."""

    def apply(
        self, pixels: ArrayLike, *, order: Order = "rgb", out: np.ndarray | None = None, threads: int | None = None
    ) -> np.ndarray:
        """Correct (H, W, 3 or 4) stored values, keeping type and alpha; clipped highlights stay neutral.

        `out` may be `pixels` itself. `threads` defaults to all cores.
        """
        pixels = np.asarray(pixels)
        result = np.empty(pixels.shape, pixels.dtype) if out is None else out
        if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or pixels.dtype.str[1:] not in _TYPES:
            raise GreycardError(f"pixels must be (H, W, 3 or 4) uint8, uint16 or float: {pixels.shape} {pixels.dtype}")
        if result.shape != pixels.shape or result.dtype.type != pixels.dtype.type or not result.flags.writeable:
            raise GreycardError(f"out must be a writable {pixels.dtype} array of shape {pixels.shape}")
        if order not in ("rgb", "bgr"):
            raise GreycardError(f"unknown order {order!r}: use one of rgb, bgr")
        if self.changes_nothing or not pixels.size:
            result[...] = pixels
        elif order == "bgr":
            result[..., 3:] = pixels[..., 3:]
            self.apply(pixels[..., 2::-1], out=result[..., 2::-1], threads=threads)
        else:
            loops.run(self.work(pixels), self.space, pixels, result, threads or core_count())
        return result

    def prepare(self, pixels: np.ndarray) -> None:
        """Load now the machine code for pixels like these, which is otherwise loaded once many have passed."""
        row = pixels[:1]
        loops.run(self.work(row), self.space, row, np.empty_like(row), 1, compiled=True)


@dataclass(frozen=True, eq=False)
class Correction(BaseCorrection):
    """The correction that makes `white`, a (3,) linear colour in `space`, neutral.

    Sensor data, linear spaces and HLG video take exact gains. Any other picture takes the
    correction of `colorimetry.tone`, which allows for its camera's tone curve.
    """

    white: np.ndarray
    space: Space

    def __post_init__(self) -> None:
        white = np.array(self.white, dtype=np.float64)
        if white.shape != (3,) or not all(0 < channel < np.inf for channel in white.tolist()):
            raise GreycardError(f"the white of a correction must be three positive numbers, not {self.white}")
        white.flags.writeable = False
        object.__setattr__(self, "white", white)

    @cached_property
    def changes_nothing(self) -> bool:
        return bool(np.abs(self.white / self.white[1] - 1).max() < 1e-9)

    def map_colours(self, colours: ArrayLike) -> np.ndarray:
        """Correct (..., 3) floats that run from 0 at black to 1 at the white level, in float64 and with no tables."""
        encoded, curve = np.array(colours, dtype=np.float64), self.space.curve
        if encoded.shape[-1:] != (3,):
            raise GreycardError(f"colours must have shape (..., 3), not {encoded.shape}")
        if self.changes_nothing:
            return encoded
        correct, terms_for, _ = kernel_for(self.space, encoded)
        linear = encoded if curve == LINEAR else curve.decode(np.minimum(encoded, 1))
        linear = np.stack(correct(tuple(np.moveaxis(linear, -1, 0)), terms_for(self.white), None), axis=-1)
        return curve.encode(linear.clip(0, 1) if self.space.clips(encoded.dtype) else linear)

    def work(self, pixels: np.ndarray, to_space: Convert = np.asarray) -> loops.Work:
        correct, terms_for, _ = kernel_for(self.space, pixels[..., :3])
        return loops.Work(correct, terms_for(self.white) if correct is kernels.scaled else self._toned_terms)

    @cached_property
    def _toned_terms(self) -> np.ndarray:
        """Kept, since they take as long as a small frame does, and are the same for any pixels."""
        return kernel_for(self.space, np.zeros(3)).terms_for(self.white)
