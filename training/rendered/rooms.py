"""Made-up rooms under a window and lamps. In these alone, each light's share follows real shape and shadow."""

from collections.abc import Sequence

import numpy as np

from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.spaces import SRGB
from training.rendered.shares import along_edges, stored
from training.rendered.tracing import BOXES, trace

_SIDE = 112
_UP = np.array([0.0, 1.0, 0.0])
# How often walls, floors and things are white, grey, pale, wooden or of any colour.
_WALL, _FLOOR, _THING = (0.5, 0.12, 0.2, 0.06, 0.12), (0.15, 0.25, 0.12, 0.43, 0.05), (0.27, 0.23, 0.1, 0.2, 0.2)


def _paint(odds: Sequence[float], papers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    tint, paper = np.exp(rng.normal(0, 0.012, 3)), rng.choice(papers)
    cream = np.array([1, 0.9, 0.72]) ** rng.uniform(0.3, 1.3) if rng.random() < 0.6 else (paper / paper.max()) ** 0.35
    wood = rng.uniform(0.08, 0.55) * np.array([1, 0.55, 0.27]) ** rng.uniform(0.5, 1.4)
    choices = rng.uniform(0.7, 0.85) * tint, rng.uniform(0.03, 0.55) * tint**2, 0.7 * cream, wood * tint**4, paper
    return choices[rng.choice(5, p=odds)]


def _furnished(size: np.ndarray, eye: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the room and its boxes: furniture, slabs, things on the walls, and small things on the others."""
    boxes = [np.array([np.zeros(3), size])]
    for kind in rng.choice(4, rng.integers(14, BOXES), p=(0.28, 0.1, 0.25, 0.37)):
        extent, centre = rng.uniform(0.3, (1.8, 1.2, 1.8)), rng.uniform(0, size)
        if kind == 0:
            extent[1] *= 1 + 2 * (rng.random() < 0.15)
            centre[1] = extent[1] / 2
        elif kind == 1:
            extent[1], centre[1] = 0.06, rng.choice([0, 0.75, size[1]])
        elif kind == 2:
            axis = rng.choice([0, 2])
            extent[axis], centre[axis] = rng.choice([0.06, 0.7]), rng.choice([0, size[axis]])
        else:
            under, extent = boxes[rng.integers(len(boxes))], extent * 0.33
            centre = rng.uniform(*under)
            centre[1] = under[1, 1] + extent[1] / 2
        if (np.abs(centre - eye) - extent / 2).max() > 0.9:
            boxes.append(np.array([centre - extent / 2, centre + extent / 2]))
    return np.array(boxes)


def _sources(size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return windows, then lamps of two kinds, as `trace` takes them."""
    sources = []
    for _ in range(1 + (rng.random() < 0.3)):
        axis, far = rng.choice([0, 2]), rng.integers(2)
        centre, half = rng.uniform(0.2, 0.8, 3) * size, rng.uniform((0.4, 0.5, 0.4), (1.4, 1.0, 1.4))
        centre[1], centre[axis], half[axis] = 1.5, abs(far * size[axis] - 0.01), 0
        corners = np.clip([centre - half, centre + half], 0.01, size - 0.01)
        sources.append([*corners, np.eye(3)[axis] * (1 - 2 * far), (0, rng.uniform(0.5, 1.5), 1)])
    for light in [1] * rng.integers(1, 4) + [2]:
        centre, half = rng.uniform(0.06, 0.94, 3) * size, rng.uniform(0.03, 0.1)
        centre[1] = rng.choice([rng.uniform(1, 2), size[1] - rng.uniform(0.15, 0.6)])
        aim = _UP * rng.choice([-1, -1, 1])
        sources.append([centre - half, centre + half, aim, (light, rng.uniform(0.3, 1), rng.choice([0, 0.5, 1.5]))])
    return np.array(sources, dtype=np.float64)


def _rays(eye: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    ahead = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(ahead, _UP)
    steps = np.linspace(-1, 1, _SIDE) * rng.uniform(0.35, 0.7)
    across = steps[:, None] * right * rng.choice([0.75, 1, 1.33, 1.5])
    return (ahead + across + steps[:, None, None] * np.cross(ahead, right)).reshape(-1, 3)


def _patterned(colours: np.ndarray, faces: np.ndarray, points: np.ndarray, photos: Sequence, rng) -> np.ndarray:
    """Return each pixel's reflectance: its face's paint with a grain from a photo, or else that photo."""
    result = colours.reshape(-1, 3)[faces]
    for face in np.unique(faces):
        where, photo = faces == face, photos[rng.integers(len(photos))]
        scale = np.exp(rng.normal(3.5, 0.7, 2))
        row, column = (np.delete(points[where], face % 6 // 2, axis=1) * scale).astype(int).T % len(photo)
        pattern = SRGB.decode(photo[row, column]) + 0.02
        if face >= 6 and rng.random() < 0.15:
            result[where] = 0.8 * pattern
        else:
            grey = pattern.mean(axis=1, keepdims=True)
            result[where] *= (grey / grey.mean()) ** (rng.random() ** (5 if face < 6 and face != 3 else 2) * 0.6)
    return result


def room(photos: Sequence[np.ndarray], papers: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a room in sRGB with every light white, and its lights' stored strengths. `papers` are linear colours."""
    size = rng.uniform((3, 2.4, 3.5), (7, 3.4, 8))
    eye, target = (
        rng.uniform((0.1, 0.35, 0.03), (0.9, 0.6, 0.25)) * size,
        rng.uniform((0, 0.2, 0.8), (1, 0.5, 1)) * size,
    )
    boxes, sources, rays = _furnished(size, eye, rng), _sources(size, rng), _rays(eye, target, rng)
    paints = np.array([_paint(_THING, papers, rng) for _ in range(7)])
    colours = np.repeat(rng.choice(paints, len(boxes))[:, None], 6, axis=1)
    colours[0] = _paint(_WALL, papers, rng)
    colours[0, 2:4] = _paint((0.85, 0.03, 0.08, 0.04, 0), papers, rng), _paint(_FLOOR, papers, rng)
    if rng.random() < 0.35:  # One wall in a colour of its own is not a second light.
        colours[0, rng.choice([0, 1, 4])] = _paint((0, 0.15, 0.3, 0.15, 0.4), papers, rng)
    padded = np.pad(boxes, ((0, BOXES - len(boxes)), (0, 0), (0, 0))).transpose(1, 2, 0).astype(np.float32, order="C")
    faces, points, light = trace(padded, colours, sources, eye, rays, rng)

    light = (
        light / (light.sum(axis=1).mean(axis=(0, 2))[:, None] + 1e-3) * np.exp(rng.normal([0, 0, -0.8], 0.5))[:, None]
    )
    planes, guide = light.reshape(_SIDE, _SIDE, 2, 9), faces.reshape(_SIDE, _SIDE, 1).astype(np.float32)
    smooth = [along_edges(planes[:, :, at].astype(np.float32), guide, reach, 0.1) for at, reach in enumerate((2.5, 11))]
    light = sum(smooth).reshape(-1, 3, 3)
    linear, strengths = _patterned(colours, faces, points, photos, rng) * light.sum(axis=1), light.mean(axis=2)
    linear *= np.sqrt(0.25 / (linear.mean() + 1e-6) * 0.8 / (np.quantile(linear, 0.95) + 1e-6))

    for low, high, _, (number, *_) in sources:
        if number:  # The lamp itself, unless something hides it.
            centre = (low + high) / 2 - eye
            miss = np.linalg.norm(np.cross(rays, centre), axis=1) / np.linalg.norm(rays, axis=1)
            seen = (
                (miss < (high - low)[0] / 2) & (((points - eye - centre) * rays).sum(axis=1) > 0) & (rays @ centre > 0)
            )
            linear[seen] = rng.uniform(0.8, 3)
        else:
            seen = ((points > low - 0.02) & (points < high + 0.02)).all(axis=1) & (
                (points[:, ::2].sum(axis=1) % 0.8) > 0.07
            )
            outside = SRGB.decode(photos[rng.integers(len(photos))][:_SIDE, :_SIDE]).reshape(-1, 3)
            linear[seen] = (outside[seen] + rng.uniform(0, 0.5)) * rng.uniform(0.8, 3)
        strengths[seen] = np.eye(3)[int(number)]
    linear = linear * (1 + linear / 9) / (1 + linear) * 1.35 if rng.random() < 0.7 else linear
    srgb = np.rint(255 * SRGB_CURVE.encode(linear.clip(0, 1))).astype(np.uint8)
    return srgb.reshape(_SIDE, _SIDE, 3), stored(strengths.reshape(_SIDE, _SIDE, 3))
