"""Training examples: zoomed, turned and relit views of the everyday photos, with what the network should say."""

from typing import NamedTuple

import cv2
import numpy as np

from greycard.inference.evidence.detectors import CLOSE_HEIGHT, STRIDE, TYPICAL_HEIGHT
from greycard.inference.evidence.preview import normalised
from training.everyday import Everyday
from training.faces.labels import NOT_A_FACE

_LEAST_SCORE = 0.8  # Labels below this are neither faces nor background.
_LEAST_HEIGHT = 10  # In pixels, both of the view and of the photo.
_CENTRE, _RIM = 0.2, 0.5  # In face heights: cells within the first are the face, and beyond the second are not.
_STRETCH = {"street": 1.5, "portraits": 1.15}  # These were upright pictures before they were squashed.
_SKIN_STRIDE = 4
_UNSEARCHED_SKIN = 0.8  # The weight of "no skin" in a photo with no face, which may still show a hand.
# How often a view is aimed at each of these.
_SUBJECTS = {"face": 0.4, "portrait": 0.02, "tight": 0.06, "figure": 0.08, "mistake": 0.03, "anything": 0.41}
_MOST_LOOKALIKES = 3000


class Example(NamedTuple):
    """A picture, then each target with its weight."""

    picture: np.ndarray
    centres: np.ndarray
    background: np.ndarray
    shapes: np.ndarray
    skin: np.ndarray
    skin_weights: np.ndarray


