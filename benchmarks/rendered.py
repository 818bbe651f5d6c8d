"""Rendered photos: how much of an unwanted cast is left, and how far the photos move that should not."""

import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import colour
import cv2
import numpy as np
from PIL import Image

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.peers import OPENCV, opencv_balance
from benchmarks.portraits import CASTS_UV, with_cast
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.files.ground_truth import read_archive
from training.colour_difference import delta_e
from training.everyday import load_everyday
from training.rendered.casts import preset_maps

Balancer = Callable[[np.ndarray], np.ndarray]

PRESETS_KELVIN = (2850, 3800, 5500, 6500, 7500)
LONG_SIDES = (400, 256, 128)
_SRGB = colour.RGB_COLOURSPACES["sRGB"]


def _hable(x: np.ndarray) -> np.ndarray:
    return (x * (0.15 * x + 0.05) + 0.004) / (x * (0.15 * x + 0.5) + 0.06) - 0.02 / 0.3


def _s_curve(x: np.ndarray) -> np.ndarray:
    encoded = x ** (1 / 2.2)
    return (0.5 * encoded + 0.5 * encoded**2 * (3 - 2 * encoded)) ** 2.2


# Training uses none of these: its curves are x^c (1 + s) / (1 + s x^c).
TONE_CURVES: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda x: x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14),  # Narkowicz's fit to ACES.
    lambda x: _hable(4 * x),  # Hable's filmic curve.
    lambda x: 1 - np.exp(-2.5 * x),
    _s_curve,
)


def develop(raw: np.ndarray, camera_from_xyz: np.ndarray, neutral: np.ndarray, tone: Callable) -> np.ndarray:
    """Develop as a camera does: gains, clip, matrix, tone curve. Shares no code with training."""
    exposure = 0.85 / np.quantile(raw[..., 1], 0.98)
    camera_from_srgb = camera_from_xyz @ _SRGB.matrix_RGB_to_XYZ
    camera_from_srgb /= camera_from_srgb.sum(axis=1, keepdims=True)
    linear = np.minimum(raw * exposure * neutral[1] / neutral, 1) @ np.linalg.inv(camera_from_srgb).T
    shown = tone(linear.clip(0, 1)) / tone(np.ones(1))
    return np.rint(255 * _SRGB.cctf_encoding(shown.clip(0, 1))).astype(np.uint8)


def synthetic_pairs(archive: Path, every: int = 1) -> list[tuple[np.ndarray, np.ndarray]]:
    """Render each photo rightly, and with a random preset other than the nearest."""
    rng, (photos, lights) = np.random.default_rng(0), read_archive(archive)
    presets = [
        colour.xy_to_XYZ(colour.CCT_to_xy(kelvin, "CIE Illuminant D Series" if kelvin > 4000 else "Kang 2002"))
        for kelvin in PRESETS_KELVIN
    ]
    pairs = []
    for index, (photo, light) in enumerate(zip(photos[::every], lights[::every], strict=True)):
        matrix, tone = photo.space.rgb_from_xyz, TONE_CURVES[index % len(TONE_CURVES)]
        neutrals = sorted((matrix @ xyz for xyz in presets), key=lambda n: -n @ light / np.linalg.norm(n))
        wrong = neutrals[rng.integers(1, len(neutrals))]
        pairs.append((develop(photo.pixels, matrix, light, tone), develop(photo.pixels, matrix, wrong, tone)))
    return pairs


