"""Angular error, honesty of the radius, and calibration, each on photos that the weights have not seen.

NUS-8 and Cube+ need weights trained without them, in runs/, and are left out until those are there:

    python -m training.scene DATA/photos --hold-out nus8
    python -m training.scene DATA/photos --hold-out cube_plus
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.peers import OPENCV, opencv_light
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.photo import Photo
from greycard.data import FOLDER
from greycard.inference.evidence import sensor
from greycard.inference.networks import open_network
from greycard.studies.evaluation import Scores, evaluate, statistics
from greycard.workflows.labelled import labelled_photos
from greycard.workflows.options import METHODS

Labelled = list[tuple[Photo, np.ndarray]]

SETS = {
    "gehler_shi_fold1.npz": "Gehler-Shi fold 1",
    "nus8.npz": "NUS-8",
    "cube_plus.npz": "Cube+",
    "sony_imx135": "Phone",
}
CALIBRATED = [
    ("gehler_shi_fold1.npz", "Canon1D", True),
    ("nus8.npz", "PanasonicGX1", True),
    ("nus8.npz", "OlympusEPL6", False),
]


def weights_without(name: str) -> Path:
    trained_on = name in ("nus8.npz", "cube_plus.npz")
    return (Path("runs", Path(name).stem) if trained_on else FOLDER) / "sensor.onnx"


@contextmanager
def unseen(name: str) -> Iterator[None]:
    """Swap in the network that was trained without a data set, if the shipped one was trained on it."""
    network = open_network(weights_without(name))
    sensor._prior.cache_clear()
    with patch.object(sensor, "run_network", lambda _, **inputs: network.run(None, inputs)):
        yield


def in_space(labelled: Labelled, space: greycard.Camera) -> Labelled:
    return [(replace(photo, space=space), light) for photo, light in labelled]


def mean_error(labelled: Labelled) -> float:
    return float(evaluate(labelled, faces=False)["bayes"].recovery_deg.mean())


def doubt(scores: Scores) -> list[object]:
    errors, surer = scores.recovery_deg, scores.radius_deg <= np.median(scores.radius_deg)
    caught = f"{scores.needs_review[errors > 5].sum()} of {(errors > 5).sum()}"
    return [f"{scores.coverage:.0%}", errors[surer].mean() / errors.mean(), f"{scores.needs_review.mean():.0%}", caught]


def calibration(folder: Path) -> Iterator[list[object]]:
    """Calibrate on ten photos drawn at random, and test on the camera's others, five times over."""
    for name, camera, has_matrix in CALIBRATED:
        if not weights_without(name).exists():
            continue
        cameras = np.load(folder / name)["camera"]
        labelled = [pair for pair, each in zip(labelled_photos(folder / name), cameras, strict=True) if each == camera]
        labelled = labelled if has_matrix else in_space(labelled, greycard.Camera())
        rng, errors = np.random.default_rng(0), []
        with unseen(name):
            for _ in range(5):
                order = rng.permutation(len(labelled))
                photos, lights = zip(*(labelled[index] for index in order[:10]), strict=True)
                others = [labelled[index] for index in order[10:]]
                profiles = greycard.calibrate(photos), greycard.calibrate(photos, lights)
                errors.append([mean_error(others), *(mean_error(in_space(others, each)) for each in profiles)])
        yield [camera + ("" if has_matrix else ", matrix withheld"), len(others), *np.mean(errors, axis=0).tolist()]


def main() -> None:
    folder = data_folder(__doc__) / "photos"
    ours, means = {}, {}
    for name, title in SETS.items():
        if not weights_without(name).exists():
            continue
        labelled = list(labelled_photos(folder / name))
        with unseen(name):
            scores = evaluate(labelled, METHODS, faces=False)
            column = {f"`{method}`": each.recovery_deg.mean() for method, each in scores.items()}
            column["`bayes` with no camera matrix"] = mean_error(in_space(labelled, greycard.Camera()))
        for peer in OPENCV:
            errors = [angle_deg(opencv_light(peer, photo.pixels), light) for photo, light in labelled]
            column[f"OpenCV {peer}"] = np.mean(errors)
        ours[f"{title} ({len(labelled):,})"], means[title] = scores["bayes"], column
    print_table(["Mean error, °", *means], ([method, *(each[method] for each in means.values())] for method in column))
    print_table(
        ["`bayes`, °", "Mean", "Median", "Trimean", "Best 25%", "Worst 25%", "Mean reproduction error"],
        (
            [title, *statistics(each.recovery_deg).values(), each.reproduction_deg.mean()]
            for title, each in ours.items()
        ),
    )
    print_table(
        [
            "Doubt",
            "Inside the 90% radius",
            "Error of the surer half, over the mean",
            "Flagged",
            "Errors above 5° flagged",
        ],
        ([title, *doubt(each)] for title, each in ours.items()),
    )
    print_table(
        ["Mean error, °", "Photos", "No profile", "From 10 unlabelled photos", "From 10 labelled photos"],
        calibration(folder),
    )


if __name__ == "__main__":
    main()
