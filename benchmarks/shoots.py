"""Grouping and pooling, on shoots made from held-out photos whose lights are known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import greycard
from benchmarks.harness import data_folder, print_table
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import Space

LIGHTS, FRAMES, SHOOTS = 6, 8, 15
APART_DEG = 5.0


class Frame(NamedTuple):
    pixels: np.ndarray
    camera: Space
    light: int
    truth: np.ndarray
    time_s: float


def _seen_by(pixels: np.ndarray, camera: Space, other: Space) -> np.ndarray:
    return np.maximum(pixels @ (other.rgb_from_reference @ camera.reference_from_rgb).T, 0)


def make_shoot(
    photos: dict[str, np.ndarray], rng: np.random.Generator, scenes: int, side: int, lights: int = LIGHTS
) -> Iterator[Frame]:
    """Yield FRAMES crops under each light, from `scenes` photos each, shared out between two camera bodies.

    A light's further scenes are the other photos whose own lights are nearest, relit to match it exactly.
    """
    bodies = [greycard.Camera(matrix) for matrix in np.unique(photos["camera_from_xyz"], axis=0)]
    time_s = 0.0
    for light, index in enumerate(rng.choice(len(photos["images"]), lights, replace=False)):
        truth, camera = photos["illuminant"][index], greycard.Camera(photos["camera_from_xyz"][index])
        same_body = np.flatnonzero(photos["camera"] == photos["camera"][index])
        nearest = same_body[np.argsort(angle_deg(photos["illuminant"][same_body], truth))]
        chosen = [index, *rng.choice(nearest[1:20], scenes - 1, replace=False)]
        time_s += rng.uniform(120, 1800)
        for number in range(FRAMES):
            scene = chosen[number % scenes]
            top, left = rng.integers(0, 65 - side, 2)
            crop = photos["images"][scene, top : top + side, left : left + side] * (truth / photos["illuminant"][scene])
            body = bodies[rng.integers(len(bodies))]
            pixels = _seen_by(crop, camera, body)
            time_s += rng.exponential(20)
            pixels = (0.9 * pixels / max(pixels.max(), 1e-9)).astype(np.float32)
            yield Frame(pixels, body, light, _seen_by(truth, camera, body), time_s)


def score(frames: list[Frame], whites: list[np.ndarray], groups: list[int]) -> np.ndarray:
    """Return the spread within true groups, the mean error, and the merged and all pairs of lights far apart."""
    common = frames[0].camera
    found = np.array([_seen_by(white, frame.camera, common) for white, frame in zip(whites, frames, strict=True)])
    found /= np.linalg.norm(found, axis=1, keepdims=True)
    truths = np.array([_seen_by(frame.truth, frame.camera, common) for frame in frames])
    lights = np.array([frame.light for frame in frames])
    centres = np.array([found[lights == light].mean(axis=0) for light in lights])
    apart = angle_deg(truths[:, None], truths) > APART_DEG
    merged = apart & np.equal.outer(groups, groups)
    error = angle_deg(whites, [frame.truth for frame in frames]).mean()
    return np.array([angle_deg(found, centres).mean(), error, merged.sum(), apart.sum()])


def _row(photos: dict[str, np.ndarray], scenes: int, side: int, timed: bool) -> list[str]:
    rng = np.random.default_rng(0)
    alone, pooled, covered = np.zeros(4), np.zeros(4), []
    for _ in range(SHOOTS):
        frames = list(make_shoot(photos, rng, scenes, side))
        frames = [frames[index] for index in rng.permutation(len(frames))]
        own = [greycard.estimate(frame.pixels, space=frame.camera, faces=False).white for frame in frames]
        shoot = greycard.estimate_shoot(
            [frame.pixels for frame in frames],
            space=[frame.camera for frame in frames],
            times=[frame.time_s for frame in frames] if timed else None,
            faces=False,
        )
        alone += score(frames, own, list(range(len(frames))))
        pooled += score(frames, [light.white for light in shoot], [light.group for light in shoot])
        covered += [angle_deg(e.white, frame.truth) <= e.radius_deg for e, frame in zip(shoot, frames, strict=True)]
    return [
        f"{alone[0] / SHOOTS:.2f}° → {pooled[0] / SHOOTS:.2f}°",
        f"{alone[1] / SHOOTS:.2f}° → {pooled[1] / SHOOTS:.2f}°",
        f"{pooled[2] / pooled[3]:.1%}",
        f"{np.mean(covered):.0%}",
    ]


def main() -> None:
    photos = dict(np.load(data_folder(__doc__) / "photos" / "gehler_shi_fold1.npz"))
    kinds = {"One scene, 75% crops": (1, 48), "One scene, 50% crops": (1, 32), "Eight scenes, whole": (FRAMES, 64)}
    print_table(
        [
            "Frames under a light",
            "Times",
            "Spread in a true group",
            "Mean error",
            "Merged though 5° apart",
            "In radius",
        ],
        (
            [name, "known" if timed else "none", *_row(photos, *kind, timed)]
            for name, kind in kinds.items()
            for timed in (False, True)
        ),
    )


if __name__ == "__main__":
    main()
