"""Fit how a map of the light follows a picture's edges, on everyday photos relit by known shares."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, optimize

from greycard.colorimetry import shares
from greycard.colorimetry.mixed import MixedCorrection
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import REFERENCE, SRGB
from greycard.data import FOLDER
from training.everyday import load_everyday

_CELLS, _HEIGHT, _WIDTH = 28, 672, 1008
_SCENES = 32
_START = shares.Tuning(0.6, 0.4, 0.03, 0.002, 2.5, 2.2, 0.3, 0.15, 0.4)


class Scene(NamedTuple):
    """Linear pixels, their (2, 3) lights, each pixel's share of the second, and the shares as a network blurs them."""

    pixels: np.ndarray
    whites: np.ndarray
    share: np.ndarray
    coarse: np.ndarray


def _surfaces(photos: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Tile the frame with photos, since one alone would have no fine detail. Some are made as plain as walls."""
    count = rng.integers(1, 4)
    tiles = np.vstack([np.hstack([photos[at] for at in row]) for row in rng.integers(len(photos), size=(count, count))])
    linear = SRGB.decode(np.asarray(Image.fromarray(tiles).resize((_WIDTH, _HEIGHT)))) + 0.003
    return 0.2 * (linear / 0.2) ** min(rng.uniform(0, 1.5), 1)


def scenes(photos: list[np.ndarray], count: int, rng: np.random.Generator) -> Iterator[Scene]:
    """Yield in turn a window with its own view, a sharp patch of light on the same surfaces, and two soft ones."""
    for index in range(count):
        drawn, angles = Image.new("F", (_WIDTH, _HEIGHT)), rng.uniform(0, 7) + np.arange(4) * np.pi / 2
        corners = rng.uniform(0.25, 0.75, 2) + rng.uniform(0.2, 0.5, (4, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        ImageDraw.Draw(drawn).polygon((corners * drawn.size).ravel().tolist(), 1)
        inside, surfaces = np.asarray(drawn), _surfaces(photos, rng)
        if index % 4 == 0:
            surfaces = np.where(inside[..., None], _surfaces(photos, rng), surfaces)
        inside = ndimage.gaussian_filter(inside, 0.6 if index % 4 < 2 else 15 * 10 ** rng.random())
        first, second = 1 - rng.uniform(0.5, 1) * inside, 2 ** rng.uniform(0, 3) * inside
        share = np.interp(second / (first + second), [0, 1], [rng.uniform(0, 0.25), rng.uniform(0.75, 1)])  # Spill.
        whites = np.exp(rng.permutation([1, -1])[:, None] * rng.uniform(0.15, 0.5) * np.array([0.8, 0, -1.2]))
        pixels = surfaces * (first + second)[..., None] * (whites[0] + share[..., None] * (whites[1] - whites[0]))
        pixels *= rng.lognormal(0, 0.04, pixels.shape) * 2 / pixels.mean()  # Past 1, so that nothing counts as clipped.
        coarse = share.reshape(_CELLS, -1, _CELLS, _WIDTH // _CELLS).mean(axis=(1, 3))
        coarse = ndimage.gaussian_filter(coarse, 0.4 * 5 ** rng.random(), mode="nearest").clip(0, 1)
        yield Scene(pixels.astype(np.float32), whites, share, np.stack([1 - coarse, coarse], axis=-1))


def error(scene: Scene, found: np.ndarray) -> float:
    """Return the mean squared error of the share that a correction by the map `found` applies to each pixel."""
    corrected = MixedCorrection(scene.whites, found, REFERENCE).apply(scene.pixels)
    first, second = scene.whites[:, 2]
    return float(np.mean(((scene.pixels[..., 2] / corrected[..., 2] - first) / (second - first) - scene.share) ** 2))


def errors(tuning: shares.Tuning, made: list[Scene]) -> np.ndarray:
    with mock.patch.object(shares, "tuning", lambda: tuning):
        return np.array([error(each, shares.follow_edges(each.coarse, Photo(each.pixels, REFERENCE))) for each in made])


def train(folder: Path, output: Path = FOLDER, seed: int = 0) -> None:
    """Write edges.npz, and print the errors on held-out photos beside those of plain interpolation."""
    everyday, rng = load_everyday(folder, ("coco",)), np.random.default_rng(seed)
    fitting, held_out = (
        list(scenes([everyday.photos[name] for name in names], _SCENES, rng))
        for names in (everyday.training, everyday.held_out)
    )
    start = np.log(_START)
    best = optimize.minimize(
        lambda logs: np.sqrt(errors(shares.Tuning(*np.exp(logs).tolist()), fitting)).mean(),
        start,
        method="Nelder-Mead",
        options={"maxfev": 100, "initial_simplex": start + 0.5 * np.eye(len(start) + 1, len(start))},
    )
    tuning = shares.Tuning(*np.exp(best.x).tolist())
    np.savez(output / "edges.npz", **tuning._asdict())
    zoom = _HEIGHT / _CELLS, _WIDTH / _CELLS
    plain = [ndimage.zoom(each.coarse[..., 1], zoom, order=1, mode="nearest", grid_mode=True) for each in held_out]
    plain_errors = np.array([np.mean((ours - each.share) ** 2) for ours, each in zip(plain, held_out, strict=True)])
    print(tuning, "\nRMS error of a share: window, patch, soft, soft")
    for name, each in (("interpolated", plain_errors), ("following edges", errors(tuning, held_out))):
        print(name, np.sqrt(each.reshape(-1, 4)).mean(axis=0).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m training.edges", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder everyday/")
    train(parser.parse_args().folder)
