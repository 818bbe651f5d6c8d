"""Mixed light: the error at each pixel, and what it costs the pictures that have one light."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import colour
import cv2
import numpy as np

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.peers import OPENCV, opencv_balance
from benchmarks.rendered import Balancer, moved, read
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.photo import Photo
from greycard.files.ground_truth import read_archive
from greycard.notes import Topic

LAMPS, DAYLIGHTS = ("A", "FL2", "FL11", "FL12", "LED-B1", "LED-B2", "LED-B3"), ("D50", "D55", "D65", "D75")
_WHITES = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"]


def is_noted(image: np.ndarray | Photo) -> bool:
    return any(note.topic is Topic.MIXED_LIGHT for note in greycard.estimate(image).notes)


def room_error(result: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean angle in encoded sRGB, leaving out black pixels."""
    seen = result.any(axis=-1) & truth.any(axis=-1)
    return float(angle_deg(result[seen].astype(float), truth[seen].astype(float)).mean())


def rooms_table(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
    balancers: dict[str, Balancer] = {
        "No correction": lambda image: image,
        "`mixed=True`, neutral": partial(greycard.balance, mixed=True, intent="neutral"),
        "`mixed=True`": partial(greycard.balance, mixed=True),
        "One light, neutral": partial(greycard.balance, intent="neutral"),
        "One light": greycard.balance,
        "Shades of grey": partial(greycard.balance, method="shades-of-grey"),
        **{name: partial(opencv_balance, name) for name in OPENCV},
    }
    errors = {name: [room_error(each(image), truth) for image, truth in pairs] for name, each in balancers.items()}
    print_table(["Method, on rooms", "Error, °"], ([name, float(np.mean(each))] for name, each in errors.items()))


def relit(photos: Sequence[Photo], lights: np.ndarray, shading: float) -> Iterator[tuple[Photo, np.ndarray]]:
    """Yield raw photos under a lamp and daylight, and the light at each pixel. Shares no code with training.

    The two meet at a soft straight line, which `shading` bends so that one light takes the brighter parts.
    """
    rng = np.random.default_rng(0)
    for photo, own in zip(photos, lights, strict=True):
        whites = [colour.xy_to_XYZ(_WHITES[rng.choice(names)]) for names in (LAMPS, DAYLIGHTS)]
        lamp, day = (each / each[1] for each in np.matvec(photo.space.rgb_from_xyz, whites))
        linear = photo.space.decode(photo.pixels)
        rows, columns = np.mgrid[-1:1:64j, -1:1:64j]
        turn, level = rng.uniform(0, 2 * np.pi), cv2.GaussianBlur(np.sqrt(linear[..., 1]), None, 1.5)
        bend = shading * rng.choice([-1, 1]) * (level - level.mean()) / level.std()
        side = np.cos(turn) * rows + np.sin(turn) * columns + rng.uniform(-0.3, 0.3) + bend
        light = lamp + (day - lamp) / (1 + np.exp(-rng.uniform(3, 10) * side))[..., None]
        pixels = linear * (linear.max(axis=-1, keepdims=True) < 0.98) / own * light
        yield replace(photo, pixels=(0.95 * pixels / pixels.max()).astype(np.float32)), light


def raws_table(photos: Sequence[Photo], lights: np.ndarray) -> None:
    def row(cases: Iterator[tuple[Photo, np.ndarray]]) -> list[object]:
        figures = []
        for photo, truth in cases:
            found, seen = greycard.estimate(photo, mixed=True, faces=False), photo.pixels.any(axis=-1)
            truth = np.broadcast_to(truth, photo.pixels.shape)[seen]
            errors = (angle_deg(each, truth).mean() for each in (found.white, found.light_map[seen]))
            figures.append([*errors, len(found.lights) > 1, is_noted(photo)])
        one, mixed, several, noted = np.mean(figures, axis=0).tolist()
        return [one, mixed, f"{several:.0%}", f"{noted:.0%}"]

    cases = {
        "Two lights that meet at a line": relit(photos, lights, 0),
        "Two that follow the shading too": relit(photos, lights, 0.4),
        "As they were taken": zip(photos, lights, strict=True),
    }
    header = ["Raw photos", "One light, °", "`mixed=True`, °", "Given several lights", "Noted"]
    print_table(header, ([name, *row(each)] for name, each in cases.items()))


def judged_table(folder: Path, rooms: list[np.ndarray]) -> None:
    with (folder / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    kinds = {
        kind: [read(folder / row["file"]) for row in rows if row["kind"] == kind] for kind in ("good", "mood", "mixed")
    }
    print_table(
        ["Photos", "Moved, ΔE2000", "With `mixed=True`", "Two lights noted"],
        (
            [
                kind,
                moved(greycard.balance, images),
                moved(partial(greycard.balance, mixed=True), images),
                f"{sum(map(is_noted, images))} of {len(images)}",
            ]
            for kind, images in (kinds | {"rooms": rooms}).items()
        ),
    )


def main() -> None:
    data = data_folder(__doc__)
    paths = [path for path in sorted(data.glob("mixed/*.jpg")) if not path.stem.endswith("truth")]
    pairs = [(read(path), read(path.with_stem(path.stem.rpartition("_")[0] + "_truth"))) for path in paths]
    rooms_table(pairs)
    raws_table(*read_archive(data / "photos/gehler_shi_fold1.npz"))
    judged_table(data / "judged", [image for image, _ in pairs])


if __name__ == "__main__":
    main()
