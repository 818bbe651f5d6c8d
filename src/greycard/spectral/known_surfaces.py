"""The likelihood of a light when the reflectances under it are known, as on a chart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greycard.errors import GreycardError
from greycard.spectral.marginal import Evaluate
from greycard.spectral.rendering import rendering_matrix

_FLARE_OVER_NOISE = 5.0
# How far the light's strength may slope and bulge from a chart's centre to its edge, and stray at one patch.
_SLOPE_SD, _BULGE_SD, _PATCH_SD = 0.15, 0.05, 0.015
_UNPLACED_PATCH_SD = 0.08


@dataclass(frozen=True, eq=False)
class KnownSurfaces:
    """Responses to known reflectances, with flare, the channels' gains and the light's falloff integrated out.

    Undoing a gain or a falloff multiplies the responses, so each is linear in its unknown and
    adds a term to the noise's covariance. The noise is at least `noise_sd`, and more if the fit is worse.

    Attributes:
        responses: (patches, sensors).
        sensors: (sensors, bands) R.
        reflectances: (patches, bands).
        noise_sd: (sensors,) in the units of the responses.
        gain_sd: The SD of the log of each channel's gain.
        places: (patches, 2) where each patch lies, in any unit; None if that is not known.
    """

    responses: np.ndarray
    sensors: np.ndarray
    reflectances: np.ndarray
    noise_sd: np.ndarray
    gain_sd: float = 0.0
    places: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not self.noise_sd.all():
            raise GreycardError("the responses' covariance is singular: a chart needs noise above zero")

    def over(self, bases: np.ndarray) -> Evaluate:
        design = self._whitened(rendering_matrix(self.sensors, bases, self.reflectances).mT)
        target = np.broadcast_to(self._whitened(self.responses), (len(bases), 1, self.responses.size))
        root, count = np.asarray(np.linalg.qr(np.hstack([design, target]).mT, mode="r")), self.responses.size

        def evaluate(weights: np.ndarray, _: np.ndarray) -> np.ndarray:
            mean_square = ((root[..., :-1] @ weights - root[..., -1:]) ** 2).sum(axis=1) / count
            return -0.5 * count * (np.minimum(mean_square, 1) + np.log(np.maximum(mean_square, 1)))

        return evaluate

    def misfit(self, light: np.ndarray, _: np.ndarray) -> float:
        """Return the RMS distance, in SDs, of the responses from what a (bands,) light leads one to expect."""
        return float(np.sqrt(np.mean(self._whitened(self.responses - self.reflectances * light @ self.sensors.T) ** 2)))

    def _whitened(self, values: np.ndarray) -> np.ndarray:
        """Turn (..., patches, sensors) responses into (..., patches x sensors) whose errors are standard normal."""
        flat, (axes, shrinkage) = self._patch_by_patch(values), self._shared_errors
        return flat - (flat @ axes.T * shrinkage) @ axes

    def _patch_by_patch(self, values: np.ndarray) -> np.ndarray:
        stray = (_UNPLACED_PATCH_SD if self.places is None else _PATCH_SD) * self.responses / self.noise_sd
        length, scaled = np.sqrt(1 + np.vecdot(stray, stray)), values / self.noise_sd
        scaled = scaled - (np.vecdot(scaled, stray) / (length * (1 + length)))[..., None] * stray
        return scaled.reshape(*values.shape[:-2], -1)

    @cached_property
    def _shared_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return orthogonal directions of the errors that patches share, and how much of each to take out."""
        patches, channels = self.responses.shape
        flare = np.tile(np.diag(_FLARE_OVER_NOISE * self.noise_sd)[:, None], (1, patches, 1))
        errors = [flare, self.gain_sd * (np.eye(channels) - 1 / channels)[:, None] * self.responses]
        if self.places is not None:
            offsets = self.places - self.places.mean(axis=0)
            x, y = offsets.T / (np.abs(offsets).max() or 1)
            falloff = np.array([_SLOPE_SD * x, _SLOPE_SD * y, *(_BULGE_SD * term for term in (x * x, x * y, y * y))])
            errors.append((falloff - falloff.mean(axis=1, keepdims=True))[..., None] * self.responses)
        _, sizes, axes = np.linalg.svd(self._patch_by_patch(np.vstack(errors)), full_matrices=False)
        return axes, 1 - (1 + sizes**2) ** -0.5
