"""Measuring how one camera differs from the typical one: two shifts in log chroma.

The offset moves the camera's lights onto the prior. The bias moves the pixels' vote onto the known lights.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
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


def calibrated(thumbnails: Sequence[np.ndarray], whites: Sequence[np.ndarray | None], camera: Space) -> Space:
    """Return `camera` with both shifts fitted to its thumbnails; `whites` holds the lights that are known."""
    plain = replace(camera.as_plain(), offset_uv=(0.0, 0.0), bias_uv=(0.0, 0.0))
    pairs = list(zip(thumbnails, whites, strict=True))
    terms = [term for linear, white in pairs if (term := _offset_evidence(linear, white, plain)) is not None]
    if not terms:
        raise GreycardError("calibration needs photos that show a scene, or their lights")
    sd = _UNKNOWN_SENSOR_OFFSET_SD if camera.rgb_from_xyz is None else _OFFSET_SD
    prior = -0.5 * (_OFFSETS.nodes**2).sum(axis=-1) / sd**2
    evidence = np.mean(terms, axis=0) * min(len(terms), _MOST_INDEPENDENT_PHOTOS)
    u, v = Posterior(Table(_OFFSETS, (prior + evidence).astype(np.float32))).mean_uv.tolist()
    shifted = replace(plain, offset_uv=(u, v))

    misses = [
        uv_from_white(white, shifted) - sensor_posterior(linear, shifted).median_uv
        for linear, white in pairs
        if white is not None and not shows_nothing(linear, shifted)
    ]
    pull = np.reshape(misses, (-1, 2)).clip(-_LARGEST_PULL, _LARGEST_PULL).sum(axis=0)
    u, v = (pull / (len(misses) + _PHOTOS_FOR_HALF_THE_BIAS)).tolist()
    return replace(shifted, bias_uv=(u, v))


def _offset_evidence(linear: np.ndarray, white: np.ndarray | None, camera: Space) -> np.ndarray | None:
    """Return one photo's log-likelihood of each offset, summed over its light where that is not known."""
    tables = None if shows_nothing(linear, camera) else scene_tables(linear, camera)
    expected = sensor_prior(camera).prior.log_values + (0 if tables is None else tables.setting)
    if white is not None:
        return Table(RAW_GRID, expected)(uv_from_white(white, camera) - _OFFSETS.nodes)
    if tables is None:
        return None
    votes, lights = np.exp(tables.votes - tables.votes.max()), np.exp(expected - expected.max())
    padded = np.pad(votes.astype(np.float64), _REACH)
    overlaps = np.fft.irfft2(np.fft.rfft2(padded) * np.fft.rfft2(lights.astype(np.float64), padded.shape).conj())
    return np.log(np.maximum(overlaps[: _OFFSETS.size, : _OFFSETS.size], 1e-4))
