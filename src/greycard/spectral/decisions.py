"""The four losses for colour constancy: the light of least Bayes risk, and the risk of any other.

The quadratic and local mass losses measure the error in the light's spectrum, with a weight for
each wavelength. The delta loss asks for light and surfaces to be exactly right, so it takes the
peak of Eq. 17. The asymmetric loss asks that of the light alone, so it takes the peak of Eq. 23.
"""

from dataclasses import replace

import numpy as np

from greycard.spectral.losses import Asymmetric, Delta, Loss
from greycard.spectral.marginal import Marginal
from greycard.spectral.peaks import Target, find_peaks
from greycard.spectral.sampling import LightSamples


def best_light(samples: LightSamples, loss: Loss) -> np.ndarray:
    """Return the (bands,) light of least risk."""
    if not isinstance(loss, Delta):
        return loss.minimise(samples.values, samples.probabilities)
    target = _density(samples, loss)
    return np.maximum(target.shapes(_peak(target))[0, :, 0], 0)


def light_risk(samples: LightSamples, lights: np.ndarray, loss: Loss) -> np.ndarray:
    """Return the risk of (N, bands) lights. For the delta losses it is minus the density, as a share of its peak."""
    if not isinstance(loss, Delta):
        return loss.risk(lights, samples.values, samples.probabilities)
    target = _density(samples, loss)
    peak, frame = _peak(target), target.frames[0]
    coordinates = np.linalg.lstsq(frame[1:].T, (lights - frame[0]).T, rcond=1e-8)[0][None]
    coordinates = np.hstack([coordinates, peak[:, target.prior.dimension :].repeat(len(lights), axis=-1)])
    if target.free_intensity:  # Each light is judged at its best intensity, found on ever finer grids.
        for step in 0.25 ** np.arange(1, 8):
            trials = np.repeat(coordinates[..., None], 9, axis=-1)
            trials[0, -1] += step * np.arange(-4, 5)
            best = target.log_density(trials.reshape(1, peak.shape[1], -1)).reshape(-1, 9).argmax(axis=1)
            coordinates = trials[:, :, np.arange(len(lights)), best]
    return -np.exp(target.log_density(coordinates) - target.log_density(peak))[0] * (lights.min(axis=1) >= 0)


def _density(samples: LightSamples, loss: Delta) -> Target:
    """Densities in different linear models do not compare, so only the most probable part counts."""
    likelihood = samples.target.likelihood
    if isinstance(likelihood, Marginal) and not isinstance(loss, Asymmetric):
        likelihood = replace(likelihood, at_best_surfaces=True)
    return replace(samples.target, likelihood=likelihood, parts=np.argmax(samples.part_probabilities, keepdims=True))


def _peak(target: Target) -> np.ndarray:
    peak = None
    for barrier in (0.1, 1e-3, 1e-6):
        peak = find_peaks(target, barrier=barrier, tolerance=1e-8, start=peak)[0]
    return np.asarray(peak)[..., None]
