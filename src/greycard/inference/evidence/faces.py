"""Faces and bare skin in a photo. Nothing here identifies a face or keeps its pixels."""

from os import PathLike

import numpy as np

from greycard import data
from greycard.colorimetry.photo import Photo
from greycard.inference.belief import Box
from greycard.inference.evidence.areas import CELL_CENTRES, Area, areas_of, box_in, colour_of
from greycard.inference.evidence.detectors import Face, SkinMap, network_faces
from greycard.inference.evidence.yunet import yunet_faces

_LEAST_SIDE = 32
_LEAST_COLOUR_SPREAD = 0.015
_SURE_SKIN, _LEAST_SURE_CELLS = 3.0, 6  # Log-odds. Below this, most of what passes in a photo with no face is not skin.

# Where skin is sampled: (x, y, half width, half height), from midway between the eyes, in units of their distance.
# The cheeks lie below glasses and above a beard; the forehead lies above the brows.
_PATCHES = np.array([[-0.58, 0.6, 0.17, 0.14], [0.58, 0.6, 0.17, 0.14], [0.0, -0.52, 0.34, 0.12]])
_OVAL = (0.42, 0.55)  # Half the width and height of a face, in heights of its box.
_STEPS = np.stack(np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 9)), axis=-1).reshape(-1, 2)
_SKIN_POINTS = (_PATCHES[:, None, :2] + _PATCHES[:, None, 2:] * _STEPS).reshape(-1, 2)
_CELLS = np.stack(np.meshgrid(CELL_CENTRES, CELL_CENTRES), axis=-1)


def find_skin(photo: Photo, model: str | PathLike[str] | None = None) -> tuple[list[tuple[Box, Area]], Area | None]:
    """Return each face's box, in pixels of the original, and its skin. Failing any, return other bare skin too."""
    size = np.array(photo.pixels.shape[1::-1])
    if model is not None:
        faces = yunet_faces(photo, model)
    elif size.min() < _LEAST_SIDE:
        faces = []
    else:
        found, skin = network_faces(photo)
        faces = [face for face in found if face.score > data.load("faces")["least_score"]]
        if not faces:
            return [], _bare_skin(skin)
    boxes = (np.ravel([face.centre - face.size / 2, face.size] / size * photo.size[::-1]) for face in faces)
    return [(box_in(box, photo.size), _skin_of(face, size)) for box, face in zip(boxes, faces, strict=True)], None


def find_faces(photo: Photo, model: str | PathLike[str] | None = None) -> list[tuple[Box, Area]]:
    """Return the faces of `find_skin`."""
    return find_skin(photo, model)[0]


def has_colour(photo: Photo, box: Box | None) -> bool:
    """Whether the middle of a face, or of the photo, varies in colour, as a statue or a toned print does not."""
    x, y, width, height = box or (0, 0, *photo.size[::-1])
    if min(width, height) < 4:
        return False
    (middle,) = areas_of((x + width / 5, y + height / 5, width * 3 / 5, height * 3 / 4), photo.size, "face", steps=16)
    colour = colour_of(photo, middle, 0)
    return colour is not None and colour.spread > _LEAST_COLOUR_SPREAD


def _skin_of(face: Face, size: np.ndarray) -> Area:
    across = face.eyes[1] - face.eyes[0]
    down = np.array([-across[1], across[0]])
    down *= max(1, 0.3 * face.size[1] / max(np.hypot(*down), 1e-6))  # A turned head's eyes look closer together.
    points = face.eyes.mean(axis=0) + _SKIN_POINTS @ [across, down]
    points = points[((points >= 0) & (points < size)).all(axis=1)]
    if face.skin is not None and len(points):  # The far cheek of a turned head is not in view.
        log_odds = face.skin.at(points)
        points = points[log_odds >= min(0, np.sort(log_odds)[len(points) // 2])]
    x, y = (CELL_CENTRES * size[:, None] - face.centre[:, None]) / face.size[1]
    return Area(points / size, (x / _OVAL[0]) ** 2 + (y[:, None] / _OVAL[1]) ** 2 < 1)


def _bare_skin(skin: SkinMap) -> Area | None:
    if np.count_nonzero(skin.log_odds > _SURE_SKIN) < _LEAST_SURE_CELLS:
        return None
    log_odds = skin.at(_CELLS.reshape(-1, 2) * skin.size).reshape(_CELLS.shape[:2])
    return Area(_CELLS[log_odds > _SURE_SKIN], log_odds > 0)