def read(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def share_left(balancer: Balancer, pairs: list[tuple[np.ndarray, np.ndarray]]) -> str:
    before, after = np.mean(
        [(delta_e(right, wrong), delta_e(right, balancer(wrong))) for right, wrong in pairs], axis=0
    )
    return f"{after / before:.0%} of {before:.1f}"


def moved(balancer: Balancer, images: list[np.ndarray]) -> float:
    return float(np.mean([delta_e(image, balancer(image)) for image in images]))


def across_sizes(images: list[np.ndarray]) -> list[list[object]]:
    """Return the mean angle between the light of each photo and that of a smaller copy."""
    camera = greycard.Camera()
    to_sensor = 0.9 * camera.rgb_from_reference @ SRGB.reference_from_rgb
    kinds = {
        "As it is": lambda linear: greycard.estimate(SRGB.curve.encode(linear)),
        "With a strong warm cast": lambda linear: greycard.estimate(SRGB.curve.encode(linear * [1, 0.75, 0.45])),
        "As sensor data": lambda linear: greycard.estimate(cv2.transform(linear, to_sensor), space=camera),
    }
    copies = [
        [whole, *(cv2.resize(whole, None, None, s, s, cv2.INTER_AREA) for s in np.divide(LONG_SIDES, max(whole.shape)))]
        for whole in map(SRGB.decode, images)
    ]
    whites = {
        name: np.array([[judge(copy).white for copy in each] for each in copies]) for name, judge in kinds.items()
    }
    return [[name, *angle_deg(each[:, 1:], each[:, :1]).mean(axis=0)] for name, each in whites.items()]


def cast_left(image: np.ndarray, boxes: str) -> float:
    """Return the mean angle from grey, in linear sRGB, of the things that should be white."""
    linear, angles = _SRGB.cctf_decoding(image / 255), []
    for box in boxes.split(";"):
        left, top, right, bottom = np.rint(np.array(box.split(","), float) * (image.shape[1::-1] * 2)).astype(int)
        angles.append(angle_deg(linear[top:bottom, left:right].mean(axis=(0, 1)), np.ones(3)))
    return float(np.mean(angles))


def with_preset(image: np.ndarray, change: np.ndarray) -> np.ndarray:
    srgb = image / 255
    terms = np.dstack([srgb, srgb**2, srgb[..., [0, 0, 1]] * srgb[..., [1, 2, 2]]])
    return np.rint(255 * (terms @ change).clip(0, 1)).astype(np.uint8)


def judged_tables(data: Path, balancers: dict[str, Balancer]) -> None:
    with (data / "judged/labels.csv").open(newline="") as file:
        rows = [row | {"image": read(data / "judged" / row["file"])} for row in csv.DictReader(file)]
    kept = {kind: [row["image"] for row in rows if row["kind"] == kind] for kind in ("good", "mood", "graphic")}
    boxed = [row for row in rows if row["kind"] == "cast" and row["neutral"]]
    maps, rng = preset_maps(data / "everyday", held_out=True), np.random.default_rng(0)
    presets = [
        (image, with_preset(image, each[rng.integers(2)])) for image in kept["good"] for each in rng.choice(maps)
    ]
    real = [
        (read(path), read(path.with_name(path.name.replace("right", "wrong"))))
        for path in sorted(data.glob("files/pairs/*_right.*"))
    ]
    print_table(
        ["Method", "Cast left, °", "Good move", "Mood move", "Graphics move", "Left of presets", "Left of real pairs"],
        (
            [
                name,
                float(np.mean([cast_left(each(row["image"]), row["neutral"]) for row in boxed])),
                *(moved(each, images) for images in kept.values()),
                share_left(each, presets),
                share_left(each, real),
            ]
            for name, each in balancers.items()
        ),
    )
    table = []
    for kind in ("cast", *kept, "mixed"):
        lights = [(row["image"], greycard.estimate(row["image"])) for row in rows if row["kind"] == kind]
        far = np.array([delta_e(image, greycard.balance(image, light=light)) > 4 for image, light in lights])
        flagged = np.array([light.needs_review for _, light in lights])
        changed = sum((light.white != 1).any() for _, light in lights)
        table.append([kind, len(lights), changed, flagged.sum(), far.sum(), (far & ~flagged).sum()])
    print_table(["Kind", "Photos", "Changed", "Flagged", "Moved more than 4", "Of those, not flagged"], table)


def simulated_table(data: Path, balancers: dict[str, Balancer]) -> None:
    pairs = synthetic_pairs(data / "photos/gehler_shi_fold1.npz")
    rights = [right for right, _ in pairs]
    print_table(
        ["Method, on rendered Gehler-Shi", "A right rendering moves", "Left of a wrong preset"],
        ([name, moved(each, rights), share_left(each, pairs)] for name, each in balancers.items()),
    )


def _by_tone(images: list[np.ndarray], faces: list[np.ndarray], groups: int) -> list[list[np.ndarray]]:
    """Split images into equal groups, from the darkest skin to the lightest."""
    order = np.argsort([np.median(face[len(face) // 2 : len(face) * 2 // 3, :, 1]) for face in faces])
    return [[images[index] for index in part] for part in np.array_split(order, groups)]


def portrait_tables(data: Path) -> None:
    """Casts laid on portraits that no network has seen, by skin tone; and face crops as they are."""
    everyday = load_everyday(data / "everyday", ("portraits", "faces"))
    crops = [everyday.photos[name] for name in everyday.held_out if name.startswith("faces/")]
    official = [everyday.photos[name] for name in everyday.held_out if name.startswith("portraits/")]
    studio = [read(data / f"files/portraits/portrait_{number:02}.jpg") for number in range(23, 0, -1)]

    def error(images: list[np.ndarray], **options: Any) -> float:
        trials = [(with_cast(image, uv), white_from_uv(uv, SRGB)) for image in images for uv in CASTS_UV]
        return float(np.mean([angle_deg(greycard.estimate(image, **options).white, truth) for image, truth in trials]))

    sets = {
        "Official portraits": _by_tone(official, [each[20:90, 55:90] for each in official], 3),
        "Studio portraits": [studio[:8], studio[8:16], studio[16:]],
    }
    settings = {"": {}, ", no faces": {"faces": False}, ", neutral": {"intent": "neutral"}}
    print_table(
        ["Error with a cast laid on, °", "Darkest third", "Middle", "Lightest"],
        (
            [name + words, *(error(group, **options) for group in groups)]
            for name, groups in sets.items()
            for words, options in settings.items()
        ),
    )
    groups = _by_tone(crops, [each[:, 16:48] for each in crops], 4)
    print_table(
        ["Face crops", "Darkest quarter", "Second", "Third", "Lightest"],
        [["Move, ΔE2000", *(moved(greycard.balance, group) for group in groups)]],
    )


def main() -> None:
    data = data_folder(__doc__)
    balancers: dict[str, Balancer] = {
        "greycard": greycard.balance,
        "greycard, neutral": partial(greycard.balance, intent="neutral"),
        "Shades of grey": partial(greycard.balance, method="shades-of-grey"),
        **{name: partial(opencv_balance, name) for name in OPENCV},
    }
    judged_tables(data, balancers)
    simulated_table(data, balancers)
    portrait_tables(data)
    images = [read(path) for path in sorted(data.glob("files/camera/*.jpg")) if path.stem != "greyscale"]
    images += [read(path) for path in sorted(data.glob("files/portraits/[gn]*.jpg"))]
    print_table(["Angle from the full-size estimate, °", *(f"{side} px" for side in LONG_SIDES)], across_sizes(images))


if __name__ == "__main__":
    main()
