"""Finding faces, and the colour of real skin: python -m benchmarks.faces DATA"""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import data_folder, print_table
from benchmarks.portraits import first_faces, in_the_distance, read_portraits, tilted, with_cast, yunet_file
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.inference.evidence.appearance import appearance, measured_appearance
from greycard.inference.evidence.faces import find_faces
from greycard.spectral.objects import builtin_prior
from training.everyday import Everyday, load_everyday
from training.faces.labels import load_faces
from training.faces.threshold import matching
from training.skin import densities, real_skin, residuals

CLEAR_SCORE = 0.85
GROUPS = {
    "faces": "Tight crops",
    "portraits": "Portraits",
    "street": "Whole figures",
    "closeups": "Close-ups of things",
}


def tally(pixels: np.ndarray, labels: np.ndarray) -> list[int]:
    """Count the clear faces a tenth of the height or more, those of them found, and boxes that match no label.

    Args:
        labels: (faces, 5) box, in fractions of the picture, and score.
    """
    boxes = np.reshape([box for box, _ in find_faces(Photo(pixels, SRGB))], (-1, 4)) / (pixels.shape[1::-1] * 2)
    matches = matching(boxes[:, :2] + boxes[:, 2:] / 2, labels)
    clear = (labels[:, 4] >= CLEAR_SCORE) & (labels[:, 3] >= 0.1)
    return [clear.sum(), matches[:, clear].any(axis=0).sum(), (~matches.any(axis=1)).sum()]


def _print_tallies(title: str, tallies: dict[str, list[list[int]]]) -> None:
    rows = []
    for label, counts in tallies.items():
        faces, found, false = np.sum(counts, axis=0)
        rows.append([label, len(counts), faces, f"{found / faces:.1%}" if faces else "", f"{false / len(counts):.3f}"])
    print_table([title, "Photos", "Faces", "Found", "False faces a photo"], rows)


def held_out(folder: Path, everyday: Everyday) -> None:
    labels, tallies = load_faces(folder, everyday), defaultdict(list)
    for name in everyday.held_out:
        group = GROUPS.get(name.split("/")[0], "Everyday scenes")
        tallies[group].append(tally(everyday.photos[name], labels[name][:, [0, 1, 2, 3, 8]]))
    _print_tallies("Held-out thumbnails", tallies)


def judged(data: Path, model: Path) -> None:
    """The labels are YuNet's, as OpenCV runs it on each whole photo."""
    oracle, counts = cv2.FaceDetectorYN.create(str(model), "", (320, 320), 0.6), []
    for path in sorted((data / "judged").glob("*.jpg")):
        pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        oracle.setInputSize(pixels.shape[1::-1])
        rows = oracle.detect(pixels[..., ::-1].copy())[1]
        labels = np.zeros((0, 5)) if rows is None else rows[:, [0, 1, 2, 3, 14]] / (*pixels.shape[1::-1] * 2, 1)
        counts.append(tally(pixels, labels))
    _print_tallies("Test photos", {"Judged": counts})


def hard_conditions(data: Path) -> None:
    people, nobody = read_portraits(data, "[pg]*"), read_portraits(data, "noface*")
    for name in ("casio_ex_s1", "iphone_p3_gainmap", "nikon_e950", "nikon_p6000_gps", "orientation_1"):
        nobody[name] = cv2.imread(str(data / "files" / "camera" / f"{name}.jpg"), cv2.IMREAD_COLOR_RGB)
    conditions = {
        "As they are": lambda pixels: pixels,
        "Strong warm cast": lambda pixels: with_cast(pixels, np.array([0.7, -0.8])),
        "Strong cool cast": lambda pixels: with_cast(pixels, np.array([-0.5, 0.5])),
        "Six stops dark, with noise": lambda pixels: with_cast(pixels, np.zeros(2), 1 / 64, 2),
        "Tilted by 25°": lambda pixels: tilted(pixels, 25),
        "Tilted by 45°": lambda pixels: tilted(pixels, -45),
    }

    def found(pictures: list[np.ndarray]) -> str:
        return f"{sum(bool(find_faces(Photo(each, SRGB))) for each in pictures)} of {len(pictures)}"

    rows = [[label, found([change(each) for each in people.values()])] for label, change in conditions.items()]
    singles = first_faces(read_portraits(data, "portrait_*"))
    distant = [in_the_distance(people[name], box, nobody["nikon_e950"]) for name, box in singles.items()]
    empty = [change(each) for each in nobody.values() for change in conditions.values()]
    rows += [["A tenth of the picture's height", found(distant)], ["No face, in all six ways", found(empty)]]
    print_table(["Sample portraits", "Pictures in which a face is found"], rows)


def skin_colour(folder: Path, everyday: Everyday) -> None:
    """Compare held-out faces in white light with the prior. Its 90% region is found from draws of the prior itself."""
    _, colours, levels = real_skin(folder, everyday, everyday.held_out)
    prior, rng = builtin_prior("skin"), np.random.default_rng(0)
    looks, rows = appearance(prior, SRGB), []
    offsets, covariances = looks.at_levels(levels)
    inside = []
    for density, level, means, scales in zip(
        densities(looks, colours, levels), levels, offsets, covariances, strict=True
    ):
        groups = rng.choice(len(means), 200, p=looks.shares / looks.shares.sum())
        steps = rng.standard_normal((200, 2)) * np.sqrt(8 / rng.chisquare(8, (200, 1)))
        drawn = means[groups] + np.matvec(np.linalg.cholesky(scales)[groups], steps)
        inside.append(density > np.quantile(densities(looks, drawn, np.full(200, level)), 0.1))
    quarters = np.array_split(np.argsort(levels), 4)
    for label, chosen in zip(("Darkest quarter", "Second", "Third", "Lightest quarter"), quarters, strict=True):
        biases = [residuals(each, colours, levels)[chosen] for each in (measured_appearance(prior, SRGB), looks)]
        medians = ("{:+.2f}, {:+.2f}".format(*np.median(each, axis=0)) for each in biases)
        rows.append([label, len(chosen), *medians, f"{np.mean(np.array(inside)[chosen]):.0%}"])
    print_table(
        ["Held-out skin", "Faces", "Bias of spectra alone (u, v)", "Bias of the prior", "In its 90% region"], rows
    )


def main() -> None:
    data = data_folder(__doc__)
    everyday = load_everyday(data / "everyday")
    held_out(data / "everyday", everyday)
    if model := yunet_file():
        judged(data, model)
    hard_conditions(data)
    skin_colour(data / "everyday", everyday)


if __name__ == "__main__":
    main()
