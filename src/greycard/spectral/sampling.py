"""The posterior over the light's spectrum, as weighted samples.

Samples come from a Student t laid over each peak of the posterior, and are weighted for the
difference. So they follow the posterior however narrow it is, which samples from the prior do not.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greycard.errors import GreycardError
from greycard.spectral.lights import LightPrior
from greycard.spectral.marginal import Likelihood
from greycard.spectral.peaks import Target, find_peaks
from greycard.spectral.spectra import Spectra

_DEGREES_OF_FREEDOM = 7
_BLOCKS = 32
_NEGLIGIBLE_SHARE = 1e-6
_ENOUGH_EFFICIENCY = 0.35
_MOST_ROUNDS = 8
_BARRIER = 0.1
_RESIDUAL_WIDTH_NM = 10.0


@dataclass(frozen=True, eq=False)
class LightSamples:
    """Weighted samples of the light.

    Attributes:
        target: The posterior that they follow.
        values: (N, bands) spectra: in the prior's units if it knows the intensity, otherwise of mean 1.
        factors: (N,) what to multiply each by to explain the responses.
        gains: (N, sensors) the factor on each channel that goes with each.
        probabilities: (N,) weights that sum to 1.
        parts: (N,) the part of the prior that each belongs to.
    """

    target: Target
    values: np.ndarray
    factors: np.ndarray
    gains: np.ndarray
    probabilities: np.ndarray
    parts: np.ndarray

    @cached_property
    def mean(self) -> np.ndarray:
        return self.probabilities @ self.values

    @property
    def effective_count(self) -> float:
        """How many independent samples these are worth."""
        return float(1 / (self.probabilities @ self.probabilities))

    @property
    def sampling_error(self) -> float:
        """The standard error of `mean`, as a fraction of its norm."""
        offsets = self.values - self.mean
        return float(np.sqrt(self.probabilities**2 @ np.vecdot(offsets, offsets) / (self.mean @ self.mean)))

    @property
    def part_probabilities(self) -> np.ndarray:
        return np.bincount(self.parts, self.probabilities, minlength=len(self.target.parts))

    @property
    def family_probabilities(self) -> dict[str, float]:
        """The most probable first."""
        totals = dict.fromkeys(self.target.prior.families, 0.0)
        for family, probability in zip(self.target.prior.families, self.part_probabilities.tolist(), strict=True):
            totals[family] += probability
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @property
    def strangeness(self) -> float:
        """How many SDs the mean of the most probable part lies from its prior's."""
        part = np.argmax(self.part_probabilities)
        frame, weights = self.target.frames[part], self.probabilities * (self.parts == part)
        offset = weights @ self.values / weights.sum() - frame[0]
        return float(np.linalg.norm(np.linalg.lstsq(frame[1:].T, offset, rcond=1e-8)[0]))

    def equally_likely(self, count: int) -> np.ndarray:
        """Return the indices of `count` samples that need no weights."""
        return np.searchsorted(np.cumsum(self.probabilities), (np.arange(count) + 0.5) / count)

    def draw(self, count: int) -> Spectra:
        """Return (count, bands) equally likely lights, each with its own share of what the linear models leave out."""
        chosen, prior = self.equally_likely(count), self.target.prior
        kernel = np.exp(-(((prior.wavelengths_nm[:, None] - prior.wavelengths_nm) / _RESIDUAL_WIDTH_NM) ** 2))
        ripple = (
            np.random.default_rng(0).standard_normal((count, len(kernel))) @ kernel / np.linalg.norm(kernel, axis=0)
        )
        residual_sd = prior.residual_sd * np.interp(prior.peakiness, (0, 1), (1, prior.stray))[:, None]
        lights = self.values[chosen] + ripple * residual_sd[self.parts[chosen]]
        return Spectra(prior.wavelengths_nm, np.maximum(lights, 0))

    def band(self, credible: float) -> np.ndarray:
        """Return the (2, bands) limits that hold this share of the posterior at each wavelength."""
        return np.quantile(self.draw(len(self.values)).values, [(1 - credible) / 2, (1 + credible) / 2], axis=0)


