"""What is known of a kind of object before it is seen: a distribution over its spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from greycard import data
from greycard.errors import GreycardError
from greycard.spectral.spectra import Spectra, SpectraLike

WAVELENGTHS_NM = np.arange(380.0, 781.0, 5.0)
KINDS = ("skin", "foliage", "sky", "fields", "city")
ARRAYS = ("shares", "means", "axes")

_RANK = 5
_LEAST_SHARE_OF_PEAK = 0.005  # Instruments read zero or less in a dark band, and the logarithm must exist.
_NEEDED_NM = (430, 660)
_MOST_GROUPS, _LEAST_IN_GROUP = 4, 8
_VISIBLE = (WAVELENGTHS_NM >= 400) & (WAVELENGTHS_NM <= 700)


def on_bands(spectra: Spectra) -> np.ndarray:
    """Return users' spectra as (count, bands) curves on WAVELENGTHS_NM, refusing those that have no colour to give."""
    if spectra.wavelengths_nm[0] > _NEEDED_NM[0] or spectra.wavelengths_nm[-1] < _NEEDED_NM[1]:
        raise GreycardError(
            f"the spectra must cover at least {_NEEDED_NM[0]} to {_NEEDED_NM[1]} nm, not {spectra.span}"
        )
    curves = spectra.resample(WAVELENGTHS_NM).curves
    if not len(curves) or (curves[:, _VISIBLE].max(axis=1) <= 0).any():
        raise GreycardError("there must be at least one spectrum, and none may be zero or negative throughout")
    return curves


@dataclass(frozen=True, eq=False)
class ObjectPrior:
    """A mixture of Gaussians over log spectra on WAVELENGTHS_NM, one for each group, such as a skin tone.

    Attributes:
        name: A name for messages.
        shares: (groups,) weights that sum to 1.
        means: (groups, bands) mean log spectrum.
        axes: (groups, rank, bands) principal axes, each one standard deviation long.
    """

    name: str
    shares: np.ndarray
    means: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, spectra: SpectraLike, name: str = "object", groups: Sequence[object] | None = None) -> "ObjectPrior":
        """Fit measured spectra at any one scale. `groups` labels each curve; by default they are grouped by colour.

        Every group weighs the same, however many curves it has.
        """
        curves = on_bands(Spectra.from_colour(spectra))
        logs = np.log(np.maximum(curves, _LEAST_SHARE_OF_PEAK * curves[:, _VISIBLE].max(axis=1, keepdims=True)))
        labels = _groups_by_colour(logs) if groups is None else np.asarray(groups)
        members = [logs[labels == label] for label in dict.fromkeys(labels.tolist())]
        means, axes = np.array([each.mean(axis=0) for each in members]), np.array([_axes(each) for each in members])
        return cls(name, np.full(len(means), 1 / len(means)), means, axes)

    @cached_property
    def samples(self) -> np.ndarray:
        """(groups, 2 rank, bands) spectra whose logs have each group's mean and covariance."""
        steps = np.sqrt(self.axes.shape[1]) * self.axes
        return np.exp(self.means[:, None] + np.concatenate([steps, -steps], axis=1))


def _axes(logs: np.ndarray) -> np.ndarray:
    """Return the leading (rank, bands) axes of (count, bands) curves, as judged in the visible range."""
    centred = (logs - logs.mean(axis=0)) / np.sqrt(max(len(logs) - 1, 1))
    scores = np.linalg.svd(centred[:, _VISIBLE], full_matrices=False)[0][:, :_RANK]
    return np.pad(scores.T @ centred, ((0, _RANK - scores.shape[1]), (0, 0)))


def _groups_by_colour(logs: np.ndarray) -> np.ndarray:
    """Cut curves into groups of equal size along the main axis of their shapes."""
    shapes = logs - logs[:, _VISIBLE].mean(axis=1, keepdims=True)
    ranks = np.argsort(np.argsort(shapes[:, _VISIBLE] @ _axes(shapes)[0, _VISIBLE]))
    return ranks * int(np.clip(len(logs) // _LEAST_IN_GROUP, 1, _MOST_GROUPS)) // len(logs)


@cache
def builtin_prior(name: str) -> ObjectPrior:
    """Return the prior of one of KINDS, or of "daylight". Those of the sky and of daylight are of emitted light."""
    tables = data.load("objects")
    return ObjectPrior(name, *(tables[f"{name}-{field}"].astype(np.float64) for field in ARRAYS))
