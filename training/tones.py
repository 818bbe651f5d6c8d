"""Weigh the tones of skin so that none has a larger error: python -m training.tones DATA

Very light skin is the least saturated and brown the most. The classes between them prop each other up, so equal
shares would favour those. Run this after training.scene and training.objects, and before training.skin.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist
from scipy.special import softmax

from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_rgb, uv_from_white, white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.data import FOLDER
from greycard.files.camera import Camera
from greycard.inference.evidence.areas import areas_of, colour_of
from greycard.inference.evidence.objects import ObjectEvidence
from greycard.inference.evidence.scene import Scene
from greycard.inference.thumbnail import SIDE
from greycard.spectral.objects import ObjectPrior, builtin_prior
from training.objects import TONES, as_reference, read_curves, read_skin

PATCH = (28, 20, 8, 8)

_SETS, _SCENES_A_SET, _SKINS_A_TONE = ("intel_tau_canon", "intel_tau_nikon", "cube_plus", "nus8"), 100, 6
_LIGHTS_A_SCENE, _TEMPERING, _MEDIAN_STEPS = 128, 0.3, 6
_RIDGE = 0.01  # A share e times the others' must level the errors by 1%, so that no tone drops out of the prior.


class Labelled(NamedTuple):
    """A raw thumbnail with its true light."""

    name: str
    image: np.ndarray
    camera: Camera
    light: np.ndarray


class Trials(NamedTuple):
    """One scene with each of many skins in it, the tones in turn.

    Attributes:
        scene: The photo.
        lights: (lights, 2) draws from the posterior that the scene alone gives.
        weights: (skins, lights, tones) each draw's weight given each skin, if the prior held that tone alone.
    """

    scene: Labelled
    lights: np.ndarray
    weights: np.ndarray

    def errors_deg(self, shares: np.ndarray) -> np.ndarray:
        """Return the (tones,) mean error of the posterior's median, with these shares in the prior."""
        pulls = weights = self.weights @ shares
        for _ in range(1 + _MEDIAN_STEPS):
            medians = pulls @ self.lights / pulls.sum(axis=1, keepdims=True)
            pulls = weights / np.sqrt(cdist(medians, self.lights, "sqeuclidean") + 1e-4)
        errors = angle_deg(white_from_uv(medians, self.scene.camera), self.scene.light)
        return errors.reshape(-1, len(TONES)).mean(axis=0)


def labelled(data: Path, name: str) -> list[Labelled]:
    with np.load(data / "photos" / f"{name}.npz") as photos:
        columns = zip(*(photos[key] for key in ("name", "images", "camera_from_xyz", "illuminant")), strict=True)
        return [Labelled(str(label), image, Camera(matrix), light) for label, image, matrix, light in columns]


def measured_cameras(data: Path) -> np.ndarray:
    """Return the (52, 3, bands) measured cameras, each through its matrix to the reference space."""
    folder = data / "spectra"
    reference, surfaces = (
        read_curves(folder / n) for n in ("sensors/rta_Canon_EOS_5DS.csv", "surfaces/tm30_ces_99.csv")
    )
    paths = sorted(folder.glob("sensors/rta_*.csv"))
    return np.array([as_reference(read_curves(path), reference, surfaces.values) for path in paths])


