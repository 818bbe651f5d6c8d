"""Fit how real rendered photos show skin: python -m training.skin DATA

Run it after training.tones and training.faces.threshold, whose results it uses.
"""

import argparse
import csv
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.data import FOLDER
from greycard.inference.evidence.appearance import Appearance, Distortion, measured_appearance
from greycard.inference.evidence.known import find_known_objects
from greycard.inference.evidence.objects import student_density
from greycard.spectral.objects import builtin_prior
from training.everyday import Everyday, load_everyday
from training.faces.labels import load_faces

_LEAST_HEIGHT = 14  # In a smaller face, compression mixes the skin's colour with its surroundings'.
_STRAY_DENSITY = 0.01  # False faces, paint and unnoticed casts must not set the spread.


def real_skin(folder: Path, everyday: Everyday, names: Iterable[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (N,) photo, (N, 2) log chroma and (N,) level of the faces in those photos whose light looks white."""
    with (Path(__file__).parent / "rendered" / "labels.csv").open() as file:
        tinted = {row["file"] for row in csv.DictReader(file) if row["label"] != "colourful"}
    labelled, found = load_faces(folder, everyday), []
    for name in names:
        if name not in tinted and (labelled[name][:, 8] > 0.85).any():
            photo = Photo(everyday.photos[name], SRGB)
            sightings, _ = find_known_objects(photo, faces=True, regions={}, mask=None, face_model=None)
            found += [(name, s.colour.uv, s.colour.level) for s in sightings if s.box and s.box[3] >= _LEAST_HEIGHT]
    photos, colours, levels = map(np.array, zip(*found, strict=True))
    return photos, colours, levels


def densities(looks: Appearance, colours: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the (N,) density of each colour under a white light."""
    offsets, covariances = looks.at_levels(levels)
    centres = (colours[:, None] - offsets).reshape(-1, 2)
    return (
        student_density(np.zeros((1, 2)), centres, covariances.reshape(-1, 2, 2)).reshape(len(colours), -1)
        @ looks.shares
    )


def residuals(looks: Appearance, colours: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return how far (N, 2) colours lie from the mean of all tones."""
    return colours - looks.shares @ looks.at_levels(levels)[0]


def _shared_error(photos: np.ndarray, errors: np.ndarray) -> float:
    """Return the correlation between the (N, 2) errors of two faces in one photo."""
    pairs = np.array([pair for name in np.unique(photos) for pair in permutations(np.flatnonzero(photos == name), 2)])
    whitened = errors @ np.linalg.cholesky(np.linalg.inv(np.cov(errors.T)))
    return float(np.corrcoef(whitened[pairs[:, 0]].ravel(), whitened[pairs[:, 1]].ravel())[0, 1])


def fit_skin(folder: Path, everyday: Everyday) -> None:
    """Fit the distortion by maximum likelihood. The tight crops, which hold all tones evenly, count for half."""
    photos, colours, levels = real_skin(folder, everyday, everyday.training)
    measured, tight = measured_appearance(builtin_prior("skin"), SRGB), np.char.startswith(photos, "faces/")

    def cost(values: np.ndarray) -> float:
        logs = np.log(densities(measured.distorted(Distortion(*values)), colours, levels) + _STRAY_DENSITY)
        return -logs[tight].mean() - logs[~tight].mean()

    bounds = [(0.01 if name.endswith("sd") else None, None) for name in Distortion._fields]
    distortion = Distortion(*minimize(cost, Distortion(), bounds=bounds).x.round(3).tolist())
    shared = round(_shared_error(photos, residuals(measured.distorted(distortion), colours, levels)), 2)
    print(f"skin: {len(photos)} faces give {distortion}, and share {shared} of their error")
    np.savez(FOLDER / "skin.npz", **{"distortion": distortion, "shared-error": shared})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sample data, which holds everyday/")
    everyday_folder = parser.parse_args().data / "everyday"
    fit_skin(everyday_folder, load_everyday(everyday_folder))