class Examples:
    """Draws examples, and returns more often to the photos in which the network saw a false face."""

    def __init__(self, everyday: Everyday, faces: dict[str, np.ndarray], rng: np.random.Generator) -> None:
        self.everyday, self.faces, self.rng = everyday, faces, rng
        self.subjects: dict[str, list[tuple[str, np.ndarray | None]]] = {kind: [] for kind in _SUBJECTS}
        self.lookalikes: dict[str, np.ndarray] = {}
        for name in everyday.training:
            kind = {"faces": "tight", "portraits": "portrait", "street": "figure"}.get(name.split("/")[0], "face")
            if kind in ("face", "figure"):
                self.subjects["anything" if kind == "face" else kind].append((name, None))
            for face in faces[name]:
                if face[8] == NOT_A_FACE:
                    self.subjects["mistake"].append((name, face))
                elif self._is_clear(name, face):
                    copies = 1 if kind == "figure" else 3  # The figures are all alike.
                    self.subjects["face" if kind == "figure" else kind] += [(name, face)] * copies
        self.scenery = [name for name, _ in self.subjects["anything"] if not len(faces[name])]

    def draw(self, side: int) -> tuple[Example, str, np.ndarray]:
        """Return an example of (side, side) pixels, its photo, and the (2, 3) map from the photo's fractions to it."""
        rng = self.rng
        kind = rng.choice(list(_SUBJECTS), p=list(_SUBJECTS.values()))
        name, subject = self.subjects[kind][rng.integers(len(self.subjects[kind]))]
        if kind == "anything" and len(self.lookalikes) > 200 and rng.random() < (0.7 if side < 96 else 0.3):
            name = list(self.lookalikes)[rng.integers(len(self.lookalikes))]
            subject = self.lookalikes[name]
        view = self._view(name, subject, side)
        picture, inside = self._warped(name, view, side)
        faces = [(*_seen(face, view), self._is_clear(name, face)) for face in self.faces[name] if face[8] > 0]
        skin = self._skin(name, view, faces, inside)
        return Example(_relit(picture, faces, rng), *_face_targets(faces, side), *skin), name, view

    def remember(self, name: str, view: np.ndarray, centre: np.ndarray, height: float) -> None:
        """Note a false face, at a (2,) place in a view."""
        x, y = np.linalg.solve(view[:, :2], centre - view[:, 2])
        size = height / np.hypot(*view[:, 1])
        if 0 < x < 1 and 0 < y < 1 and not name.startswith(("closeups/flowers", "faces")):  # Not searched for faces.
            self.lookalikes.pop(name, None)
            self.lookalikes[name] = np.array([x - size / 2, y - size / 2, size, size])
            if len(self.lookalikes) > _MOST_LOOKALIKES:
                del self.lookalikes[next(iter(self.lookalikes))]

    def _is_clear(self, name: str, face: np.ndarray) -> bool:
        return face[8] >= _LEAST_SCORE and face[3] * len(self.everyday.photos[name]) >= _LEAST_HEIGHT

    def _view(self, name: str, subject: np.ndarray | None, side: int) -> np.ndarray:
        rng, pixels = self.rng, len(self.everyday.photos[name])
        if subject is None:
            scale = pixels * np.exp(rng.uniform(np.log(side / 150), np.log(2.2)))
            anchor = place = rng.uniform(0.3, 0.7, 2) if name.startswith("street") else rng.uniform(0, 1, 2)
        else:
            largest = np.clip(3 * subject[3] * pixels, 16, 1.25 * side)
            smallest = np.clip(0.4 * subject[3] * pixels, 11, 0.8 * largest)
            height = np.exp(rng.uniform(np.log(smallest), np.log(largest)))
            if name.startswith(("faces", "portraits")) and rng.random() < (0.2 if side < 128 else 0.8):
                height = side * rng.uniform(0.8, 1.25)
            elif side < 96 and rng.random() < 0.6:
                height = CLOSE_HEIGHT * np.exp(rng.normal(0, 0.15))
            scale, anchor = height / subject[3], subject[:2] + subject[2:4] / 2
            place = 0.5 + rng.uniform(-1, 1, 2) * max(0.48 - 0.4 * height / side, 0.06)
        angle = np.radians(rng.normal(0, 8) if rng.random() < 0.75 else rng.uniform(-50, 50))
        stretch = np.exp(rng.normal(0, 0.12)) / _STRETCH.get(name.split("/")[0], 1)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = scale * turn * [stretch * rng.choice([-1, 1]), 1]
        return np.column_stack([linear, place * side - linear @ anchor])

    def _warped(self, name: str, view: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the view, with scenery beyond the photo's edge, and the share of each pixel that is the photo's."""
        photo, scenery = (
            self.everyday.photos[each] for each in (name, self.scenery[self.rng.integers(len(self.scenery))])
        )
        edge = np.pad(np.ones((14, 14), np.float32), 1, constant_values=0 if name.startswith("faces") else 1)
        inside = _warp(edge, view, side, cv2.BORDER_CONSTANT)
        if self.rng.random() < 0.5 or (name.startswith("faces") and np.hypot(*view[:, 1]) > 0.7 * side):
            inside[:] = 1  # As in a close look near the photo's edge.
        behind = cv2.resize(scenery, (side, side))
        return cv2.blendLinear(_warp(photo, view, side, cv2.BORDER_REPLICATE), behind, inside, 1 - inside), inside

    def _skin(self, name: str, view: np.ndarray, faces: list, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Figures have masks. Elsewhere the middle of a face is skin, and what lies around and below it is unknown."""
        side = len(inside)
        size = (side // _SKIN_STRIDE,) * 2
        x, y = _cell_centres(side, _SKIN_STRIDE)
        skin, weights = np.zeros(size, np.float32), np.full(size, _UNSEARCHED_SKIN, np.float32)
        if (mask := self.everyday.skin_masks.get(name)) is not None:
            skin = cv2.resize(_warp(mask.astype(np.float32), view, side, cv2.BORDER_CONSTANT), size, interpolation=3)
            weights[:] = 1
        for centre, (_, height), _, _ in faces:
            across, down = (x - centre[0]) / height, (y - centre[1]) / height
            if mask is None:
                weights[(np.abs(across) < 3) & (down > -0.8)] = 0
        for centre, (width, height), _, is_clear in faces:
            middle = np.hypot((x - centre[0]) / width, (y - centre[1]) / height) < 0.33
            if is_clear:
                skin[middle], weights[middle] = 1, min(1, 30 / height)
        return skin, weights


def _warp(image: np.ndarray, view: np.ndarray, side: int, border: int) -> np.ndarray:
    linear = view[:, :2] / len(image)
    matrix = np.column_stack([linear, view[:, 2] + linear.sum(axis=1) / 2 - 0.5])
    return cv2.warpAffine(image, matrix, (side, side), borderMode=border)


def _seen(face: np.ndarray, view: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a face's (2,) centre, (2,) size and (2, 2) eyes in a view."""
    points = np.vstack([face[:2] + face[2:4] / 2, face[4:8].reshape(2, 2)]) @ view[:, :2].T + view[:, 2]
    mirrored = view[0, 0] * view[1, 1] < view[0, 1] * view[1, 0]
    return points[0], face[2:4] * np.hypot(*view[:, :2]), points[:0:-1] if mirrored else points[1:]


def _cell_centres(side: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    steps = np.arange(stride / 2, side, stride)
    return steps[None], steps[:, None]


def _face_targets(faces: list, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each cell's weight as a face's centre, whether it is background, and its (8, ...) shape terms."""
    x, y = np.broadcast_arrays(*_cell_centres(side, STRIDE))
    centres, background = np.zeros(x.shape, np.float32), np.ones(x.shape, np.float32)
    shapes = np.zeros((8, *x.shape), np.float32)
    for centre, size, eyes, is_clear in faces:
        distance = np.hypot(x - centre[0], y - centre[1])
        background[distance < max(_RIM * size[1], 1.2 * STRIDE)] = 0
        near = distance < max(_CENTRE * size[1], 0.72 * STRIDE)
        if is_clear and size[1] >= _LEAST_HEIGHT and near.any() and (np.abs(centre - side / 2) < side / 2 - 2).all():
            centres[near] = near.sum() ** -0.75
            shapes[:2, near] = (centre[:, None] - [x[near], y[near]]) / size[1]
            shapes[2:, near] = np.append(np.log(size / TYPICAL_HEIGHT), (eyes - centre) / size[1])[:, None]
    return centres, background, shapes


def _relit(picture: np.ndarray, faces: list, rng: np.random.Generator) -> np.ndarray:
    """Return the network's input for the picture as another camera might record it, in another light."""
    if rng.random() < 0.3:  # A large photo, sampled, is sharper than a compressed thumbnail.
        amount = rng.uniform(0.3, 1.2)
        picture = cv2.addWeighted(picture, 1 + amount, cv2.blur(picture, (3, 3)), -amount, 0)
    saturation = rng.choice([0, rng.uniform(0.3, 0.7), rng.uniform(0.7, 1.3)], p=[0.03, 0.25, 0.72])
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15]) + rng.normal(0, 0.03, (3, 3))
    mixing *= np.exp(rng.normal(-0.1, 0.15) + rng.normal(0, 0.1, (3, 1)))
    values = np.ascontiguousarray(cv2.transform(picture, mixing).transpose(2, 0, 1), np.float32) / 255
    if (
        rng.random() < 0.3
    ):  # A face in shadow or of darker skin; else a shadow anywhere, so that none gives a face away.
        side = len(picture)
        centre, (_, height), *_ = faces[0] if faces else (rng.uniform(0, side, 2), rng.uniform(12, 50, 2))
        x, y = (np.exp(-(((np.arange(side) - each) / (0.7 * height)) ** 4), dtype=np.float32) for each in centre)
        values *= 1 - rng.uniform(0.2, 0.6) * y[:, None] * x
    if rng.random() < 0.15:  # Haze, or a faded print.
        values += rng.uniform(0, 0.8)
    if rng.random() < 0.4:
        values += (rng.random(values.shape, np.float32) - 0.5) * rng.uniform(0, 0.08)
    return normalised(np.maximum(values, 1e-3) ** (2.2 * float(np.exp(rng.normal(0, 0.17)))))
