"""Pictures of a ColorChecker in a scene, at any turn and slant."""

from functools import cache

import numpy as np
from skimage import data, transform

from greycard.spectral import builtin
from greycard.spectral.rendering import render
from greycard.spectral.spectra import Spectra

_CELL, _BORDER = 40, 16


@cache
def _backdrop(name: str) -> np.ndarray:
    return transform.resize(getattr(data, name)() / 255, (400, 560), order=1) ** 2.2


def chart_scene(sensor, lamp="A", *, turn_deg=0, slant_deg=0, width=240, noise=0.01, shade=1.0, backdrop="coffee"):
    """Return (400, 560, 3) linear RGB, the white, the card's (4, 2) corners and the patches' (24, 2) centres.

    `shade` is a factor on the light: one, or one a patch.
    """
    light = builtin.light(lamp)
    white = render(light, Spectra([380, 780], [1, 1]), sensor)
    colours = render(light, builtin.surfaces("colorchecker"), sensor) * np.reshape(shade, (-1, 1)) / white
    card = np.full((4 * _CELL + 2 * _BORDER, 6 * _CELL + 2 * _BORDER, 4), (0.025, 0.025, 0.025, 1))
    middles = _BORDER + _CELL * (builtin.COLORCHECKER_PLACES + 0.5)
    for (x, y), colour in zip(middles.astype(int), colours, strict=True):
        card[y - 17 : y + 17, x - 17 : x + 17, :3] = colour
    size, turn, slant = np.array(card.shape[1::-1]), np.radians(turn_deg), np.radians(slant_deg)
    centred = np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, size[0] / width]])
    tilted = np.array([[np.cos(slant), 0, 0], [0, 1, 0], [np.sin(slant) / (2 * width), 0, 1]])
    turned = np.array([[np.cos(turn), -np.sin(turn), 280], [np.sin(turn), np.cos(turn), 200], [0, 0, 1]])
    place = transform.ProjectiveTransform(turned @ tilted @ centred)
    drawn = transform.warp(card, place.inverse, output_shape=(400, 560), order=1)
    linear = (drawn[..., :3] + (1 - drawn[..., 3:]) * _backdrop(backdrop)) * 0.7 * white / white.max()
    linear += np.random.default_rng(0).normal(0, noise * np.sqrt(linear.clip(0)))
    return linear.clip(0).astype(np.float32), white, place(size * [[0, 0], [1, 0], [1, 1], [0, 1]]), place(middles)
