"""Batches of training examples: raw photos under changed lights."""

from typing import NamedTuple

import numpy as np

from greycard.colorimetry.chroma import as_white, uv_from_rgb
from greycard.colorimetry.spaces import UNKNOWN_SENSOR
from training.scene.photos import Photos, random_views, transform, without_clipped
from training.scene.staging import add_noise, add_second_light, repaint, splice, whitewash

UNKNOWN_SHARE = 0.25


class Batch(NamedTuple):
    reference: np.ndarray  # (N, 3, side, side) float32
    light_uv: np.ndarray  # (N, 2)
    own_from_reference: np.ndarray  # (N, 3, 3) to the space in which the error is measured
    unknown_sensor: np.ndarray  # (N,) bool


def _crosstalk(sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (N, 3, 3) matrices near the identity that leave grey alone: a camera matrix's errors."""
    noise = rng.normal(0, sd[:, None, None], (len(sd), 3, 3))
    return np.eye(3) * (1 - noise.sum(axis=2, keepdims=True)) + noise


def raw_batch(photos: Photos, lights_uv: np.ndarray, side: int, rng: np.random.Generator) -> Batch:
    """Show `photos` through slightly wrong matrices or none, and some under another of `lights_uv`."""
    count = len(photos)
    unknown = rng.random(count) < UNKNOWN_SHARE
    matrices = np.where(unknown[:, None, None], UNKNOWN_SENSOR.reference_from_rgb, photos.reference_from_camera)
    log_gains = rng.normal(0, 1, (count, 3)) * np.where(unknown, 0.11, 0.02)[:, None]
    log_gains += rng.normal(0, 0.1, (count, 1)) * [1, 0, -1]
    log_gains[:, ::2] += (rng.random((count, 1)) < 0.45) * (rng.choice(lights_uv, count) - photos.light_uv)
    changed = np.exp(log_gains)[..., None] * (_crosstalk(np.where(unknown, 0.04, 0.025), rng) @ matrices)
    lights = as_white(np.matvec(changed, photos.lights))
    views = random_views(without_clipped(photos.images), side, rng)
    reference = np.maximum(transform(changed / lights[..., None], views), 0)
    walls = rng.random(count) < 0.12
    splice(reference, 0.5, rng)
    whitewash(reference, walls, rng)
    repaint(reference, 0.04, rng)
    add_second_light(reference, 0.05, rng)
    reference *= lights[..., None, None]
    add_noise(reference, rng.random(count) < 0.3 + 0.5 * walls, rng)
    return Batch(reference, uv_from_rgb(lights), np.linalg.inv(matrices), unknown)
