"""Hel-Or and Wandell's Table 2 on real faces: does skin choose among eight lights better than all pixels do?"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.stats import binomtest

from benchmarks.harness import data_folder, print_table
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_white
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ
from greycard.files.ground_truth import read_archive
from greycard.files.spectra import read_spectra
from greycard.inference.clusters import Cluster, brightest, distances, sensor_outputs
from greycard.spectral import builtin
from greycard.studies.hel_or_wandell import scene

CAVE_SKIN = (np.s_[80:100, 130:175], np.s_[140:160, 112:135], np.s_[140:160, 175:198])  # Forehead and cheeks.
CAVE_PICTURE = np.s_[::4, 56::4]  # Without the chart at its edge.
Outcome = tuple[np.ndarray, np.ndarray]  # Whether all pixels, the brightest and skin were right, and their errors.


def picks(pixels: np.ndarray, skin_pixels: np.ndarray, papers: np.ndarray, skins: np.ndarray) -> np.ndarray:
    """Classify by the paper's distance, given each light's (lights, count, 3) outputs for papers and for skins."""
    pairs = (pixels, papers), (brightest(pixels), brightest(papers)), (skin_pixels, skins)
    return np.array([distances(seen, Cluster.of(outputs)).argmin() for seen, outputs in pairs])


def photographs(data: Path) -> Iterator[Outcome]:
    """Gehler-Shi's photos of people. The eight classes are the k-means of the set's measured lights.

    Those lights are known only as colours, so a class's clusters are those of the built-in light of the nearest
    colour, scaled to match it. All is in the reference camera's space.
    """
    photos, whites = read_archive(archive := data / "photos" / "gehler_shi_fold1.npz")
    lights = np.array([uv_from_white(white, photo.space) for photo, white in zip(photos, whites, strict=True)])
    classes = rgb_from_uv(kmeans(lights, 8, rng=0)[0])
    sensors = REFERENCE_FROM_XYZ @ builtin.sensor("cie-1931").resample(scene.BANDS_NM).values
    spectra = scene.lights(*(f"{1e6 / mired:.0f}" for mired in range(60, 460, 10)))
    spectra = spectra[angle_deg(classes[:, None], spectra @ sensors.T).argmin(axis=1)]
    gains = (classes / (spectra @ sensors.T))[:, None]
    papers, skins = (gains * sensor_outputs(spectra, each, sensors) for each in (scene.munsell(), scene.skin()))
    boxes, names = defaultdict(list), np.load(archive)["name"].tolist()
    for row in csv.DictReader(archive.with_name("gehler_shi_fold1_skin.csv").read_text().splitlines()):
        boxes[names.index(row["name"])].append(np.s_[int(row["y0"]) : int(row["y1"]), int(row["x0"]) : int(row["x1"])])
    for index, places in boxes.items():
        image = photos[index].pixels @ photos[index].space.reference_from_rgb.T
        skin = np.vstack([image[place].reshape(-1, 3) for place in places])
        errors = angle_deg(classes, rgb_from_uv(lights[index]))
        chosen = picks(image[image.any(axis=2)], skin[skin.any(axis=1)], papers, skins)
        yield chosen == errors.argmin(), errors[chosen]


def relit(data: Path, sets: int = 25) -> Iterator[Outcome]:
    """CAVE's spectral photo of a face, under sets of four measured daylights and four built-in lamps."""
    cube = np.load(data / "photos" / "cave_spectral.npz")["face"] / 65535
    cheeks = np.vstack([cube[box].reshape(-1, cube.shape[2]) for box in CAVE_SKIN])
    days = read_spectra(data / "spectra" / "illuminants" / "stanford_daylight_1076.csv").resample(scene.BANDS_NM).curves
    lamps = [
        builtin.measured_lamps(name).resample(scene.BANDS_NM).curves for name in ("incandescent", "fluorescent", "led")
    ]
    rng, camera, surfaces = np.random.default_rng(0), scene.camera(), cube[CAVE_PICTURE].reshape(-1, cube.shape[2])
    for _ in range(sets):
        spectra = np.array([rng.choice(each) for each in [days] * 4 + lamps + lamps[-1:]])
        papers, skins = (sensor_outputs(spectra, each, camera) for each in (scene.munsell(), scene.skin()))
        for truth, light in enumerate(spectra):
            chosen = picks(*(sensor_outputs(light, each, camera) for each in (surfaces, cheeks)), papers, skins)
            yield chosen == truth, angle_deg(spectra[chosen] @ camera.T, camera @ light)


def row(name: str, outcomes: Iterator[Outcome], independent: bool) -> list:
    right, errors = map(np.array, zip(*outcomes, strict=True))
    only_skin, differ = (right[:, 2] & ~right[:, 0]).sum(), (right[:, 2] != right[:, 0]).sum()
    cells = [f"{hits}/{len(right)}, {error:.1f}°" for hits, error in zip(right.sum(0), errors.mean(0), strict=True)]
    return [name, *cells, f"{binomtest(only_skin, differ).pvalue:.2f}" if independent else ""]


def main() -> None:
    data = data_folder(__doc__)
    rows = [row("Gehler-Shi photos", photographs(data), True), row("CAVE's face, relit", relit(data), False)]
    print_table(["Hits, and mean error", "All pixels", "Brightest 30%", "Skin pixels", "McNemar's p"], rows)


if __name__ == "__main__":
    main()
