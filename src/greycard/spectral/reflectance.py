"""Surface reflectances from responses, given what is known of the light."""

from statistics import NormalDist

import numpy as np

from greycard.spectral.models import GaussianPrior
from greycard.spectral.rendering import rendering_matrix


def reflectances(
    responses: np.ndarray,
    lights: np.ndarray,
    gains: np.ndarray,
    sensors: np.ndarray,
    prior: GaussianPrior,
    noise_sd: np.ndarray,
    credible: float,
) -> np.ndarray:
    """Return the (3, patches, bands) posterior mean and the limits of a credible band, held to 0..1.

    Given a light, each surface is Gaussian, with a mean that is linear in its response. The band's
    variance adds the spread of that mean over the lights to the variance under each.

    Args:
        responses: (patches, sensors).
        lights: (samples, bands) equally likely lights, in the units that explain the responses.
        gains: (samples, sensors) the factor on each channel under each light.
        sensors: (sensors, bands) R.
        prior: The prior on each surface.
        noise_sd: (sensors,) in the units of the responses.
        credible: The share of the posterior within the band.
    """
    rendering, axes = gains[..., None] * rendering_matrix(sensors, lights, prior.frame), prior.frame[1:]
    means, spreads = rendering[..., :1], rendering[..., 1:]
    inverses = np.linalg.solve(spreads @ spreads.mT + np.diag(noise_sd**2), spreads).mT
    maps = axes.T @ np.concatenate([inverses, -inverses @ means], axis=-1)  # (samples, bands, sensors + 1)
    inputs = np.column_stack([responses, np.ones(len(responses))])
    mean = prior.frame[0] + inputs @ maps.mean(axis=0).T

    offsets = (maps - maps.mean(axis=0)).swapaxes(0, 1)
    forms = (offsets.mT @ offsets).reshape(len(offsets), -1) / len(lights)
    between = (inputs[:, :, None] * inputs[:, None]).reshape(len(inputs), -1) @ forms.T
    within = (((np.eye(len(axes)) - (inverses @ spreads).mean(axis=0)) @ axes) * axes).sum(axis=0)
    beyond_model = prior.residual_sd.values**2 if prior.residual_sd else 0
    half_width = NormalDist().inv_cdf((1 + credible) / 2) * np.sqrt(np.maximum(between + within + beyond_model, 0))
    return np.clip([mean, mean - half_width, mean + half_width], 0, 1)
