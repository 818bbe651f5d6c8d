"""The prior over lights: a mixture of Gaussians, each belonging to a family of lamps."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from greycard.errors import GreycardError
from greycard.spectral.models import GaussianPrior
from greycard.spectral.spectra import Spectra

# No set of measured lamps is complete. A light may differ from them by a smooth factor, whose
# Legendre terms have these SDs, and by a share of its power at each wavelength.
_SMOOTH_SDS = (0.07, 0.04, 0.03, 0.03, 0.03)
_ROUGH_SHARES = (0.008, 0.08)  # For smooth lights, and for lamps with peaks.
# A lamp with peaks is a blend of emitters, whose makers vary the blend: it may differ this much more.
_BLEND_FREEDOM, _CLEAR_PEAKS = 3.0, 0.25
_FLOOR = 0.06  # And by this much between its peaks, for a mean of 1.
_WIDEST_GROUP = 0.25  # RMS distance from the group's mean, for spectra of mean 1.
_MOST_GROUPS = 6
_BLENDS_A_PAIR, _LEAST_SHARE_IN_BLEND, _MOST_BLENDED = 200, 0.15, 4

MIXED = "mixed"


@dataclass(frozen=True, eq=False)
class LightPrior:
    """A mixture over lights with no negative power. Part c is `frames[c, 0] + z @ frames[c, 1:]`, z standard normal.

    Attributes:
        wavelengths_nm: (bands,).
        frames: (parts, 1 + dimension, bands).
        residual_sd: (parts, bands) how far real lights lie from each part's linear model.
        peakiness: (parts,) from 0 for smooth lights to 1 for lamps with clear peaks.
        shares: (parts,) prior probabilities.
        families: The family of each part.
        absolute: Whether the prior knows the intensity. If not, every light has mean 1.
        stray: A factor on the `residual_sd` of lamps with peaks, which calibrates their bands.
    """

    wavelengths_nm: np.ndarray
    frames: np.ndarray
    residual_sd: np.ndarray
    peakiness: np.ndarray
    shares: np.ndarray
    families: tuple[str, ...]
    absolute: bool = False
    stray: float = 1.0

    @classmethod
    def fit(
        cls, families: Mapping[str, Spectra], dimension: int = 6, weights: Mapping[str, float] | None = None
    ) -> "LightPrior":
        """Fit the shapes of families of lights, all on one grid. One spectrum makes a family.

        `weights` are the families' prior odds, by default 1. A weight for MIXED adds blends of two families.
        """
        grid_nm, weights = (
            next(iter(families.values())).wavelengths_nm,
            dict.fromkeys(families, 1.0) | dict(weights or {}),
        )
        if not 1 <= dimension < len(grid_nm):
            raise GreycardError(f"lights on this grid take 1 to {len(grid_nm) - 1} basis functions, not {dimension}")
        shapes, groups = {}, []
        for name, spectra in families.items():
            curves = np.maximum(spectra.resample(grid_nm).curves, 0)  # A meter's noise dips below zero.
            if not curves.any(axis=1).all():
                raise GreycardError(f"a light in {name!r} has no power from {grid_nm[0]:g} to {grid_nm[-1]:g} nm")
            shapes[name] = curves / curves.mean(axis=1, keepdims=True)
            groups += [(group, weights[name] * len(group) / len(curves), name) for group in _groups(shapes[name])]
        if weights.get(MIXED) and MIXED not in families:
            groups += [(blends, weights[MIXED] * share, MIXED) for blends, share in _blends(shapes, weights)]
        parts = [(*_frame(group, dimension, name != MIXED), share, name) for group, share, name in groups if share > 0]
        frames, residual_sd, peakiness, shares, _ = map(np.array, zip(*parts, strict=True))
        return cls(grid_nm, frames, residual_sd, peakiness, shares / shares.sum(), tuple(part[-1] for part in parts))

    @classmethod
    def from_gaussian(cls, prior: GaussianPrior, family: str = "lights") -> "LightPrior":
        """Return the paper's prior, Eq. 12: one Gaussian that knows the intensity."""
        residual_sd = prior.residual_sd.values if prior.residual_sd else np.zeros(len(prior.wavelengths_nm))
        return cls(prior.wavelengths_nm, prior.frame[None], residual_sd[None], np.zeros(1), np.ones(1), (family,), True)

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


def _blends(shapes: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> list[tuple[np.ndarray, float]]:
    """Return (count, bands) blends for each pair of the likeliest families, and the pair's share."""
    likeliest = sorted(shapes, key=lambda name: -weights[name])[:_MOST_BLENDED]
    rng, pairs = np.random.default_rng(0), list(combinations(likeliest, 2))
    odds = np.array([weights[first] * weights[second] for first, second in pairs])
    odds = odds if odds.any() else odds + 1
    mix = np.linspace(_LEAST_SHARE_IN_BLEND, 1 - _LEAST_SHARE_IN_BLEND, _BLENDS_A_PAIR)[:, None]
    drawn = ([rng.choice(shapes[name], len(mix)) for name in pair] for pair in pairs)
    return [
        (mix * one + (1 - mix) * other, share) for (one, other), share in zip(drawn, odds / odds.sum(), strict=True)
    ]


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


def _frame(shapes: np.ndarray, dimension: int, few: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """Return a group's frame, residual SD and peakiness. A `few` lamps do not show how their kind varies."""
    mean = shapes.mean(axis=0)
    legendre = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(mean)), len(_SMOOTH_SDS)).T[1:]
    peaks = mean - np.polynomial.Legendre.fit(np.arange(len(mean)), mean, min(3, len(mean) - 1)).linspace(len(mean))[1]
    peakiness = few * min(peaks.std() / _CLEAR_PEAKS, 1) ** 2
    freedom = 1 + _BLEND_FREEDOM * peakiness
    tilts = mean * (legendre - (legendre * mean).mean(axis=1, keepdims=True))
    smooth = freedom * np.array(_SMOOTH_SDS)[:, None] * tilts
    offsets = np.vstack([(shapes - mean) / np.sqrt(max(len(shapes) - 1, 1)), smooth])
    # Components are taken relative to the mean, so that they stay small where the power is near zero.
    scale = np.sqrt(mean)
    relative = np.divide(offsets, scale, out=np.zeros_like(offsets), where=scale > 0)
    mixing = np.linalg.svd(relative, full_matrices=False).U.T[:dimension]
    axes = np.pad(mixing @ offsets, ((0, dimension - len(mixing)), (0, 0)))
    rough = np.interp(peakiness, (0, 1), _ROUGH_SHARES) * mean
    left_out = np.maximum((offsets**2).sum(axis=0) - (axes**2).sum(axis=0), 0)
    return np.vstack([mean, axes]), np.sqrt(left_out + rough**2 + (peakiness * _FLOOR) ** 2), peakiness
