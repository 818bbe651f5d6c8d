"""The prior over lights: a mixture of Gaussians, each belonging to a family of lamps."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greycard.errors import GreycardError
from greycard.spectral.models import GaussianPrior
from greycard.spectral.spectra import Spectra

# No set of measured lamps is complete. A light may differ from them by a smooth factor, whose
# Legendre terms have these SDs, and by a share of its power at each wavelength.
_SMOOTH_SDS = (0.07, 0.04, 0.03, 0.03, 0.03)
_ROUGH_SHARE = 0.02
# A lamp with peaks is a blend of emitters, whose makers vary the blend: it may differ this much more.
_BLEND_FREEDOM, _CLEAR_PEAKS = 3.0, 0.25
_WIDEST_GROUP = 0.25  # RMS distance from the group's mean, for spectra of mean 1.
_MOST_GROUPS = 6


@dataclass(frozen=True, eq=False)
class LightPrior:
    """A mixture over lights with no negative power. Part c is `frames[c, 0] + z @ frames[c, 1:]`, z standard normal.

    Attributes:
        wavelengths_nm: (bands,).
        frames: (parts, 1 + dimension, bands).
        residual_sd: (parts, bands) how far real lights lie from each part's linear model.
        shares: (parts,) prior probabilities.
        families: The family of each part.
        absolute: Whether the prior knows the intensity. If not, every light has mean 1.
    """

    wavelengths_nm: np.ndarray
    frames: np.ndarray
    residual_sd: np.ndarray
    shares: np.ndarray
    families: tuple[str, ...]
    absolute: bool = False

    @classmethod
    def fit(cls, families: Mapping[str, Spectra], dimension: int = 6) -> "LightPrior":
        """Fit the shapes of equally likely families of lights, all on one grid. One spectrum makes a family."""
        grid_nm = next(iter(families.values())).wavelengths_nm
        if not 1 <= dimension < len(grid_nm):
            raise GreycardError(f"lights on this grid take 1 to {len(grid_nm) - 1} basis functions, not {dimension}")
        parts = []
        for name, spectra in families.items():
            curves = np.maximum(spectra.resample(grid_nm).curves, 0)  # A meter's noise dips below zero.
            if not curves.any(axis=1).all():
                raise GreycardError(f"a light in {name!r} has no power from {grid_nm[0]:g} to {grid_nm[-1]:g} nm")
            for group in _groups(curves / curves.mean(axis=1, keepdims=True)):
                parts.append((*_frame(group, dimension), len(group) / len(curves) / len(families), name))
        frames, residual_sd, shares, names = zip(*parts, strict=True)
        return cls(grid_nm, np.array(frames), np.array(residual_sd), np.array(shares), names)

    @classmethod
    def from_gaussian(cls, prior: GaussianPrior, family: str = "lights") -> "LightPrior":
        """Return the paper's prior, Eq. 12: one Gaussian that knows the intensity."""
        residual_sd = prior.residual_sd.values if prior.residual_sd else np.zeros(len(prior.wavelengths_nm))
        return cls(prior.wavelengths_nm, prior.frame[None], residual_sd[None], np.ones(1), (family,), absolute=True)

    @property
    def dimension(self) -> int:
        return self.frames.shape[1] - 1

    @cached_property
    def log_heights(self) -> np.ndarray:
        """(parts,) log shares, raised to make up for the mass that each part loses to negative power."""
        normal = np.random.default_rng(0).standard_normal((2048, self.dimension))
        possible = np.array([(frame[0] + normal @ frame[1:]).min(axis=1) >= 0 for frame in self.frames])
        return np.log(self.shares) - np.log(np.maximum(possible.mean(axis=1), 1 / len(normal)))

    def sample(self, count: int, rng: np.random.Generator) -> Spectra:
        """Draw (count, bands) lights, each named after its family."""
        heights = np.exp(self.log_heights)
        parts = rng.choice(len(heights), int(2 * heights.sum() * (count + 16)), p=heights / heights.sum())
        curves = np.empty((len(parts), len(self.wavelengths_nm)))
        for part, frame in enumerate(self.frames):
            curves[parts == part] = frame[0] + rng.standard_normal(((parts == part).sum(), self.dimension)) @ frame[1:]
        kept = np.flatnonzero(curves.min(axis=1) >= 0)[:count]
        return Spectra(self.wavelengths_nm, curves[kept], tuple(self.families[part] for part in parts[kept]))


def _groups(shapes: np.ndarray) -> list[np.ndarray]:
    """Cut the widest group in two along its first principal component, until all are narrow."""
    groups = [shapes]
    while len(groups) < _MOST_GROUPS:
        scatters = [group.var(axis=0).mean() for group in groups]
        wide = [index for index, scatter in enumerate(scatters) if scatter > _WIDEST_GROUP**2]
        if not wide:
            break
        group = groups.pop(max(wide, key=lambda index: scatters[index] * len(groups[index])))
        offsets = group - group.mean(axis=0)
        side = offsets @ np.linalg.svd(offsets, full_matrices=False).Vh[0] > 0
        for _ in range(10):  # Two-means moves the cut into the gap between kinds of lamp.
            first, second = (((group - group[half].mean(axis=0)) ** 2).sum(axis=1) for half in (side, ~side))
            side = first < second
        groups += [group[side], group[~side]]
    return groups


def _frame(shapes: np.ndarray, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the frame and the residual SD of one group."""
    mean = shapes.mean(axis=0)
    legendre = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(mean)), len(_SMOOTH_SDS)).T[1:]
    peaks = mean - np.polynomial.Legendre.fit(np.arange(len(mean)), mean, min(3, len(mean) - 1)).linspace(len(mean))[1]
    freedom = 1 + _BLEND_FREEDOM * min(peaks.std() / _CLEAR_PEAKS, 1) ** 2
    tilts = mean * (legendre - (legendre * mean).mean(axis=1, keepdims=True))
    smooth = freedom * np.array(_SMOOTH_SDS)[:, None] * tilts
    offsets = np.vstack([(shapes - mean) / np.sqrt(max(len(shapes) - 1, 1)), smooth])
    # Components are taken relative to the mean, so that they stay small where the power is near zero.
    scale = np.sqrt(mean)
    relative = np.divide(offsets, scale, out=np.zeros_like(offsets), where=scale > 0)
    mixing = np.linalg.svd(relative, full_matrices=False).U.T[:dimension]
    axes = np.pad(mixing @ offsets, ((0, dimension - len(mixing)), (0, 0)))
    left_out = np.maximum((offsets**2).sum(axis=0) - (axes**2).sum(axis=0), 0)
    return np.vstack([mean, axes]), np.sqrt(left_out + (freedom * _ROUGH_SHARE * mean) ** 2)
