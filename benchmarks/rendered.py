"""Rendered photos: how far right ones move, and how much of a wrong white balance is left, in ΔE2000."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import colour
import cv2
import numpy as np
from PIL import Image

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.peers import OPENCV, opencv_balance
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import SRGB
from greycard.files.tables.ground_truth import read_archive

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


def render(raw: np.ndarray, camera_from_xyz: np.ndarray, neutral: np.ndarray, tone: Callable) -> np.ndarray:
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
        pairs.append((render(photo.pixels, matrix, light, tone), render(photo.pixels, matrix, wrong, tone)))
    return pairs


def delta_e(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean ΔE2000 between two sRGB images, leaving out what is blacked out."""
    step = max(first.shape) // 100 + 1
    first, second = first[::step, ::step], second[::step, ::step]
    labs = (colour.XYZ_to_Lab(colour.sRGB_to_XYZ(image[first.any(axis=-1)] / 255)) for image in (first, second))
    return float(colour.delta_E(*labs).mean())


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


def main() -> None:
    data = data_folder(__doc__)
    synthetic = synthetic_pairs(data / "photos/gehler_shi_fold1.npz")
    real = [
        (read(path), read(path.with_name(path.name.replace("right", "wrong"))))
        for path in sorted(data.glob("files/pairs/*_right.*"))
    ]
    studio = {f"portrait_{number:02}" for number in range(1, 24)}
    good = [read(path) for path in sorted(data.glob("files/portraits/*.jpg")) if path.stem not in studio]
    balancers: dict[str, Balancer] = {"greycard": greycard.balance}
    balancers["greycard, no faces"] = partial(greycard.balance, faces=False)
    balancers |= {name: partial(opencv_balance, name) for name in OPENCV}
    print_table(
        [
            "Method",
            "A right rendering moves",
            "Left of a wrong preset",
            "Left of real wrong renderings",
            "Real good photos move",
        ],
        (
            [
                name,
                moved(each, [right for right, _ in synthetic]),
                share_left(each, synthetic),
                share_left(each, real),
                moved(each, good),
            ]
            for name, each in balancers.items()
        ),
    )
    others = [read(path) for path in sorted(data.glob("files/camera/*.jpg")) if path.stem != "greyscale"]
    print_table(
        ["Angle from the full-size estimate, °", *(f"{side} px" for side in LONG_SIDES)], across_sizes(good + others)
    )


if __name__ == "__main__":
    main()
