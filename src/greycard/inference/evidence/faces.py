"""Faces in a photo, and the colour of their skin. Nothing here identifies a face or keeps its pixels."""

from os import PathLike

import cv2
import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.inference.belief import Box
from greycard.inference.evidence.areas import CELL_CENTRES, Area, areas_of, box_in, colour_of
from greycard.inference.evidence.detectors import Face, cascade_faces, yunet_faces

_LEAST_SIDE = 72
# At this height, a face a tenth as high as the picture still fills the cascade's window.
_SEARCH_ROWS = 240
_SEARCH_PIXELS = (_SEARCH_ROWS**2, 3 * _SEARCH_ROWS**2)
_YUNET_PIXELS = 480 * 320
_LEVELS = 16384
_LEAST_COLOUR_SPREAD = 0.015

# Where skin is sampled: (x, y, half width, half height), from midway between the eyes, in units of their distance.
# The cheeks lie below glasses and above a beard; the forehead lies above the brows.
_PATCHES = np.array([[-0.58, 0.6, 0.17, 0.14], [0.58, 0.6, 0.17, 0.14], [0.0, -0.52, 0.34, 0.12]])
_OVAL = (0.42, 0.55)  # Half the width and height of a face, in heights of its box.
_STEPS = np.stack(np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 9)), axis=-1).reshape(-1, 2)
_SKIN_POINTS = (_PATCHES[:, None, :2] + _PATCHES[:, None, 2:] * _STEPS).reshape(-1, 2)


def find_faces(photo: Photo, model: str | PathLike[str] | None = None) -> list[tuple[Box, Area]]:
    """Return the box of each face, in pixels of the original, and the part of it that should be bare skin."""
    height, width = photo.pixels.shape[:2]
    if model is None and min(height, width) < _LEAST_SIDE:
        return []
    pixels = np.clip(_SEARCH_ROWS**2 * width / height, *_SEARCH_PIXELS) if model is None else _YUNET_PIXELS
    scale = min(np.sqrt(pixels / (height * width)), 1)
    search_size = max(round(width * scale), 1), max(round(height * scale), 1)
    step = max(int(1 / scale / (1.7 if model is None else 1.3)), 1)
    preview = _normalised(photo, step)
    if model is None:
        faces = cascade_faces(cv2.transform(preview, np.array([[0.4, 0.45, 0.15]])), search_size)
        zoom = np.array([step, step])
    else:
        faces = yunet_faces(cv2.resize(preview, search_size, interpolation=cv2.INTER_AREA), model)
        zoom = step * np.divide(preview.shape[1::-1], search_size)
    fraction = zoom / (width, height)
    original = np.tile(fraction * photo.size[::-1], 2)
    return [(box_in(face.box * original, photo.size), _skin(face, fraction)) for face in faces]


def has_colour(photo: Photo, box: Box) -> bool:
    """Whether lips, eyes and cheeks differ in colour, as they do not in a black-and-white picture or a statue."""
    x, y, width, height = box
    if min(width, height) < 4:
        return False
    (middle,) = areas_of((x + width / 5, y + height / 5, width * 3 / 5, height * 3 / 4), photo.size, "face")
    colour = colour_of(photo, middle, 0)
    return colour is not None and colour.spread > _LEAST_COLOUR_SPREAD


def _normalised(photo: Photo, step: int) -> np.ndarray:
    """Return every `step`th pixel as uint8 RGB with the cast removed and a middling exposure."""
    kind = np.float32 if photo.pixels.dtype.kind == "f" else photo.pixels.dtype
    stored = np.empty((*photo.pixels[::step, ::step].shape[:2], 3), kind)
    for channel in range(3):  # Several times faster than one copy of all three.
        stored[..., channel] = photo.pixels[::step, ::step, channel]
    sample = np.maximum(stored[::8, ::8][np.isfinite(stored[::8, ::8]).all(axis=-1)], 0)
    if not sample.any():
        return np.zeros(stored.shape, np.uint8)
    white = np.sqrt(np.square(photo.space.decode(sample[None])[0], dtype=np.float64).mean(axis=0))
    if stored.dtype == np.uint8:
        levels = np.arange(256, dtype=np.uint8)
    else:  # A table over the values in use is much faster than the curves on every pixel.
        top = float(sample.max())
        levels = np.linspace(0, top, _LEVELS).astype(stored.dtype)
        stored = cv2.addWeighted(stored, 65535 / top, stored, 0, 0, dtype=cv2.CV_16U)
    relative = np.maximum(photo.space.decode(levels[None, :, None]).reshape(1, -1, 1), 0) / np.maximum(white, 1e-30)
    # This curve never clips, so a lit face in a dark room keeps its features.
    table = (255 * np.sqrt(relative / (relative + 2))).astype(np.uint8)
    return cv2.LUT(stored, table.repeat(256**stored.itemsize // len(levels), axis=1))


def _skin(face: Face, fraction: np.ndarray) -> Area:
    across = face.eyes[1] - face.eyes[0]
    down = np.array([-across[1], across[0]])
    down *= max(1, 0.3 * face.box[3] / max(np.hypot(*down), 1e-6))  # A turned head's eyes look closer together.
    points = (face.eyes.mean(axis=0) + _SKIN_POINTS @ [across, down]) * fraction
    x, y = (CELL_CENTRES / fraction[:, None] - face.box[:2, None] - face.box[2:, None] / 2) / face.box[3]
    oval = (x / _OVAL[0]) ** 2 + (y[:, None] / _OVAL[1]) ** 2 < 1
    return Area(points[((points >= 0) & (points < 1)).all(axis=1)], oval)
