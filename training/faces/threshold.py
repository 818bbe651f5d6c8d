"""Choose the least score of a face: python -m training.faces.threshold DATA"""

import argparse
from pathlib import Path

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.data import FOLDER
from greycard.inference.evidence.detectors import network_faces
from training.everyday import Everyday, load_everyday
from training.faces.labels import load_faces

_PHOTOS_A_FALSE_FACE = 20


def matching(centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return which of (found, 2) centres lie on which of (faces, 5) labels: a box, in fractions, and its score."""
    offsets = centres[:, None] - labels[:, :2] - labels[:, 2:4] / 2
    return (np.abs(offsets) < np.maximum(0.6 * labels[:, 2:4], 0.03)).all(axis=-1) & (labels[:, 4] > 0)


def fit_threshold(folder: Path, everyday: Everyday) -> None:
    """Write the score above which the photos that the network did not learn from hold just few enough false faces."""
    labels, false = load_faces(folder, everyday), []
    for name in everyday.held_out:
        pixels = everyday.photos[name]
        faces, _ = network_faces(Photo(pixels, SRGB))
        centres = np.reshape([face.centre for face in faces], (-1, 2)) / pixels.shape[1::-1]
        real = matching(centres, labels[name][:, [0, 1, 2, 3, 8]]).any(axis=1)
        false += [face.score for face, is_real in zip(faces, real, strict=True) if not is_real]
    least = sorted(false, reverse=True)[len(everyday.held_out) // _PHOTOS_A_FALSE_FACE]
    print(f"faces: the least score is {least:.3f}")
    np.savez(FOLDER / "faces.npz", least_score=least)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sample data, which holds everyday/")
    everyday_folder = parser.parse_args().data / "everyday"
    fit_threshold(everyday_folder, load_everyday(everyday_folder))
