"""Finding faces and bare skin with the network that training/faces fits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.inference.evidence.preview import preview, preview_size
from greycard.inference.networks import run_network

MOST_FACES = 40
STRIDE, TYPICAL_HEIGHT = 8, 32  # The network's cell, and the height to which its sizes refer, in its pixels.

_SEARCH_ROWS = 160  # A face a tenth as high as the picture is then two cells high.
_WIDEST = 3
_CLOSE_SIDE, CLOSE_HEIGHT = 64, 30
_LEAST_CANDIDATE, _SURE = -2.0, 1.5  # Log-odds. What lies between them gets a closer look.


@dataclass(frozen=True, eq=False)
class SkinMap:
    """The (rows, columns) log-odds of skin over a part of the photo that has a (2,) corner and size, x first."""

    log_odds: np.ndarray
    corner: np.ndarray
    size: np.ndarray

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return the log-odds at (N, 2) points."""
        shape = np.array(self.log_odds.shape[::-1])
        columns, rows = (
            np.minimum(np.maximum((points - self.corner) / self.size * shape, 0), shape - 1).astype(np.intp).T
        )
        return self.log_odds[rows, columns]


@dataclass(frozen=True, eq=False)
class Face:
    """A face's (2,) centre and size, and its (2, 2) left and right eye: x and y, in the pixels of `Photo.pixels`."""

    centre: np.ndarray
    size: np.ndarray
    eyes: np.ndarray
    score: float
    skin: SkinMap | None = None

    def covers(self, other: "Face") -> bool:
        return bool((np.abs(self.centre - other.centre) < np.maximum(self.size, other.size) / 2).all())


def distinct(faces: list[Face]) -> list[Face]:
    """Keep the likeliest of the faces in each place, the likeliest first."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if len(kept) < MOST_FACES and not any(other.covers(face) for other in kept):
            kept.append(face)
    return kept


def network_faces(photo: Photo) -> tuple[list[Face], SkinMap]:
    """Search a small view of the whole photo, then look closely at whatever may be a face. Faint ones are kept."""
    height, width = photo.pixels.shape[:2]
    size = preview_size(photo, _SEARCH_ROWS**2 * min(max(width / height, 1), _WIDEST))
    ((found, skin),) = _look(photo, np.zeros((1, 2)), (width, height) / size[None], size)
    candidates = list(islice(found, MOST_FACES))
    faces = [face for face in candidates if face.score > _SURE]
    if unsure := [face for face in candidates if face.score <= _SURE]:
        faces += _looked_at_closely(photo, unsure)
    return distinct(faces), skin


def _looked_at_closely(photo: Photo, candidates: list[Face]) -> Iterator[Face]:
    zooms, size = np.array([[face.size[1] / CLOSE_HEIGHT] * 2 for face in candidates]), np.full(2, _CLOSE_SIDE)
    corners = [face.centre for face in candidates] - zooms * size / 2
    for candidate, (faces, _) in zip(candidates, _look(photo, corners, zooms, size), strict=True):
        if face := next(filter(candidate.covers, faces), None):
            yield replace(face, score=(face.score + candidate.score) / 2)


def _look(
    photo: Photo, corners: np.ndarray, zooms: np.ndarray, size: np.ndarray
) -> Iterator[tuple[Iterator[Face], SkinMap]]:
    """Run the network once, on views that have (N, 2) corners and zooms."""
    outputs = run_network("faces", pictures=preview(photo, corners, zooms, size))
    for scores, shapes, log_odds, corner, zoom in zip(*outputs, corners, zooms, strict=True):
        skin = SkinMap(log_odds, corner, zoom * size)
        yield _faces_in(scores, shapes, zoom, skin), skin


def _faces_in(scores: np.ndarray, shapes: np.ndarray, zoom: np.ndarray, skin: SkinMap) -> Iterator[Face]:
    """Turn the network's outputs for one view into faces, the likeliest first.

    A cell's shape terms are its way to the face's centre, the logs of the face's width and height, and the way on to
    each eye. Ways are in heights of the face.
    """
    likely = scores > _LEAST_CANDIDATE
    if not likely.any():
        return
    scores, terms = scores[likely], shapes[:, likely].T.reshape(-1, 4, 2).astype(np.float64)
    sizes = TYPICAL_HEIGHT * np.exp(terms[:, 1])
    guesses = terms * sizes[:, 1:, None]
    guesses[:, 0] += STRIDE * (np.array(likely.nonzero()[::-1]).T + 0.5)
    guesses[:, 1] = sizes
    guesses[:, 2:] += guesses[:, :1]
    while len(scores):  # The cells that point to one face vote on its shape.
        best = scores.argmax()
        same = (np.abs(guesses[:, 0] - guesses[best, 0]) <= guesses[best, 1] / 2).all(axis=1)
        votes = same * np.exp(scores - scores[best])
        voted = (votes @ guesses.reshape(-1, 8)).reshape(4, 2) * (zoom / votes.sum())
        yield Face(skin.corner + voted[0], voted[1], skin.corner + voted[2:], float(scores[best]), skin)
        scores, guesses = scores[~same], guesses[~same]
