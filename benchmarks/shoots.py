"""Grouping and pooling, on shoots made from held-out photos whose lights are known."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import greycard
from benchmarks.harness import data_folder, print_table
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_white
from greycard.colorimetry.spaces import SRGB
from training.shoots import FRAMES, Frame, make_shoot, score, with_cast

SHOOTS, CROPS = 15, 6


def _score(frames: list[Frame], whites: list[np.ndarray], groups: list[int]) -> np.ndarray:
    """Return the spread within true groups, the mean error, and the merged and all pairs of lights far apart."""
    truths = [frame.truth for frame in frames]
    found, true = (
        rgb_from_uv([uv_from_white(white, frame.camera) for white, frame in zip(each, frames, strict=True)])
        @ frames[0].camera.rgb_from_reference.T
        for each in (whites, truths)
    )
    spread, merged, apart = score(found, true, np.array([frame.light for frame in frames]), np.array(groups))
    return np.array([spread, angle_deg(whites, truths).mean(), merged, apart])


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
        alone += _score(frames, own, list(range(len(frames))))
        pooled += _score(frames, [light.white for light in shoot], [light.group for light in shoot])
        covered += [angle_deg(e.white, frame.truth) <= e.radius_deg for e, frame in zip(shoot, frames, strict=True)]
    return [
        f"{alone[0] / SHOOTS:.2f}° → {pooled[0] / SHOOTS:.2f}°",
        f"{alone[1] / SHOOTS:.2f}° → {pooled[1] / SHOOTS:.2f}°",
        f"{pooled[2] / pooled[3]:.1%}",
        f"{np.mean(covered):.0%}",
    ]


def _apart_deg(images: list[np.ndarray], shared: list[tuple[slice, slice]]) -> float:
    """Return the mean angle between the colours of the part that the images share, and their mean."""
    colours = np.array([SRGB.decode(x[part]).mean(axis=(0, 1)) for x, part in zip(images, shared, strict=True)])
    return float(angle_deg(colours, colours.mean(axis=0)).mean())


def own_casts(data: Path) -> Iterator[tuple]:
    """Give overlapping crops of each good photo their own mild casts, and see how alike they end."""
    rng, photos = np.random.default_rng(0), []
    for path in sorted((data / "judged").glob("good_*.jpg"))[:24]:
        with Image.open(path) as photo:
            photo.thumbnail((480, 480))
            photos.append(np.asarray(photo.convert("RGB")))
    rows = []
    for photo in photos:
        height, width = (np.array(photo.shape[:2]) * 0.7).astype(int)
        rest = len(photo) - height, photo.shape[1] - width
        corners = rng.integers(0, rest, (CROPS, 2))
        crops = [with_cast(photo[y : y + height, x : x + width], rng.normal(0, 0.08, 2)) for y, x in corners]
        shared = [np.s_[rest[0] - y : height - y, rest[1] - x : width - x] for y, x in corners]
        lights = greycard.estimate_shoot(crops, faces=False)
        alone = [greycard.balance(crop, faces=False) for crop in crops]
        matched = [greycard.balance(crop, light=light) for crop, light in zip(crops, lights, strict=True)]
        rows.append(
            [*(_apart_deg(each, shared) for each in (crops, alone, matched)), max(x.group for x in lights) == 1]
        )
    before, alone, matched, whole = np.mean(rows, axis=0)
    unrelated = sorted((data / "judged").glob("*.jpg"))
    strangers = len(unrelated) - len({light.group for light in greycard.estimate_shoot(unrelated, faces=False)})
    yield len(photos), before, alone, matched, f"{before / matched:.1f}x", f"{whole:.0%}", strangers


def main() -> None:
    data = data_folder(__doc__)
    columns = ["Photos", "Apart before, °", "Each alone, °", "As a shoot, °", "Closer", "One group", "Strangers joined"]
    print_table(columns, own_casts(data))
    photos = dict(np.load(data / "photos" / "gehler_shi_fold1.npz"))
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
