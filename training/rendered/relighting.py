"""Pictures relit by two or three real lamps, as a camera would then show them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from greycard.colorimetry.chroma import uv_from_xyz
from greycard.spectral import builtin
from greycard.spectral.spectra import Spectra
from training.rendered.casts import WARM, through_camera, wrong_preset
from training.rendered.colour import (
    REFERENCE_FROM_SRGB,
    SRGB_FROM_REFERENCE,
    chroma,
    decoded,
    encoded,
    halved,
    mixed,
    tensor,
)

_LAMP_ODDS = {"incandescent": 0.42, "led": 0.3, "fluorescent": 0.24, "discharge": 0.04}
_ABSENT = {(0, 0, 1): 0.6, (0, 0, 0): 0.23, (0, 1, 1): 0.06, (1, 0, 1): 0.11}  # Which lights are off, and how often.
_PRESETS_KELVIN = (2850, 3800, 5500, 6500, 7500)
_LEAST_THIRD_SHARE, _LEAST_THIRD_UV = 0.1, 0.07  # A fainter third light, or one so near a blend, cannot be told.


class Relit(NamedTuple):
    """Relit pictures, and their lights as a middle grey shows them."""

    srgb: Tensor  # (N, 3, side, side)
    map_uv: Tensor  # (N, 2, side / 2, side / 2)
    lights_uv: Tensor  # (N, 3, 2) the warmest, the coolest and the other
    three: Tensor  # (N,) whether the other counts


def _chroma_of(lights: Spectra) -> np.ndarray:
    observer = builtin.sensor("cie-1931")
    return uv_from_xyz(lights.resample(observer.wavelengths_nm).curves @ observer.values.T)


@cache
def _lamps() -> dict[str, np.ndarray]:
    presets = np.vstack([_chroma_of(builtin.light(kelvin)) for kelvin in _PRESETS_KELVIN])
    return {name: _chroma_of(builtin.family(name)) for name in builtin.FAMILIES} | {"presets": presets}


def _lights(rng: np.random.Generator) -> np.ndarray:
    """Return (3, 2) lights: mostly daylight, a warmer lamp and another; else sky and sun, or lamps alone."""
    lamps = [rng.choice(_lamps()[name]) for name in rng.choice(list(_LAMP_ODDS), 3, p=list(_LAMP_ODDS.values()))]
    days = rng.choice(_lamps()["daylight"][6:], 2)
    pair = [(days[0], lamps[0]), days, lamps[:2]][rng.choice(3, p=(0.8, 0.06, 0.14))]
    return np.array([*sorted(pair, key=WARM.__matmul__), lamps[2]]) + rng.normal(0, 0.025, (3, 2))


def _whitened(srgb: Tensor, own_uv: Tensor, rng: np.random.Generator) -> Tensor:
    """Take out a picture's own light, and some of the tint of what is nearly white: real rooms are mixed already."""
    linear = mixed(REFERENCE_FROM_SRGB, decoded(srgb)).relu() + 1e-4
    uv, shape = chroma(linear) - own_uv[..., None, None], (len(srgb), 1, 1, 1)
    near = (-0.5 * (uv * uv).sum(1, keepdim=True) / tensor(rng.uniform(0.1, 0.22, shape)) ** 2).exp()
    uv = uv * (1 - tensor(rng.uniform(0, 0.95, shape)) * near)
    green = linear[:, 1:2]
    return encoded(mixed(SRGB_FROM_REFERENCE, torch.cat([green * uv[:, :1].exp(), green, green * uv[:, 1:].exp()], 1)))


def relit(
    srgb: Tensor, own_uv: Tensor, strengths: Tensor, maps: np.ndarray, rng: np.random.Generator
) -> tuple[Tensor, Relit]:
    """Return right pictures with every light white, and relit, given (N, 3, side, side) log strengths of lights."""
    count, _, _, side = srgb.shape
    right = _whitened(srgb, own_uv, rng).clamp(0, 1)
    absent = tensor(50 * rng.choice(list(_ABSENT), count, p=list(_ABSENT.values())))
    shares = (strengths - absent[..., None, None]).softmax(1)
    lights_uv = np.array([_lights(rng) for _ in range(count)])
    lights = tensor(np.insert(lights_uv, 1, 0, axis=2)).exp().mT
    light = mixed(lights, shares)

    # The camera balances for the whole, for one of the lights, or by a preset.
    whole = chroma((light * right.mean(1, keepdim=True)).sum((2, 3)) + 1e-6).numpy()
    choices = whole, lights_uv[:, 0], lights_uv[:, 1], rng.choice(_lamps()["presets"], count)
    balance = np.stack(choices)[rng.choice(4, count, p=(0.3, 0.1, 0.15, 0.45)), np.arange(count)]
    balance = tensor(np.insert(balance + rng.normal(0, 0.03, (count, 2)), 1, 0, axis=1)).exp()

    # Greys go through the camera beside the picture: one for each coarse pixel, and one for each light.
    cells = side * side // 4
    factors = torch.cat([light.flatten(2), halved(light).flatten(2), lights], 2) / balance[..., None]
    greys = torch.full((count, 3, cells + 3), 0.5)
    shown = through_camera(
        torch.cat([right.flatten(2), greys], 2)[..., None], factors[..., None], rng, linear_share=0.3
    )
    preset = rng.random(count) < 0.08
    if preset.any():
        shown[preset] = wrong_preset(shown[preset], maps, rng)
    shown, greys = shown.clamp(0, 1).split([side * side, cells + 3], 2)
    map_uv, seen_uv = chroma(mixed(REFERENCE_FROM_SRGB, decoded(greys)).relu() + 1e-3)[..., 0].split([cells, 3], 2)

    has_third = shares[:, 2].mean((1, 2)) > _LEAST_THIRD_SHARE
    seen_uv = torch.where(has_third[:, None, None], seen_uv, seen_uv[..., [0, 1, 1]]).mT
    order = (seen_uv @ tensor(WARM)).argsort(1)[:, [2, 0, 1]]
    seen_uv = seen_uv.take_along_dim(order[..., None], 1)
    span, other = seen_uv[:, 0] - seen_uv[:, 1], seen_uv[:, 2] - seen_uv[:, 1]
    apart = (span[:, 0] * other[:, 1] - span[:, 1] * other[:, 0]).abs() / (span.norm(dim=1) + 1e-3)
    map_uv = map_uv.reshape(count, 2, side // 2, -1)
    return right, Relit(shown.reshape(srgb.shape), map_uv, seen_uv, apart > _LEAST_THIRD_UV)
