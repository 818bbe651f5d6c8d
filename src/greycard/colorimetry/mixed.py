"""A white balance that differs from place to place in one picture."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry import kernels, loops
from greycard.colorimetry.chroma import as_white
from greycard.colorimetry.correction import BaseCorrection, Convert, Correction, Kernel, kernel_for
from greycard.colorimetry.shares import guide_of, local_models, places, sampled
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError

_LIGHTS_FITTED = 300
_MOST_CELLS = 256  # Along each side. A larger map is sampled, to bound the memory.


@dataclass(frozen=True, eq=False)
class MixedCorrection(BaseCorrection):
    """The correction of one picture under several lights, at any size of that picture.

    Light adds, so each pixel is corrected for its own sum of the lights, as a `Correction` would correct it.
    Between the cells of the map, that sum follows the edges of the pixels that are given.

    Attributes:
        whites: (lights, 3) linear colours in `space`.
        shares: (rows, columns, lights) each part's share of them, over the whole picture.
        space: The picture's space.
    """

    whites: np.ndarray
    shares: np.ndarray
    space: Space

    def __post_init__(self) -> None:
        whites, shares = np.array(self.whites, dtype=np.float64), np.array(self.shares, dtype=np.float32)
        if whites.shape[1:] != (3,) or not (np.isfinite(whites) & (whites > 0)).all():
            raise GreycardError(f"the whites of a correction must be rows of three positive numbers, not {self.whites}")
        if shares.shape[2:] != (len(whites),) or not shares.size:
            raise GreycardError(f"shares must have shape (rows, columns, {len(whites)}), not {shares.shape}")
        if not (0 <= shares.min() <= shares.max() < np.inf and (shares @ np.ones(len(whites), np.float32)).all()):
            raise GreycardError("shares must be finite and not negative, and each place must have some light")
        for name, array in (("whites", whites), ("shares", shares)):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    @cached_property
    def changes_nothing(self) -> bool:
        return all(Correction(white, self.space).changes_nothing for white in self.whites)

    @cached_property
    def white(self) -> np.ndarray:  # type: ignore[override]
        """(3,) the picture's mean light, for where only one can be used."""
        return as_white(self._lights(np.eye(3)).mean(axis=(1, 2), dtype=np.float64))

    def _lights(self, channels: np.ndarray, most: ArrayLike = _MOST_CELLS) -> np.ndarray:
        """Return the light in up to `most` cells as (3, rows, columns), in other channels. The second is 1."""
        size = tuple(np.minimum(self.shares.shape[:2], most))
        shares = self.shares if size == self.shares.shape[:2] else sampled(self.shares, size)
        lights = np.tensordot(self.whites @ channels.T, shares, (0, 2))
        return np.moveaxis(as_white(np.moveaxis(lights.astype(np.float32), 0, -1)), -1, 0)

    def work(self, pixels: np.ndarray, to_space: Convert = np.asarray) -> loops.Work:
        kernel = kernel_for(self.space, pixels[..., :3])
        lights = self._lights(kernel.channels, np.minimum(pixels.shape[:2], _MOST_CELLS))[::2]
        size = lights.shape[1:]
        corners, middle = guide_of(to_space(sampled(pixels, size, corners=True)), self.space)
        models = local_models(lights, corners).reshape(-1, *size).swapaxes(0, 1)
        models = np.ascontiguousarray(np.pad(models, [(0, 1), (0, 0), (0, 1)], mode="edge"))
        field = kernels.Field(models, *map(places, pixels.shape[:2], size))
        terms, slopes, centre = _linear_in_gains(kernel, lights.reshape(2, -1))
        return loops.Work(kernel.correct, terms, (*slopes, [middle, [*centre, 0]]), field)


def _linear_in_gains(kernel: Kernel, lights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit a kernel's terms as linear in the gains of red and blue. Its plain matrix is so, and the rest nearly.

    Args:
        kernel: Whose terms to fit.
        lights: (2, count) red and blue of the lights that occur, in the kernel's channels.

    Returns:
        The (rows, 3) terms at the mean gains, their (2, rows, 3) slopes, and those (2,) gains.
    """
    picks = np.random.default_rng(0).integers(lights.shape[1], size=_LIGHTS_FITTED)
    corners = list(product(*zip(lights.min(axis=1), lights.max(axis=1), strict=True)))
    fitted = np.vstack([lights[:, picks].T, corners]).astype(np.float64)
    terms = kernel.terms_for(np.insert(fitted, 1, 1, axis=1) @ np.linalg.inv(kernel.channels).T)
    centre = (1 / fitted).mean(axis=0)
    changes = 1 / fitted - centre
    moments = changes.T @ np.nan_to_num(terms, posinf=0).reshape(len(terms), -1)  # An infinite term is a constant.
    slopes = np.linalg.solve(changes.T @ changes + 1e-8 * np.eye(2), moments)
    return terms.mean(axis=0), slopes.reshape(2, -1, 3), centre
