"""Casts laid on photos, as cameras, editors, age and water make them.

Each kind maps (batch, 3, side, side) encoded sRGB to the same.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.rendered.colour import (
    REFERENCE_FROM_SRGB,
    SRGB_FROM_REFERENCE,
    chroma,
    decoded,
    encoded,
    gains,
    mixed,
    power,
    tensor,
)

_HELD_OUT_ONE_IN = 5
WARM, _MAGENTA = np.array([0.62, -0.78]), np.array([0.78, 0.62])


def preset_maps(everyday: Path, held_out: bool) -> np.ndarray:
    """Return (scenes, presets, styles, 9, 3) changes from a right rendering to a preset."""
    maps = np.load(everyday / "wrong_presets.npz")["maps"]
    return maps[(np.arange(len(maps)) % _HELD_OUT_ONE_IN == 0) == held_out]


def _each(values: np.ndarray) -> Tensor:
    return tensor(values).reshape(len(values), -1, 1, 1)


def _random_uv(count: int, rng: np.random.Generator) -> Tensor:
    """Mostly warm or cool, and often green or magenta."""
    tinted = rng.random((count, 1)) < 0.35
    warmth, tint = rng.normal(0, np.where(tinted, [0.14, 0.2], [0.3, 0.05])).T
    return tensor(warmth[:, None] * WARM + tint[:, None] * _MAGENTA)


def wrong_preset(srgb: Tensor, maps: np.ndarray, rng: np.random.Generator) -> Tensor:
    terms = torch.cat([srgb, srgb * srgb, srgb[:, [0, 0, 1]] * srgb[:, [1, 2, 2]]], 1)
    changed = mixed(tensor(rng.choice(maps.reshape(-1, 9, 3), len(srgb))).mT, terms)
    return torch.lerp(srgb, changed, _each(rng.uniform(0.5, 1.5, len(srgb)).clip(max=1)))


def through_camera(srgb: Tensor, factors: Tensor, rng: np.random.Generator, linear_share: float = 0.0) -> Tensor:
    """Gains on the sensor, beneath a tone curve x^c (1 + s) / (1 + s x^c). What was blown stays so."""
    count = len(srgb)
    curved = rng.random(count) >= linear_share
    contrast = _each(1 + rng.uniform(0, 0.5, count) * curved)
    shoulder = 5 ** (contrast - 1) * _each(7 ** (rng.random(count) * curved)) - 1
    toned = decoded(srgb)
    sensor = mixed(REFERENCE_FROM_SRGB, power(toned / (1 + shoulder - shoulder * toned), 1 / contrast))
    sensor = sensor * (1 + 30 * (sensor.amin(1, keepdim=True) - 0.9).relu())
    raised = power(mixed(SRGB_FROM_REFERENCE, (sensor * factors).clamp(max=1)), contrast)
    return encoded(raised * (1 + shoulder) / (1 + shoulder * raised))


def _in_camera(srgb: Tensor, rng: np.random.Generator) -> Tensor:
    return through_camera(srgb, gains(1.2 * _random_uv(len(srgb), rng)), rng)


def _in_editor(srgb: Tensor, rng: np.random.Generator) -> Tensor:
    factors = mixed(SRGB_FROM_REFERENCE, gains(_random_uv(len(srgb), rng))).clamp(0.12, 4)
    dimming = factors.amax(1, keepdim=True) ** _each(rng.uniform(-0.3, 1.5, len(srgb)).clip(0, 1))
    return encoded(decoded(srgb) * factors / dimming)


def _faded(srgb: Tensor, rng: np.random.Generator) -> Tensor:
    """Dyes lose density at their own rates, cyan first, and the paper yellows."""
    count = len(srgb)
    loss = _each(rng.uniform(0, 1, (count, 1)) * [0.35, 0.1, 0.1] + rng.normal(0, 0.1, (count, 3)))
    paper = _each(1 - rng.uniform(0, 1, (count, 3)) * [0.05, 0.1, 0.25])
    fog = (0.3 * loss + _each(rng.uniform(0, 0.12, count))).relu()
    return paper * (fog + (1 - fog) * power(srgb, 1 - loss))


def _underwater(srgb: Tensor, rng: np.random.Generator) -> Tensor:
    """Water takes red first, and veils what is far."""
    count = len(srgb)
    green = rng.uniform(0, 1, (count, 1))
    absorption = _each(rng.uniform(0.6, 2.5, (count, 1)) * ([1, 0.25, 0] * (1 - green) + [1, 0, 0.35] * green))
    distance = 1 + _each(rng.uniform(0, 0.4, count)) * torch.linspace(1, -1, srgb.shape[2])[:, None]
    veil = _each(rng.uniform(0, 0.3, count)) * distance
    return encoded((decoded(srgb) * (1 - veil) + 0.3 * veil * (-absorption).exp()) * (-absorption * distance).exp())


def with_casts(srgb: Tensor, maps: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Return the photos, each with a cast of a random kind."""
    kinds = (lambda part, rng: wrong_preset(part, maps, rng), _in_camera, _in_editor, _faded, _underwater)
    chosen, result = rng.choice(len(kinds), len(srgb), p=(0.33, 0.38, 0.17, 0.07, 0.05)), srgb.clone()
    for index in np.unique(chosen):
        result[chosen == index] = kinds[index](srgb[chosen == index], rng)
    return result.clamp(0, 1)


def cast_between(right: Tensor, shown: Tensor) -> Tensor:
    """Return the (batch, 2) cast as it shows in the mid-tones of linear reference images."""
    seen = shown.amin(1, keepdim=True) < 0.9
    return 2 * chroma(((shown.sqrt() * seen).sum((2, 3)) + 1e-3) / ((right.sqrt() * seen).sum((2, 3)) + 1e-3))
