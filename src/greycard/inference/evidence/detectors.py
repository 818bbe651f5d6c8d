"""Finding faces in a small picture: OpenCV's bundled cascade, or a YuNet file that the user gives."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from greycard.errors import FileError, GreycardError

MOST_FACES = 40

_CASCADE = "haarcascade_frontalface_alt2.xml"
_WINDOW = 20
_SCALE_STEP = 1.2
_MOST_CANDIDATES = 56
_CLOSE_FACE, _CLOSE_SIDE = 44, 72  # A candidate's size in its close-up, and the close-up's.
_CLOSE_STEP = 1.1
_LEAST_VOTES = 12
_TILTS_DEG = (0, 20, -20)
_TILTED_FROM_SCALE = 2.4  # Only large faces are sought tilted, as their levels of the pyramid cost little.
_EYES_IN_WINDOW = np.array([[0.31, 0.39], [0.69, 0.39]])
_YUNET_LEAST_SCORE = 0.85
_YUNET_MOST_BYTES = 50_000_000


@dataclass(frozen=True, eq=False)
class Face:
    """A (4,) box, x, y, width and height, and the (2, 2) x and y of the left and right eye, in pixels."""

    box: np.ndarray
    eyes: np.ndarray


_idle: dict[object, list[Any]] = {}


@contextmanager
def _borrowed(key: object, load: Callable[[], Any]) -> Iterator[Any]:
    """Lend a detector to one thread at a time: they keep state, and take too long to load for each photo."""
    idle = _idle.setdefault(key, [])
    try:
        detector = idle.pop()
    except IndexError:
        detector = load()
    yield detector
    idle.append(detector)


def _load_cascade() -> Any:
    path = os.path.join(cv2.data.haarcascades, _CASCADE)  # type: ignore[attr-defined]
    if not (hasattr(cv2, "CascadeClassifier") and os.path.exists(path)):
        raise GreycardError(
            "this OpenCV has no face cascade: run pip install --force-reinstall opencv-contrib-python-headless, "
            "or pass faces=False (--no-faces)"
        )
    return cv2.CascadeClassifier(path)


def cascade_faces(grey: np.ndarray, search_size: tuple[int, int]) -> list[Face]:
    """Find faces in an (H, W) uint8 picture: a sparse search at (width, height), then a close look at each hit."""
    faces: list[Face] = []
    with _borrowed(_CASCADE, _load_cascade) as cascade:
        for centre, size in _candidates(cascade, grey, search_size):
            if any(np.abs(face.box[:2] + face.box[2:] / 2 - centre).max() < face.box[2] / 2 for face in faces):
                continue
            if (face := _confirmed(cascade, grey, centre, size)) is not None:
                faces.append(face)
            if len(faces) == MOST_FACES:
                break
    return faces


def _candidates(cascade: Any, grey: np.ndarray, search_size: tuple[int, int]) -> list[tuple[np.ndarray, float]]:
    """Return the (2,) centre and the size of each place that the cascade accepts, the likeliest first."""
    # The pyramid is made here because OpenCV's own tries four times as many windows at its upper levels.
    search = cv2.resize(grey, search_size, interpolation=cv2.INTER_AREA)
    search = cv2.createCLAHE(2.0, (4, 4)).apply(search)
    hits, scale = [], 1.0
    while min(search_size) / scale >= _WINDOW - 6:
        size = round(search_size[0] / scale), round(search_size[1] / scale)
        level = cv2.resize(search, size, interpolation=cv2.INTER_LINEAR if scale < 2 else cv2.INTER_AREA)
        margin = 4 if min(size) < 3 * _WINDOW else 0  # A large face may be cut by the frame.
        level = cv2.copyMakeBorder(level, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        zoom = grey.shape[0] / size[1]
        for turned, back in _tilts(level, _TILTS_DEG if scale > _TILTED_FROM_SCALE else _TILTS_DEG[:1]):
            for x, y, _, _ in cascade.detectMultiScale(turned, 2.0, 0, maxSize=(_WINDOW, _WINDOW)):
                hits.append(np.append(back @ [x + _WINDOW / 2, y + _WINDOW / 2, 1] - margin, _WINDOW) * zoom)
        scale *= _SCALE_STEP
    groups, rest = [], np.reshape(hits, (-1, 3))
    while len(rest):
        near = np.abs(rest - rest[-1]).max(axis=1) < 0.4 * rest[-1, 2]
        groups.append(rest[near])
        rest = rest[~near]
    groups.sort(key=len, reverse=True)
    return [(group[:, :2].mean(axis=0), group[:, 2].mean()) for group in groups[:_MOST_CANDIDATES]]


def _tilts(grey: np.ndarray, angles_deg: tuple[int, ...]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the picture turned by each angle, with the (2, 3) map from its pixels back to the upright ones."""
    size = grey.shape[::-1]
    for angle_deg in angles_deg:
        back = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle_deg, 1)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        yield (
            cv2.warpAffine(grey, back, size, flags=flags, borderMode=cv2.BORDER_REPLICATE) if angle_deg else grey,
            back,
        )


def _confirmed(cascade: Any, grey: np.ndarray, centre: np.ndarray, size: float) -> Face | None:
    """Search a close-up densely, upright and then tilted. A real face is accepted by many nearby windows."""
    side = round(size * _CLOSE_SIDE / _CLOSE_FACE)
    patch = cv2.getRectSubPix(grey, (side, side), tuple(centre - 0.5))
    close = cv2.resize(
        patch, (_CLOSE_SIDE, _CLOSE_SIDE), interpolation=cv2.INTER_AREA if side > _CLOSE_SIDE else cv2.INTER_LINEAR
    )
    close = cv2.equalizeHist(close)  # The cascade passes over windows of low contrast, such as a dark face's.
    for turned, back in _tilts(close, _TILTS_DEG):
        boxes, votes = cascade.detectMultiScale2(turned, _CLOSE_STEP, _LEAST_VOTES, minSize=(33, 33), maxSize=(60, 60))
        if len(boxes):
            x, y, width, _ = boxes[np.argmax(votes)]
            points = np.vstack([[0.5, 0.5], _EYES_IN_WINDOW]) * width + (x, y)
            zoom = side / _CLOSE_SIDE
            points = (points @ back[:, :2].T + back[:, 2] - _CLOSE_SIDE / 2) * zoom + centre
            return Face(np.array([*(points[0] - width * zoom / 2), width * zoom, width * zoom]), points[1:])
    return None


def yunet_faces(rgb: np.ndarray, model: str | os.PathLike[str]) -> list[Face]:
    """Find faces in an (H, W, 3) uint8 picture with a YuNet .onnx file."""
    try:
        status = os.stat(model)
        if status.st_size > _YUNET_MOST_BYTES:
            raise FileError(model, "is too large to be a YuNet face model")
        with _borrowed((os.fspath(model), status.st_mtime_ns), lambda: _load_yunet(model)) as detector:
            detector.setInputSize(rgb.shape[1::-1])
            _, rows = detector.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    except OSError as error:
        raise FileError(model, error.strerror or str(error)) from error
    except cv2.error as error:
        raise FileError(model, "is not a YuNet face model, such as face_detection_yunet_2023mar.onnx") from error
    return [] if rows is None else [Face(row[:4], row[4:8].reshape(2, 2)) for row in rows[:MOST_FACES]]


def _load_yunet(model: str | os.PathLike[str]) -> Any:
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # It warns of its own default settings.
    try:
        return cv2.FaceDetectorYN.create(os.fspath(model), "", (320, 320), _YUNET_LEAST_SCORE)
    finally:
        cv2.utils.logging.setLogLevel(level)
