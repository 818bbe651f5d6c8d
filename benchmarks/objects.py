"""What skin adds to an estimate and to a choice of lights: python -m benchmarks.objects DATA"""

import csv
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.portraits import (
    CASTS_UV,
    STUDIO,
    cropped,
    first_faces,
    read_portraits,
    with_cast,
)
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ, SRGB
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM
from greycard.spectral.spectra import Spectra
from greycard.workflows.named_lights import resolve_lights
from training.objects import TONES, read_skin
from training.tones import PATCH, Labelled, labelled, measured_cameras, with_skin

HELD_OUT = "gehler_shi_fold1"
LIGHT_SETS = (("A", "FL2", "D55", "10000K"), ("A", "FL11", "D50", "D65"))


def real_skin(data: Path) -> None:
    boxes = defaultdict(list)
    with (data / "photos" / "gehler_shi_fold1_skin.csv").open() as file:
        for name, *corners in list(csv.reader(file))[1:]:
            left, top, right, bottom = map(int, corners)
            boxes[name].append((left, top, right - left, bottom - top))
    errors = [
        [
            angle_deg(greycard.estimate(image, space=camera, faces=False, regions=r).white, light)
            for r in (None, {"skin": boxes[name]})
        ]
        for name, image, camera, light in labelled(data, HELD_OUT)
        if name in boxes
    ]
    without, given = np.mean(errors, axis=0)
    print_table(
        ["Real photos with skin boxes", "Scene alone (°)", "With skin (°)", "Ratio"],
        [[f"Gehler-Shi fold 1, {len(errors)} photos", without, given, given / without]],
    )


def fairness(data: Path, photos: list[Labelled]) -> None:
    """Put held-out skin in real scenes, as a random camera sees it under a measured light of the scene's colour."""
    results = defaultdict(list)
    for (_, _, camera, light), copies in with_skin(data, photos, 2, np.random.default_rng(0), held_out=True):
        for tone, placed in zip(cycle(TONES), copies):
            whites = [
                greycard.estimate(placed, space=camera, faces=False, regions=r).white for r in (None, {"skin": PATCH})
            ]
            mired = [1e6 / greycard.Estimate(white, camera).cct_kelvin for white in (*whites, light)]
            results[tone].append([*angle_deg(whites, light), mired[0] - mired[2], mired[1] - mired[2]])
    means = {tone: np.mean(rows, axis=0) for tone, rows in results.items()}
    print_table(
        ["ITA class", "Scene alone (°)", "With skin (°)", "Bias alone (mired)", "Bias with skin (mired)"],
        [[tone.replace("_", " "), *row[:2], *(f"{bias:+.1f}" for bias in row[2:])] for tone, row in means.items()],
    )
    errors = [row[1] for row in means.values()]
    print(f"The worst class has {max(errors) / min(errors):.2f} times the error of the best.\n")


def choosing_lights(data: Path, trials: int = 200) -> None:
    """Classify the CAVE face, and CAVE scenes with held-out skin of every tone, as random cameras see them."""
    rng, cameras = np.random.default_rng(0), measured_cameras(data)
    skin, tones = read_skin(data / "spectra", held_out=True)
    with np.load(data / "photos" / "cave_spectral.npz") as cave:
        face, others = cave["face"][::2, ::2] / 65535, cave["scenes"] / 65535
        to_bands = Spectra(cave["wavelengths_nm"], np.eye(31)).resample(WAVELENGTHS_NM).values
    camera, (x, y, width, height), rows = greycard.Camera(REFERENCE_FROM_XYZ), PATCH, []
    for subject, names in [
        ("CAVE face, found automatically", LIGHT_SETS[0]),
        *(("Skin in CAVE scenes", n) for n in LIGHT_SETS),
    ]:
        lights, hits = resolve_lights(names), []
        for trial in range(trials if "Skin" in subject else 40):
            spectrum = builtin.light(names[trial % 4]).resample(WAVELENGTHS_NM).values
            rendering = rng.choice(cameras) * np.maximum(rng.normal(spectrum, 0.1 * spectrum.mean()), 0)
            rendering /= 1.1 * rendering.sum(axis=1).max()
            image, regions = (
                (others[rng.integers(len(others))] if "Skin" in subject else face) @ to_bands @ rendering.T,
                None,
            )
            if "Skin" in subject:
                colour = rendering @ rng.choice(skin.curves[tones == TONES[trial // 4 % len(TONES)]])
                image[y : y + height, x : x + width] = colour * rng.uniform(0.5, 0.8, (height, width, 1))
                regions = {"skin": PATCH}
            given = [{"rule": rule, "regions": regions} for rule in ("posterior", "object", "paper")]
            without = [{"rule": rule, "faces": False} for rule in ("posterior", "all")]
            picks = [greycard.classify(image, lights, space=camera, **options).best for options in given + without]
            hits.append([pick == names[trial % 4] for pick in picks])
        rows.append([f"{subject}, {len(hits)} trials", ", ".join(names), *(f"{h:.1%}" for h in np.mean(hits, axis=0))])
    print_table(["Classified", "Lights", "Default", "`object`", "`paper`", "Default, no skin", "`all`"], rows)


def _whites(pixels: np.ndarray) -> list[np.ndarray]:
    return [greycard.estimate(pixels, faces=faces, intent="neutral").white for faces in (False, True)]


def portraits(data: Path) -> None:
    people = read_portraits(data, "portrait_*")
    boxes, rows = first_faces(people), []
    for label, margin, casts in (
        ("Cropped to the face, six casts", 0.0, CASTS_UV),
        ("Cropped to the head, six casts", 0.2, CASTS_UV),
        ("Cropped to the face, no cast", 0.0, np.zeros((1, 2))),
    ):
        errors = [
            angle_deg(_whites(with_cast(cropped(people[name], box, margin), uv)), white_from_uv(uv, SRGB))
            for name, box in boxes.items()
            for uv in casts
        ]
        without, given = np.mean(errors, axis=0)
        rows.append([label, without, given, given / without])
    print_table([f"{len(boxes)} portraits", "Faces off (°)", "Faces on (°)", "Ratio"], rows)
    moved = [float(angle_deg(*_whites(people[name]))) for name in STUDIO]
    groups = ("All 23", moved), ("Lightest 8", moved[:8]), ("Darkest 8", moved[-8:])
    print_table(
        ["Studio portraits", "Mean move with faces on (°)", "Largest (°)"],
        [[label, float(np.mean(values)), max(values)] for label, values in groups],
    )


def main() -> None:
    data = data_folder(__doc__)
    real_skin(data)
    fairness(data, labelled(data, HELD_OUT))
    portraits(data)
    choosing_lights(data)


if __name__ == "__main__":
    main()
