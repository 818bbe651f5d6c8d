"""Scenes that the training sets lack, staged from those that they hold.

Each function changes (N, 3, side, side) images in place, and leaves their holes black.
"""

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv


def _coordinates(side: int) -> np.ndarray:
    return np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]


def splice(balanced: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Swap one side of some balanced scenes for that of another, so that no scene can be learned by heart."""
    count, _, _, side = balanced.shape
    balanced /= balanced.mean(axis=(1, 2, 3), keepdims=True) + 1e-9
    for index in np.flatnonzero(rng.random(count) < share):
        cut = rng.integers(side // 4, 3 * side // 4)
        columns = slice(cut) if rng.random() < 0.5 else slice(cut, None)
        balanced[index, :, :, columns] = balanced[rng.integers(count), :, :, columns]


def whitewash(balanced: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> None:
    """Turn most of each chosen scene into a plain, nearly white wall."""
    rows, columns = _coordinates(balanced.shape[-1])
    for index in np.flatnonzero(chosen):
        scene, centre = balanced[index], rng.uniform(-1, 1, 2)
        wall = (np.hypot(rows - centre[0], columns - centre[1]) > rng.uniform(0, 1.1)) & scene.any(axis=0)
        paint = rgb_from_uv(rng.normal(0, 0.025, 2) + rng.normal(0, 0.04) * np.array([0.7, -1]))
        grey = scene.mean(axis=0) + 1e-3
        light = np.exp(rng.normal(0.4, 0.4) + rng.normal(0, 0.25) * rows + rng.normal(0, 0.25) * columns)
        marks = grey ** rng.uniform(0, 0.15) * ((scene + 1e-3) / grey) ** rng.uniform(0, 0.1)
        balanced[index] = np.where(wall, light * marks * paint[:, None, None], scene)


def repaint(balanced: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Colour a large part of some scenes, as a backdrop, a table top or a face would."""
    rows, columns = _coordinates(balanced.shape[-1])
    for index in np.flatnonzero(rng.random(len(balanced)) < share):
        scene, centre, radii = balanced[index], rng.uniform(-0.8, 0.8, 2), rng.uniform(0.4, 1.3, 2)
        inside = np.hypot((rows - centre[0]) / radii[0], (columns - centre[1]) / radii[1]) < 1
        region = (inside ^ (rng.random() < 0.5)) & scene.any(axis=0)
        if not region.any():
            continue
        if rng.random() < 0.55:  # Skin, wood, sand, fur and brick.
            colour_uv = np.array([0.33, -0.27]) * rng.uniform(0.6, 2) + rng.normal(0, 0.06, 2)
        else:
            colour_uv = rng.normal(0, rng.uniform(0.15, 0.45), 2)
        pixels = scene[:, region] + 1e-6
        grey = pixels.mean(axis=0)
        shading = (grey / grey.mean()) ** rng.uniform(0.05, 1)
        hues = (pixels / grey) ** rng.uniform(0, 0.6)
        depth = shading ** -rng.uniform(0, 0.3)  # Colours deepen in shade and wash out in sheen.
        colour = rgb_from_uv(colour_uv * depth.clip(0.3, 1.6)[:, None]).T
        scene[:, region] = np.exp(rng.normal(0.2, 0.6)) * shading * hues * colour / colour.mean(axis=0)


def add_second_light(balanced: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Light a part of some scenes much warmer or cooler, as a window or a lamp does, so that doubt can be learned."""
    rows, columns = _coordinates(balanced.shape[-1])
    for index in np.flatnonzero(rng.random(len(balanced)) < share):
        turn, edge = rng.uniform(0, 2 * np.pi), rng.uniform(-0.3, 0.5)
        reach = 1 / (1 + np.exp((edge - np.cos(turn) * rows - np.sin(turn) * columns) * rng.uniform(4, 20)))
        other = rgb_from_uv(rng.normal(0, 0.45) * np.array([0.8, -1]) + rng.normal(0, 0.04, 2))
        balanced[index] *= 1 + reach * (other[:, None, None] - 1)


def add_noise(images: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> None:
    """Add photon noise to the chosen images, whose mean is about 1. Red and blue have fewer photons."""
    for index in np.flatnonzero(chosen):
        image = images[index]
        sd = np.sqrt(image * np.float32([2, 1, 1.5])[:, None, None]) * 10 ** rng.uniform(-2, -1)
        images[index] = np.maximum(image + sd * rng.standard_normal(image.shape, np.float32), 1e-5) * image.any(axis=0)