def sample_lights(
    prior: LightPrior,
    likelihood: Likelihood,
    gain_axes: np.ndarray,
    count: int,
    rng: np.random.Generator,
    *,
    sees_intensity: bool = True,
) -> LightSamples:
    """Draw about `count` samples of the posterior, with the channels' gains along `gain_axes`.

    Evidence that sees the intensity should be in units where the prior's mean light roughly explains
    it. Evidence about colour alone may have several peaks, so its sampling starts from the whole prior.
    """
    target = Target(prior, likelihood, sees_intensity and not prior.absolute, gain_axes, np.arange(len(prior.frames)))
    if sees_intensity:
        centres, roots, log_masses = find_peaks(target, barrier=_BARRIER, tolerance=0.1)
        shares = _normalised(log_masses)
    else:
        centres, shares = np.zeros((len(prior.frames), len(target.precision))), prior.shares
        roots = np.tile(np.eye(centres.shape[1]), (len(centres), 1, 1))
    best = None
    for _ in range(_MOST_ROUNDS):
        samples, coordinates = _draw(target, centres, roots, shares, count, rng)
        best = samples if best is None or samples.effective_count > best.effective_count else best
        if samples.effective_count > _ENOUGH_EFFICIENCY * count:
            break
        centres, roots = _adapted(centres, roots, samples, coordinates)
        shares = 0.9 * samples.part_probabilities + 0.1 * shares
    assert best is not None
    return best


def _draw(
    target: Target, centres: np.ndarray, roots: np.ndarray, shares: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[LightSamples, np.ndarray]:
    """Sample in blocks of one size, of which each part gets its share. Also returns the (N, size) coordinates."""
    blocks = np.where(shares > _NEGLIGIBLE_SHARE, np.maximum(np.rint(shares * _BLOCKS), 1), 0).astype(np.intp)
    parts, size = np.repeat(target.parts, blocks), centres.shape[1]
    repeats = np.gcd.reduce(blocks)  # A lone part is one long block.
    parts, each = parts[::repeats], -(-count * repeats // len(parts))
    chosen = replace(target, parts=parts)
    offsets = rng.standard_normal((len(parts), size, each))
    offsets /= np.sqrt(rng.chisquare(_DEGREES_OF_FREEDOM, (len(parts), 1, each)) / _DEGREES_OF_FREEDOM)
    log_proposal = -0.5 * (_DEGREES_OF_FREEDOM + size) * np.log1p((offsets**2).sum(axis=1) / _DEGREES_OF_FREEDOM)
    log_proposal += (np.log(blocks[parts]) - np.linalg.slogdet(roots).logabsdet[parts])[:, None]
    coordinates = centres[parts, :, None] + roots[parts] @ offsets
    shapes, log_weights = chosen.shapes(coordinates), chosen.log_density(coordinates) - log_proposal
    possible = (shapes.min(axis=1) >= 0) & np.isfinite(log_weights)
    if not possible.any():
        raise GreycardError("no light with positive power fits both the responses and the prior")
    samples = LightSamples(
        target,
        shapes.mT[possible],
        chosen.factor(coordinates)[possible],
        chosen.gains(coordinates).mT[possible],
        _normalised(log_weights[possible]),
        parts[np.nonzero(possible)[0]],
    )
    return samples, coordinates.mT[possible]


def _adapted(
    centres: np.ndarray, roots: np.ndarray, samples: LightSamples, coordinates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move each part's proposal towards the moments of its samples, as far as their number warrants."""
    centres, roots, size = centres.copy(), roots.copy(), centres.shape[1]
    for part in np.flatnonzero(samples.part_probabilities > 0):
        own = samples.parts == part
        weights = samples.probabilities[own] / samples.probabilities[own].sum()
        trust = 1 / (1 + 2 * size * (weights @ weights))
        offsets = np.linalg.solve(roots[part], (coordinates[own] - centres[part]).T)
        shift = offsets @ weights
        covariance = ((offsets - shift[:, None]) * weights) @ (offsets - shift[:, None]).T
        centres[part] += np.sqrt(trust) * roots[part] @ shift
        roots[part] = roots[part] @ np.linalg.cholesky(trust * covariance + (1 - trust) * np.eye(size))
    return centres, roots


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()