def with_skin(
    data: Path, scenes: Iterable[Labelled], rounds: int, rng: np.random.Generator, *, held_out: bool
) -> Iterator[tuple[Labelled, list[np.ndarray]]]:
    """Yield each scene, and copies of it with skin at PATCH: each tone in turn, `rounds` times over.

    The skin is as a random camera sees it, under a measured light of the scene's colour.
    """
    cameras, (skin, tones) = measured_cameras(data), read_skin(data / "spectra", held_out=held_out)
    by_tone = [skin.curves[tones == tone] for tone in TONES]
    files = ("houser_401.csv", "stanford_daylight_1076.csv")
    lamps = np.concatenate([read_curves(data / "spectra" / "illuminants" / name).curves for name in files])
    x, y, width, height = PATCH
    for scene in scenes:
        sensor, truth = rng.choice(cameras), uv_from_white(scene.light, scene.camera)
        lamp_uv = uv_from_rgb(np.maximum(lamps @ sensor.T, 1e-9))
        lamp = lamps[rng.choice(np.argsort(np.linalg.norm(lamp_uv - truth, axis=1))[:10])]
        bright, copies = np.percentile(scene.image[..., 1], 97), []
        for curves in by_tone * rounds:
            reflected = (rng.choice(curves) * lamp) @ sensor.T / (sensor @ lamp)
            colour = white_from_uv(truth + uv_from_rgb(reflected), scene.camera) * reflected[1]
            placed, level = scene.image.copy(), min(bright, 55000 / colour.max())
            placed[y : y + height, x : x + width] = level * colour * rng.uniform(0.7, 1, (height, width, 1))
            copies.append(placed)
        yield scene, copies


def trials_of(scene: Labelled, copies: list[np.ndarray]) -> Trials | None:
    """Return the trials of a scene's copies, or None if it is so dark that some skin is black."""
    (area,) = areas_of(PATCH, (SIDE, SIDE), "skin")
    seen = np.array([colour.uv for copy in copies if (colour := colour_of(Photo(copy, scene.camera), area, 0))])
    if len(seen) < len(copies):
        return None
    nodes, probabilities = Scene(Photo(scene.image, scene.camera)).posterior(area.cells).support
    # Skin may pull the light into the scene's tail, so the draws are spread wider and weighted back.
    spread = probabilities**_TEMPERING / (probabilities**_TEMPERING).sum()
    drawn = np.searchsorted(spread.cumsum(), (np.arange(_LIGHTS_A_SCENE) + 0.5) / _LIGHTS_A_SCENE)
    lights, weights = nodes[drawn], (probabilities / spread)[drawn, None]
    likelihoods = [np.add(*ObjectEvidence(prior, seen, scene.camera).densities(lights)) for prior in _each_tone()]
    return Trials(scene, lights, np.transpose(weights * likelihoods))


@cache
def _each_tone() -> list[ObjectPrior]:
    return [replace(builtin_prior("skin"), shares=shares) for shares in np.eye(len(TONES))]


def fit_tones(data: Path, seed: int = 0) -> None:
    """Put in objects.npz the shares that level the tones' errors, on training skin placed in training scenes."""
    rng, sets = np.random.default_rng(seed), (labelled(data, name) for name in _SETS)
    scenes = (each[index] for each in sets for index in rng.choice(len(each), _SCENES_A_SET, replace=False))
    placed = with_skin(data, scenes, _SKINS_A_TONE, rng, held_out=False)
    trials = [each for each in starmap(trials_of, placed) if each]

    def errors_deg(log_shares: np.ndarray) -> np.ndarray:
        return np.mean([each.errors_deg(softmax(log_shares)) for each in trials], axis=0)

    def unevenness(log_shares: np.ndarray) -> np.ndarray:
        logs = np.log(errors_deg(log_shares))
        return np.concatenate([logs - logs.mean(), _RIDGE * log_shares])

    equal = np.zeros(len(TONES))
    fitted = least_squares(unevenness, equal, ftol=1e-3).x
    shares = softmax(fitted).astype(np.float32)
    print(f"tones: shares {shares.round(3)} take the errors from {errors_deg(equal).round(3)}")
    print(f"tones: to {errors_deg(fitted).round(3)}, over {len(trials)} scenes")
    tables = dict(np.load(FOLDER / "objects.npz"))
    np.savez(FOLDER / "objects.npz", **tables | {"skin-shares": shares})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sample data, which holds photos/ and spectra/")
    fit_tones(parser.parse_args().data)
