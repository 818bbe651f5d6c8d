"""Batches of training examples: raw photos under changed lights, and the same photos rendered."""

from typing import NamedTuple

import numpy as np

from greycard.colorimetry.chroma import as_white, rgb_from_uv, uv_from_rgb
from greycard.colorimetry.spaces import SRGB, UNKNOWN_SENSOR
from training.scene.photos import Photos, random_views, transform, without_clipped
from training.scene.rendering import preset_casts, quantised, random_style, render
from training.scene.staging import add_noise, add_second_light, repaint, splice, whitewash

UNKNOWN_SHARE = 0.25
RIGHT_SHARE = 0.28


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


def _random_casts(photos: Photos, rng: np.random.Generator) -> np.ndarray:
    count = len(photos)
    free = rng.normal(0, 1, (count, 1)) * [0.16, -0.22] + rng.normal(0, 0.07, (count, 2))
    wrong = np.where(rng.random((count, 1)) < 0.55, preset_casts(photos.light_uv, rng), free)
    return wrong * (rng.random((count, 1)) > RIGHT_SHARE)


def rendered_batch(photos: Photos, lights_uv: np.ndarray, side: int, rng: np.random.Generator) -> Batch:
    """Render `photos` as cameras would, some rightly balanced and some not. The answer is the cast that shows."""
    count = len(photos)
    balanced = random_views(photos.balanced(), side, rng)
    splice(balanced, 0.3, rng)
    whitewash(balanced, rng.random(count) < 0.04, rng)
    for _ in range(2):
        repaint(balanced, 0.35, rng)
    add_noise(balanced, rng.random(count) < 0.15, rng)
    # A camera's own balance is a little off, and so is taste, yet neither wants correcting.
    taste = rng.normal(0, 0.025, (count, 1)) * [1, -1] + rng.normal(0, 0.012, (count, 2))
    balanced = transform(rgb_from_uv(taste)[..., None] * _crosstalk(np.full(count, 0.03), rng), balanced)
    style, casts = random_style(balanced, rng), _random_casts(photos, rng)
    right, shown = render(balanced, 0 * casts, style), render(balanced, casts, style)
    edited = np.flatnonzero(rng.random(count) < 0.25)  # A cast laid on the finished picture, in its own channels.
    gains = as_white(rgb_from_uv(casts[edited]) @ SRGB.rgb_from_reference.T).clip(0.15, 4)
    gains /= gains.max(axis=1, keepdims=True) ** rng.uniform(0, 1, (len(edited), 1))
    shown[edited] = np.minimum(right[edited] * gains[..., None, None], 1)
    shown = without_clipped(SRGB.decode(quantised(shown).reshape(count, -1)).reshape(shown.shape))

    to_reference = np.broadcast_to(SRGB.reference_from_rgb, (count, 3, 3))
    reference, right = transform(to_reference, shown), transform(to_reference, right)
    seen = reference.any(axis=1, keepdims=True)
    cast = (np.sqrt(reference).sum(axis=(2, 3)) + 1e-6) / ((np.sqrt(right) * seen).sum(axis=(2, 3)) + 1e-6)
    light_uv = 2 * uv_from_rgb(cast) * casts.any(axis=1, keepdims=True)
    return Batch(reference, light_uv, np.linalg.inv(to_reference), np.zeros(count, bool))
