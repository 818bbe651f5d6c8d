"""Shoots and pairs of frames with known answers, made from raw thumbnails."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import rgb_from_uv
from greycard.colorimetry.spaces import SRGB, Space

LIGHTS, FRAMES = 6, 8
APART_DEG = 5.0

Archive = dict[str, np.ndarray]


class Frame(NamedTuple):
    pixels: np.ndarray
    camera: Space
    light: int
    scene: int
    truth: np.ndarray
    time_s: float


def _seen_by(pixels: np.ndarray, camera: Space, other: Space) -> np.ndarray:
    return np.maximum(pixels @ (other.rgb_from_reference @ camera.reference_from_rgb).T, 0)


def make_shoot(
    photos: Archive,
    rng: np.random.Generator,
    scenes: int,
    side: int,
    lights: int = LIGHTS,
    pace_s: float = 20,
    walks: float = 0,
) -> Iterator[Frame]:
    """Yield FRAMES crops under each light, from `scenes` photos each, shared out between the camera bodies.

    A light's further scenes are the other photos whose own lights are nearest, relit to match it exactly.
    In the share `walks` of changes the next light follows with no pause, as when one steps outdoors.
    """
    bodies = [greycard.Camera(matrix) for matrix in np.unique(photos["camera_from_xyz"], axis=0)]
    time_s = 0.0
    for light, index in enumerate(rng.choice(len(photos["images"]), lights, replace=False)):
        truth, camera = photos["illuminant"][index], greycard.Camera(photos["camera_from_xyz"][index])
        same_body = np.flatnonzero(photos["camera"] == photos["camera"][index])
        nearest = same_body[np.argsort(angle_deg(photos["illuminant"][same_body], truth))]
        chosen = [index, *rng.choice(nearest[1:20], scenes - 1, replace=False)]
        time_s += 0 if walks and rng.random() < walks else rng.uniform(120, 1800)
        for number in range(FRAMES):
            scene = chosen[number % scenes]
            top, left = rng.integers(0, 65 - side, 2)
            crop = photos["images"][scene, top : top + side, left : left + side] * (truth / photos["illuminant"][scene])
            body = bodies[rng.integers(len(bodies))]
            pixels = _seen_by(crop, camera, body)
            time_s += rng.exponential(pace_s)
            pixels = (0.9 * pixels / max(pixels.max(), 1e-9)).astype(np.float32)
            yield Frame(pixels, body, light, scene, _seen_by(truth, camera, body), time_s)


def score(found: np.ndarray, truths: np.ndarray, lights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the spread within true groups, and the merged and all pairs of lights far apart, in one camera's RGB."""
    found = found / np.linalg.norm(found, axis=1, keepdims=True)
    apart = angle_deg(truths[:, None], truths) > APART_DEG
    merged = apart & np.equal.outer(groups, groups)
    return np.array([angle_deg(found, np.equal.outer(lights, lights) @ found).mean(), merged.sum(), apart.sum()])


def with_cast(pixels: np.ndarray, cast_uv: np.ndarray) -> np.ndarray:
    """Return 8-bit sRGB with gains on its linear red and blue, given as logs."""
    return np.rint(255 * SRGB.curve.encode((SRGB.decode(pixels) * rgb_from_uv(cast_uv)).clip(0, 1))).astype(np.uint8)


def in_reference(photos: Archive, index: int, rendered: bool) -> np.ndarray:
    """Return a photo in the reference space: as taken, or balanced, with a camera's contrast, and clipped."""
    to_reference = greycard.Camera(photos["camera_from_xyz"][index]).reference_from_rgb
    image = photos["images"][index] @ to_reference.T / 65535
    if not rendered:
        return np.maximum(image, 0)
    image = np.maximum(image / (to_reference @ photos["illuminant"][index]) @ SRGB.rgb_from_reference.T, 0)
    image = (image / max(np.quantile(image, 0.98), 1e-9)) ** 1.3
    return image * (image.max(axis=2, keepdims=True) < 1) @ SRGB.reference_from_rgb.T


def view(image: np.ndarray, rng: np.random.Generator, centre: np.ndarray, side: float, turn: float) -> np.ndarray:
    """Return the thumbnail of a turned square, with noise, uneven light, and at times something in front of it."""
    step = side / 64 * np.exp(1j * turn)
    places = complex(*centre) + step * np.add.outer(np.arange(64) - 31.5, 1j * (np.arange(64) - 31.5))
    planes = [*np.moveaxis(image, -1, 0), (~image.any(axis=2)).astype(float)]
    *colours, holes = (
        ndimage.map_coordinates(each, [places.real, places.imag], order=1, mode="mirror") for each in planes
    )
    seen = np.dstack(colours) * rng.normal(1, rng.uniform(0, 0.05), (64, 64, 3)) * (holes == 0)[..., None]
    seen *= rgb_from_uv(ndimage.zoom(rng.normal(0, rng.uniform(0, 0.02), (4, 4, 2)), (16, 16, 1), order=1))
    if rng.random() < 0.3:
        (top, left), (height, width) = rng.integers(0, 48, 2), rng.integers(8, 36, 2)
        seen[top : top + height, left : left + width] = seen.mean(axis=(0, 1)) * np.exp(rng.normal(0, 0.4, 3))
    return seen
