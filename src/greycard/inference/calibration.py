"""Measuring how one camera differs from the typical one: two shifts in log chroma.

The offset moves the camera's lights onto the prior. The bias moves the pixels' vote onto the known lights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.inference.evidence.blank import shows_nothing
from greycard.inference.evidence.sensor import scene_tables, sensor_posterior, sensor_prior
from greycard.inference.posterior import RAW_GRID, Grid, Posterior, Table

_REACH = 16  # Cells each way.
_OFFSETS = Grid((-_REACH * RAW_GRID.step,) * 2, RAW_GRID.step, 2 * _REACH + 1)
_OFFSET_SD, _UNKNOWN_SENSOR_OFFSET_SD = 0.07, 0.15
# One shoot's photos share their lights, so beyond this many they add no certainty.
_MOST_INDEPENDENT_PHOTOS = 12
# As many photos as it takes for the measured bias to outweigh "none", and the most that one can pull.
_PHOTOS_FOR_HALF_THE_BIAS, _LARGEST_PULL = 6, 0.1
_LEAST_GAIN_DEG = 0.01  # Less would not show.
_LEAST_ODDS = 20  # Without known lights, a shoot's own lights can pass for an offset, so only strong evidence counts.


@dataclass(frozen=True, eq=False)
class Calibration:
    """A camera's shifts, and how they fare on photos that were each left out of the fit in turn.

    Attributes:
        space: The camera with the fitted shifts.
        gains: Whether they did better than the camera as it was given.
        before_deg: The mean error as it was given, on the photos whose light is known; None without any.
        after_deg: Their mean leave-one-out error.
    """

    space: Space
    gains: bool
    before_deg: float | None = None
    after_deg: float | None = None


def calibration_of(thumbnails: Sequence[np.ndarray], whites: Sequence[np.ndarray | None], camera: Space) -> Calibration:
    """Fit both shifts to a camera's thumbnails; `whites` holds the lights that are known."""
    plain = replace(camera.as_plain(), offset_uv=(0.0, 0.0), bias_uv=(0.0, 0.0))
    photos = [
        (None if shows_nothing(linear, plain) else linear, white)
        for linear, white in zip(thumbnails, whites, strict=True)
    ]
    photos = [(linear, white) for linear, white in photos if linear is not None or white is not None]
    if not photos:
        raise GreycardError("calibration needs photos that show a scene, or their lights")
    terms = [_offset_evidence(linear, white, plain) for linear, white in photos]
    total = np.sum(terms, axis=0)
    fitted, folds = _offset(plain, total, len(terms)), [_offset(plain, total - term, len(terms) - 1) for term in terms]

    known = [
        (linear, white, fold)
        for (linear, white), fold in zip(photos, folds, strict=True)
        if linear is not None and white is not None
    ]
    if not known:  # With no error to measure, a gain is a left-out photo that has become more likely.
        nats = [
            Table(_OFFSETS, term)(np.array([fold.offset_uv, camera.offset_uv])) @ [1, -1]
            for term, fold in zip(terms, folds, strict=True)
        ]
        likelier = np.mean(nats) * min(len(nats), _MOST_INDEPENDENT_PHOTOS) > np.log(_LEAST_ODDS)
        fitted = fitted if camera.rgb_from_xyz is not None else _beyond_usual(fitted)
        return Calibration(fitted, bool(likelier and fitted.calibrated))
    misses = [uv_from_white(white, fold) - sensor_posterior(linear, fold).median_uv for linear, white, fold in known]
    pulls = np.clip(misses, -_LARGEST_PULL, _LARGEST_PULL)
    before = np.mean([_error_deg(linear, white, camera) for linear, white, _ in known])
    after = np.mean(
        [
            _error_deg(linear, white, _biased(fold, np.delete(pulls, index, axis=0)))
            for index, (linear, white, fold) in enumerate(known)
        ]
    )
    return Calibration(_biased(fitted, pulls), bool(before - after > _LEAST_GAIN_DEG), float(before), float(after))


def _error_deg(linear: np.ndarray, white: np.ndarray, camera: Space) -> float:
    return float(angle_deg(white_from_uv(sensor_posterior(linear, camera).median_uv, camera), white))


def _offset(camera: Space, evidence: np.ndarray, count: int) -> Space:
    """Return the camera with the offset that the summed evidence of `count` photos gives."""
    sd = _UNKNOWN_SENSOR_OFFSET_SD if camera.rgb_from_xyz is None else _OFFSET_SD
    logs = evidence * min(1, _MOST_INDEPENDENT_PHOTOS / max(count, 1)) - 0.5 * (_OFFSETS.nodes**2).sum(axis=-1) / sd**2
    u, v = Posterior(Table(_OFFSETS, logs.astype(np.float32))).mean_uv.tolist()
    return replace(camera, offset_uv=(u, v))


def _beyond_usual(camera: Space) -> Space:
    """Keep only the part of an unknown sensor's offset that lies beyond the usual spread of sensors.

    The network allows for that spread already. Within it nothing is to be gained, while an offset that is fitted
    without known lights takes in the shoot's own lights and the votes' own error.
    """
    usual = np.sqrt(2) * _UNKNOWN_SENSOR_OFFSET_SD
    u, v = (np.multiply(camera.offset_uv, 1 - usual / max(np.hypot(*camera.offset_uv), usual)) + 0.0).tolist()
    return replace(camera, offset_uv=(u, v))


def _biased(camera: Space, pulls: np.ndarray) -> Space:
    u, v = (pulls.sum(axis=0) / (len(pulls) + _PHOTOS_FOR_HALF_THE_BIAS)).tolist()
    return replace(camera, bias_uv=(u, v))


def _offset_evidence(linear: np.ndarray | None, white: np.ndarray | None, camera: Space) -> np.ndarray:
    """Return one photo's log-likelihood of each offset, summed over its light where that is not known."""
    tables = None if linear is None else scene_tables(linear, camera)
    expected = sensor_prior(camera).prior.log_values + (0 if tables is None else tables.setting)
    if white is not None:
        return Table(RAW_GRID, expected)(uv_from_white(white, camera) - _OFFSETS.nodes)
    assert tables is not None
    votes, lights = np.exp(tables.votes - tables.votes.max()), np.exp(expected - expected.max())
    padded = np.pad(votes.astype(np.float64), _REACH)
    overlaps = np.fft.irfft2(np.fft.rfft2(padded) * np.fft.rfft2(lights.astype(np.float64), padded.shape).conj())
    return np.log(np.maximum(overlaps[: _OFFSETS.size, : _OFFSETS.size], 1e-4))
